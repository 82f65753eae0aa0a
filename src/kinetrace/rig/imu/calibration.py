"""The clock, the heading as it drifts, and each sensor's mounting, by least squares against the cameras' limbs.

    segment to world = tilt @ heading(t) @ reading(t - offset(t)) @ mounting

The tilt is there because cameras know up less well than sensors do.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.sensors import Sensor
from kinetrace.core.time_series import moving_sum
from kinetrace.rig.imu.segments import (
    CORRELATED_SAMPLES,
    REFERENCE_AXES,
    SAMPLE_RATE_HZ,
    SegmentOrientations,
    orientation_residuals,
)
from kinetrace.rig.imu.time_alignment import EXCERPT_S

_KNOT = round(2 * SAMPLE_RATE_HZ)  # rows between the times at which heading is free
OUTLIER_SIGMAS = 2.5  # standard deviations
_TILT, _SKEW = np.radians(5.0), 1e-3  # standard deviations; the latter in seconds a second
_APART = np.radians(5.0)  # of a sensor's heading from the others', unless it is far from them
_WANDER, _PAN = np.radians(0.8), np.radians(20.0)  # of heading from knot to knot; the latter if the camera moves
_STEPS, _GROWTH, _SETTLED = 12, 3, 2e-3
_UP = np.array([0.0, 0, 1])


@dataclass(frozen=True, eq=False)
class ImuGroupCalibration:
    """Attributes:
    segments: indices of `limbs.NAMES`.
    middle, offset, skew: at a time t of the capture, `offset + skew * (t - middle)` is added to the sensors' times.
    tilt: (3,) a rotation vector.
    knots: (K,) seconds.
    headings: (S + 1, K) radians: each sensor's, and then what they have in common.
    mountings: (S, 3, 3) from segment to sensor.
    slips: for some sensors, the times between which they sat otherwise.
    """

    sensors: list[Sensor]
    segments: list[int]
    reference_time: float
    offset: float
    skew: float
    tilt: np.ndarray
    knots: np.ndarray
    headings: np.ndarray
    mountings: np.ndarray
    slips: dict[int, tuple[float, float]] = field(default_factory=dict)

    def select(self, sensors: list[int]) -> "ImuGroupCalibration":
        kept, segments = [self.sensors[at] for at in sensors], [self.segments[at] for at in sensors]
        headings = self.headings[[*sensors, -1]]
        return replace(self, sensors=kept, segments=segments, headings=headings, mountings=self.mountings[sensors])

    def offsets(self, times: np.ndarray) -> np.ndarray:
        return self.offset + self.skew * (times - self.reference_time)

    def segment_rotations(self, sensor: int, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(T, 3, 3) from the sensor's segment to the world, and (T,) whether it was recording."""
        read, there = self.sensors[sensor].rotations_at(times - self.offsets(times))
        headings = rotation_from_vector(np.interp(times, self.knots, self.headings[sensor])[:, None] * _UP)
        return rotation_from_vector(self.tilt) @ headings @ read @ self.mountings[sensor], there

    def compare(self, limbs: SegmentOrientations, sensor: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`segment_at` the limbs' times, where both are there, and the (T, 3) `orientation_residuals` that."""
        segment = self.segments[sensor]
        (ours, there), theirs = self.segment_rotations(sensor, limbs.times), limbs.rotations[:, segment]
        return ours, there & limbs.visible, orientation_residuals(ours, theirs, segment)


def calibrate_sensors(
    limbs: SegmentOrientations, state: ImuGroupCalibration, fixed: bool = True
) -> ImuGroupCalibration:
    """From a first guess about `state.middle`, outwards, so that drift never gets far ahead of what is known of it."""
    reach = EXCERPT_S / 2 + 1
    while True:
        part = limbs.take(
            slice(*np.searchsorted(limbs.times, [state.reference_time - reach, state.reference_time + reach]))
        )
        knots = part.times[::_KNOT] + (_KNOT - 1) / SAMPLE_RATE_HZ / 2
        headings = np.array([np.interp(knots, state.knots, own) for own in state.headings])
        state = replace(state, knots=knots, headings=headings)
        if reach > EXCERPT_S or not fixed:
            state = _caught_up(state, part, 15.0 if fixed else 3.0)
        state = optimize_calibration(part, state, fixed)
        if len(part.times) == len(limbs.times):
            return state
        reach *= _GROWTH


def optimize_calibration(limbs: SegmentOrientations, state: ImuGroupCalibration, fixed: bool) -> ImuGroupCalibration:
    for _ in range(_STEPS):
        state, length = _step(state, limbs, fixed)
        if length < _SETTLED:
            break
    return state


def _caught_up(state: ImuGroupCalibration, limbs: SegmentOrientations, reach: float) -> ImuGroupCalibration:
    """With headings that are roughly right, however far they have drifted, from the seconds within reach of each."""
    (directions, weights), headings = limbs.reference_axes(), state.headings.copy()
    for sensor, segment in enumerate(state.segments):
        ours, there = state.segment_rotations(sensor, limbs.times)
        axes = REFERENCE_AXES[segment]
        level, theirs = ours[:, 0, axes] + 1j * ours[:, 1, axes], directions[:, segment] @ [1, 1j, 0]
        turns = (weights[:, segment] * theirs * level.conj()).sum(axis=1) * there
        sums = moving_sum(np.column_stack([turns.real, turns.imag]), limbs.times, reach) @ [1, 1j]
        if (clear := np.abs(sums) > 0.05 * reach * SAMPLE_RATE_HZ).any():
            headings[sensor] += np.interp(state.knots, limbs.times[clear], np.unwrap(np.angle(sums[clear])))
    headings[-1] += np.median((headings - state.headings)[:-1], axis=0)
    return replace(state, headings=headings)


def _step(state: ImuGroupCalibration, limbs: SegmentOrientations, fixed: bool) -> tuple[ImuGroupCalibration, float]:
    """One of Gauss-Newton's, and its length. The unknowns are tilt, offset, skew, mountings and headings, in order."""
    count, knots = len(state.sensors), len(state.knots)
    first = 4 + 3 * count
    blocks, pulls = (np.array(side) for side in zip(*(_normal(state, limbs, n) for n in range(count)), strict=True))
    places = np.empty((count, knots, 8), int)
    places[..., :4], places[..., 4:7] = np.arange(4), 4 + np.arange(3 * count).reshape(count, 1, 3)
    places[..., 7] = first + np.arange(count * knots).reshape(count, knots)
    size, rows = first + state.headings.size, np.broadcast_to(places[..., None], blocks.shape)
    hessian = sparse.coo_array((blocks.ravel(), (rows.ravel(), rows.swapaxes(2, 3).ravel())), (size, size))

    of_headings, held = _heading_prior(state.headings, fixed)
    plain = np.concatenate([[_TILT**-2] * 2, [1, _SKEW**-2], np.ones(3 * count)])
    present = np.concatenate([state.tilt[:2], [0, state.skew], np.zeros(3 * count)])
    prior = sparse.block_diag([sparse.diags_array(plain), of_headings + sparse.eye_array(state.headings.size) / knots])
    gradient = np.bincount(places.ravel(), pulls.ravel(), size) - np.concatenate([plain * present, held])
    step = spsolve((hessian + prior).tocsc(), gradient, permc_spec="MMD_AT_PLUS_A")
    moved = replace(
        state,
        tilt=state.tilt + np.append(step[:2], 0),
        offset=state.offset + float(np.clip(step[2], -1 / SAMPLE_RATE_HZ, 1 / SAMPLE_RATE_HZ)),
        skew=state.skew + float(step[3]),
        mountings=state.mountings @ rotation_from_vector(step[4:first].reshape(count, 3)),
        headings=state.headings + step[first:].reshape(state.headings.shape),
    )
    return moved, max(float(np.abs(step).mean()), float(np.abs(step[2])))


def _normal(state: ImuGroupCalibration, limbs: SegmentOrientations, sensor: int) -> tuple[np.ndarray, np.ndarray]:
    """(K, 8, 8) and (K, 8) for the rows about each knot: tilt, offset, skew, this sensor's mounting and its heading."""
    segment, (ours, there, misses) = state.segments[sensor], state.compare(limbs, sensor)
    spin, effects = angular_velocities(ours, there), np.zeros((len(ours), 3, 8))
    effects[:, [0, 1, 2], [0, 1, 7]], effects[..., 4:7] = 1, ours
    effects[..., 2], effects[..., 3] = -spin, -spin * (limbs.times - state.reference_time)[:, None]
    effects = limbs.rotations[:, segment].swapaxes(1, 2) @ effects  # as the misses are, however a forearm is twisted

    information = limbs.information(segment)
    surprise = (misses[:, None] @ information @ misses[..., None])[:, 0, 0]
    weighted = (
        (there / (1 + surprise / OUTLIER_SIGMAS**2) ** 2 / CORRELATED_SAMPLES)[:, None, None] * information @ effects
    )
    starts = np.arange(0, len(ours), _KNOT)
    return np.add.reduceat(effects.swapaxes(1, 2) @ weighted, starts), np.add.reduceat(
        (misses[:, None] @ weighted)[:, 0], starts
    )


def angular_velocities(rotations: np.ndarray, there: np.ndarray) -> np.ndarray:
    """(T, 3) radians a second about the world's axes, of (T, 3, 3) rotations at `SAMPLE_RATE_HZ`; 0 beside a gap."""
    between = rotations[2:] @ rotations[:-2].swapaxes(1, 2)
    turns = (between - between.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]] * (there[2:] & there[:-2])[:, None]
    return np.pad(turns * SAMPLE_RATE_HZ / 4, ((1, 1), (0, 0)))


def _heading_prior(headings: np.ndarray, fixed: bool) -> tuple[sparse.sparray, np.ndarray]:
    """Its Hessian and gradient. Headings wander, and stay together unless a sensor has no compass."""
    count, knots = len(headings) - 1, headings.shape[1]
    apart = sparse.kron(np.column_stack([np.eye(count), -np.ones(count)]), sparse.eye_array(knots))
    along = sparse.eye_array(knots - 1, knots, k=1) - sparse.eye_array(knots - 1, knots)
    own = sparse.kron(sparse.eye_array(count), along) @ apart / _WANDER
    common = sparse.kron(np.eye(count + 1)[-1:], along) / (_WANDER if fixed else _PAN)
    wander = own.T @ own + common.T @ common
    gaps = np.angle(np.exp(1j * (apart @ headings.ravel())))
    weights = 1 / (_APART**2 + gaps**2 / 2) / knots
    hessian = wander + apart.T @ sparse.diags_array(weights) @ apart
    return hessian, wander @ headings.ravel() + apart.T @ (weights * gaps)
