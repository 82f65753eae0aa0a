"""Reads the CMU motion capture database, in the layout that docs/guides/training.md describes."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_quaternion, unit_vector
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.evaluate.files.discovery import translate_read_errors
from kinetrace.formats import archives
from kinetrace.formats.text import read_rows

CREDIT = (
    "The data used in this project was obtained from mocap.cs.cmu.edu. "
    "The database was created with funding from NSF EIA-0196217."
)

SEGMENTS = (
    *("pelvis", "thorax", "head"),
    *(f"{side}_{part}" for side in SIDES for part in ("upper_arm", "forearm")),
    *(f"{side}_{part}" for side in SIDES for part in ("thigh", "shank", "foot")),
)
FULL_RATE_MIN_FPS = 60  # From this `source_fps` up, every frame of a clip was measured.
RATE = 30.0


@dataclass(frozen=True, eq=False)
class CmuClip:
    """One motion capture take.

    Attributes:
        positions: (T, J, 3) metres of `BODY` at 30 frames/s, with Z up and the floor at 0.
        source_fps: the rate of the source data. Below 30, the frames in between are interpolated.
        orientations: (T, 13, 3, 3) rotations of `SEGMENTS` to the world, relative to a T-pose that faces -Y with the
            left arm along +X. Only full-rate clips have them.
    """

    name: str
    positions: np.ndarray
    source_fps: float
    orientations: np.ndarray | None = None


def read_clips(folder: Path, split: str) -> list[CmuClip]:
    """Reads every clip of the train, val or test split."""
    hint = "It needs index.csv, with the columns 'clip' and 'split', and cmu/*.npz: see docs/guides/training.md."
    with translate_read_errors(folder, "a motion dataset", hint):
        wanted = {row["clip"] for row in read_index(folder) if row.get("split", "").lower() == split}
        clips = [clip for path in sorted(folder.glob("cmu/*.npz")) for clip in _read_subject(path, wanted)]
    if not clips:
        raise InputError(f"{folder}: index.csv puts no clip of cmu/*.npz in the split {split!r}.")
    return clips


def read_index(folder: Path) -> list[dict[str, str]]:
    """Returns each row of `index.csv` as a dictionary, keyed by lower-case column names."""
    rows = [cells for _, cells in read_rows(folder / "index.csv")]
    for header_row, cells in enumerate(rows):
        if {"clip", "split"} <= set(header := [cell.lower() for cell in cells]):
            return [dict(zip(header, row, strict=False)) for row in rows[header_row + 1 :]]
    raise InputError(f"{folder / 'index.csv'}: no row names the columns 'clip' and 'split'. Add that header.")


def _read_subject(path: Path, wanted: set[str]) -> list[CmuClip]:
    with archives.open_archive(path) as archive:
        array = partial(archives.read_member, archive)
        names, bounds, rates = array("clips").tolist(), array("bounds"), array("source_fps")
        if wanted.isdisjoint(names):
            return []
        metres = (array("root")[:, None] + np.cumsum(array("joints_delta"), axis=0)).astype(np.float32) / 1000
        body = _to_body_skeleton(dict(zip(array("joint_names").tolist(), metres.swapaxes(0, 1), strict=True)))
        quaternions = array("quat") if "quat.npy" in archive.namelist() else np.zeros((0, len(SEGMENTS), 4))
    if quaternions.shape[1:] != (len(SEGMENTS), 4):
        raise InputError(
            f"{path}: the array 'quat' has the shape {quaternions.shape}, and must have (T, {len(SEGMENTS)}, 4)."
        )
    rotations = rotation_from_quaternion(unit_vector(quaternions.astype(np.float32)))
    return [
        CmuClip(name, body[start:end], float(rate), rotations[start:end] if end <= len(rotations) else None)
        for name, start, end, rate in zip(names, bounds, bounds[1:], rates, strict=False)
        if name in wanted
    ]


def _to_body_skeleton(joints: dict[str, np.ndarray]) -> np.ndarray:
    """Converts CMU's joints to `BODY`. CMU's root lies above and behind the hips, and it has no heels."""
    joints["pelvis"] = (joints["left_hip"] + joints["right_hip"]) / 2
    body_left = unit_vector(joints["left_hip"] - joints["right_hip"])
    for side in SIDES:
        ankle = joints[f"{side}_ankle"]
        foot = joints[f"{side}_toe"] - ankle
        # A pointed foot is in line with the shank, and then only the hips show which way is left.
        left = unit_vector(np.cross(unit_vector(joints[f"{side}_knee"] - ankle), unit_vector(foot)) + 0.15 * body_left)
        joints[f"{side}_heel"] = ankle - 0.2 * foot - 0.4 * np.cross(foot, left)
    return np.stack([joints[name] for name in BODY.joints], axis=1)
