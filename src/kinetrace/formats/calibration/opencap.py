"""Reads one camera's OpenCap intrinsics, saved as JSON with the keys of its pickle. `imageSize` is (height, width)."""

from pathlib import Path

from kinetrace.formats.calibration.entry import CameraEntry, lowercase_keys, parse_array


def read(path: Path, document: object) -> list[CameraEntry]:
    intrinsics = lowercase_keys(document)
    if "intrinsicmat" not in intrinsics:
        return []
    size = parse_array(path, path.stem, "imageSize", intrinsics.get("imagesize"), 2)[::-1]
    return [CameraEntry(path, path.stem, size, intrinsics["intrinsicmat"], intrinsics.get("distortion"))]
