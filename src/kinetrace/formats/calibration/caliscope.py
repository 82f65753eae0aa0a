"""Caliscope's camera_array.toml: Anipose's keys, in numbered tables under `cameras`."""

from pathlib import Path

from kinetrace.formats.calibration.anipose import KEYS, entry_of
from kinetrace.formats.calibration.entry import Entry, fields, tables


def read(path: Path, document: object) -> list[Entry]:
    cameras = tables(fields(document).get("cameras"), *KEYS)
    return [entry_of(path, f"cam_{number}", table) for number, table in cameras.items()]
