"""Turns one person's calibrated sensors into observations for the body fit, and into records for the capture."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.imu_fit import ImuFit
from kinetrace.body.ik.observations import Orientation
from kinetrace.body.ik.smoothing import smooth_positions
from kinetrace.body.model.swing_twist import FREE_TWIST_SEGMENTS
from kinetrace.core.geometry import frame_from_axes, quaternion_from_rotation
from kinetrace.core.sensors import SEGMENTS, ImuCalibration, Sensor
from kinetrace.rig.imu.calibration import ImuGroupCalibration
from kinetrace.rig.imu.reliability import SensorReliability, assess_sensor
from kinetrace.rig.imu.segments import SAMPLE_RATE_HZ, SEGMENT_NAMES, SegmentOrientations
from kinetrace.rig.imu.slips import correct_slips

_LIMB_LENGTH_M = 0.3  # axes are scaled to this length, because the smoothing is tuned for metres
_TWIST_SIGMA_FACTOR = 1.5  # soft tissue twists about a bone more easily than it bends
_SINGLE_SENSOR_WEIGHT = 0.3  # for a sensor whose heading and clock no other sensor confirms
_LOW_WEIGHT, _MIN_LOW_WEIGHT_S = 0.5, 1.5  # a sensor is reported if its weight is under the first for this long


@dataclass(frozen=True, eq=False)
class WornSensor:
    """One sensor on one person: its readings, the calibration that the capture stores, and the fit's observation.

    `rotations_at` gives the segment's (T, 3, 3) rotations at any capture times, and (T,) whether each is valid.
    """

    sensor: Sensor
    calibration: ImuCalibration
    orientation: Orientation
    rotations_at: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class ImuWearer:
    """A person, with the sensors that have been assigned to them.

    Attributes:
        calibrations: one for each group of sensors that shares a clock.
        ambiguous_offsets: seconds from a chosen clock offset to another that fits nearly as well.
    """

    body_fit: BodyFit
    camera_segments: SegmentOrientations
    calibrations: list[ImuGroupCalibration] = field(default_factory=list)
    ambiguous_offsets: list[float] = field(default_factory=list)

    @property
    def occupied_segments(self) -> set[str]:
        return {SEGMENT_NAMES[segment] for calibration in self.calibrations for segment in calibration.segments}

    def fit(self) -> tuple[ImuFit, list[WornSensor]]:
        """Runs the first pass of the fit, which exposes wrong keypoints, and calibrates again without those."""
        initial = self._worn_sensors(self.camera_segments, self.calibrations)
        imu_fit = ImuFit(self.body_fit, [worn.orientation for worn in initial])
        refined, static_camera = SegmentOrientations.from_fit(self.body_fit, imu_fit.pose), self.body_fit.static_camera
        calibrations = [correct_slips(refined, calibration, static_camera) for calibration in self.calibrations]
        return imu_fit, self._worn_sensors(refined, calibrations)

    def _worn_sensors(
        self, camera_segments: SegmentOrientations, calibrations: list[ImuGroupCalibration]
    ) -> list[WornSensor]:
        worn_sensors, times = [], self.body_fit.motion.times
        for calibration in calibrations:
            for index, sensor in enumerate(calibration.sensors):
                reliability = assess_sensor(calibration, camera_segments, index)
                if reliability.valid.any():
                    record = _summarize(calibration, index, reliability, camera_segments.times, times)
                    orientation = _observation(calibration, index, reliability, camera_segments.times, times)
                    rotations_at = partial(calibration.segment_rotations, index)
                    worn_sensors.append(WornSensor(sensor, record, orientation, rotations_at))
        if len(worn_sensors) == 1:
            only = worn_sensors[0].orientation
            swing, twist = _SINGLE_SENSOR_WEIGHT * only.swing_weights, _SINGLE_SENSOR_WEIGHT * only.twist_weights
            return [replace(worn_sensors[0], orientation=replace(only, swing_weights=swing, twist_weights=twist))]
        return sorted(worn_sensors, key=lambda worn: SEGMENT_NAMES.index(worn.calibration.segment))


def _observation(
    calibration: ImuGroupCalibration,
    index: int,
    reliability: SensorReliability,
    sample_times: np.ndarray,
    frame_times: np.ndarray,
) -> Orientation:
    """The sensor's smoothed orientations at `frame_times`, with weights from its reliability at `sample_times`."""
    rotations, valid = calibration.segment_rotations(index, frame_times)
    if valid.any():
        axes = smooth_positions(_LIMB_LENGTH_M * rotations[valid].swapaxes(1, 2)[:, 1:], frame_times[valid])
        rotations[valid] = frame_from_axes(axes[:, 0], axes[:, 1])
    swing, twist = (
        np.interp(frame_times, sample_times, sigmas**-2) * valid
        for sigmas in (reliability.swing_sigmas, _TWIST_SIGMA_FACTOR * reliability.twist_sigmas)
    )
    joint = SEGMENTS[SEGMENT_NAMES[calibration.segments[index]]]
    return Orientation(joint, rotations, swing, twist * (reliability.twist_known or joint in FREE_TWIST_SEGMENTS))


def _summarize(
    calibration: ImuGroupCalibration,
    index: int,
    reliability: SensorReliability,
    sample_times: np.ndarray,
    frame_times: np.ndarray,
) -> ImuCalibration:
    sensor, segment = calibration.sensors[index], SEGMENT_NAMES[calibration.segments[index]]
    valid_times = sample_times[reliability.valid]
    headings = np.interp(valid_times, calibration.knots, calibration.headings[index])
    first_offset, last_offset = calibration.offsets(frame_times[[0, -1]])
    low_times = valid_times[reliability.weights[reliability.valid] < _LOW_WEIGHT].tolist()
    if len(low_times) <= min(_MIN_LOW_WEIGHT_S * SAMPLE_RATE_HZ, len(valid_times) / 2):
        low_times = []
    return ImuCalibration(
        name=sensor.name,
        segment=segment,
        named=sensor.segment == segment,
        clock_offset=float(first_offset),
        clock_drift=float(last_offset - first_offset),
        heading_deg=float(np.degrees(np.angle(np.exp(1j * headings.mean())))),
        heading_drift_deg=float(np.degrees(np.ptp(headings))),
        mounting=tuple(quaternion_from_rotation(calibration.mountings[index]).tolist()),
        error_deg=float(np.degrees(reliability.error)) if np.isfinite(reliability.error) else None,
        weight=reliability.weight,
        doubted=(*low_times[:1], *low_times[-1:]),
    )
