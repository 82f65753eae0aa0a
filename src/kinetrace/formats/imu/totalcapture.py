"""TotalCapture's `.sensors` file, and the table that others make of it. Both have 60 rows a second."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.formats.imu.readings import Readings, packed
from kinetrace.formats.text import Row, numbers, require_width

RATE = 60.0
_MOST_REMARKS = 20
_BONES = {"spine3": "thorax"} | {
    f"{side}{bone}": f"{side} {part}"
    for side in ("left", "right")
    for bone, part in (("arm", "humerus"), ("leg", "shank"))
}


def parse(path: Path, rows: list[Row]) -> list[Readings]:
    if path.suffix.lower() == ".sensors":
        return _by_frame(path, rows)
    for top, (_, cells) in enumerate(rows[:_MOST_REMARKS]):
        header = [cell.lower().replace(" ", "_") for cell in cells]
        if any(name.endswith("_quat") and f"{name[:-5]}_accel" in header for name in header):
            return _table(path, cells, header, rows[top + 1 :])
    return []


def _by_frame(path: Path, rows: list[Row]) -> list[Readings]:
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
    tables = {name: numbers(path, own, list(range(7))) for name, own in lines.items()}
    return [
        Readings(path, name, np.array(frames[name]) / RATE, table[:, :4], accelerometer=table[:, 4:])
        for name, table in tables.items()
    ]


def _table(path: Path, names: list[str], header: list[str], body: list[Row]) -> list[Readings]:
    """A cell of x, y, z, w for each of Vicon's bones, NaN if it has no sensor. Accelerations bear that order out."""
    require_width(path, body, len(header))
    sensors = []
    for column, name in enumerate(header):
        if name.endswith("_quat") and f"{name[:-5]}_accel" in header:
            quaternions = packed(path, body, column, 4, None)[:, [3, 0, 1, 2]]
            if not np.isnan(quaternions).all():
                felt = packed(path, body, header.index(f"{name[:-5]}_accel"), 3, None)
                notes = [f"{path.name} states neither rate nor order: they are taken as 60 Hz and x, y, z, w."]
                own = (path, names[column][:-5], np.arange(len(body)) / RATE, quaternions, None, felt)
                sensors.append(Readings(*own, aliases=(_BONES.get(name[:-5].replace("_", ""), ""),), notes=notes))
    return sensors
