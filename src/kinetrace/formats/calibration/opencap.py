"""One lens of OpenCap, with its pickle's keys saved as JSON. `imageSize` is height, then width."""

from pathlib import Path

from kinetrace.formats.calibration.entry import CameraEntry, lowercase_keys, parse_array


def read(path: Path, document: object) -> list[CameraEntry]:
    lens = lowercase_keys(document)
    if "intrinsicmat" not in lens:
        return []
    size = parse_array(path, path.stem, "imageSize", lens.get("imagesize"), 2)[::-1]
    return [CameraEntry(path, path.stem, size, lens["intrinsicmat"], lens.get("distortion"))]
