"""TotalCapture's `.sensors` file, and the table that others make of it. Both have 60 rows a second."""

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
    for top, (_, cells) in enumerate(rows[:_MAX_HEADER_ROWS]):
        header = [cell.lower().replace(" ", "_") for cell in cells]
        if any(name.endswith("_quat") and f"{name[:-5]}_accel" in header for name in header):
            return _parse_table(path, cells, header, rows[top + 1 :])
    return []


def _parse_sensors_file(path: Path, rows: list[Row]) -> list[ImuReadings]:
    """Two counts; then each frame's number, and a line for each sensor: its name, w, x, y, z and the acceleration."""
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
    tables = {name: parse_numbers(path, own, list(range(7))) for name, own in lines.items()}
    return [
        ImuReadings(path, name, np.array(frames[name]) / RATE_HZ, table[:, :4], accelerometer=table[:, 4:])
        for name, table in tables.items()
    ]


def _parse_table(path: Path, names: list[str], header: list[str], body: list[Row]) -> list[ImuReadings]:
    """A cell of x, y, z, w for each of Vicon's bones, NaN if it has no sensor. Accelerations bear that order out."""
    require_width(path, body, len(header))
    sensors = []
    for column, name in enumerate(header):
        if name.endswith("_quat") and f"{name[:-5]}_accel" in header:
            quaternions = parse_vector_column(path, body, column, 4, None)[:, [3, 0, 1, 2]]
            if not np.isnan(quaternions).all():
                felt = parse_vector_column(path, body, header.index(f"{name[:-5]}_accel"), 3, None)
                notes = [f"{path.name} states neither rate nor order: they are taken as 60 Hz and x, y, z, w."]
                own = (path, names[column][:-5], np.arange(len(body)) / RATE_HZ, quaternions, None, felt)
                sensors.append(
                    ImuReadings(*own, aliases=(_SEGMENT_BY_BONE.get(name[:-5].replace("_", ""), ""),), notes=notes)
                )
    return sensors
