"""VoxelPose's JSON: X_camera = R (X - T), so T is the camera's centre, in millimetres. It has no picture size."""

from pathlib import Path
from typing import Any

from kinetrace.formats.calibration.entry import Entry, in_order_of_names, numbers, tables

_COUNTS = {"fx": 1, "fy": 1, "cx": 1, "cy": 1, "k": 3, "p": 2, "R": 9, "T": 3}


def read(path: Path, document: object) -> list[Entry]:
    return in_order_of_names(_entry(path, name, camera) for name, camera in tables(document, "fx", "fy").items())


def _entry(path: Path, name: str, camera: dict[str, Any]) -> Entry:
    (fx,), (fy,), (cx,), (cy,), radial, tangential, turn, centre = (
        numbers(path, name, key, camera.get(key.lower()), count) for key, count in _COUNTS.items()
    )
    matrix, distortion = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], [*radial[:2], *tangential, radial[2]]
    return Entry(path, name, None, matrix, distortion, turn, -turn.reshape(3, 3) @ centre, 0.001)
