"""When feet are down, and keeping them where they were put."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import frame_period, in_short_gap, moving_average, moving_sum, true_runs

CONTACT_POINTS = BODY.indices(both_sides("heel", "toe"))
_ANKLES = BODY.indices(both_sides("ankle"))
_WRISTS, _HEAD = BODY.indices(both_sides("wrist")), BODY.index("head")
_SLOW, _LOW = 0.6, 0.07  # m/s, and metres above the lowest part of the body
_SPEED_REACH_S = 0.07
_AT_ONCE = 4096  # rows; running sums of squared times over hours would lose their last digits
_LONGEST_LAPSE_S, _BRIEFEST_S = 0.14, 0.06
_LONGEST_APEX_S, _LEAP = 0.3, 0.3  # the top of a jump is slow too, but is reached rising and left falling, at this m/s
_RELEASE_S, _SWAY_S = 0.15, 0.1
# Metres that a foot may seem to move in one contact before that is taken for a shuffle, from one camera or several.
_CREEP, _CREEP_MEASURED = 0.13, 0.05
_BLIND, _VERTICAL = 0.45, 1.3  # how much movement counts along a camera's line of sight, and up or down


@dataclass(frozen=True, eq=False)
class FootContacts:
    """(T, 4) which of `CONTACT_POINTS` are planted, and the (T, 3) line of sight if only one camera saw them."""

    planted: np.ndarray
    view_direction: np.ndarray | None

    @property
    def per_foot(self) -> np.ndarray:
        """(T, 2) whether the left and the right foot are down."""
        return self.planted[:, :2] | self.planted[:, 2:]


def estimate_velocities(positions: np.ndarray, times: np.ndarray, reach: float) -> np.ndarray:
    """(T, N, 3) slopes of straight lines through (T, N, 3) positions within `reach` seconds, or a frame, of each."""
    if len(times) < 2:
        return np.zeros_like(positions)
    reach = max(reach, 1.2 * frame_period(times))
    slopes = []
    for first in range(0, len(times), _AT_ONCE):
        stop = min(first + _AT_ONCE, len(times))
        near = slice(
            np.searchsorted(times, times[first] - reach), np.searchsorted(times, times[stop - 1] + reach, "right")
        )
        slopes.append(_slopes(positions[near], times[near], reach)[first - near.start : stop - near.start])
    return np.concatenate(slopes)


def _slopes(positions: np.ndarray, times: np.ndarray, reach: float) -> np.ndarray:
    clock = (times - times.mean())[:, None, None]
    count, time, square = (moving_sum(clock**power, times, reach) for power in range(3))
    moment = moving_sum(clock * positions, times, reach) - time * moving_sum(positions, times, reach) / count
    return moment / np.maximum(square - time**2 / count, 1e-6)


def detect_foot_contacts(
    positions: np.ndarray, times: np.ndarray, seen: np.ndarray, sight: np.ndarray | None = None
) -> FootContacts:
    """From (T, J, 3) metres with Z up and (T, J) sightings.

    A point is planted if it is slow and about the lowest of the body, so a box or a stair counts as the floor does.
    """
    velocity, heights = estimate_velocities(positions[:, CONTACT_POINTS], times, _SPEED_REACH_S), positions[..., 2]
    lowest = np.fmin.reduce(heights, axis=1, keepdims=True)
    down = (_size(velocity, None if sight is None else sight[:, None]) < _SLOW) & (
        heights[:, CONTACT_POINTS] < lowest + _LOW
    )
    down |= in_short_gap(down, times, _LONGEST_LAPSE_S)
    down &= seen[:, CONTACT_POINTS] | np.tile(seen[:, _ANKLES], 2)
    hanging = (heights[:, _WRISTS].min(axis=1) > heights[:, _HEAD]) & (
        lowest[:, 0] > np.percentile(lowest, 5) + 2 * _LOW
    )
    down &= ~hanging[:, None]
    period = frame_period(times)
    for column, rise in zip(down.T, velocity[..., 2].T, strict=True):
        for run in true_runs(column):
            seconds = (run.stop - run.start) * period
            apex = rise[max(run.start - 1, 0)] > _LEAP and rise[min(run.stop, len(rise) - 1)] < -_LEAP
            column[run] = seconds >= _BRIEFEST_S and not (apex and seconds < _LONGEST_APEX_S)
    return FootContacts(down, sight)


def _size(movements: np.ndarray, sight: np.ndarray | None) -> np.ndarray:
    """How much (..., 3) movements count against standing still. Along a line of sight they are mostly error."""
    if sight is not None:
        movements = movements - (1 - _BLIND) * sight * (movements * sight).sum(axis=-1, keepdims=True)
    return np.linalg.norm(movements * [1, 1, _VERTICAL], axis=-1)


def remove_foot_sliding(
    positions: np.ndarray, times: np.ndarray, footing: FootContacts
) -> tuple[np.ndarray, np.ndarray]:
    """(T, J, 3) with each planted point at one place, and its foot eased there and away; and (T, 4) which are held."""
    shifts, pinned = np.zeros((len(times), len(CONTACT_POINTS), 3)), np.zeros_like(footing.planted)
    for column, point in enumerate(CONTACT_POINTS):
        path = positions[:, point]
        for stay in (
            stay
            for run in true_runs(footing.planted[:, column])
            for stay in _stays(path, times, run, footing.view_direction)
        ):
            shifts[stay, column], pinned[stay, column] = np.median(path[stay], axis=0) - path[stay], True
    # From one camera, what all the planted points share is an error in where the body is, and bending the legs
    # would not mend it.
    shared = (
        shifts.sum(axis=1) / np.maximum(pinned.sum(axis=1, keepdims=True), 1) * (footing.view_direction is not None)
    )
    shared = moving_average(moving_average(shared, times, _SWAY_S), times, _SWAY_S)
    moved = positions + shared[:, None]
    own = np.stack([_eased(shifts[:, n] - shared, pinned[:, n], times) for n in range(len(CONTACT_POINTS))], axis=1)
    moved[:, CONTACT_POINTS] += own
    moved[:, _ANKLES] += (own[:, :2] + own[:, 2:]) / 2
    return moved, pinned


def _stays(path: np.ndarray, times: np.ndarray, run: slice, sight: np.ndarray | None) -> list[slice]:
    """A contact, or the parts of it between which the foot slid too far to be error. The slide is left free."""
    pending, stays, creep = [run], [], _CREEP_MEASURED if sight is None else _CREEP
    while pending:
        part = pending.pop()
        if _size(path[part] - np.median(path[part], axis=0), None if sight is None else sight[part]).max() <= creep:
            stays.append(part)
            continue
        # Split where the mean before differs most from the mean after.
        count = part.stop - part.start
        before = np.arange(1, count)
        drift = np.linalg.norm((path[part] - path[part].mean(axis=0)).cumsum(axis=0)[:-1], axis=1)
        cut = times[part.start + before[np.argmax(drift / np.sqrt(before * (count - before)))]]
        first, second = np.searchsorted(times, [cut - _RELEASE_S, cut + _RELEASE_S]).tolist()
        pending += [side for side in (slice(part.start, first), slice(second, part.stop)) if side.stop > side.start]
    return stays


def _eased(shifts: np.ndarray, pinned: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, 3) shifts that fade out after each pinned stretch and in before the next."""
    rows = np.arange(len(times))
    before = np.maximum.accumulate(np.where(pinned, rows, 0))
    after = np.minimum.accumulate(np.where(pinned, rows, len(rows) - 1)[::-1])[::-1]
    weights = [pinned[near] * np.clip(1 - np.abs(times - times[near]) / _RELEASE_S, 0, 1) for near in (before, after)]
    total = np.maximum(weights[0] + weights[1], 1)
    return (weights[0][:, None] * shifts[before] + weights[1][:, None] * shifts[after]) / total[:, None]
