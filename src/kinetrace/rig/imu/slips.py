"""Detects and corrects a slip: a sudden change in how a sensor is mounted on its segment."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.geometry import quaternion_from_rotation, rotation_from_quaternion, rotation_from_vector
from kinetrace.core.sensors import Sensor
from kinetrace.rig.imu.calibration import ImuGroupCalibration, optimize_calibration
from kinetrace.rig.imu.segments import CORRELATED_SAMPLES, SAMPLE_RATE_HZ, SegmentOrientations

_MIN_SLIP_RAD, _OUTLIER_RAD = np.radians(12.0), np.radians(30.0)
# The chi-squared of the largest change in a sensor that did not slip, typically; and the least of a certain slip.
_CHANCE_CHI_SQUARED, _MIN_SLIP_CHI_SQUARED = 3.0, 16.0
_MIN_AXIS_WEIGHT = 0.1  # for a segment to count as well observed
# How long the segment must be well observed on each side of a small change, and of a certain slip. The latter is
# longer because the cameras can be wrong for a couple of seconds.
_MIN_CHANGE_SUPPORT_S, _MIN_SLIP_SUPPORT_S = 1.0, 2.5


@dataclass(frozen=True, eq=False)
class _MountingChange:
    """A change point in one sensor's residuals.

    Attributes:
        corrections: (2, 3) rotation vectors in the segment's axes that correct the sensor before and after `time`.
        shorter_side: the start and end of whichever side was observed for less time.
    """

    time: float
    corrections: np.ndarray
    chi_squared: float
    shorter_side: tuple[float, float]

    @property
    def is_slip(self) -> bool:
        size = np.linalg.norm(self.corrections[1] - self.corrections[0])
        return self.chi_squared >= _MIN_SLIP_CHI_SQUARED and bool(size >= _MIN_SLIP_RAD)


def correct_slips(
    camera_segments: SegmentOrientations, calibration: ImuGroupCalibration, static_camera: bool
) -> ImuGroupCalibration:
    """Optimises a calibration of the whole recording again, allowing for slips.

    A sensor that certainly slipped is calibrated on the longer side of the slip only. A less certain change is removed
    from the readings, to the extent that it exceeds chance.
    """
    calibration = optimize_calibration(camera_segments, calibration, static_camera)
    sensors = calibration.sensors
    changes = [_find_change(calibration, camera_segments, index, _MIN_SLIP_SUPPORT_S) for index in range(len(sensors))]
    if slips := {index: change.shorter_side for index, change in enumerate(changes) if change.is_slip}:
        trimmed = [
            _drop_readings(calibration, sensor, slips[index]) if index in slips else sensor
            for index, sensor in enumerate(sensors)
        ]
        calibration = optimize_calibration(camera_segments, replace(calibration, sensors=trimmed), static_camera)
        calibration = replace(calibration, sensors=sensors, slips=slips)
    corrected = [
        sensor if index in slips else _remove_change(calibration, camera_segments, index)
        for index, sensor in enumerate(sensors)
    ]
    return replace(calibration, sensors=corrected)


def _find_change(
    calibration: ImuGroupCalibration, camera_segments: SegmentOrientations, index: int, min_support_s: float
) -> _MountingChange:
    """The most significant change point in the residuals of the sensor at `index`."""
    segment, (rotations, valid, residuals) = calibration.segments[index], calibration.compare(camera_segments, index)
    # A slip is constant in the sensor's axes, which differ from the cameras' by the twist of a forearm.
    to_sensor_axes = rotations.swapaxes(1, 2) @ camera_segments.rotations[:, segment]
    weights = valid / (1 + (residuals**2).sum(axis=1) / _OUTLIER_RAD**2) / CORRELATED_SAMPLES
    information = to_sensor_axes @ camera_segments.information(segment) * weights[:, None, None]
    hessians = (information @ to_sensor_axes.swapaxes(1, 2)).cumsum(axis=0)
    rhs = (information @ residuals[..., None]).cumsum(axis=0)
    covariances = np.linalg.inv(np.stack([hessians, hessians[-1] - hessians]) + np.eye(3))
    corrections = covariances @ np.stack([rhs, rhs[-1] - rhs])
    jumps = corrections[1] - corrections[0]
    chi_squared = (jumps * np.linalg.solve(covariances.sum(axis=0), jumps)).sum(axis=(1, 2))
    well_observed = valid * camera_segments.reference_axes()[1][:, segment, 0] > _MIN_AXIS_WEIGHT
    observed_s = well_observed.cumsum() / SAMPLE_RATE_HZ
    chi_squared *= np.minimum(observed_s, observed_s[-1] - observed_s) > min_support_s
    row = int(chi_squared.argmax())
    time = float(camera_segments.times[row])
    shorter_side = (time, np.inf) if 2 * observed_s[row] > observed_s[-1] else (-np.inf, time)
    return _MountingChange(time, corrections[:, row, :, 0], float(chi_squared[row]), shorter_side)


def _capture_times(calibration: ImuGroupCalibration, sensor: Sensor) -> np.ndarray:
    return sensor.times + calibration.offsets(sensor.times + calibration.offset)


def _drop_readings(calibration: ImuGroupCalibration, sensor: Sensor, span: tuple[float, float]) -> Sensor:
    times = _capture_times(calibration, sensor)
    keep = (times < span[0]) | (times > span[1])
    return replace(sensor, times=sensor.times[keep], quaternions=sensor.quaternions[keep]) if keep.any() else sensor


def _remove_change(calibration: ImuGroupCalibration, camera_segments: SegmentOrientations, index: int) -> Sensor:
    sensor = calibration.sensors[index]
    change = _find_change(calibration, camera_segments, index, _MIN_CHANGE_SUPPORT_S)
    if change.chi_squared <= _CHANCE_CHI_SQUARED:
        return sensor
    shrinkage = 1 - _CHANCE_CHI_SQUARED / change.chi_squared
    corrections = rotation_from_vector(shrinkage * change.corrections @ calibration.mountings[index].T)
    after = (_capture_times(calibration, sensor) > change.time).astype(int)
    readings = rotation_from_quaternion(sensor.quaternions)
    return replace(sensor, quaternions=quaternion_from_rotation(readings @ corrections[after]))
