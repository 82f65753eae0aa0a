"""One person's sensors, as observations for their fit and as findings for their capture."""

from dataclasses import dataclass, field, replace

import numpy as np

from kinetrace.body.observations import Orientation
from kinetrace.body.seen import Seen
from kinetrace.body.sensed import SensedFit
from kinetrace.body.smoothing import smoothed
from kinetrace.body.twists import LOOSE
from kinetrace.core.geometry import frame_from_axes, quaternion_from_rotation
from kinetrace.core.sensors import SEGMENTS, Sensor, Worn
from kinetrace.rig.imu.calibration import Calibration
from kinetrace.rig.imu.limbs import NAMES, RATE, Limbs
from kinetrace.rig.imu.slips import refined
from kinetrace.rig.imu.trust import Trust, trust_in

_LIMB_M = 0.3  # smoothing is made for metres
_TWIST = 1.5  # times a swing's error, at least: flesh turns round a bone more easily than it bends
_ALONE = 0.3  # of its weight, for a sensor whose heading and clock no other bears out
_DOUBTED, _BRIEFEST_S = 0.5, 1.5  # a sensor is named if its weight is under this for so long


@dataclass(frozen=True, eq=False)
class Wearing:
    """One sensor on one person."""

    sensor: Sensor
    worn: Worn
    orientation: Orientation


@dataclass(frozen=True, eq=False)
class Wearer:
    """A person, a calibration for each of their sensors' clocks, and seconds to offsets that fit nearly as well."""

    seen: Seen
    limbs: Limbs
    calibrations: list[Calibration] = field(default_factory=list)
    rivals: list[float] = field(default_factory=list)

    @property
    def taken(self) -> set[str]:
        return {NAMES[segment] for calibration in self.calibrations for segment in calibration.segments}

    def fitting(self) -> tuple[SensedFit, list[Wearing]]:
        """A first fit shows which keypoints were wrong, and the sensors are calibrated again on the rest."""
        fit = SensedFit(self.seen, [one.orientation for one in self._wearings(self.limbs, self.calibrations)])
        limbs = Limbs.of(self.seen, fit.pose)
        return fit, self._wearings(limbs, [refined(limbs, one, self.seen.fixed) for one in self.calibrations])

    def _wearings(self, limbs: Limbs, calibrations: list[Calibration]) -> list[Wearing]:
        trusts = [(one, at, trust_in(one, limbs, at)) for one in calibrations for at in range(len(one.sensors))]
        found = [_wearing(*own, limbs, self.seen.motion.times) for own in trusts if own[2].there.any()]
        if len(found) == 1:
            lone = found[0].orientation
            return [replace(found[0], orientation=replace(lone, swing=_ALONE * lone.swing, twist=_ALONE * lone.twist))]
        return sorted(found, key=lambda one: NAMES.index(one.worn.segment))


def _wearing(calibration: Calibration, at: int, trust: Trust, limbs: Limbs, times: np.ndarray) -> Wearing:
    sensor, segment = calibration.sensors[at], NAMES[calibration.segments[at]]
    rotations, there = calibration.segment_at(at, times)
    if there.any():
        axes = smoothed(_LIMB_M * rotations[there].swapaxes(1, 2)[:, 1:], times[there])
        rotations[there] = frame_from_axes(axes[:, 0], axes[:, 1])
    swing, twist = (np.interp(times, limbs.times, errors**-2) * there for errors in (trust.swing, _TWIST * trust.twist))
    joint = SEGMENTS[segment]
    orientation = Orientation(joint, rotations, swing, twist * (trust.twist_known or joint in LOOSE))

    during = limbs.times[trust.there]
    headings, (first, last) = (
        np.interp(during, calibration.knots, calibration.headings[at]),
        calibration.offsets(times[[0, -1]]),
    )
    low = during[trust.weights[trust.there] < _DOUBTED].tolist()
    low = low if len(low) > min(_BRIEFEST_S * RATE, len(during) / 2) else []
    worn = Worn(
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
    return Wearing(sensor, worn, orientation)
