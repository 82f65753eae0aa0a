"""CMU motion as a 3D dataset, replayed in a virtual room with four cameras like those of Human3.6M."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY, H36M
from kinetrace.evaluate.cmu import FULL_RATE_MIN_FPS, RATE, read_clips, read_index
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D

PROTOCOL = DatasetProtocol(
    "CMU",
    "index.csv and cmu/*.npz, as docs/guides/training.md describes",
    splits=("train", "val", "test"),
    views=("1", "2", "3", "4"),
    notes=("The motion is real and the cameras are simulated. Only the full-rate clips were measured in every frame.",),
)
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
