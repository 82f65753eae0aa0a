"""Reads Caliscope's camera_array.toml, which has Anipose's keys in numbered tables under `cameras`."""

from pathlib import Path

from kinetrace.formats.calibration.anipose import KEYS, parse_camera
from kinetrace.formats.calibration.entry import CameraEntry, find_tables, lowercase_keys


def read(path: Path, document: object) -> list[CameraEntry]:
    cameras = find_tables(lowercase_keys(document).get("cameras"), *KEYS)
    return [parse_camera(path, f"cam_{number}", table) for number, table in cameras.items()]
