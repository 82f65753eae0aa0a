"""Reads TotalCapture's `.sensors` files, and the tables that others derive from them. Both are at 60 Hz."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.formats.imu.readings import ImuReadings, parse_vector_column
from kinetrace.formats.text import Row, parse_numbers, require_width

RATE_HZ = 60.0
_MAX_HEADER_ROWS = 20
_SEGMENT_BY_BONE = {"spine3": "thorax"} | {
    f"{side}{bone}": f"{side} {part}"
    for side in ("left", "right")
    for bone, part in (("arm", "humerus"), ("leg", "shank"))
}


def parse(path: Path, rows: list[Row]) -> list[ImuReadings]:
    if path.suffix.lower() == ".sensors":
        return _parse_sensors_file(path, rows)
    for header_row, (_, cells) in enumerate(rows[:_MAX_HEADER_ROWS]):
        header = [cell.lower().replace(" ", "_") for cell in cells]
        if any(name.endswith("_quat") and f"{name[:-5]}_accel" in header for name in header):
            return _parse_table(path, cells, header, rows[header_row + 1 :])
    return []


def _parse_sensors_file(path: Path, rows: list[Row]) -> list[ImuReadings]:
    """Parses two counts, then for each frame its number and a line per sensor: name, w, x, y, z and acceleration."""
    frame, frames, lines = None, defaultdict(list), defaultdict(list)
    for line, cells in rows:
        name, *values = " ".join(cells).split()
        if name.isdecimal() and not values:
            frame = int(name[:15])
        elif frame is not None:
            if len(values) < 7 and line != rows[-1][0]:
                raise InputError(f"{path}, line {line}: a sensor's name and 7 numbers are needed. Copy it again.")
            frames[name].append(frame - 1)
            lines[name].append((line, values))
    tables = {name: parse_numbers(path, sensor_rows, list(range(7))) for name, sensor_rows in lines.items()}
    return [
        ImuReadings(path, name, np.array(frames[name]) / RATE_HZ, table[:, :4], accelerometer=table[:, 4:])
        for name, table in tables.items()
    ]


def _parse_table(path: Path, names: list[str], header: list[str], body: list[Row]) -> list[ImuReadings]:
    """Parses a table with an x, y, z, w cell for each Vicon bone, which is NaN if the bone has no sensor.

    The file does not state that order, but the accelerations confirm it.
    """
    require_width(path, body, len(header))
    sensors = []
    for column, name in enumerate(header):
        if name.endswith("_quat") and f"{name[:-5]}_accel" in header:
            quaternions = parse_vector_column(path, body, column, 4, None)[:, [3, 0, 1, 2]]
            if not np.isnan(quaternions).all():
                acceleration = parse_vector_column(path, body, header.index(f"{name[:-5]}_accel"), 3, None)
                notes = [f"{path.name} has no rate or quaternion order, so 60 Hz and x, y, z, w are assumed."]
                arguments = (path, names[column][:-5], np.arange(len(body)) / RATE_HZ, quaternions, None, acceleration)
                sensors.append(
                    ImuReadings(
                        *arguments, aliases=(_SEGMENT_BY_BONE.get(name[:-5].replace("_", ""), ""),), notes=notes
                    )
                )
    return sensors
