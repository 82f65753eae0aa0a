"""Reads the TOML of Anipose and Pose2Sim, which has one table for each camera.

Anipose's translations are in its calibration board's unit, which the file does not record.
"""

from pathlib import Path
from typing import Any

from kinetrace.formats.calibration.entry import CameraEntry, find_tables

KEYS = ("matrix", "distortions", "rotation", "translation")


def read(path: Path, document: object) -> list[CameraEntry]:
    return [
        parse_camera(path, str(table.get("name", "")).strip() or heading, table)
        for heading, table in find_tables(document, *KEYS).items()
        if heading.lower() != "metadata"
    ]


def parse_camera(path: Path, name: str, table: dict[str, Any]) -> CameraEntry:
    fisheye = str(table.get("fisheye", False)).strip().lower() not in ("false", "0")
    # TOML has no null, so Caliscope writes the word for what it has not calibrated yet.
    matrix, distortion, rotation, translation = (None if table.get(key) == "null" else table.get(key) for key in KEYS)
    return CameraEntry(path, name, table.get("size"), matrix, distortion, rotation, translation, fisheye=fisheye)
