"""Detects foot contacts, and removes foot sliding during them."""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik.support_surface import (
    FootSamples,
    estimate_belt_velocity,
    estimate_surface_velocity,
    integrate_velocity,
    weighted_norm,
)
from kinetrace.core.geometry import vector_length
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import frame_period, in_short_gap, moving_average, moving_sum, true_runs

CONTACT_POINTS = BODY.indices(both_sides("heel", "toe"))
_ANKLES = BODY.indices(both_sides("ankle"))
_KNEES = BODY.indices(both_sides("knee"))
_WRISTS, _HEAD = BODY.indices(both_sides("wrist")), BODY.index("head")

_MAX_CONTACT_SPEED_M_S = 0.6
_MIN_BELT_CONTACT_SPEED_M_S = 0.3  # on a slow treadmill the limit is the belt's speed, but no less than this
_MAX_CONTACT_HEIGHT_M = 0.07  # above the lowest joint of the body
_VELOCITY_RADIUS_S = 0.07
_SUPPORT_RADIUS_S = 0.1  # over which the supporting foot's velocity is averaged
_MAX_GAP_S, _MIN_CONTACT_S = 0.14, 0.06
# The apex of a jump is slow too, but it is brief, and the foot rises into it and falls out of it.
_MAX_APEX_S, _MIN_JUMP_SPEED_M_S = 0.3, 0.3
# A foot that moves further than this in one contact is really sliding, and is not held.
_MAX_DRIFT_MONOCULAR_M, _MAX_DRIFT_TRIANGULATED_M = 0.13, 0.05
_BLEND_S = 0.15  # over which a correction fades in and out
_SLIDE_RADIUS_S = 0.15  # on either side of a slide, the foot is not held
_BODY_SHIFT_RADIUS_S = 0.1
_CHUNK_FRAMES = 4096  # running sums of squared times would lose precision over hours


@dataclass(frozen=True, eq=False)
class FootContacts:
    """When the heels and toes are on the ground.

    Attributes:
        planted: (T, 4) whether each of `CONTACT_POINTS` is in contact.
        view_direction: (T, 3) unit vectors along the line of sight if there is only one camera, or else None.
        belt_velocity: (T, 3) metres per second at which a treadmill carries planted points; None without one.
    """

    planted: np.ndarray
    view_direction: np.ndarray | None
    belt_velocity: np.ndarray | None = None

    @property
    def per_foot(self) -> np.ndarray:
        """(T, 2) whether the left and the right foot are in contact."""
        return self.planted[:, :2] | self.planted[:, 2:]

    def rotated(self, rotation: np.ndarray) -> "FootContacts":
        """The same contacts in other axes, in which a row vector v becomes `v @ rotation`."""
        vectors = (
            None if vector is None else vector @ rotation for vector in (self.view_direction, self.belt_velocity)
        )
        return FootContacts(self.planted, next(vectors), next(vectors))


def sample_feet(
    positions: np.ndarray, times: np.ndarray, visible: np.ndarray, view_direction: np.ndarray | None
) -> FootSamples:
    """The heels and toes of (T, J, 3) metres with Z up. One is seen if it or its ankle is (T, J) `visible`."""
    points, seen = positions[:, CONTACT_POINTS], visible[:, CONTACT_POINTS] | np.tile(visible[:, _ANKLES], 2)
    velocities = estimate_velocities(points, times, _VELOCITY_RADIUS_S)
    return FootSamples(times, points, velocities, seen, positions[:, 0], view_direction)


def travel_from_steps(positions: np.ndarray, times: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """(T, 3) metres since the first row, by which a body that is kept in place must move for its feet not to slide."""
    if len(times) < 3:
        return np.zeros((len(times), 3))
    sliding, _ = estimate_surface_velocity(sample_feet(positions, times, visible, None), _SUPPORT_RADIUS_S)
    return integrate_velocity(-sliding * visible[:, _ANKLES].all(axis=1, keepdims=True), times)


def detect_foot_contacts(
    positions: np.ndarray,
    times: np.ndarray,
    visible: np.ndarray,
    view_direction: np.ndarray | None = None,
    observed_feet: FootSamples | None = None,
) -> FootContacts:
    """Finds the contacts in (T, J, 3) metres with Z up. `visible` is (T, J).

    A point is in contact if it is slow and about as low as any joint, so a box or a stair counts as ground. On a
    treadmill, it is slow relative to the belt, whose velocity is taken from `observed_feet` if they are given.
    """
    feet, heights = sample_feet(positions, times, visible, view_direction), positions[..., 2]
    velocity, max_speed = feet.velocities, np.full((len(times), 1), _MAX_CONTACT_SPEED_M_S)
    if (belt := estimate_belt_velocity(observed_feet or feet)) is not None:
        velocity, belt_speed = velocity - belt[:, None], vector_length(belt)[..., None]
        max_speed = np.where(belt_speed > 0, np.clip(belt_speed, _MIN_BELT_CONTACT_SPEED_M_S, max_speed), max_speed)
    lowest = np.fmin.reduce(heights, axis=1, keepdims=True)
    speed = weighted_norm(velocity, None if view_direction is None else view_direction[:, None])
    planted = (speed < max_speed) & (heights[:, CONTACT_POINTS] < lowest + _MAX_CONTACT_HEIGHT_M)
    planted |= in_short_gap(planted, times, _MAX_GAP_S)
    planted &= feet.visible
    # Someone who hangs from a bar also has still feet.
    if (hands_overhead := heights[:, _WRISTS].min(axis=1) > heights[:, _HEAD]).any():
        off_the_ground = lowest[:, 0] > np.percentile(lowest, 5) + 2 * _MAX_CONTACT_HEIGHT_M
        planted &= ~(hands_overhead & off_the_ground)[:, None]
    period = frame_period(times)
    for column, upward in zip(planted.T, velocity[..., 2].T, strict=True):
        for run in true_runs(column):
            seconds = (run.stop - run.start) * period
            before, after = upward[max(run.start - 1, 0)], upward[min(run.stop, len(upward) - 1)]
            apex = before > _MIN_JUMP_SPEED_M_S and after < -_MIN_JUMP_SPEED_M_S
            column[run] = seconds >= _MIN_CONTACT_S and not (apex and seconds < _MAX_APEX_S)
    return FootContacts(planted, view_direction, belt)


def remove_foot_sliding(
    positions: np.ndarray, times: np.ndarray, contacts: FootContacts
) -> tuple[np.ndarray, np.ndarray]:
    """Pins each contact point to one place on the ground or the belt, and blends the correction in and out.

    Returns:
        The corrected (T, J, 3) positions, and (T, 4) how firmly each point is held: 1 while it is pinned, fading to 0.
    """
    shifts, pinned = np.zeros((len(times), len(CONTACT_POINTS), 3)), np.zeros_like(contacts.planted)
    carried = 0 if contacts.belt_velocity is None else integrate_velocity(contacts.belt_velocity, times)
    for column, point in enumerate(CONTACT_POINTS):
        path = positions[:, point] - carried
        for run in true_runs(contacts.planted[:, column]):
            for span in _stationary_spans(path, times, run, contacts.view_direction):
                shifts[span, column], pinned[span, column] = np.median(path[span], axis=0) - path[span], True
    # With one camera, a shift that all pinned points share is an error in the position of the whole body, which
    # bending the legs would not correct.
    monocular = contacts.view_direction is not None
    body_shift = shifts.sum(axis=1) / np.maximum(pinned.sum(axis=1, keepdims=True), 1) * monocular
    body_shift = moving_average(moving_average(body_shift, times, _BODY_SHIFT_RADIUS_S), times, _BODY_SHIFT_RADIUS_S)
    corrected = positions + body_shift[:, None]
    blends = [_blend(shifts[:, column] - body_shift, pinned[:, column], times) for column in range(len(CONTACT_POINTS))]
    point_shifts, holds = (np.stack(values, axis=1) for values in zip(*blends, strict=True))
    # A free heel follows its pinned toe, and the reverse. Moving one alone would turn the shift into ankle flexion.
    point_shifts += (1 - holds) * np.roll(point_shifts, 2, axis=1)
    ankle_shifts = (point_shifts[:, :2] + point_shifts[:, 2:]) / 2
    corrected[:, CONTACT_POINTS] += point_shifts
    corrected[:, _ANKLES] += ankle_shifts
    corrected[:, _KNEES] += ankle_shifts / 2  # the leg swings about the hip
    return corrected, holds[..., 0] ** 2


def _stationary_spans(
    path: np.ndarray, times: np.ndarray, contact: slice, view_direction: np.ndarray | None
) -> list[slice]:
    """Splits a contact wherever the foot slides too far for that to be noise. The slides belong to no span."""
    pending, spans = [contact], []
    max_drift = _MAX_DRIFT_TRIANGULATED_M if view_direction is None else _MAX_DRIFT_MONOCULAR_M
    while pending:
        span = pending.pop()
        drift = path[span] - np.median(path[span], axis=0)
        if weighted_norm(drift, None if view_direction is None else view_direction[span]).max() <= max_drift:
            spans.append(span)
            continue
        # Split at the change point, where the mean before differs most from the mean after.
        count = span.stop - span.start
        before = np.arange(1, count)
        cusum = vector_length((path[span] - path[span].mean(axis=0)).cumsum(axis=0)[:-1])
        change_time = times[span.start + before[np.argmax(cusum / np.sqrt(before * (count - before)))]]
        first, second = np.searchsorted(times, [change_time - _SLIDE_RADIUS_S, change_time + _SLIDE_RADIUS_S]).tolist()
        pending += [side for side in (slice(span.start, first), slice(second, span.stop)) if side.stop > side.start]
    return spans


def _blend(shifts: np.ndarray, pinned: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, 3) shifts that fade out after each pinned span and in before the next, and the (T, 1) weight of that fade."""
    rows = np.arange(len(times))
    before = np.maximum.accumulate(np.where(pinned, rows, 0))
    after = np.minimum.accumulate(np.where(pinned, rows, len(rows) - 1)[::-1])[::-1]
    weights = [pinned[near] * np.clip(1 - np.abs(times - times[near]) / _BLEND_S, 0, 1) for near in (before, after)]
    total = (weights[0] + weights[1])[:, None]
    blended = weights[0][:, None] * shifts[before] + weights[1][:, None] * shifts[after]
    return blended / np.maximum(total, 1), np.minimum(total, 1)


def estimate_velocities(positions: np.ndarray, times: np.ndarray, radius_s: float) -> np.ndarray:
    """(T, N, 3) velocities of (T, N, 3) positions, by linear regression within `radius_s`, or at least one frame."""
    if len(times) < 2:
        return np.zeros_like(positions)
    radius_s = max(radius_s, 1.2 * frame_period(times))
    velocities = []
    for start in range(0, len(times), _CHUNK_FRAMES):
        stop = min(start + _CHUNK_FRAMES, len(times))
        padded = slice(
            np.searchsorted(times, times[start] - radius_s), np.searchsorted(times, times[stop - 1] + radius_s, "right")
        )
        slopes = _regression_slopes(positions[padded], times[padded], radius_s)
        velocities.append(slopes[start - padded.start : stop - padded.start])
    return np.concatenate(velocities)


def _regression_slopes(positions: np.ndarray, times: np.ndarray, radius_s: float) -> np.ndarray:
    centred = (times - times.mean())[:, None, None]
    count, sum_t, sum_tt = (moving_sum(centred**power, times, radius_s) for power in range(3))
    sum_tx, sum_x = moving_sum(centred * positions, times, radius_s), moving_sum(positions, times, radius_s)
    return (sum_tx - sum_t * sum_x / count) / np.maximum(sum_tt - sum_t**2 / count, 1e-6)
