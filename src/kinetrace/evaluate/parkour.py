"""The LAAS Parkour set (Li et al., CVPR 2019): one camera, with Vicon markers for truth."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS

TRUE_RATE = 25.0  # the files say 10


@dataclass(frozen=True, eq=False)
class ParkourClip:
    """`positions` is (T, 12, 3) metres of `LIMB_JOINTS`, Z up, at the (T,) video `frames` that have truth."""

    video: Path
    athlete: str
    frames: np.ndarray
    positions: np.ndarray


def read_clips(folder: Path) -> list[ParkourClip]:
    """Frames are paired with rows by `row_minus_frame` of `fitted_cameras.json`."""
    names = json.loads((folder / "joint_info.json").read_bytes())["joint_names"]
    columns = [names.index(joint.replace("left", "l").replace("right", "r")) for joint in LIMB_JOINTS]
    clips = []
    with np.load(folder / "joint_3d_positions.npz") as truth:
        for athlete, camera in json.loads((folder / "fitted_cameras.json").read_bytes()).items():
            for name, offset in camera["row_minus_frame"].items():
                frames = np.arange(max(0, -offset), len(truth[name]) - 3)  # each table has 3 spare rows
                positions = truth[name][frames + offset][:, columns]
                clips.append(ParkourClip(folder / "videos" / f"{name}.mp4", athlete, frames, positions))
    return clips
