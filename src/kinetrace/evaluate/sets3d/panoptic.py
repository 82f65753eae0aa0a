"""CMU Panoptic (Joo et al., ICCV 2015), with the scenes, cameras, joints and frames of VoxelPose (Tu et al., 2020)."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core import limits
from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import SIDES
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D, skeleton_from_parents
from kinetrace.formats.text import read_json

_PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_LIMBS = tuple(f"{side}_{part}" for side in SIDES for part in _PARTS)
PROTOCOL = DatasetProtocol(
    "CMU Panoptic",
    "a folder for each scene, with calibration_SCENE.json and hdPose3d_stage1_coco19",
    views=("00_12", "00_06", "00_23", "00_13", "00_03"),
    file_joint_order=("thorax", "nose", "pelvis", *_LIMBS),
    multi_person=True,
)
SKELETON = skeleton_from_parents(("pelvis", "thorax", "nose", *_LIMBS), (0, 1, 1, 3, 4, 0, 6, 7, 1, 9, 10, 0, 12, 13))
_INDICES_IN_19_JOINTS = [PROTOCOL.file_joint_order.index(joint) for joint in SKELETON.joints]
_SCENES = {
    "train": (
        *("160422_ultimatum1", "160224_haggling1", "160226_haggling1", "161202_haggling1"),
        *(f"160906_{kind}{number}" for kind in ("ian", "band") for number in (1, 2, 3)),
    ),
    "test": ("160906_pizza1", "160422_haggling1", "160906_ian5", "160906_band4"),
}
_STRIDES = {"train": 3, "test": 12}
_RATE, _MIN_CONFIDENCE = 30000 / 1001, 0.1
_FRAME_PATTERNS = tuple(f"{folder}body3DScene_*.json" for folder in ("hdPose3d_stage1_coco19/", "hdPose3d*/hd/", ""))


def recognises(path: Path) -> bool:
    return path.is_dir() and any(find_files(folder, *_FRAME_PATTERNS) for folder in (path, *path.glob("[0-9]*_*/")))


def read(path: Path, split: str) -> list[Sequence3D]:
    """Returns sequences named like `160906_band4.00_12.p0`, after the scene, camera and person.

    If the path is a single scene's folder, that scene is read whatever the split.
    """
    folders = (
        [path]
        if find_files(path, *_FRAME_PATTERNS)
        else [path / name for name in _SCENES[split] if (path / name).is_dir()]
    )
    return [sequence for folder in folders for sequence in _read_scene(folder, _STRIDES[split])]


def _read_scene(folder: Path, stride: int) -> Iterator[Sequence3D]:
    (file,) = find_files(folder, "calibration_*.json")
    calibration: Any = read_json(file)
    take, entries = file.stem.removeprefix("calibration_"), {entry["name"]: entry for entry in calibration["cameras"]}
    action = take.partition("_")[2].rstrip("0123456789")
    people = list(_read_tracks(find_files(folder, *_FRAME_PATTERNS), stride))
    for view in PROTOCOL.views:
        camera, video = _parse_camera(entries[view]), folder / "hdVideos" / f"hd_{view}.mp4"
        for person, first, world, scored in people:
            pixels = camera.project(world).astype(np.float32)
            # The distortion model fails outside the image.
            pixels[((pixels < 0) | (pixels > camera.size)).any(axis=-1)] = np.nan
            yield Sequence3D(
                name=f"{take}.{view}.p{person}",
                subject=f"{take}.p{person}",
                action=action,
                rate=_RATE,
                skeleton=SKELETON,
                world=world,
                placed=camera,
                labels=pixels,
                scored=scored,
                first_frame=first,
                video=video,
                take=take,
                view=view,
            )


def _parse_camera(entry: dict[str, Any]) -> Camera:
    matrix, distortion, rotation, translation = (np.array(entry[key], float) for key in ("K", "distCoef", "R", "t"))
    width, height = map(int, entry["resolution"])
    return Camera((width, height), matrix, distortion, rotation, translation.ravel() / 100, assumed=False)


def _read_tracks(files: list[Path], stride: int) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """Yields each person's ID, first frame, (T, 15, 3) metres with Y down, and (T,) mask of scored frames."""
    numbers, tracks = [int(file.stem.rpartition("_")[2]) for file in files], defaultdict[int, dict](dict)
    for frame, file in zip(numbers, files, strict=True):
        scene: Any = read_json(file)
        for body in scene["bodies"]:
            joints19 = np.array(body["joints19"], np.float32).reshape(19, 4)
            tracks[int(body["id"])][frame] = joints19[_INDICES_IN_19_JOINTS]
    for person, track in tracks.items():
        first, joints = min(track), np.array(list(track.values()))
        limits.require_within(limits.MISSING_FRAMES, max(track) - first + 1 - len(track), files[0].parent)
        confident = joints[..., 3:] > _MIN_CONFIDENCE
        world = np.full((max(track) - first + 1, len(SKELETON), 3), np.nan, np.float32)
        world[np.array(list(track)) - first] = np.where(confident & confident[:, :1], joints[..., :3] / 100, np.nan)
        if not np.isnan(world).all():
            yield person, first, world, np.isin(first + np.arange(len(world)), numbers[::stride])
