"""The LAAS Parkour set (Li et al., CVPR 2019): one camera, with Vicon markers for truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.evaluate.pickles import read_npz
from kinetrace.formats.text import read_json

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
    info: Any = read_json(folder / "joint_info.json")
    cameras: Any = read_json(folder / "fitted_cameras.json")
    columns = [info["joint_names"].index(joint.replace("left", "l").replace("right", "r")) for joint in LIMB_JOINTS]
    truth, clips = read_npz(folder / "joint_3d_positions.npz"), []
    for athlete, camera in cameras.items():
        for name, stated in camera["row_minus_frame"].items():
            offset = int(stated)
            frames = np.arange(max(0, -offset), len(truth[name]) - 3)  # each table has 3 spare rows
            positions = truth[name][frames + offset][:, columns]
            clips.append(ParkourClip(folder / "videos" / f"{name}.mp4", athlete, frames, positions))
    return clips
