"""One person's sensors, as observations for their fit and as findings for their capture."""

from dataclasses import dataclass, field, replace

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

_LIMB_M = 0.3  # smoothing is made for metres
_TWIST = 1.5  # times a swing's error, at least: flesh turns round a bone more easily than it bends
_ALONE = 0.3  # of its weight, for a sensor whose heading and clock no other bears out
_DOUBTED, _BRIEFEST_S = 0.5, 1.5  # a sensor is named if its weight is under this for so long


@dataclass(frozen=True, eq=False)
class WornSensor:
    """One sensor on one person."""

    sensor: Sensor
    calibration: ImuCalibration
    orientation: Orientation


@dataclass(frozen=True, eq=False)
class ImuWearer:
    """A person, a calibration for each of their sensors' clocks, and seconds to offsets that fit nearly as well."""

    body_fit: BodyFit
    camera_segments: SegmentOrientations
    calibrations: list[ImuGroupCalibration] = field(default_factory=list)
    ambiguous_offsets: list[float] = field(default_factory=list)

    @property
    def occupied_segments(self) -> set[str]:
        return {SEGMENT_NAMES[segment] for calibration in self.calibrations for segment in calibration.segments}

    def fit(self) -> tuple[ImuFit, list[WornSensor]]:
        """A first fit shows which keypoints were wrong, and the sensors are calibrated again on the rest."""
        fit = ImuFit(
            self.body_fit, [one.orientation for one in self._wearings(self.camera_segments, self.calibrations)]
        )
        limbs = SegmentOrientations.from_fit(self.body_fit, fit.pose)
        return fit, self._wearings(
            limbs, [correct_slips(limbs, one, self.body_fit.static_camera) for one in self.calibrations]
        )

    def _wearings(self, limbs: SegmentOrientations, calibrations: list[ImuGroupCalibration]) -> list[WornSensor]:
        trusts = [(one, at, assess_sensor(one, limbs, at)) for one in calibrations for at in range(len(one.sensors))]
        found = [_wearing(*own, limbs, self.body_fit.motion.times) for own in trusts if own[2].there.any()]
        if len(found) == 1:
            lone = found[0].orientation
            return [
                replace(
                    found[0],
                    orientation=replace(
                        lone, swing_weights=_ALONE * lone.swing_weights, twist_weights=_ALONE * lone.twist_weights
                    ),
                )
            ]
        return sorted(found, key=lambda one: SEGMENT_NAMES.index(one.calibration.segment))


def _wearing(
    calibration: ImuGroupCalibration, at: int, trust: SensorReliability, limbs: SegmentOrientations, times: np.ndarray
) -> WornSensor:
    sensor, segment = calibration.sensors[at], SEGMENT_NAMES[calibration.segments[at]]
    rotations, there = calibration.segment_rotations(at, times)
    if there.any():
        axes = smooth_positions(_LIMB_M * rotations[there].swapaxes(1, 2)[:, 1:], times[there])
        rotations[there] = frame_from_axes(axes[:, 0], axes[:, 1])
    swing, twist = (np.interp(times, limbs.times, errors**-2) * there for errors in (trust.swing, _TWIST * trust.twist))
    joint = SEGMENTS[segment]
    orientation = Orientation(joint, rotations, swing, twist * (trust.twist_known or joint in FREE_TWIST_SEGMENTS))

    during = limbs.times[trust.there]
    headings, (first, last) = (
        np.interp(during, calibration.knots, calibration.headings[at]),
        calibration.offsets(times[[0, -1]]),
    )
    low = during[trust.weights[trust.there] < _DOUBTED].tolist()
    low = low if len(low) > min(_BRIEFEST_S * SAMPLE_RATE_HZ, len(during) / 2) else []
    worn = ImuCalibration(
        sensor.name,
        segment,
        sensor.segment == segment,
        float(first),
        float(last - first),
        float(np.degrees(np.angle(np.exp(1j * headings.mean())))),
        float(np.degrees(np.ptp(headings))),
        tuple(quaternion_from_rotation(calibration.mountings[at]).tolist()),
        float(np.degrees(trust.error)) if np.isfinite(trust.error) else None,
        trust.weight,
        (*low[:1], *low[-1:]),
    )
    return WornSensor(sensor, worn, orientation)
