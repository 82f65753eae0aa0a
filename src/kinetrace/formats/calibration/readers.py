"""The table of calibration formats, which are identified by content."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.formats.calibration import anipose, caliscope, easymocap, opencap, panoptic, qualisys, shelf, voxelpose
from kinetrace.formats.calibration.entry import CameraEntry
from kinetrace.formats.text import read_json, read_text, read_toml

# A reader takes the path and the parsed document, and returns no entries for another format's document.
_READERS: dict[str, tuple[str, Callable[[Path, Any], list[CameraEntry]]]] = {
    "Anipose, Pose2Sim": ("toml", anipose.read),
    "Caliscope": ("toml", caliscope.read),
    "Qualisys": ("xml", qualisys.read),
    "EasyMocap": ("yaml", easymocap.read),
    "Panoptic": ("json", panoptic.read),
    "Shelf": ("json", shelf.read),
    "VoxelPose": ("json", voxelpose.read),
    "OpenCap": ("json", opencap.read),
}
PICKLE_SUFFIXES = (".pickle", ".pkl")
_FORMAT_ADVICE = f"Give a calibration in one of these formats: {', '.join(_READERS)}."
_SUFFIXES = (".toml", ".qca.txt", ".json", f"{easymocap.INTRINSICS_STEM}.yml")


def read_entries(path: Path) -> list[CameraEntry]:
    """Reads the cameras of a file, or of the only calibration file in a folder."""
    path = _find_calibration(path) if path.is_dir() else path
    syntax, document = parse_document(path)
    found = (read(path, document) for wanted, read in _READERS.values() if wanted == syntax)
    entries = next(filter(None, found), None)
    if entries is None:
        raise InputError(f"{path}: there is no camera in it. {_FORMAT_ADVICE}")
    name, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path}: two cameras are named {name}. Rename one.")
    return entries


def is_calibration(path: Path) -> bool:
    try:
        return path.is_file() and bool(read_entries(path))
    except InputError:
        return False


def _find_calibration(folder: Path) -> Path:
    found = [
        path for path in sorted(folder.iterdir()) if path.name.lower().endswith(_SUFFIXES) and is_calibration(path)
    ]
    if len(found) != 1:
        contents = (
            f"several calibrations ({', '.join(path.name for path in found)})" if found else "no calibration to read"
        )
        raise InputError(f"{folder}: this folder has {contents}. Give the file itself.")
    return found[0]


def parse_document(path: Path) -> tuple[str, object]:
    """Returns the file's syntax and its parsed document. For XML and YAML, the document is the text itself."""
    if path.suffix.lower() in PICKLE_SUFFIXES:
        raise InputError(
            f"{path}: a pickle can run code when it is opened, so it is not read. "
            "If it is OpenCap's, save its intrinsicMat, distortion and imageSize as JSON."
        )
    text = read_text(path, limits.SETTINGS_BYTES)
    if text.lstrip().startswith("<"):
        return "xml", text
    if text.lstrip().startswith("{") or path.suffix.lower() == ".json":
        return "json", read_json(path)
    if re.search("%YAML|!!opencv-matrix", text):
        return "yaml", text
    return "toml", read_toml(path, _FORMAT_ADVICE)
