"""One lens of OpenCap, with its pickle's keys saved as JSON. `imageSize` is height, then width."""

from pathlib import Path

from kinetrace.formats.calibration.entry import Entry, fields, numbers


def read(path: Path, document: object) -> list[Entry]:
    lens = fields(document)
    if "intrinsicmat" not in lens:
        return []
    size = numbers(path, path.stem, "imageSize", lens.get("imagesize"), 2)[::-1]
    return [Entry(path, path.stem, size, lens["intrinsicmat"], lens.get("distortion"))]
