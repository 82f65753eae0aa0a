"""Reads CMU Panoptic's JSON: a list of cameras, in centimetres, in a world frame with Y down."""

from pathlib import Path
from typing import Any

from kinetrace.formats.calibration.entry import CameraEntry, lowercase_keys


def read(path: Path, document: object) -> list[CameraEntry]:
    entries = lowercase_keys(document).get("cameras")
    cameras = [
        camera for camera in map(lowercase_keys, entries if isinstance(entries, list) else []) if "distcoef" in camera
    ]
    return [_parse_camera(path, str(camera.get("name", number)), camera) for number, camera in enumerate(cameras)]


def _parse_camera(path: Path, name: str, camera: dict[str, Any]) -> CameraEntry:
    size, matrix, distortion, rotation, translation = map(camera.get, ("resolution", "k", "distcoef", "r", "t"))
    return CameraEntry(path, name, size, matrix, distortion, rotation, translation, metres_per_unit=0.01)
