"""One IMU's raw columns, and the validation and orientation filter that convert them to a `Sensor`."""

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
_MIN_RATE_HZ, _MAX_RATE_HZ = 5.0, 10_000.0
_ACCELERATION_RANGE_M_S2 = (8.0, 25.0)  # plausible median magnitude, with gravity
_MIN_VERTICAL_GRAVITY_FRACTION = 0.8  # of the mean acceleration along the world's Z


@dataclass(frozen=True, eq=False)
class ImuReadings:
    """One sensor's samples. Arrays have a row for each sample, with NaN where a value is missing.

    Attributes:
        times: (N,) seconds, or packet numbers if the rate is unknown.
        quaternions: (N, 4) w, x, y, z, from the sensor to its world frame.
        gyroscope: (N, 3) rad/s, in the sensor's axes.
        accelerometer: (N, 3) m/s^2 or g, with gravity, in the sensor's axes.
        magnetometer: (N, 3) in any unit, in the sensor's axes.
        wrap_period: the period at which `times` wrap around, if they come from a counter; otherwise 0.
        synchronised: False if the file says that the sensor was not synchronised with others.
        aliases: other names that may identify its body segment.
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
        """Returns a sensor with the file's orientations if it has any, and otherwise with VQF's estimates."""
        if self.quaternions is not None and (known := np.linalg.norm(self.quaternions, axis=1) > 0).any():
            times, rows = self._build_timeline(known)
            quaternions = self._validate_quaternions(self.quaternions[rows], rows, np.ptp(times))
        elif self.gyroscope is not None and self.accelerometer is not None and self.rate_known:
            times, rows = self._build_timeline(~np.isnan(self.gyroscope + self.accelerometer).any(axis=1))
            quaternions = self._estimate_orientation(times, self.gyroscope[rows], self.accelerometer[rows], rows)
        else:
            raise self._error(
                "has no orientation, and lacks the gyroscope, accelerometer or rate to estimate it. Export those too."
            )
        return Sensor(self.name, times, quaternions, rate_known=self.rate_known)

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: the sensor {self.name!r} {problem}")

    def _build_timeline(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns increasing times and the row of each. Packets may be missing, repeated or out of order."""
        rows = np.flatnonzero(known & ~np.isnan(self.times))
        if not len(rows):
            raise self._error("has no row with both a time and a reading. Export it again.")
        unwrapped = np.unwrap(self.times[rows], period=self.wrap_period) if self.wrap_period else self.times[rows]
        times, first = np.unique(unwrapped, return_index=True)
        if len(times) < 0.55 * len(rows):
            raise self._error("has repeated timestamps. Save times with more digits, or name each sensor.")
        if self.rate_known and len(times) > 1 and not _MIN_RATE_HZ <= 1 / frame_period(times) <= _MAX_RATE_HZ:
            raise self._error(
                f"has {frame_period(times):g} s between rows, which is implausible for an IMU. Check the unit of its "
                "times."
            )
        if np.ptp(times) > max(20 * len(times), 1000) * (frame_period(times) if self.rate_known else 1):
            raise self._error("has a large jump in its times. Correct them, or give only one recording.")
        limits.require_length(len(times), np.ptp(times) * self.rate_known, self.path)
        return times, rows[first]

    def _validate_quaternions(self, quaternions: np.ndarray, rows: np.ndarray, duration_s: float) -> np.ndarray:
        """Returns unit quaternions, after checking their convention against the measured direction of gravity."""
        if np.abs(np.median(np.linalg.norm(quaternions, axis=1)) - 1) > 0.05:
            raise self._error("has quaternions whose length is not 1. Check its columns.")
        acceleration = np.zeros((1, 3)) if self.accelerometer is None else self.accelerometer[rows]
        if (
            _ACCELERATION_RANGE_M_S2[0] < _median_norm(acceleration) < _ACCELERATION_RANGE_M_S2[1]
            and duration_s > 2
            and self.rate_known
        ):
            step = len(rows) // 10_000 + 1
            up = np.nanmean(rotation_from_quaternion(quaternions[::step]) @ acceleration[::step, :, None], axis=0)[2, 0]
            if up < _MIN_VERTICAL_GRAVITY_FRACTION * _GRAVITY_M_S2:
                raise self._error(
                    "has orientations that do not put its gravity along Z. They must rotate the sensor's axes into a "
                    "world frame with Z up. Also check that each quaternion component is in the column that is named "
                    "for it."
                )
        return unit_vector(quaternions)

    def _estimate_orientation(
        self, times: np.ndarray, gyroscope: np.ndarray, accelerometer: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        extras.require("imu", f"{self.path}: a sensor with no orientation")
        import vqf  # type: ignore[import-untyped]

        acceleration = accelerometer * (
            1 if _median_norm(accelerometer) > _ACCELERATION_RANGE_M_S2[0] else _GRAVITY_M_S2
        )
        if not _ACCELERATION_RANGE_M_S2[0] < _median_norm(acceleration) < _ACCELERATION_RANGE_M_S2[1]:
            raise self._error("has accelerations without gravity, or in neither m/s² nor g. Export the raw values.")
        period = frame_period(times)
        grid = np.linspace(times[0], times[-1], round(np.ptp(times) / period) + 1)
        magnetic = (
            None if self.magnetometer is None else interpolate_gaps(self.magnetometer[rows, None], times, grid)[:, 0]
        )
        magnetic = None if magnetic is None or np.isnan(magnetic).any() or not magnetic.any() else magnetic
        resampled = (np.ascontiguousarray(interpolate(grid, times, values)) for values in (gyroscope, acceleration))
        estimate = vqf.offlineVQF(
            *resampled, magnetic if magnetic is None else np.ascontiguousarray(magnetic), frame_period(grid)
        )
        return unit_vector(
            interpolate(times, grid, unroll_quaternions(estimate["quat6D" if magnetic is None else "quat9D"]))
        )


def _median_norm(vectors: np.ndarray) -> float:
    norms = np.linalg.norm(vectors, axis=1)
    return 0.0 if np.isnan(norms).all() else float(np.nanmedian(norms))


def parse_named_columns(path: Path, rows: list[Row], header: list[str], names: list[str]) -> np.ndarray | None:
    """Returns (N, len(names)) numbers, or None unless the header has all of the names."""
    return parse_numbers(path, rows, [header.index(name) for name in names]) if set(names) <= set(header) else None


def parse_vector_column(path: Path, rows: list[Row], column: int, count: int, separator: str | None) -> np.ndarray:
    """Returns (N, count) numbers from a column whose cells each hold a vector. A separator of None means spaces."""
    parts = [
        (line, [part.strip() for part in "".join(cells[column : column + 1]).split(separator)]) for line, cells in rows
    ]
    for line, values in parts:
        if len(values) > count or (1 < len(values) < count and line != rows[-1][0]):
            raise InputError(
                f"{path}, line {line}: column {column + 1} needs {count} numbers in each cell. Correct it."
            )
    return parse_numbers(path, parts, list(range(count)))


def quaternions_from_matrices(rotations: np.ndarray) -> np.ndarray:
    """Converts (N, 3, 3) matrices to (N, 4) quaternions, with NaN for a matrix that has NaN or is not a rotation."""
    valid = np.abs(np.linalg.det(np.nan_to_num(rotations)) - 1) < 0.1
    return np.where(valid[:, None], quaternion_from_rotation(np.nan_to_num(rotations)), np.nan)
