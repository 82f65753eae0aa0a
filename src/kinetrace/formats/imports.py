"""The table of keypoint and motion files that can be read. Each format's module is imported only when it is used."""

import importlib
import os
import re
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.recording import Recording
from kinetrace.formats.capture_npz import NAME as CAPTURE_NAME

OPENPOSE_FOLDER = "openpose"  # where ours are written, beside the capture

# Each is a module of this package with `read(path, fps)`.
_BY_SUFFIX = {".trc": "trc", ".c3d": "c3d", ".bvh": "bvh", ".amc": "amc"}
_TABLES = {
    "deeplabcut": r"\bbody.?parts\b.*\bcoords\b|\bscorer\W+DLC",
    "csv_reader": r"(hip|shoulder)[a-z_ .-]{1,8}x[_ .(\[-]+(px|[cm]?m)\b",
}
_JSON = {
    "openpose": r'\A\s*\{.*"people"\s*:\s*\[\s*(\]|\{.*"pose_keypoints)',
    "coco_results": r'\A\s*\[\s*\{(?=.*"image_id").*"keypoints"',
}
# Many programs use these suffixes, so the start of the file decides.
_BY_CONTENT = {".json": _JSON, ".csv": _TABLES, ".tsv": _TABLES, ".txt": _TABLES}
SUFFIXES = (*_BY_SUFFIX, *_BY_CONTENT)
_START_BYTES = 2**16
_FRAME_FILE = re.compile(r"[^.].*(\d|_keypoints)\.json|\d\.json", re.IGNORECASE)


def is_recording(path: Path) -> bool:
    """Whether this is for `read` and not for a video decoder. A file is judged by its name alone."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long or out of reach)
        return _is_openpose_folder(path)
    return path.suffix.lower() in SUFFIXES


def belongs_in_batch(path: Path) -> bool:
    """Whether something met in a folder is another program's keypoints or motion, and not a result of ours."""
    results = path.parent.parent if path.parent.name == OPENPOSE_FOLDER else path.parent
    if not is_recording(path) or (results / CAPTURE_NAME).exists():
        return False
    return path.is_dir() or _reader_of(path) is not None


def holds_keypoints(path: Path) -> bool:
    """Whether something met in a folder is one view's 2D keypoints."""
    return belongs_in_batch(path) and path.suffix.lower() not in _BY_SUFFIX


def read(path: Path, fps: float | None = None) -> Recording:
    """`fps` is the true rate, in place of any that the file states."""
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{path}: there is no such file. Check the name and the folder.")
    if not path.is_dir() and (not path.is_file() or path.stat().st_size == 0):
        raise InputError(f"{path}: the file is empty. Copy or export it again.")
    if not is_recording(path):
        suffixes = ", ".join(SUFFIXES)
        raise InputError(f"{path}: keypoints and motion are read from {suffixes}, or a folder of OpenPose JSON.")
    # Where the content is not recognised, these two readers can say what is wrong with it.
    fallback = "coco_results" if path.suffix.lower() == ".json" else "csv_reader"
    module = "openpose" if path.is_dir() else _reader_of(path) or fallback
    return importlib.import_module(f"kinetrace.formats.{module}").read(path, fps)


def frame_files(folder: Path) -> list[Path]:
    """The files in a folder that are named as OpenPose and Pose2Sim name a frame."""
    return [folder / name for name in sorted(path.name for path in folder.iterdir()) if _FRAME_FILE.fullmatch(name)]


def _is_openpose_folder(folder: Path) -> bool:
    """A stray frame among other recordings does not make their folder one. Rendered pictures are no recordings."""
    try:
        frames = frame_files(folder)
        rest = sum(not p.name.startswith(".") and p.suffix.lower() not in (".png", ".jpg") for p in folder.iterdir())
    except OSError:
        return False
    return len(frames) > rest / 2 and any(_reader_of(path) == "openpose" for path in frames[:3])


def _reader_of(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX or not path.is_file():
        return _BY_SUFFIX.get(suffix)
    try:
        with path.open("rb") as file:
            # The marks are ASCII, which is what remains of any encoding without its zeros and high bytes.
            start = file.read(_START_BYTES).decode("ascii", "ignore").replace("\0", "").replace("\r", "\n")
    except OSError:
        return None
    flags = re.IGNORECASE | re.DOTALL
    return next((module for module, mark in _BY_CONTENT[suffix].items() if re.search(mark, start, flags)), None)
