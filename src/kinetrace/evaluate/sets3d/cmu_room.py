"""The CMU motion set, played in a room with four cameras like those of Human3.6M."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit
from kinetrace.core.h36m import H36M
from kinetrace.core.skeleton import BODY
from kinetrace.evaluate import cmu
from kinetrace.evaluate.sets3d.protocol import Protocol
from kinetrace.evaluate.sets3d.sequence import Sequence3D

PROTOCOL = Protocol(
    "CMU",
    "index.csv and cmu/*.npz, as docs/lifter.md describes",
    splits=("train", "val", "test"),
    views=("1", "2", "3", "4"),
    notes=("The motion is real and the cameras are simulated. Only the full-rate clips were measured in every frame.",),
)
RATE = 30.0
FULL_RATE = "full rate"
_REACH = 2.0  # metres from the middle; Human3.6M's floor is 4 m long
_CORNERS = ((1.85, 4.65), (1.85, -4.65), (-1.85, 4.65), (-1.85, -4.65))
_SEED = 36
# The first that fits a clip's description, or else its subject's, is its action.
_ACTIONS = {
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
    """Named `05_02.1` for camera 1, or `07_01-2.1` for the second piece of a clip."""
    clips, rig, joints = cmu.read_clips(path, split), cameras(), BODY.indices(H36M.joints)
    actions = {row.get("clip"): _action(row.get("description"), row.get("theme")) for row in cmu.read_index(path)}
    sequences = []
    for clip in clips:
        pieces = list(_pieces(clip.positions[:, joints]))
        subject, subsets = clip.name.partition("_")[0], (FULL_RATE,) * (clip.source_fps >= cmu.FULL_RATE)
        for number, piece in enumerate(pieces, start=1):
            take = f"{clip.name}-{number}" if len(pieces) > 1 else clip.name
            shared = subject, actions[clip.name], RATE, H36M, piece
            sequences += [
                Sequence3D(f"{take}.{view}", *shared, camera, subsets=subsets, take=take, view=view)
                for view, camera in zip(PROTOCOL.views, rig, strict=True)
            ]
    return sequences


def cameras() -> list[Camera]:
    """Always the same four, in the corners, each aimed a little below the hips of someone in the middle."""
    rng, rig = np.random.default_rng(_SEED), []
    for corner in _CORNERS:
        centre = np.array([*corner, 1.5]) + rng.uniform(-1, 1, 3) * [0.2, 0.3, 0.1]
        forward = unit(np.array([0, 0, 0.7]) + rng.uniform(-0.1, 0.1, 3) - centre)
        right = unit(np.cross(forward, np.array([0, 0, 1]) + rng.uniform(-0.02, 0.02, 3)))
        rotation = np.stack([right, np.cross(forward, right), forward])
        focal, (x, y) = 1145 + rng.uniform(-5, 5), 500 + rng.uniform(-15, 15, 2)
        matrix = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
        rig.append(Camera((1000, 1000), matrix, np.zeros(5), rotation, -rotation @ centre, assumed=False))
    return rig


def _pieces(positions: np.ndarray) -> Iterator[np.ndarray]:
    """Each about the middle. A clip that outgrows the room is halved until it fits: no frame is dropped or bent."""
    centred = positions - np.array([*positions[:, 0, :2].mean(axis=0), 0], np.float32)
    if np.linalg.norm(centred[:, 0, :2], axis=1).max() > _REACH:
        for half in np.array_split(positions, 2):
            yield from _pieces(half)
    else:
        yield centred


def _action(*texts: str | None) -> str:
    fitting = (name for text in texts for name, words in _ACTIONS.items() if re.search(words, text or "", re.I))
    return next(fitting, "other")
