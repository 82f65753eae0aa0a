"""Reads text from Xsens MT Manager and Movella DOT: one file for each sensor, with comments above the header."""

import re
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.formats.imu.readings import ImuReadings, parse_named_columns, quaternions_from_matrices
from kinetrace.formats.text import Row, read_rows, require_width

_MAX_HEADER_ROWS = 60
_COUNTER_COLUMNS = ("packetcounter", "counter", "sampletimefine")
_QUATERNION_COLUMNS = ([f"quat{part}" for part in "wxyz"], [f"quatq{part}" for part in range(4)])  # q0 is the scalar
_MATRIX_COLUMNS = [f"mat[{row}][{column}]" for row in "123" for column in "123"]
_EULER_COLUMNS = (["roll", "pitch", "yaw"], ["eulerx", "eulery", "eulerz"])
_MT_TICK_S, _DOT_TICK_S = 1e-4, 1e-6
_FACTORY_TAG = re.compile("(xsens|movella)[ _]?dot", re.IGNORECASE)
_BLUETOOTH_ADDRESS = re.compile("D4[-:_]?22[-:_]?CD([-:_]?[0-9A-F]{2}){3}", re.IGNORECASE)  # with Xsens's prefix


def parse(path: Path, rows: list[Row]) -> list[ImuReadings]:
    lowered = [[re.sub("[ _]", "", cell.lower()) for cell in cells] for _, cells in rows[:_MAX_HEADER_ROWS]]
    header_row = next((index for index, cells in enumerate(lowered) if set(cells) & set(_COUNTER_COLUMNS)), None)
    if header_row is None or (
        "counter" in lowered[header_row] and not any("//" in cells[0] for cells in lowered[:header_row])
    ):
        return []
    header, body = lowered[header_row], rows[header_row + 1 :]
    body = _restore_empty_cells(path, body, len(header))
    require_width(path, body, len(header))
    comments = "\n".join(" ".join(filter(None, cells)) for _, cells in rows[:header_row])

    def find_in_comments(pattern: str) -> str | None:
        return found[1].strip() if (found := re.search(pattern, comments, re.IGNORECASE)) else None

    def first_present(*choices: list[str]) -> np.ndarray | None:
        found = (parse_named_columns(path, body, header, names) for names in choices)
        return next((values for values in found if values is not None and not np.isnan(values).all()), None)

    ticks, packets = first_present(["sampletimefine"]), first_present(["packetcounter"], ["counter"])
    rate = float((find_in_comments(r"(?:update|sample|output) ?rate\W*(\d+([.,]\d+)?)") or "0").replace(",", "."))
    is_dot = (
        bool(find_in_comments("(DeviceTag|OutputRate)") or {"eulerx", "quatw"} & set(header)) and "//" not in comments
    )
    is_dot |= ticks is not None and len(ticks) > 1 and np.nanmedian(np.diff(ticks[:, 0])) > 1000
    if ticks is not None:
        tick = _DOT_TICK_S if is_dot else _MT_TICK_S
        times, wrap_period = ticks[:, 0] * tick, 2**32 * tick
    else:
        counts = np.full(len(body), np.nan) if packets is None else packets[:, 0]
        if (counts % 1 > 0).any():
            line = body[int(np.argmax(counts % 1 > 0))][0]
            raise InputError(
                f"{path}, line {line}: a packet number must be a whole number. Save it with no thousands separator."
            )
        times, wrap_period = counts / (rate or 1), (2**32 if (counts >= 2**16).any() else 2**16) / (rate or 1)

    quaternions = first_present(*_QUATERNION_COLUMNS)
    if quaternions is None and (matrices := first_present(_MATRIX_COLUMNS)) is not None:
        quaternions = quaternions_from_matrices(matrices.reshape(-1, 3, 3))
    if quaternions is None and (degrees := first_present(*_EULER_COLUMNS)) is not None:
        roll, pitch, yaw = rotation_from_vector(np.radians(degrees).T[..., None] * np.eye(3)[:, None])
        quaternions = quaternions_from_matrices(yaw @ pitch @ roll)
    if quaternions is not None and find_in_comments("coordinate system: *(NED)"):
        quaternions = quaternions[:, [1, 0, 3, 2]] * [-1, 1, -1, 1]  # rotates by 180° about X
    gyroscope, accelerometer, magnetometer = (
        first_present([f"{channel}{axis}" for axis in "xyz"]) if quaternions is None or channel == "acc" else None
        for channel in ("gyr", "acc", "mag")
    )
    readings = ImuReadings(
        path,
        _sensor_name(path, find_in_comments(r"Device(?:Tag|Id):(.*)")),
        times,
        quaternions,
        np.radians(gyroscope) if is_dot and gyroscope is not None else gyroscope,
        accelerometer,
        magnetometer,
        wrap_period,
        rate_known=ticks is not None or rate > 0,
        synchronised=not find_in_comments(r"SyncStatus:\W*(un|not)"),
        aliases=(path.stem,),
    )
    return [readings]


def _restore_empty_cells(path: Path, body: list[Row], width: int) -> list[Row]:
    """MT Manager can separate cells by single spaces and leave some empty, which a split on runs of spaces loses."""
    if all(len(cells) >= width for _, cells in body):
        return body
    by_single_spaces = dict(read_rows(path, " "))
    return [
        (line, by_single_spaces[line] if len(cells) < width <= len(by_single_spaces[line]) else cells)
        for line, cells in body
    ]


def _sensor_name(path: Path, tag: str | None) -> str:
    """Every DOT has the same tag until it is renamed. Its file's name then identifies it, by its Bluetooth address."""
    if tag and not _FACTORY_TAG.fullmatch(tag):
        return tag
    address = _BLUETOOTH_ADDRESS.search(path.stem)
    return f"{tag} {address[0]}" if tag and address else path.stem
