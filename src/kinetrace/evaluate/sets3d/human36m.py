"""Human3.6M (Ionescu et al., TPAMI 2014), as released or as VideoPose3D, MMPose or Pavlakos et al. convert it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import H36M
from kinetrace.evaluate.files.cdf import read_cdf
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.files.matlab import read_mat
from kinetrace.evaluate.sets3d.camera_fit import camera_at_origin, fit_camera, fit_intrinsics
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D
from kinetrace.formats.pickles import read_npz
from kinetrace.formats.text import read_json

_IMAGE_SIZES = {"54138969": (1000, 1002), "55011271": (1000, 1000), "58860488": (1000, 1000), "60457274": (1000, 1002)}
PROTOCOL = DatasetProtocol(
    "Human3.6M",
    "S*/MyPoseFeatures with D3_Positions_mono and D2_Positions; or data_3d_h36m.npz, with data_2d_h36m_gt.npz or "
    "camera-parameters.json beside it; or MMPose's h36m_test.npz",
    views=tuple(_IMAGE_SIZES),
    mean_over_actions=True,
)
_SUBJECTS = {"train": ("S1", "S5", "S6", "S7", "S8"), "test": ("S9", "S11")}
_RATE = 50.0
_INDICES_IN_32_JOINTS = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
_DAMAGED_TAKE = "S11_Directions"  # One of its videos is damaged, so published results omit this take.
_FRAME_NAME = re.compile(r"(S\d+)_([^/]+)\.(\d{8})_(\d+)")
_CDF_PATTERN = "S*/MyPoseFeatures/D3_Positions_mono/*.cdf"


def recognises(path: Path) -> bool:
    return bool(find_files(path, _CDF_PATTERN, "*h36m*.npz", "S*_valid.mat"))


def read(path: Path, split: str) -> list[Sequence3D]:
    """Returns sequences named like `S9_Posing_1.55011271`, after the subject, take and camera."""
    subjects, folder = _SUBJECTS[split], path if path.is_dir() else path.parent
    calibration: Any = next(map(read_json, find_files(folder, "camera-parameters.json")), None)
    if released := find_files(path, _CDF_PATTERN):
        sequences = [
            _read_cdf_sequence(file) for file in released if file.parts[-4] in subjects and "_ALL" not in file.name
        ]
    elif archives := find_files(path, "data_3d_h36m.npz"):
        sequences = list(_read_videopose3d(archives[0], subjects, calibration))
    else:
        tables = [file for file in find_files(path, "*h36m*.npz") if not file.name.startswith("data_2d")]
        sequences = [sequence for file in tables for sequence in _read_mmpose(file)]
        sequences += map(_read_pavlakos, find_files(path, "S*_valid.mat"))
    selected = [sequence for sequence in sequences if sequence.subject in subjects and sequence.take != _DAMAGED_TAKE]
    return [_apply_intrinsics(sequence, calibration) for sequence in selected] if calibration else selected


def _make_sequence(subject: str, take: str, view: str, world: np.ndarray, camera: Camera, **fields: Any) -> Sequence3D:
    take = take.replace(" ", "_").replace("TakingPhoto", "Photo").replace("WalkingDog", "WalkDog")
    action, take, rate = take.partition("_")[0], f"{subject}_{take}", _RATE / fields.get("step", 1)
    world = np.asarray(world, np.float32)
    return Sequence3D(f"{take}.{view}", subject, action, rate, H36M, world, camera, take=take, view=view, **fields)


def _apply_intrinsics(sequence: Sequence3D, calibration: dict[str, Any]) -> Sequence3D:
    intrinsics = calibration["intrinsics"][sequence.view]
    matrix, distortion = np.array(intrinsics["calibration_matrix"], float), np.array(intrinsics["distortion"], float)
    return replace(sequence, placed=replace(sequence.placed, matrix=matrix, distortion=distortion))


def _read_cdf_sequence(file: Path) -> Sequence3D:
    subject, (take, view) = file.parents[2], file.stem.rsplit(".", 1)
    positions = read_cdf(file, "Pose").reshape(-1, 32, 3)[:, _INDICES_IN_32_JOINTS] / 1000
    pixels = read_cdf(file.parents[1] / "D2_Positions" / file.name, "Pose").reshape(-1, 32, 2)[:, _INDICES_IN_32_JOINTS]
    camera, video = fit_intrinsics(positions, pixels, _IMAGE_SIZES[view]), subject / "Videos" / f"{file.stem}.mp4"
    return _make_sequence(subject.name, take, view, positions, camera, labels=pixels.astype(np.float32), video=video)


def _read_videopose3d(file: Path, subjects: tuple[str, ...], calibration: Any) -> Iterator[Sequence3D]:
    """Reads VideoPose3D's archive. It has no cameras, so without a calibration they are fitted to the 2D."""
    motion = read_npz(file)["positions_3d"]
    pixels = None if calibration else read_npz(file.with_name("data_2d_h36m_gt.npz"))["positions_2d"]
    for subject in (subject for subject in subjects if subject in motion):
        takes = {take: np.asarray(world)[:, _INDICES_IN_32_JOINTS] for take, world in motion[subject].items()}
        for number, (view, size) in enumerate(_IMAGE_SIZES.items()):
            if pixels is None:
                pose = calibration["extrinsics"][subject][view]
                rotation, translation = np.array(pose["R"], float), np.array(pose["t"], float).ravel() / 1000
                camera = replace(camera_at_origin(size, np.eye(3)), rotation=rotation, translation=translation)
            else:
                image_points = np.concatenate([pixels[subject][take][number] for take in takes])
                camera = fit_camera(np.concatenate(list(takes.values())), image_points, size)
            for take, world in takes.items():
                yield _make_sequence(
                    subject, take, view, world, camera, labels=pixels and pixels[subject][take][number]
                )


def _read_mmpose(file: Path) -> Iterator[Sequence3D]:
    table, videos = read_npz(file), defaultdict(list)
    for row, name in enumerate(table["imgname"].tolist()):
        *video, frame = _FRAME_NAME.findall(name)[-1]
        videos[tuple(video)].append((row, int(frame)))
    for (subject, take, view), pairs in videos.items():
        rows, frames = np.transpose(pairs)
        positions, pixels = table["S"][rows, :, :3], table["part"][rows, :, :2]
        camera = fit_intrinsics(positions, pixels, _IMAGE_SIZES[view])
        yield _make_sequence(subject, take, view, positions, camera, labels=pixels, **_frame_timing(frames))


def _read_pavlakos(file: Path) -> Sequence3D:
    """Reads a validation file of Pavlakos et al., which lists the left leg before the right."""
    labels = read_mat(file)["annot"]
    names = [_FRAME_NAME.findall(name)[-1] for name in labels["imgname"]]
    subject, take, view, _ = names[0]
    positions = labels["S"].swapaxes(1, 2)[:, [0, 4, 5, 6, 1, 2, 3, *range(7, 17)]] / 1000
    timing = _frame_timing(np.array([int(name[3]) for name in names]))
    return _make_sequence(
        subject, take, view, positions, camera_at_origin(_IMAGE_SIZES[view], labels["K"][0]), **timing
    )


def _frame_timing(frames: np.ndarray) -> dict[str, int]:
    """Returns a sequence's `first_frame` and `step`, from frame numbers that count from 1."""
    steps = np.unique(np.diff(frames)).tolist() or [1]
    if len(steps) > 1 or steps[0] < 1:
        raise ValueError("a take's frames are not evenly spaced")
    return {"first_frame": int(frames[0]) - 1, "step": steps[0]}
