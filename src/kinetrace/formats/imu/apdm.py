"""CSV from APDM's Motion Studio, in both its layouts. Quaternions have the scalar first."""

from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.formats.imu.readings import ImuReadings, parse_named_columns
from kinetrace.formats.text import Row, parse_numbers, require_width

_MAX_HEADER_ROWS = 20
_CHANNELS = ("orientation", "angular velocity", "acceleration", "magnetic field")  # in the order of `ImuReadings`
_FORMAT_7_CHANNELS = dict(zip(("orientation", "gyroscope", "accelerometer", "magnetometer"), _CHANNELS, strict=True))


def parse(path: Path, rows: list[Row]) -> list[ImuReadings]:
    for top, (_, cells) in enumerate(rows[:_MAX_HEADER_ROWS]):
        header = [cell.lower() for cell in cells]
        if "time" in header and (starts := [n for n, cell in enumerate(header) if cell.endswith("/acceleration/x")]):
            body = rows[top + 1 :]
            body = body[1:] if body and "s" in map(str.lower, body[0][1]) else body  # the units
            return _parse_sensors(path, body, header, [cells[n].rsplit("/", 2)[0] for n in starts], 1.0)
        if "time" in header and "accelerometer" in header and 0 < top < len(rows) - 1:
            return _parse_format_7(path, rows[top - 1][1], header, rows[top + 1][1], rows[top + 2 :])
    return []


def _parse_format_7(
    path: Path, labels: list[str], kinds: list[str], axes: list[str], body: list[Row]
) -> list[ImuReadings]:
    """Three rows of header: each sensor's number and label, then what is measured, then the axis."""
    starts = [n for n, kind in enumerate(kinds) if kind == "accelerometer"]
    for column, kind in enumerate(kinds):
        order = "SXYZ" if kind == "orientation" else "XYZ"
        # Only the first column of each is named, so in any other order the rest would pass for a neighbour's.
        if kind in _FORMAT_7_CHANNELS and "".join(axes[column : column + len(order)]).upper() != order:
            raise InputError(
                f"{path}: the {kind} in column {column + 1} must be followed by its axes, {', '.join(order)}, in the "
                "next row. Keep the header and the order of columns as Motion Studio exports them."
            )
    header, names = kinds[: starts[0]], list[str]()
    for start, stop in zip(starts, [*starts[1:], len(axes)], strict=True):
        names.append(next(filter(None, reversed(labels[start:stop])), f"sensor {len(names) + 1}"))
        for column in range(start, stop):
            kind = next(filter(None, reversed(kinds[start : column + 1])))
            axis = "".join(axes[column : column + 1]).lower().replace("s", "scalar")
            header.append(f"{names[-1].lower()}/{_FORMAT_7_CHANNELS.get(kind)}/{axis}")
    return _parse_sensors(path, body, header, names, 1e-6)


def _parse_sensors(path: Path, body: list[Row], header: list[str], names: list[str], tick: float) -> list[ImuReadings]:
    require_width(path, body, len(header))
    ticks = parse_numbers(path, body, [header.index("time")])[:, 0]
    times = (ticks - np.fmin.reduce(ticks, initial=np.inf)) * tick if tick < 1 else ticks
    sensors = []
    for name in names:
        axes = {kind: ("scalar", *"xyz") if kind == "orientation" else "xyz" for kind in _CHANNELS}
        orientation, gyroscope, accelerometer, magnetometer = (
            parse_named_columns(path, body, header, [f"{name.lower()}/{kind}/{axis}" for axis in axes[kind]])
            for kind in _CHANNELS
        )
        sensors.append(ImuReadings(path, name, times, orientation, gyroscope, accelerometer, magnetometer))
    return sensors
