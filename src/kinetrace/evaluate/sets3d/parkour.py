"""The LAAS Parkour set, on which the whole product is measured."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton
from kinetrace.evaluate.parkour import TRUE_RATE, read_clips
from kinetrace.evaluate.sets3d.cameras import at_origin
from kinetrace.evaluate.sets3d.protocol import Protocol
from kinetrace.evaluate.sets3d.sequence import Sequence3D
from kinetrace.formats.text import read_json

PROTOCOL = Protocol(
    "LAAS Parkour",
    "videos, joint_3d_positions.npz, joint_info.json and fitted_cameras.json, as docs/benchmarks.md describes",
    splits=("test",),
    absolute=False,
    true_pixels=False,
    notes=("The set has no calibration. PA-MPJPE and joint angles need none; the rest lean on a fitted camera.",),
)
SKELETON = Skeleton(LIMB_JOINTS, tuple(bone for bone in BODY.bones if set(bone) <= set(LIMB_JOINTS)))
_ACTIONS = {"kv": "kong vault", "sv": "safety vault", "pu": "pull-up", "mu": "muscle-up"}
_SIZE = (720, 576)


def recognises(path: Path) -> bool:
    return (path / "joint_3d_positions.npz").is_file()


def read(path: Path, split: str) -> list[Sequence3D]:
    """Named as the videos are. Each athlete is also reported apart."""
    cameras: Any = read_json(path / "fitted_cameras.json")
    sequences = []
    for clip in read_clips(path):
        name, athlete, fit = clip.video.stem, clip.athlete, cameras[clip.athlete]
        turn, shift = np.array(fit["R"], float), np.array(fit["t"], float).ravel()
        camera = replace(at_origin(_SIZE, fit["K"]), rotation=turn, translation=shift)
        shared = name, athlete, _ACTIONS.get(name[:2], name[:2]), TRUE_RATE, SKELETON, clip.positions, camera
        sequences.append(Sequence3D(*shared, first_frame=int(clip.frames[0]), video=clip.video, subsets=(athlete,)))
    return sequences
