"""Reads both CSV layouts of APDM's Motion Studio. Quaternions are scalar-first."""

from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.formats.imu.readings import ImuReadings, parse_named_columns
from kinetrace.formats.text import Row, parse_numbers, require_width

_MAX_HEADER_ROWS = 20
_CHANNELS = ("orientation", "angular velocity", "acceleration", "magnetic field")  # in the order of `ImuReadings`
_FORMAT_7_CHANNELS = dict(zip(("orientation", "gyroscope", "accelerometer", "magnetometer"), _CHANNELS, strict=True))


def parse(path: Path, rows: list[Row]) -> list[ImuReadings]:
    for header_row, (_, cells) in enumerate(rows[:_MAX_HEADER_ROWS]):
        header = [cell.lower() for cell in cells]
        if "time" in header and (
            starts := [column for column, cell in enumerate(header) if cell.endswith("/acceleration/x")]
        ):
            body = rows[header_row + 1 :]
            body = body[1:] if body and "s" in map(str.lower, body[0][1]) else body  # skips the row of units
            return _parse_sensors(path, body, header, [cells[column].rsplit("/", 2)[0] for column in starts], 1.0)
        if "time" in header and "accelerometer" in header and 0 < header_row < len(rows) - 1:
            return _parse_format_7(
                path, rows[header_row - 1][1], header, rows[header_row + 1][1], rows[header_row + 2 :]
            )
    return []


def _parse_format_7(
    path: Path, labels: list[str], channels: list[str], axes: list[str], body: list[Row]
) -> list[ImuReadings]:
    """Parses the layout with three header rows: each sensor's number and label, the channel, and the axis."""
    starts = [column for column, channel in enumerate(channels) if channel == "accelerometer"]
    for column, channel in enumerate(channels):
        order = "SXYZ" if channel == "orientation" else "XYZ"
        # Only a channel's first column is named, so reordered columns would go to the wrong channel.
        if channel in _FORMAT_7_CHANNELS and "".join(axes[column : column + len(order)]).upper() != order:
            raise InputError(
                f"{path}: the {channel} in column {column + 1} must be followed by its axes, {', '.join(order)}, in "
                "the next row. Keep the header and the column order as Motion Studio exports them."
            )
    header, names = channels[: starts[0]], list[str]()
    for start, stop in zip(starts, [*starts[1:], len(axes)], strict=True):
        names.append(next(filter(None, reversed(labels[start:stop])), f"sensor {len(names) + 1}"))
        for column in range(start, stop):
            channel = next(filter(None, reversed(channels[start : column + 1])))
            axis = "".join(axes[column : column + 1]).lower().replace("s", "scalar")
            header.append(f"{names[-1].lower()}/{_FORMAT_7_CHANNELS.get(channel)}/{axis}")
    return _parse_sensors(path, body, header, names, 1e-6)


def _parse_sensors(
    path: Path, body: list[Row], header: list[str], names: list[str], tick_s: float
) -> list[ImuReadings]:
    require_width(path, body, len(header))
    ticks = parse_numbers(path, body, [header.index("time")])[:, 0]
    times = (ticks - np.fmin.reduce(ticks, initial=np.inf)) * tick_s if tick_s < 1 else ticks
    sensors = []
    for name in names:
        axes = {channel: ("scalar", *"xyz") if channel == "orientation" else "xyz" for channel in _CHANNELS}
        orientation, gyroscope, accelerometer, magnetometer = (
            parse_named_columns(path, body, header, [f"{name.lower()}/{channel}/{axis}" for axis in axes[channel]])
            for channel in _CHANNELS
        )
        sensors.append(ImuReadings(path, name, times, orientation, gyroscope, accelerometer, magnetometer))
    return sensors
