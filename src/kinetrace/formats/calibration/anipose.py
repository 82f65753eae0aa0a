"""The TOML of Anipose and Pose2Sim: a table a camera. Anipose measures in its board's unit, and does not record it."""

from pathlib import Path
from typing import Any

from kinetrace.formats.calibration.entry import Entry, tables

KEYS = ("matrix", "distortions", "rotation", "translation")


def read(path: Path, document: object) -> list[Entry]:
    return [
        entry_of(path, str(table.get("name", "")).strip() or heading, table)
        for heading, table in tables(document, *KEYS).items()
        if heading.lower() != "metadata"
    ]


def entry_of(path: Path, name: str, table: dict[str, Any]) -> Entry:
    fisheye = str(table.get("fisheye", False)).strip().lower() not in ("false", "0")
    matrix, distortion, rotation, translation = map(table.get, KEYS)
    return Entry(path, name, table.get("size"), matrix, distortion, rotation, translation, fisheye=fisheye)
