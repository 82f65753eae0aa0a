"""TotalCapture (Trumble et al., 2017): Vicon joints, eight cameras and thirteen IMUs, all at 60 frames/s."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

import numpy as np

from kinetrace.body.monocular.ground_plane import rotation_to_z_up
from kinetrace.core.camera import OPENCV_PIXEL_OFFSET, Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.skeleton import BODY, H36M, SIDES
from kinetrace.evaluate.files.discovery import find_files
from kinetrace.evaluate.sets3d.dataset import DatasetProtocol, Sequence3D
from kinetrace.formats.imu.readings import parse_vector_column
from kinetrace.formats.text import read_rows, read_text

RATE = 60.0
TRUTH_FILE, CALIBRATION_FILE = "gt_skel_gbl_pos.txt", "calibration.cal"
CAMERAS = (1, 3, 5, 7)  # The cameras used in published results.
PROTOCOL = DatasetProtocol(
    "TotalCapture",
    f"{CALIBRATION_FILE}, and each take's {TRUTH_FILE} under the names of its subject and take",
    views=tuple(f"cam{number}" for number in CAMERAS),
)
_TRAINING_SUBJECTS = ("s1", "s2", "s3")
_TEST_TAKES = ("walking2", "freestyle3", "acting3")
_METRES_PER_INCH = 0.0254
_TO_Z_UP = rotation_to_z_up(np.array([0.0, 1, 0]))
_TRUNK_JOINTS = {"spine": "Spine2", "thorax": "Neck", "head": "Head"}
_LIMB_JOINTS = {"shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand", "hip": "UpLeg", "knee": "Leg", "ankle": "Foot"}
_VALUES_PER_CAMERA = 21


@dataclass(frozen=True)
class TotalCaptureTake:
    """The files of one take. `videos` is keyed by camera number, and may be empty."""

    name: str
    truth: Path
    sensors: Path
    videos: dict[int, Path]
    calibration: Path | None


def recognises(path: Path) -> bool:
    return path.is_dir() and bool(find_files(path, *("*/" * depth + TRUTH_FILE for depth in range(5))))


def read(path: Path, split: str) -> list[Sequence3D]:
    """Returns sequences named like `s2_acting3.cam1`, with Human3.6M's joints, in the published four cameras."""
    sequences = []
    for name, truth, take_files, calibration in _group_files(path):
        is_test = name.endswith(_TEST_TAKES)
        if is_test != (split == "test") or not (is_test or name.startswith(_TRAINING_SUBJECTS)):
            continue
        if calibration is None:
            raise InputError(f"{path}: TotalCapture's {CALIBRATION_FILE} is not under this folder. Add it.")
        cameras, videos, take = read_cameras(calibration), _find_videos(take_files), name.replace(" ", "_")
        world = read_truth(truth)[:, BODY.indices(H36M.joints)].astype(np.float32)
        subject, _, action = name.rstrip("0123456789").rpartition(" ")
        for number, view in zip(CAMERAS, PROTOCOL.views, strict=True):
            source = f"{take}.{view}", subject, action, RATE, H36M, world, cameras[number]
            sequences.append(Sequence3D(*source, video=videos.get(number), take=take, view=view))
    return sequences


def find_takes(folder: Path) -> list[TotalCaptureTake]:
    """Returns the published test takes if any is present, and otherwise all takes."""
    takes = []
    for name, truth, take_files, calibration in _group_files(folder):
        tables = [path for path in take_files if path.suffix == ".sensors"]
        tables = tables or [path for path in take_files if "quat" in path.name]
        if not tables:
            raise InputError(f"{truth}: no .sensors file of the same subject and take is under {folder}. Add it.")
        videos = _find_videos(take_files)
        takes.append(TotalCaptureTake(name or truth.parent.name, truth, tables[0], videos, calibration))
    return [take for take in takes if take.name.endswith(_TEST_TAKES)] or takes


def _group_files(folder: Path) -> Iterator[tuple[str, Path, list[Path], Path | None]]:
    """Yields each take's name, its truth, every file with its subject and take in the path, and the calibration."""
    files = sorted(
        path for path in folder.rglob("*") if path.suffix.lower() in (".txt", ".sensors", ".csv", ".mp4", ".cal")
    )
    calibration = next((path for path in files if path.name == CALIBRATION_FILE), None)
    names = {path: _take_name(path, folder) for path in files}
    for truth in (path for path in files if path.name == TRUTH_FILE):
        yield names[truth], truth, [path for path in files if names[path] == names[truth]], calibration


def _find_videos(files: list[Path]) -> dict[int, Path]:
    return {int(match[1]): path for path in files if (match := re.search(r"cam(\d)\.mp4$", path.name))}


def _take_name(path: Path, folder: Path) -> str:
    words = "/".join([folder.resolve().name, *path.relative_to(folder).parts]).lower()
    subjects = re.findall(r"(?<![a-z0-9])s\d(?!\d)", words)
    takes = re.findall(r"(?:acting|freestyle|rom|walking)\d", words)
    return " ".join([*subjects[-1:], *takes[-1:]])


def read_truth(path: Path) -> np.ndarray:
    """Returns (T, J, 3) metres of `BODY`, with Z up.

    The dataset has no hands or feet, so they are added for the simulated cameras.
    """
    from_header = dropwhile(lambda row: "head" not in map(str.lower, row[1]), read_rows(path))
    (_, names), *rows = list(from_header) or [(0, [])]
    header = [name.replace(" ", "").lower() for name in names]

    def joint(name: str) -> np.ndarray:
        if name.lower() not in header or not rows:
            raise InputError(f"{path}: it has no positions of {name}. Give TotalCapture's own {TRUTH_FILE}.")
        return parse_vector_column(path, rows, header.index(name.lower()), 3, None) * _METRES_PER_INCH @ _TO_Z_UP.T

    joints = {name: joint(vicon_name) for name, vicon_name in _TRUNK_JOINTS.items()}
    joints |= {
        f"{side}_{name}": joint(side.title() + vicon_name)
        for side in SIDES
        for name, vicon_name in _LIMB_JOINTS.items()
    }
    joints |= {
        "pelvis": (joints["left_hip"] + joints["right_hip"]) / 2,
        "neck": (joints["thorax"] + joints["head"]) / 2,
    }
    for side in SIDES:
        wrist, ankle = joints[f"{side}_wrist"], joints[f"{side}_ankle"]
        shank = frame_from_axes(joints["left_hip"] - joints["right_hip"], joints[f"{side}_knee"] - ankle)
        joints[f"{side}_hand"] = wrist + 0.085 * unit_vector(wrist - joints[f"{side}_elbow"])
        joints[f"{side}_toe"], joints[f"{side}_heel"] = (
            ankle + shank @ [forward, 0, -0.053] for forward in (0.17, -0.06)
        )
    return np.stack([joints[name] for name in BODY.joints], axis=1)


def read_cameras(path: Path) -> dict[int, Camera]:
    """Returns the cameras by number, in the world frame of `read_truth`.

    Each entry of the file has the image bounds, fx, fy, cx, cy, k1, a rotation and a translation.
    """
    try:
        count, _, *numbers = map(float, read_text(path).split())
        table = np.reshape(numbers, (int(count), _VALUES_PER_CAMERA))
        if not np.isfinite(table).all():
            raise ValueError("a number is missing")
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: this is not TotalCapture's {CALIBRATION_FILE} ({error}). Copy it again.") from error
    cameras = {}
    for number, row in enumerate(table, start=1):
        (fx, fy), (cx, cy) = row[4:6], row[6:8] + OPENCV_PIXEL_OFFSET
        matrix, size = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), (int(row[3]) + 1, int(row[1]) + 1)
        rotation = row[9:18].reshape(3, 3) @ _TO_Z_UP.T
        cameras[number] = Camera(size, matrix, np.pad(row[8:9], (0, 4)), rotation, row[18:], assumed=False)
    return cameras
