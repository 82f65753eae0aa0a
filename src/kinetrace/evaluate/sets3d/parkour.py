"""The LAAS Parkour dataset (Li et al., CVPR 2019): one camera, with ground truth from Vicon markers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton
from kinetrace.evaluate.sets3d.camera_fit import camera_at_origin
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D
from kinetrace.formats.pickles import read_npz
from kinetrace.formats.text import read_json

TRUE_FPS = 25.0  # The video files state 10.
PROTOCOL = DatasetProtocol(
    "LAAS Parkour",
    "videos, joint_3d_positions.npz, joint_info.json and fitted_cameras.json, as docs/benchmarks.md describes",
    splits=("test",),
    absolute=False,
    has_2d_truth=False,
    notes=("The dataset has no calibration. All metrics but PA-MPJPE and joint angles depend on a fitted camera.",),
)
SKELETON = Skeleton(LIMB_JOINTS, tuple(bone for bone in BODY.bones if set(bone) <= set(LIMB_JOINTS)))
_ACTIONS = {"kv": "kong vault", "sv": "safety vault", "pu": "pull-up", "mu": "muscle-up"}
_IMAGE_SIZE = (720, 576)


@dataclass(frozen=True, eq=False)
class ParkourClip:
    """One video. `positions` is (T, 12, 3) metres of `LIMB_JOINTS`, Z up, at the (T,) labelled `frames`."""

    video: Path
    athlete: str
    frames: np.ndarray
    positions: np.ndarray


def read_clips(folder: Path) -> list[ParkourClip]:
    """Reads every clip, pairing video frames with table rows by `row_minus_frame` in `fitted_cameras.json`."""
    info: Any = read_json(folder / "joint_info.json")
    cameras: Any = read_json(folder / "fitted_cameras.json")
    columns = [info["joint_names"].index(joint.replace("left", "l").replace("right", "r")) for joint in LIMB_JOINTS]
    truth, clips = read_npz(folder / "joint_3d_positions.npz"), []
    for athlete, camera in cameras.items():
        for name, row_minus_frame in camera["row_minus_frame"].items():
            offset = int(row_minus_frame)
            frames = np.arange(max(0, -offset), len(truth[name]) - 3)  # Each table has 3 extra rows.
            positions = truth[name][frames + offset][:, columns]
            clips.append(ParkourClip(folder / "videos" / f"{name}.mp4", athlete, frames, positions))
    return clips


def recognises(path: Path) -> bool:
    return (path / "joint_3d_positions.npz").is_file()


def read(path: Path, split: str) -> list[Sequence3D]:
    """Returns sequences named after the videos. Each athlete is also reported separately."""
    cameras: Any = read_json(path / "fitted_cameras.json")
    sequences = []
    for clip in read_clips(path):
        name, athlete, fit = clip.video.stem, clip.athlete, cameras[clip.athlete]
        rotation, translation = np.array(fit["R"], float), np.array(fit["t"], float).ravel()
        camera = replace(camera_at_origin(_IMAGE_SIZE, fit["K"]), rotation=rotation, translation=translation)
        sequence = Sequence3D(
            name=name,
            subject=athlete,
            action=_ACTIONS.get(name[:2], name[:2]),
            rate=TRUE_FPS,
            skeleton=SKELETON,
            world=clip.positions,
            placed=camera,
            first_frame=int(clip.frames[0]),
            video=clip.video,
            subsets=(athlete,),
        )
        sequences.append(sequence)
    return sequences
