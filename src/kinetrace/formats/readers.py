"""The table of keypoint and motion readers, and format detection. A reader is imported only when it is used."""

import importlib
import os
import re
from pathlib import Path

from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.formats import archives
from kinetrace.formats.capture import capture_npz
from kinetrace.media.images import IMAGE_SUFFIXES
from kinetrace.media.source import VIDEO_SUFFIXES

OPENPOSE_FOLDER = "openpose"  # our OpenPose export, beside the capture

# Each reader is a module of this package with `read(path, fps)`.
_OPENPOSE_READER = "keypoints.openpose"
_READER_BY_SUFFIX = {".trc": "opensim.trc", ".c3d": "mocap.c3d", ".bvh": "animation.bvh", ".amc": "animation.amc"}
_READER_BY_SUFFIX |= {".skeleton": "mocap.kinect"}
_HDF5_READER = "keypoints.hdf5_files"
_KEYPOINT_READER_BY_SUFFIX = {".h5": _HDF5_READER, ".hdf5": _HDF5_READER, ".slp": "keypoints.sleap"}
_TABLE_SIGNATURES = {
    "keypoints.deeplabcut": r"\bbody.?parts\b.*\bcoords\b|\bscorer\W+DLC",
    "capture.csv_reader": r"(hip|shoulder)[a-z_ .-]{1,8}x[_ .(\[-]+(px|[cm]?m)\b",
}
_JSON_SIGNATURES = {
    _OPENPOSE_READER: r'\A\s*\{.*"people"\s*:\s*\[\s*(\]|\{.*"pose_keypoints)',
    "keypoints.coco_results": r'\A\s*\[\s*\{(?=.*"image_id").*"keypoints"',
    "keypoints.mmpose": r'\A\s*(\{.*"(meta|instance)_info"|\[\s*\{.*"(instances|keypoint_scores)")',
}
# Many programs use these suffixes, so the start of the file identifies the format.
_TABLE_SUFFIXES, _IMU_SUFFIXES = (".csv", ".tsv", ".txt"), (".sto", ".sensors")
_SIGNATURES_BY_SUFFIX = {".json": _JSON_SIGNATURES} | dict.fromkeys(_TABLE_SUFFIXES, _TABLE_SIGNATURES)
_IMU_SIGNATURE = r"packet.?counter|sample.?time.?fine|quat|acceler|(\b|_)(q[\W_]?[w0]|gyro?[\W_]?x)(\b|_)"
SUFFIXES = (*_READER_BY_SUFFIX, *_KEYPOINT_READER_BY_SUFFIX, *_SIGNATURES_BY_SUFFIX)
_SNIFF_BYTES = 2**16
_FRAME_FILENAME = re.compile(r"[^.].*(\d|_keypoints)\.json|\d\.json", re.IGNORECASE)


def is_recording(path: Path) -> bool:
    """Whether the path is for `read` rather than for a video decoder. A file is judged by its suffix, except `.npz`."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long or inaccessible)
        return _is_openpose_folder(path)
    return path.suffix.lower() in SUFFIXES or archives.is_amass(path)


def is_imu_data(path: Path) -> bool:
    """Whether the path is a file of IMU readings, or a folder that holds such files and no other kind of input."""
    files = sorted(path.glob("[!.]*")) if os.path.isdir(path) else [path]  # noqa: PTH112
    if any(file.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES) for file in files):
        return False
    tables = [file for file in files if file.suffix.lower() in (*_TABLE_SUFFIXES, *_IMU_SUFFIXES)]
    if not tables or any(map(is_batch_input, files)):
        return False
    signatures = _TABLE_SIGNATURES | {"imu": _IMU_SIGNATURE}  # a table of keypoints may mention a "squat"
    return any(file.suffix.lower() in _IMU_SUFFIXES or _matches(file, signatures) == "imu" for file in tables)


def is_batch_input(path: Path) -> bool:
    """Whether a path found in a folder holds another program's keypoints or motion, and is not one of our results."""
    result_folder = path.parent.parent if path.parent.name == OPENPOSE_FOLDER else path.parent
    if not is_recording(path) or (result_folder / capture_npz.FILENAME).exists():
        return False
    if path.is_file() and _detect_reader(path) == _HDF5_READER:
        # DeepLabCut writes the same table as CSV too, and that needs no extra.
        has_twin = is_batch_input(path.with_suffix(".csv"))
        return not has_twin and importlib.import_module(f"kinetrace.formats.{_HDF5_READER}").holds_keypoints(path)
    if path.suffix.lower() == ".slp":  # a project may hold many videos, and is read only if it is named
        return False
    return path.is_dir() or _detect_reader(path) is not None


def is_keypoint_input(path: Path) -> bool:
    """Whether a path found in a folder holds one view's 2D keypoints."""
    return is_batch_input(path) and path.suffix.lower() not in (*_READER_BY_SUFFIX, ".npz")


def read(path: Path, fps: float | None = None) -> Recording:
    """Reads a keypoint or motion file, or a folder of OpenPose frames. `fps` overrides the file's frame rate."""
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{path}: there is no such file. Check the name and the folder.")
    if not path.is_dir() and (not path.is_file() or path.stat().st_size == 0):
        raise InputError(f"{path}: the file is empty. Copy or export it again.")
    if not is_recording(path):
        suffixes = ", ".join(SUFFIXES)
        raise InputError(f"{path}: keypoints and motion are read from {suffixes}, AMASS, or OpenPose's folders.")
    # If the content is not recognised, these two readers can explain what is wrong with it.
    fallback = "keypoints.coco_results" if path.suffix.lower() == ".json" else "capture.csv_reader"
    module = _OPENPOSE_READER if path.is_dir() else _detect_reader(path) or fallback
    return importlib.import_module(f"kinetrace.formats.{module}").read(path, fps)


def list_frame_files(folder: Path) -> list[Path]:
    """Lists the files in a folder that are named like the per-frame files of OpenPose and Pose2Sim."""
    return [folder / name for name in sorted(path.name for path in folder.iterdir()) if _FRAME_FILENAME.fullmatch(name)]


def _is_openpose_folder(folder: Path) -> bool:
    """Whether most files in the folder, other than rendered images, are OpenPose frames."""
    try:
        frames = list_frame_files(folder)
        visible = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError:
        return False
    file_count = sum(path.suffix.lower() not in (".png", ".jpg") for path in visible)
    return len(frames) > file_count / 2 and any(_detect_reader(path) == _OPENPOSE_READER for path in frames[:3])


def _detect_reader(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return "mocap.amass"
    if suffix in _KEYPOINT_READER_BY_SUFFIX:
        return _KEYPOINT_READER_BY_SUFFIX[suffix]
    if suffix in _READER_BY_SUFFIX or not path.is_file():
        return _READER_BY_SUFFIX.get(suffix)
    return _matches(path, _SIGNATURES_BY_SUFFIX[suffix])


def _matches(path: Path, signatures: dict[str, str]) -> str | None:
    """The name of the first signature that is found in the start of the file."""
    try:
        with path.open("rb") as file:
            # The signatures are ASCII, which any encoding reduces to once its zero and high bytes are dropped.
            start = file.read(_SNIFF_BYTES).decode("ascii", "ignore").replace("\0", "").replace("\r", "\n")
    except OSError:
        return None
    for reader, signature in signatures.items():
        if re.search(signature, start, re.IGNORECASE | re.DOTALL):
            return reader
    return None
