"""Reads VoxelPose's JSON. X_camera = R (X - T), so T is the camera centre, in millimetres. It has no image size."""

from pathlib import Path
from typing import Any

from kinetrace.formats.calibration.entry import CameraEntry, find_tables, parse_array, sort_by_name

_VALUE_COUNTS = {"fx": 1, "fy": 1, "cx": 1, "cy": 1, "k": 3, "p": 2, "R": 9, "T": 3}


def read(path: Path, document: object) -> list[CameraEntry]:
    return sort_by_name(_parse_camera(path, name, camera) for name, camera in find_tables(document, "fx", "fy").items())


def _parse_camera(path: Path, name: str, camera: dict[str, Any]) -> CameraEntry:
    (fx,), (fy,), (cx,), (cy,), radial, tangential, rotation, centre = (
        parse_array(path, name, key, camera.get(key.lower()), count) for key, count in _VALUE_COUNTS.items()
    )
    matrix, distortion = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], [*radial[:2], *tangential, radial[2]]
    return CameraEntry(path, name, None, matrix, distortion, rotation, -rotation.reshape(3, 3) @ centre, 0.001)
