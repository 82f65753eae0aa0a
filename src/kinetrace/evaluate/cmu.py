"""The CMU motion capture set, in the layout that docs/lifter.md describes."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_quaternion, unit
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.evaluate.finding import reading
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
FULL_RATE = 60  # the least `source_fps` of a clip in which every frame was measured


@dataclass(frozen=True, eq=False)
class Clip:
    """One take.

    Attributes:
        positions: (T, J, 3) metres of `BODY` at 30 frames/s, Z up, floor at 0.
        source_fps: the rate it was available at; under 30, the frames between are interpolated.
        orientations: (T, 13, 3, 3) each of `SEGMENTS` to the world, from a T-pose that faces -Y with the left arm
            along +X. Only full-rate clips have them.
    """

    name: str
    positions: np.ndarray
    source_fps: float
    orientations: np.ndarray | None = None


def read_clips(folder: Path, split: str) -> list[Clip]:
    """Every clip of a split: train, val or test."""
    needs = "It needs index.csv, with the columns `clip` and `split`, and cmu/*.npz: see docs/lifter.md."
    with reading(folder, "a motion set", needs):
        wanted = {row["clip"] for row in read_index(folder) if row.get("split", "").lower() == split}
        clips = [clip for path in sorted(folder.glob("cmu/*.npz")) for clip in _read_subject(path, wanted)]
    if not clips:
        raise InputError(f"{folder}: index.csv puts no clip of cmu/*.npz in the split `{split}`.")
    return clips


def read_index(folder: Path) -> list[dict[str, str]]:
    """Each row of `index.csv`, by its columns' names in lower case."""
    rows = [cells for _, cells in read_rows(folder / "index.csv")]
    for top, cells in enumerate(rows):
        if {"clip", "split"} <= set(header := [cell.lower() for cell in cells]):
            return [dict(zip(header, row, strict=False)) for row in rows[top + 1 :]]
    raise InputError(f"{folder / 'index.csv'}: no row names the columns `clip` and `split`. Add that header.")


def _read_subject(path: Path, wanted: set[str]) -> list[Clip]:
    with archives.open_archive(path) as archive:
        array = partial(archives.read_member, archive)
        names, bounds, rates = array("clips").tolist(), array("bounds"), array("source_fps")
        if wanted.isdisjoint(names):
            return []
        metres = (array("root")[:, None] + np.cumsum(array("joints_delta"), axis=0)).astype(np.float32) / 1000
        body = _as_body(dict(zip(array("joint_names").tolist(), metres.swapaxes(0, 1), strict=True)))
        quaternions = array("quat") if "quat.npy" in archive.namelist() else np.zeros((0, len(SEGMENTS), 4))
    if quaternions.shape[1:] != (len(SEGMENTS), 4):
        raise InputError(f"{path}: `quat` has the shape {quaternions.shape}, and must have (T, {len(SEGMENTS)}, 4).")
    turns = rotation_from_quaternion(unit(quaternions.astype(np.float32)))
    return [
        Clip(name, body[start:end], float(rate), turns[start:end] if end <= len(turns) else None)
        for name, start, end, rate in zip(names, bounds, bounds[1:], rates, strict=False)
        if name in wanted
    ]


def _as_body(joints: dict[str, np.ndarray]) -> np.ndarray:
    """CMU's root lies above and behind the hips, and it has no heels."""
    joints["pelvis"] = (joints["left_hip"] + joints["right_hip"]) / 2
    body_left = unit(joints["left_hip"] - joints["right_hip"])
    for side in SIDES:
        ankle = joints[f"{side}_ankle"]
        foot = joints[f"{side}_toe"] - ankle
        # A pointed foot lies along the shank, and then only the hips tell which way is left.
        left = unit(np.cross(unit(joints[f"{side}_knee"] - ankle), unit(foot)) + 0.15 * body_left)
        joints[f"{side}_heel"] = ankle - 0.2 * foot - 0.4 * np.cross(foot, left)
    return np.stack([joints[name] for name in BODY.joints], axis=1)
