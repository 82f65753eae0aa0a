"""Text from Xsens's MT Manager and from Movella DOT: a file for each sensor, with remarks above the header."""

import re
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.formats.imu.readings import ImuReadings, parse_named_columns, quaternions_from_matrices
from kinetrace.formats.text import Row, require_width

_MAX_HEADER_ROWS = 60
_COUNTER_COLUMNS = ("packetcounter", "counter", "sampletimefine")
_QUATERNION_COLUMNS = ([f"quat{part}" for part in "wxyz"], [f"quatq{part}" for part in range(4)])  # q0 is the scalar
_MATRIX_COLUMNS = [f"mat[{row}][{column}]" for row in "123" for column in "123"]
_EULER_COLUMNS = (["roll", "pitch", "yaw"], ["eulerx", "eulery", "eulerz"])
_MT_TICK_S, _DOT_TICK_S = 1e-4, 1e-6  # seconds


def parse(path: Path, rows: list[Row]) -> list[ImuReadings]:
    lowered = [[re.sub("[ _]", "", cell.lower()) for cell in cells] for _, cells in rows[:_MAX_HEADER_ROWS]]
    top = next((n for n, cells in enumerate(lowered) if set(cells) & set(_COUNTER_COLUMNS)), None)
    if top is None or ("counter" in lowered[top] and not any("//" in cells[0] for cells in lowered[:top])):
        return []
    header, body = lowered[top], rows[top + 1 :]
    require_width(path, body, len(header))
    remarks = "\n".join(" ".join(filter(None, cells)) for _, cells in rows[:top])

    def stated(pattern: str) -> str | None:
        return found[1].strip() if (found := re.search(pattern, remarks, re.IGNORECASE)) else None

    def first(*choices: list[str]) -> np.ndarray | None:
        found = (parse_named_columns(path, body, header, names) for names in choices)
        return next((one for one in found if one is not None and not np.isnan(one).all()), None)

    ticks, packets = first(["sampletimefine"]), first(["packetcounter"], ["counter"])
    rate = float((stated(r"(?:update|sample|output) ?rate\W*(\d+([.,]\d+)?)") or "0").replace(",", "."))
    is_dot = bool(stated("(DeviceTag|OutputRate)") or {"eulerx", "quatw"} & set(header)) and "//" not in remarks
    is_dot |= ticks is not None and len(ticks) > 1 and np.nanmedian(np.diff(ticks[:, 0])) > 1000
    if ticks is not None:
        tick = _DOT_TICK_S if is_dot else _MT_TICK_S
        times, wraps = ticks[:, 0] * tick, 2**32 * tick
    else:
        counts = np.full(len(body), np.nan) if packets is None else packets[:, 0]
        if (counts % 1 > 0).any():
            line = body[int(np.argmax(counts % 1 > 0))][0]
            raise InputError(f"{path}, line {line}: a packet's number must be whole. Save it with no grouping.")
        times, wraps = counts / (rate or 1), (2**32 if (counts >= 2**16).any() else 2**16) / (rate or 1)

    quaternions = first(*_QUATERNION_COLUMNS)
    if quaternions is None and (matrices := first(_MATRIX_COLUMNS)) is not None:
        quaternions = quaternions_from_matrices(matrices.reshape(-1, 3, 3))
    if quaternions is None and (degrees := first(*_EULER_COLUMNS)) is not None:
        roll, pitch, yaw = rotation_from_vector(np.radians(degrees).T[..., None] * np.eye(3)[:, None])
        quaternions = quaternions_from_matrices(yaw @ pitch @ roll)
    if quaternions is not None and stated("coordinate system: *(NED)"):
        quaternions = quaternions[:, [1, 0, 3, 2]] * [-1, 1, -1, 1]  # half a turn about X
    gyroscope, accelerometer, magnetometer = (
        first([f"{kind}{axis}" for axis in "xyz"]) if quaternions is None or kind == "acc" else None
        for kind in ("gyr", "acc", "mag")
    )
    readings = ImuReadings(
        path,
        stated(r"Device(?:Tag|Id):(.*)") or path.stem,
        times,
        quaternions,
        np.radians(gyroscope) if is_dot and gyroscope is not None else gyroscope,
        accelerometer,
        magnetometer,
        wraps,
        rate_known=ticks is not None or rate > 0,
        synchronised=not stated(r"SyncStatus:\W*(un|not)"),
        aliases=(path.stem,),
    )
    return [readings]
