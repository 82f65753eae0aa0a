"""CMU Panoptic's JSON: a list of cameras, in centimetres, in a world whose Y is down."""

from pathlib import Path
from typing import Any

from kinetrace.formats.calibration.entry import Entry, fields


def read(path: Path, document: object) -> list[Entry]:
    listed = fields(document).get("cameras")
    cameras = [camera for camera in map(fields, listed if isinstance(listed, list) else []) if "distcoef" in camera]
    return [_entry(path, str(camera.get("name", number)), camera) for number, camera in enumerate(cameras)]


def _entry(path: Path, name: str, camera: dict[str, Any]) -> Entry:
    size, matrix, distortion, rotation, translation = map(camera.get, ("resolution", "k", "distcoef", "r", "t"))
    return Entry(path, name, size, matrix, distortion, rotation, translation, metres_per_unit=0.01)
