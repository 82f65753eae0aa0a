"""One sensor's columns, and the checks and the filter that make them a `Sensor`."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kinetrace.core import extras, limits
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import quaternion_from_rotation, rotation_from_quaternion, unit_vector, unroll_quaternions
from kinetrace.core.sensors import Sensor
from kinetrace.core.time_series import frame_period, interpolate, interpolate_gaps
from kinetrace.formats.text import Row, parse_numbers

_GRAVITY_M_S2 = 9.81
_MIN_RATE_HZ, _MAX_RATE_HZ = 5.0, 10_000.0  # rows a second
_ACCELERATION_RANGE_M_S2 = (8.0, 25.0)  # the usual size of accelerations that have gravity in them
_MIN_VERTICAL_GRAVITY_FRACTION = 0.8  # of gravity, that the mean acceleration has along the world's Z


@dataclass(frozen=True, eq=False)
class ImuReadings:
    """Arrays have a row for each time, NaN where a value is missing.

    Attributes:
        times: (N,) seconds, or packets if the rate is not known.
        quaternions: (N, 4) w, x, y, z from the sensor to its world.
        gyroscope, accelerometer, magnetometer: (N, 3) in the sensor's axes: rad/s; m/s^2 or g, with gravity; any.
        wrap_period: if the times are a counter's, how much they lose when it wraps.
        synchronised: False if the file says that the sensor was not synchronised with others.
        aliases: other names that may say where it is worn.
    """

    path: Path
    name: str
    times: np.ndarray
    quaternions: np.ndarray | None = None
    gyroscope: np.ndarray | None = None
    accelerometer: np.ndarray | None = None
    magnetometer: np.ndarray | None = None
    wrap_period: float = 0.0
    rate_known: bool = True
    synchronised: bool = True
    aliases: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def to_sensor(self) -> Sensor:
        """The maker's orientation if there is one, and otherwise VQF's."""
        if self.quaternions is not None and (known := np.linalg.norm(self.quaternions, axis=1) > 0).any():
            times, rows = self._build_timeline(known)
            quaternions = self._validate_quaternions(self.quaternions[rows], rows, np.ptp(times))
        elif self.gyroscope is not None and self.accelerometer is not None and self.rate_known:
            times, rows = self._build_timeline(~np.isnan(self.gyroscope + self.accelerometer).any(axis=1))
            quaternions = self._estimate_orientation(times, self.gyroscope[rows], self.accelerometer[rows], rows)
        else:
            raise self._error("has no orientation, nor a gyroscope, an accelerometer and a rate. Export those too.")
        return Sensor(self.name, times, quaternions, rate_known=self.rate_known)

    def _error(self, why: str) -> InputError:
        return InputError(f"{self.path}: the sensor {self.name!r} {why}")

    def _build_timeline(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rising times, and the row of each. Packets may be missing, repeated or out of order."""
        rows = np.flatnonzero(known & ~np.isnan(self.times))
        if not len(rows):
            raise self._error("has no row with both a time and a reading. Export it again.")
        unwrapped = np.unwrap(self.times[rows], period=self.wrap_period) if self.wrap_period else self.times[rows]
        times, first = np.unique(unwrapped, return_index=True)
        if len(times) < 0.55 * len(rows):
            raise self._error("has each time more than once. Save times with more digits, or name each sensor.")
        if self.rate_known and len(times) > 1 and not _MIN_RATE_HZ <= 1 / frame_period(times) <= _MAX_RATE_HZ:
            raise self._error(
                f"has {frame_period(times):g} s between rows, which is no IMU's rate. Check the unit of its times."
            )
        if np.ptp(times) > max(20 * len(times), 1000) * (frame_period(times) if self.rate_known else 1):
            raise self._error("has times that leap. Mend them, or give one take.")
        limits.require_length(len(times), np.ptp(times) * self.rate_known, self.path)
        return times, rows[first]

    def _validate_quaternions(self, quaternions: np.ndarray, rows: np.ndarray, seconds: float) -> np.ndarray:
        """An accelerometer shows whether they are what they are said to be."""
        if np.abs(np.median(np.linalg.norm(quaternions, axis=1)) - 1) > 0.05:
            raise self._error("has quaternions whose length is not 1. Check its columns.")
        felt = np.zeros((1, 3)) if self.accelerometer is None else self.accelerometer[rows]
        if (
            _ACCELERATION_RANGE_M_S2[0] < _median_norm(felt) < _ACCELERATION_RANGE_M_S2[1]
            and seconds > 2
            and self.rate_known
        ):
            step = len(rows) // 10_000 + 1
            up = np.nanmean(rotation_from_quaternion(quaternions[::step]) @ felt[::step, :, None], axis=0)[2, 0]
            if up < _MIN_VERTICAL_GRAVITY_FRACTION * _GRAVITY_M_S2:
                raise self._error(
                    "has orientations that do not put its gravity along Z. They must turn the sensor's axes into a "
                    "world whose Z is up; check too that each part of the quaternion is in the column named for it."
                )
        return unit_vector(quaternions)

    def _estimate_orientation(
        self, times: np.ndarray, gyroscope: np.ndarray, accelerometer: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        extras.require("imu", f"{self.path}: a sensor with no orientation")
        import vqf  # type: ignore[import-untyped]

        felt = accelerometer * (1 if _median_norm(accelerometer) > _ACCELERATION_RANGE_M_S2[0] else _GRAVITY_M_S2)
        if not _ACCELERATION_RANGE_M_S2[0] < _median_norm(felt) < _ACCELERATION_RANGE_M_S2[1]:
            raise self._error("has accelerations without gravity, or in neither m/s² nor g. Export them raw.")
        period = frame_period(times)
        grid = np.linspace(times[0], times[-1], round(np.ptp(times) / period) + 1)
        field = (
            None if self.magnetometer is None else interpolate_gaps(self.magnetometer[rows, None], times, grid)[:, 0]
        )
        field = None if field is None or np.isnan(field).any() or not field.any() else field
        even = (np.ascontiguousarray(interpolate(grid, times, values)) for values in (gyroscope, felt))
        found = vqf.offlineVQF(*even, field if field is None else np.ascontiguousarray(field), frame_period(grid))
        return unit_vector(interpolate(times, grid, unroll_quaternions(found["quat6D" if field is None else "quat9D"])))


def _median_norm(vectors: np.ndarray) -> float:
    sizes = np.linalg.norm(vectors, axis=1)
    return 0.0 if np.isnan(sizes).all() else float(np.nanmedian(sizes))


def parse_named_columns(path: Path, rows: list[Row], header: list[str], names: list[str]) -> np.ndarray | None:
    """(N, len(names)) numbers, or None unless the header has all of these."""
    return parse_numbers(path, rows, [header.index(name) for name in names]) if set(names) <= set(header) else None


def parse_vector_column(path: Path, rows: list[Row], column: int, count: int, mark: str | None) -> np.ndarray:
    """(N, count) numbers that share one cell in each row, parted by a mark or by spaces."""
    parts = [(line, [part.strip() for part in "".join(cells[column : column + 1]).split(mark)]) for line, cells in rows]
    for line, own in parts:
        if len(own) > count or (1 < len(own) < count and line != rows[-1][0]):
            raise InputError(f"{path}, line {line}: column {column + 1} needs {count} numbers in each cell. Mend it.")
    return parse_numbers(path, parts, list(range(count)))


def quaternions_from_matrices(rotations: np.ndarray) -> np.ndarray:
    """(N, 4) quaternions, NaN where any of the (N, 3, 3) is, or where it is no rotation."""
    whole = np.abs(np.linalg.det(np.nan_to_num(rotations)) - 1) < 0.1
    return np.where(whole[:, None], quaternion_from_rotation(np.nan_to_num(rotations)), np.nan)
