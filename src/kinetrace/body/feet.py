"""When feet are down, and keeping them where they were put."""

import numpy as np

from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.timeline import in_short_gap, runs, window_sums

POINTS = BODY.indices(both_sides("heel", "toe"))
_ANKLES = BODY.indices(both_sides("ankle"))
SLOW, LOW = 0.45, 0.07  # m/s, and metres above the lowest part of the body
_SPEED_REACH_S = 0.07
_LONGEST_LAPSE_S, _BRIEFEST_S = 0.14, 0.06
_RELEASE_S = 0.15
_CREEP = 0.12  # metres that a foot may seem to move in one contact before that is taken for a shuffle


def velocities(positions: np.ndarray, times: np.ndarray, reach: float) -> np.ndarray:
    """(T, N, 3) slopes of straight lines through (T, N, 3) positions within `reach` seconds, or a frame, of each."""
    if len(times) < 2:
        return np.zeros_like(positions)
    reach = max(reach, 1.2 * float(np.median(np.diff(times))))
    clock = (times - times.mean())[:, None, None]
    count, time, square = (window_sums(clock**power, times, reach) for power in range(3))
    moment = window_sums(clock * positions, times, reach) - time * window_sums(positions, times, reach) / count
    return moment / np.maximum(square - time**2 / count, 1e-6)


def planted(
    positions: np.ndarray, times: np.ndarray, seen: np.ndarray, blind_axis: np.ndarray | None = None
) -> np.ndarray:
    """(T, 4) which of `POINTS` bear on something, from (T, J, 3) metres with Z up and (T, J) sightings.

    That is whichever is slow and about the lowest part of the body, so a box or a stair counts as the floor does.
    Speed along `blind_axis`, the (T, 3) line of sight of a single camera, is mostly error and counts for less.
    """
    velocity = velocities(positions[:, POINTS], times, _SPEED_REACH_S)
    if blind_axis is not None:
        velocity -= BLIND * blind_axis[:, None] * (velocity * blind_axis[:, None]).sum(axis=-1, keepdims=True)
    heights = positions[..., 2]
    low = heights[:, POINTS] < np.fmin.reduce(heights, axis=1, keepdims=True) + LOW
    down = (np.linalg.norm(velocity, axis=-1) < SLOW) & low
    down |= in_short_gap(down, times, _LONGEST_LAPSE_S)
    down &= seen[:, POINTS] | np.tile(seen[:, _ANKLES], 2)
    period = float(np.median(np.diff(times))) if len(times) > 1 else np.inf
    for column in down.T:
        for run in runs(column):
            column[run] = (run.stop - run.start) * period >= _BRIEFEST_S
    return down


BLIND = 0.5


def contacts(planted_points: np.ndarray) -> np.ndarray:
    """(T, 2) whether the left and the right foot are down."""
    return planted_points[:, :2] | planted_points[:, 2:]


def held_still(positions: np.ndarray, times: np.ndarray, planted_points: np.ndarray) -> np.ndarray:
    """(T, J, 3) with each planted point at one place for its whole contact, and its foot eased there and away."""
    shifts = np.zeros((len(times), len(POINTS), 3))
    for column, point in enumerate(POINTS):
        path, down = positions[:, point], planted_points[:, column]
        stays = [stay for run in runs(down) for stay in _stays(path, times, run)]
        pinned = np.zeros(len(times), bool)
        for stay in stays:
            shifts[stay, column], pinned[stay] = np.median(path[stay], axis=0) - path[stay], True
        if stays:
            shifts[:, column] = _eased(shifts[:, column], pinned, times)
    moved = positions.copy()
    moved[:, POINTS] += shifts
    moved[:, _ANKLES] += (shifts[:, :2] + shifts[:, 2:]) / 2
    return moved


def _stays(path: np.ndarray, times: np.ndarray, run: slice) -> list[slice]:
    """A contact, or the parts of it between which the foot slid too far to be error. The slide is left free."""
    pending, stays = [run], []
    while pending:
        part = pending.pop()
        if np.linalg.norm(path[part] - np.median(path[part], axis=0), axis=1).max() <= _CREEP:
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
