"""A step in how a sensor sits on its limb."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.geometry import quaternion_from_rotation, rotation_from_quaternion, rotation_from_vector
from kinetrace.core.sensors import Sensor
from kinetrace.rig.imu.calibration import ImuGroupCalibration, optimize_calibration
from kinetrace.rig.imu.segments import CORRELATED_SAMPLES, SAMPLE_RATE_HZ, SegmentOrientations

_LEAST, _LARGE = np.radians(12.0), np.radians(30.0)
_CHANCE, _PLAIN = 3.0, 16.0  # chi-squared: of a sound sensor's largest step, usually; and of one that is surely a slip
_WELL_SEEN = 0.1
_BRIEFEST_S, _SURE_S = 1.0, 2.5  # of good sight on each side. A camera can be wrong for a couple of seconds


@dataclass(frozen=True, eq=False)
class _MountingChange:
    """Attributes:
    turns: (2, 3) about the segment's axes, that would put the sensor right before `time` and after it.
    surprise: chi-squared.
    shorter: the start and end of the side that was seen less.
    """

    time: float
    turns: np.ndarray
    surprise: float
    shorter: tuple[float, float]

    @property
    def plain(self) -> bool:
        return self.surprise >= _PLAIN and bool(np.linalg.norm(self.turns[1] - self.turns[0]) >= _LEAST)


def correct_slips(limbs: SegmentOrientations, state: ImuGroupCalibration, fixed: bool) -> ImuGroupCalibration:
    """From one of the whole take.

    A sensor that plainly slipped is calibrated on the longer side of that, not between both. A step that is less
    sure is taken out of the readings, as far as it is more than chance.
    """
    state = optimize_calibration(limbs, state, fixed)
    steps = [_largest_step(state, limbs, at, _SURE_S) for at in range(len(state.sensors))]
    if slips := {at: step.shorter for at, step in enumerate(steps) if step.plain}:
        steady = [_without(state, one, slips[at]) if at in slips else one for at, one in enumerate(state.sensors)]
        state = replace(
            optimize_calibration(limbs, replace(state, sensors=steady), fixed), sensors=state.sensors, slips=slips
        )
    eased = [one if at in slips else _eased(state, limbs, at) for at, one in enumerate(state.sensors)]
    return replace(state, sensors=eased)


def _largest_step(
    state: ImuGroupCalibration, limbs: SegmentOrientations, at: int, briefest_s: float
) -> _MountingChange:
    segment, (ours, there, misses) = state.segments[at], state.compare(limbs, at)
    # A slip is constant about the sensor's own axes, which a forearm twists away from the cameras'.
    to_ours = ours.swapaxes(1, 2) @ limbs.rotations[:, segment]
    belief = there / (1 + (misses**2).sum(axis=1) / _LARGE**2) / CORRELATED_SAMPLES
    information = to_ours @ limbs.information(segment) * belief[:, None, None]
    weights = (information @ to_ours.swapaxes(1, 2)).cumsum(axis=0)
    pulls = (information @ misses[..., None]).cumsum(axis=0)
    doubts = np.linalg.inv(np.stack([weights, weights[-1] - weights]) + np.eye(3))
    turns = doubts @ np.stack([pulls, pulls[-1] - pulls])
    surprises = ((turns[1] - turns[0]) * np.linalg.solve(doubts.sum(axis=0), turns[1] - turns[0])).sum(axis=(1, 2))
    sight = (there * limbs.reference_axes()[1][:, segment, 0] > _WELL_SEEN).cumsum() / SAMPLE_RATE_HZ
    surprises *= np.minimum(sight, sight[-1] - sight) > briefest_s
    row = int(surprises.argmax())
    time = float(limbs.times[row])
    shorter = (time, np.inf) if 2 * sight[row] > sight[-1] else (-np.inf, time)
    return _MountingChange(time, turns[:, row, :, 0], float(surprises[row]), shorter)


def _on_capture_clock(state: ImuGroupCalibration, sensor: Sensor) -> np.ndarray:
    return sensor.times + state.offsets(sensor.times + state.offset)


def _without(state: ImuGroupCalibration, sensor: Sensor, span: tuple[float, float]) -> Sensor:
    clock = _on_capture_clock(state, sensor)
    kept = (clock < span[0]) | (clock > span[1])
    return replace(sensor, times=sensor.times[kept], quaternions=sensor.quaternions[kept]) if kept.any() else sensor


def _eased(state: ImuGroupCalibration, limbs: SegmentOrientations, at: int) -> Sensor:
    sensor, step = state.sensors[at], _largest_step(state, limbs, at, _BRIEFEST_S)
    if step.surprise <= _CHANCE:
        return sensor
    turns = rotation_from_vector((1 - _CHANCE / step.surprise) * step.turns @ state.mountings[at].T)
    late = (_on_capture_clock(state, sensor) > step.time).astype(int)
    read = rotation_from_quaternion(sensor.quaternions)
    return replace(sensor, quaternions=quaternion_from_rotation(read @ turns[late]))
