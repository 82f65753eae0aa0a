"""Reads and writes our own IMU CSV, whose column names give the quaternion order and every unit."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.sensors import Sensor
from kinetrace.formats.imu.readings import ImuReadings
from kinetrace.formats.text import Row, parse_numbers, require_width

_MAX_HEADER_ROWS = 20
_TIME_COLUMN = re.compile(r"(?:t|time|timestamp)(?:_(s|sec|ms|us|ns))?")
_SECONDS_PER_UNIT = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_CHANNEL_PATTERNS = {
    "q": "q|quat|quaternion",
    "gyr": "gyr|gyro|gyroscope",
    "acc": "acc|accel|accelerometer",
    "mag": "mag|magnetometer",
}
_DATA_COLUMN = re.compile(
    rf"(?:(?P<sensor>.+?)_)??(?:{'|'.join(f'(?P<{channel}>{names})' for channel, names in _CHANNEL_PATTERNS.items())})"
    r"_?(?P<axis>[w-z0-4])(?:_(?P<unit>.+))?"
)
_RAD_S_PER_UNIT = {"rad_s": 1.0, "deg_s": np.pi / 180, "dps": np.pi / 180}
_Columns = dict[tuple[str, str], tuple[int, str | None]]  # maps (channel, axis) to the column and its unit


def write(path: Path, sensors: Sequence[Sensor]) -> None:
    """Writes a row for each sensor and sample."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["time_s", "sensor", "qw", "qx", "qy", "qz"])
        for sensor in sensors:
            for time, quaternion in zip(sensor.times.tolist(), sensor.quaternions.tolist(), strict=True):
                table.writerow([f"{time:.6f}", sensor.name, *(f"{part:.6f}" for part in quaternion)])


def parse(path: Path, rows: list[Row]) -> list[ImuReadings]:
    for header_row, (_, cells) in enumerate(rows[:_MAX_HEADER_ROWS]):
        header = [re.sub(r"[\W_]+", "_", cell.lower().replace("°", "deg")).strip("_") for cell in cells]
        if sum(bool(_DATA_COLUMN.fullmatch(name)) for name in header) >= 3:
            require_width(path, rows[header_row + 1 :], len(header))
            return _parse_sensors(path, header, rows[header_row + 1 :])
    return []


def _parse_sensors(path: Path, header: list[str], body: list[Row]) -> list[ImuReadings]:
    time_column = next(
        ((column, match[1]) for column, name in enumerate(header) if (match := _TIME_COLUMN.fullmatch(name))), None
    )
    if time_column is None:
        raise InputError(f"{path}: it has no time column. Name one time_s, time_ms or time_us.")
    by_sensor: dict[str, _Columns] = defaultdict(dict)
    for column, name in enumerate(header):
        if match := _DATA_COLUMN.fullmatch(name):
            key = (next(channel for channel in _CHANNEL_PATTERNS if match[channel]), match["axis"])
            columns = by_sensor[match["sensor"] or ""]
            if columns.setdefault(key, (column, match["unit"]))[0] != column:
                raise InputError(f"{path}: two columns hold {name}. Rename or remove one.")
    rows_by_label: dict[str, list[Row]] = defaultdict(list)
    label_columns = [header.index("sensor")] if "sensor" in header else []
    for line, cells in body:
        label = "".join(cells[column] for column in label_columns if column < len(cells))
        rows_by_label[" ".join(label.split())].append((line, cells))
    limits.require_within(limits.SENSORS, len(rows_by_label.keys() - {""}) * len(by_sensor), path)
    return [
        _parse_sensor(
            path,
            label or prefix or path.stem,
            rows,
            parse_numbers(path, rows, [time_column[0]])[:, 0] * _SECONDS_PER_UNIT.get(time_column[1], 1),
            columns,
        )
        for label, rows in rows_by_label.items()
        if label or not label_columns
        for prefix, columns in by_sensor.items()
    ]


def _parse_sensor(path: Path, name: str, rows: list[Row], times: np.ndarray, columns: _Columns) -> ImuReadings:
    def values(channel: str, axes: str) -> np.ndarray | None:
        present = {axis for column_channel, axis in columns if column_channel == channel}
        if channel == "q" and present - set(axes):
            raise InputError(
                f"{path}: the numbered columns of {name!r} do not say which part of a quaternion is the scalar. "
                "Name them qw, qx, qy and qz, in any order."
            )
        if present and present != set(axes):
            raise InputError(f"{path}: {name!r} needs a {channel} column for each of {', '.join(axes)}. Add the rest.")
        return parse_numbers(path, rows, [columns[channel, axis][0] for axis in axes]) if present else None

    quaternions, gyroscope = values("q", "wxyz"), values("gyr", "xyz")
    if gyroscope is not None and (quaternions is None or np.isnan(quaternions).all()):
        units = [columns["gyr", axis][1] or "" for axis in "xyz"]
        if not set(units) <= set(_RAD_S_PER_UNIT):
            raise InputError(f"{path}: the gyroscope of {name!r} has no unit. End its columns in _rad_s or _deg_s.")
        gyroscope = gyroscope * [_RAD_S_PER_UNIT[unit] for unit in units]
    return ImuReadings(path, name, times, quaternions, gyroscope, values("acc", "xyz"), values("mag", "xyz"))
