"""The CMU motion capture dataset, in the layout that docs/guides/training.md describes.

`read_clips` returns the motion itself. `read` replays it in a virtual room with four cameras like those of Human3.6M.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_quaternion, unit_vector
from kinetrace.core.skeleton import BODY, H36M, SIDES
from kinetrace.evaluate.files.discovery import translate_read_errors
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D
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
PROTOCOL = DatasetProtocol(
    "CMU",
    "index.csv and cmu/*.npz, as docs/guides/training.md describes",
    splits=("train", "val", "test"),
    views=("1", "2", "3", "4"),
    notes=("The motion is real and the cameras are simulated. Only the full-rate clips were measured in every frame.",),
)
RATE = 30.0
FULL_RATE_SUBSET = "full rate"
_MAX_RADIUS_M = 2.0  # From the centre of the room. Human3.6M's capture area is 4 m long.
_CAMERA_POSITIONS_M = ((1.85, 4.65), (1.85, -4.65), (-1.85, 4.65), (-1.85, -4.65))
_CAMERA_SEED = 36
# A clip's action is the first pattern that matches its description, or else its subject's.
_ACTION_PATTERNS = {
    "acrobatics": "flip|flp|cartwheel|spring|handstand|roll|acrobat|breakdanc|fall|slip|dive",
    "dance": "danc|salsa|ballet|charleston|lambada|moonwalk",
    "floor": r"crawl|\bsit|\blay|\blie|get(ting)? up|yoga|kneel|floor",
    "sport": "ball|soccer|golf|putt|swing|box|punch|kick|throw|catch|sword|swim|tai chi",
    "jump": r"jump|\bhop|leap",
    "run": r"\brun|\bjog",
    "walk": "walk|march|step|stairs",
}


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


def recognises(path: Path) -> bool:
    return (path / "index.csv").is_file() and (path / "cmu").is_dir()


def read(path: Path, split: str) -> list[Sequence3D]:
    """Returns sequences named like `05_02.1` for camera 1, or `07_01-2.1` for the second piece of a clip."""
    clips, rig, joints = read_clips(path, split), room_cameras(), BODY.indices(H36M.joints)
    actions = {row.get("clip"): _classify_action(row.get("description"), row.get("theme")) for row in read_index(path)}
    sequences = []
    for clip in clips:
        pieces = list(_split_to_fit_room(clip.positions[:, joints]))
        subject = clip.name.partition("_")[0]
        subsets = (FULL_RATE_SUBSET,) if clip.source_fps >= FULL_RATE_MIN_FPS else ()
        for number, piece in enumerate(pieces, start=1):
            take = f"{clip.name}-{number}" if len(pieces) > 1 else clip.name
            sequences += [
                Sequence3D(
                    name=f"{take}.{view}",
                    subject=subject,
                    action=actions[clip.name],
                    rate=RATE,
                    skeleton=H36M,
                    world=piece,
                    placed=camera,
                    subsets=subsets,
                    take=take,
                    view=view,
                )
                for view, camera in zip(PROTOCOL.views, rig, strict=True)
            ]
    return sequences


def room_cameras() -> list[Camera]:
    """Returns four fixed cameras in the corners, aimed a little below the hips of a person in the centre."""
    rng, rig = np.random.default_rng(_CAMERA_SEED), []
    for corner in _CAMERA_POSITIONS_M:
        centre = np.array([*corner, 1.5]) + rng.uniform(-1, 1, 3) * [0.2, 0.3, 0.1]
        forward = unit_vector(np.array([0, 0, 0.7]) + rng.uniform(-0.1, 0.1, 3) - centre)
        right = unit_vector(np.cross(forward, np.array([0, 0, 1]) + rng.uniform(-0.02, 0.02, 3)))
        rotation = np.stack([right, np.cross(forward, right), forward])
        focal, (x, y) = 1145 + rng.uniform(-5, 5), 500 + rng.uniform(-15, 15, 2)
        matrix = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
        rig.append(Camera((1000, 1000), matrix, np.zeros(5), rotation, -rotation @ centre, assumed=False))
    return rig


def _split_to_fit_room(positions: np.ndarray) -> Iterator[np.ndarray]:
    """Yields centred pieces of a clip, halving it until each fits. No frame is dropped or distorted."""
    centred = positions - np.array([*positions[:, 0, :2].mean(axis=0), 0], np.float32)
    if np.linalg.norm(centred[:, 0, :2], axis=1).max() > _MAX_RADIUS_M:
        for half in np.array_split(positions, 2):
            yield from _split_to_fit_room(half)
    else:
        yield centred


def _classify_action(*texts: str | None) -> str:
    matching = (
        name for text in texts for name, pattern in _ACTION_PATTERNS.items() if re.search(pattern, text or "", re.I)
    )
    return next(matching, "other")
