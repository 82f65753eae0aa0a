"""Gait analysis for walking and running.

Foot motion is measured relative to the pelvis, so the same method works on a treadmill and over ground.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import numpy as np

from kinetrace.analysis.measures.intervals import CHEST_JOINTS, PELVIS_JOINTS, MotionInterval
from kinetrace.analysis.measures.results import FootSide, Gait, GaitStep
from kinetrace.analysis.measures.signals import find_prominent_peaks, first_crossing_below
from kinetrace.body.ik.foot_contacts import travel_from_steps
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import both_sides, other_side
from kinetrace.core.time_series import true_runs

_SIDES: tuple[FootSide, FootSide] = ("left", "right")

# Distances and speeds are for a standard adult, and are multiplied by the body scale.
_MIN_SWING_M = 0.1  # A foot's movement relative to the pelvis.
_MIN_STANCE_SPEED_M_S = 0.15  # The body's speed over the stance foot.
_MIN_STEP_LENGTH_M = 0.13
_MIN_TRIAL_STEP_LENGTH_M = 0.25  # One or two shorter steps are a shift of the feet, as between hops.
_CLEAR_STEP_LENGTH_M = 0.35  # Steps this long get a note if they are too few to be gait.
_RUNNING_SPEED_M_S = 2.0
_MIN_TRAVEL_SPEED_M_S = 0.2  # Above this, the walking direction is where the pelvis moves, not where it faces.
# The feet pass each other at over twice the walking speed. A pelvis under this fraction of that wanders on a treadmill.
_MIN_TRAVEL_FRACTION = 0.2
_STANCE_HEIGHT_TOLERANCE_M = 0.04  # The stance foot may appear this much higher than the swing foot.

_STEP_TIME_RANGE_S = 0.18, 1.6
_MAX_BELT_STEP_S = 3.0  # On the ground, steps this slow are those of a dance or an exercise.
_MIN_BELT_COSINE = np.cos(np.radians(45))  # A foot that moves further sideways than backwards is not on a belt.
_BELT_STANCES = 4  # On each side of a step; their median gives the belt's velocity, which may change.
_CONTACT_SPEED_FRACTION = 0.5  # A foot is in contact while its ground speed is below this fraction of the body's.
_MAX_STRIKE_DELAY_S = 0.08  # After the foot moves backwards under the pelvis at that fraction of the speed.
_MIN_TURN_COSINE = np.cos(np.radians(70))  # A sharper turn between two steps is rocking back and forth.
_MIN_STRIKES = 4
# A stance ends in standing if the last fraction of the body's travel over the foot takes longer than the rest,
# and at least this long.
_STANDING_TRAVEL_FRACTION = 0.15
_MIN_STANDING_S = 0.4
_MIN_SWING_SEEN_S = 0.08  # A strike this soon after the first frame cannot be timed.
# A planted foot can seem to slide for this long after the first frame, but not at this multiple of the body's speed.
_SETTLING_S, _MIN_SWING_SPEED_RATIO = 0.2, 1.8
# It also falls back under the pelvis at the body's speed, which takes this long to show. A landing foot stays ahead.
_MIN_RETREAT_S, _MAX_RETREAT_FRACTION = 0.1, 0.5
_MIN_TOE_SWING_S = 0.08  # A foot that moves for less time than this is jittering, and has not left the ground.
_MAX_FRAME_PERIOD_S = 0.21
_HEADING_SMOOTHING_S = 0.5
_FOOT_SPEED_SMOOTHING_S = 0.01


@dataclass(frozen=True, eq=False)
class _Stance:
    """The stance phase of one foot.

    Attributes:
        end_s: when the foot is furthest behind the pelvis.
        heel_position: (2,) metres, at foot strike.
        direction: (2,) the unit walking direction.
        speed: the body's speed over the foot, in m/s.
        belt_velocity: (2,) m/s at which a treadmill carries the foot backwards; zero on the ground.
    """

    side: FootSide
    strike_s: float
    off_s: float | None
    end_s: float
    heel_position: np.ndarray
    direction: np.ndarray
    speed: float
    belt_velocity: np.ndarray


@dataclass(frozen=True)
class WalkDetection:
    """The steps of each continuous bout of walking or running, and why other steps are not reported."""

    walks: list[tuple[GaitStep, ...]]
    notes: list[str]


def find_walks(interval: MotionInterval) -> WalkDetection:
    if interval.source_period > _MAX_FRAME_PERIOD_S:
        return WalkDetection([], [f"Gait is not measured at under {1 / _MAX_FRAME_PERIOD_S:.0f} frames/s."])
    if not interval.has_translation:  # A body that is kept in place stands on a belt whose speed varies at every step.
        travel = travel_from_steps(interval.positions, interval.times, interval.seen)
        interval = replace(interval, positions=interval.positions + travel[:, None])
    feet_seen = {side: seen for side in _SIDES if (seen := interval.any_seen(*_foot_joints(side))).any()}
    foot_count = sum(feet_seen.values(), np.zeros(len(interval.times), int))
    walks, notes = [], []
    # With the pelvis, one foot is enough, as when the other is occluded for a while. Without it, both are needed.
    for part in interval.split(foot_count + interval.any_seen(*PELVIS_JOINTS) >= 2):
        between_feet = (part.trajectory(*_foot_joints("left")) + part.trajectory(*_foot_joints("right"))) / 2
        pelvis = part.fill_gaps(part.trajectory(*PELVIS_JOINTS), between_feet)
        direction = walking_direction(part, pelvis)
        stances = [stance for side in feet_seen for stance in _find_stances(part, side, pelvis, direction)]
        bouts = _group_into_bouts(_without_doubled_strikes(stances), len(feet_seen) == 1, part.has_translation)
        for bout in (bout for bout in bouts if _has_steps(bout, part, len(feet_seen))):
            steps = _measure_steps(bout, part.has_translation)
            lengths = [step.length_m / part.body_scale for step in steps if step.length_m is not None]
            shuffles = bool(lengths) and median(lengths) <= _MIN_TRIAL_STEP_LENGTH_M
            if len(bout) >= _MIN_STRIKES or (not shuffles and _is_short_trial(bout, part, pelvis, len(feet_seen))):
                walks.append(steps)
            elif lengths and median(lengths) > _CLEAR_STEP_LENGTH_M:
                notes.append(
                    f"The {len(bout)} foot strikes from {bout[0].strike_s:.1f} s are not reported as gait, which "
                    f"needs {_MIN_STRIKES} in a row, or a recording that shows only walking."
                )
    return WalkDetection(walks, notes)


def walk_time_span(walk: tuple[GaitStep, ...], lead_steps: float) -> tuple[float, float]:
    """A walk's start and end in seconds, from `lead_steps` before the first strike to one step after the last."""
    step_s = (walk[-1].strike_s - walk[0].strike_s) / (len(walk) - 1)
    return walk[0].strike_s - lead_steps * step_s, walk[-1].strike_s + step_s


def summarise_gait(walks: Sequence[tuple[GaitStep, ...]]) -> Gait | None:
    """Averages the steps of all walks. Returns None if there are none."""
    if not walks:
        return None
    steps = tuple(step for walk in walks for step in walk)
    # If only one foot is visible, the other foot took a step between each two of its strikes.
    count = sum(1 + (previous.side == step.side) for walk in walks for previous, step in pairwise(walk))
    seconds = sum(walk[-1].strike_s - walk[0].strike_s for walk in walks)
    measured = [(step.length_m, step.duration_s) for step in steps if step.length_m is not None and step.duration_s]
    length, duration = np.mean(measured, axis=0).tolist() if measured else (None, None)
    return Gait(
        steps,
        cadence_per_min=60 * count / seconds,
        step_length_m=length,
        speed_m_s=length / duration if length is not None and duration else None,
        time_symmetry_pct=_symmetry([(step.side, step.duration_s) for step in steps]),
        length_symmetry_pct=_symmetry([(step.side, step.length_m) for step in steps]),
    )


def explain_missing_values(gait: Gait) -> list[str]:
    if all(step.duration_s is None for step in gait.steps):
        return ["Step times, step lengths, speed and symmetry are not given, because only one foot is visible."]
    if gait.step_length_m is None:
        return ["Step lengths and speed are not given, because the person's travel over the ground is unknown."]
    if gait.time_symmetry_pct is None:
        return ["Gait symmetry is not given, because it needs a complete step of each foot."]
    return []


def _symmetry(samples: list[tuple[FootSide, float | None]]) -> float | None:
    by_side = [[value for foot, value in samples if foot == side and value is not None] for side in _SIDES]
    if not all(by_side):
        return None
    smaller, larger = sorted(float(np.mean(values)) for values in by_side)
    return 100 * max(smaller, 0) / larger if larger > 0 else None


def _foot_joints(side: str) -> tuple[str, ...]:
    return f"{side}_ankle", f"{side}_heel", f"{side}_toe"


def walking_direction(interval: MotionInterval, pelvis: np.ndarray) -> np.ndarray:
    """(T, 2) horizontal unit vectors: the direction of travel, or the facing direction when walking on the spot."""
    from_hips = np.cross(interval.mean_position("left_hip") - interval.mean_position("right_hip"), [0, 0, 1])
    from_feet = interval.mean_position(*both_sides("toe")) - interval.mean_position(*both_sides("heel", "ankle"))
    facing = np.nan_to_num(np.where(np.isnan(from_hips), from_feet, from_hips)[:, :2])
    velocity = interval.derivative(pelvis[:, :2], _HEADING_SMOOTHING_S)
    stride = np.nan_to_num(interval.mean_position("left_ankle") - interval.mean_position("right_ankle"))[:, :2]
    stepping = interval.smooth(np.linalg.norm(interval.derivative(stride), axis=1), _HEADING_SMOOTHING_S)
    min_speed = np.maximum(_MIN_TRAVEL_SPEED_M_S * interval.body_scale, _MIN_TRAVEL_FRACTION * stepping)
    travelling = (np.linalg.norm(velocity, axis=1) > min_speed)[:, None]
    direction = unit_vector(np.where(travelling, velocity, interval.smooth(facing, _HEADING_SMOOTHING_S)))
    return unit_vector(interval.smooth(direction, _HEADING_SMOOTHING_S / 2))


def _find_stances(
    interval: MotionInterval, side: FootSide, pelvis: np.ndarray, direction: np.ndarray
) -> Iterator[_Stance]:
    """A foot is in stance while it moves from in front of the pelvis to behind it, and is the lower of the two feet."""
    joints, scale = _foot_joints(side), interval.body_scale
    ankle = interval.trajectory(*joints)
    heel, toe = (interval.fill_gaps(interval.trajectory(joint), ankle) for joint in joints[1:])
    forward_offset = np.sum((ankle - pelvis)[:, :2] * direction, axis=1)
    # This is not the derivative of `forward_offset`, which would include the rotation of the hips.
    backward_speed = -np.sum(interval.derivative(ankle - pelvis)[:, :2] * direction, axis=1)
    heel_velocity, toe_velocity = (
        interval.smooth(np.nan_to_num(interval.derivative(point)), _FOOT_SPEED_SMOOTHING_S) for point in (heel, toe)
    )
    ankle_velocity, lead = interval.derivative(ankle), (ankle - interval.trajectory(*map(other_side, joints)))[:, :2]
    height, other_height = interval.min_height(*joints), interval.min_height(*map(other_side, joints))
    upright, toe_seen = _is_upright(interval), interval.any_seen(f"{side}_toe")

    for start, front, back in _find_strides(forward_offset, ~np.isnan(ankle[:, 0]), _MIN_SWING_M * scale):
        stance = slice(front, back + 1)
        if backward_speed[stance].max() < _MIN_STANCE_SPEED_M_S * scale or not upright[stance].all():
            continue
        other = np.where(np.isinf(other_height[stance]), height[stance].min(), other_height[stance])
        loaded = height[stance] < other + _STANCE_HEIGHT_TOLERANCE_M * scale
        if backward_speed[stance][loaded].sum() < backward_speed[stance].sum() / 2:
            continue  # This is a kick or a knee lift.
        foot_flat = front + np.argsort(ankle[stance, 2])[: max(2, (back - front) // 3)]
        if (stop := _find_stop(forward_offset, front, back, interval)) is not None:
            foot_flat, back = np.arange(front, stop + 1), stop  # Standing must not count towards the body's speed.
        midstance, speed = int(np.sort(foot_flat)[len(foot_flat) // 2]), float(backward_speed[foot_flat].mean())
        # A slow walker's pelvis surges with each step, so the belt's velocity must come from the foot alone. The
        # ankle rolls forwards over it at both ends of the stance, and in slow walking it does so while it is lowest.
        middle = np.arange(front + (back - front) // 4, back + 1 - (back - front) // 4)
        candidates = np.array([np.median(ankle_velocity[rows, :2], axis=0) for rows in (foot_flat, middle)])
        belt_speeds = -candidates @ direction[midstance]
        belt_speeds *= belt_speeds > _MIN_BELT_COSINE * np.linalg.norm(candidates, axis=1)
        # Errors in depth move both feet alike, while a belt carries one foot back past the other.
        passes = (lead[front] - lead[back]) @ direction[midstance]
        belt_speeds *= np.isnan(passes) or passes > _MIN_STEP_LENGTH_M * scale
        on_belt = belt_speeds.max() > speed / 2
        belt, speed = on_belt * candidates[belt_speeds.argmax()], max(speed, float(belt_speeds.max()))
        if speed < _MIN_STANCE_SPEED_M_S * scale:
            continue

        ground_velocity = np.append(belt, 0)
        span = slice(start, min(len(forward_offset), back + interval.to_samples(0.2)))
        heel_speed, toe_speed = (
            np.linalg.norm(velocity[span] - ground_velocity, axis=1) for velocity in (heel_velocity, toe_velocity)
        )
        strike, toe_off = _find_strike_and_toe_off(
            heel_speed,
            toe_speed,
            speed,
            front - start,
            midstance - start,
            back - start,
            interval.to_samples(_MIN_TOE_SWING_S),
        )
        # An error in the person's travel makes a planted foot slide. Its speed under the pelvis is free of that.
        carried = first_crossing_below(-backward_speed, -_CONTACT_SPEED_FRACTION * speed, front, back)
        if carried is not None and (start + strike - carried) * interval.period > _MAX_STRIKE_DELAY_S:
            strike = carried - start
        swings_fast = np.minimum(heel_speed, toe_speed)[: int(strike) + 1].max() > _MIN_SWING_SPEED_RATIO * speed
        retreat = forward_offset[start] - forward_offset[start + int(strike)]
        stays_ahead = retreat < _MAX_RETREAT_FRACTION * speed * strike * interval.period
        min_seen_s = _MIN_SWING_SEEN_S if swings_fast else _MIN_RETREAT_S if stays_ahead else _SETTLING_S
        in_front = forward_offset[start + int(strike)] > _MIN_SWING_M * scale
        if strike == 0 or (start + strike) * interval.period < (min_seen_s if in_front else _SETTLING_S):
            continue  # The foot was already on the ground when it came into view, or too nearly so.
        sample, off_s = start + strike, None
        heel_position = heel[int(sample), :2] + (sample % 1) * interval.period * heel_velocity[int(sample), :2]
        if toe_off is not None and toe_seen[midstance : start + int(toe_off) + 2].all():
            off_s = interval.time_at(start + toe_off)
        times = interval.time_at(sample), off_s, interval.time_at(back)
        yield _Stance(side, *times, heel_position, direction[int(sample)], speed, belt)


def _without_doubled_strikes(stances: list[_Stance]) -> list[_Stance]:
    """Sorts stances by time. Of two that begin together, one that is far shorter is dropped.

    A 2D model puts a hidden leg on the visible one, so that it seems to strike too, and then jumps back.
    """
    ordered, doubled = sorted(stances, key=lambda stance: stance.strike_s), set()
    for first, second in pairwise(ordered):
        short, long = sorted((first, second), key=lambda stance: stance.end_s)
        together = second.strike_s - first.strike_s < _STEP_TIME_RANGE_S[0]
        if together and short.end_s - short.strike_s < (long.end_s - long.strike_s) / 2:
            doubled.add(short)
    return [stance for stance in ordered if stance not in doubled]


def _find_strides(forward_offset: np.ndarray, seen: np.ndarray, min_swing: float) -> list[list[int]]:
    """The samples at which a foot is furthest behind the pelvis, then furthest in front, then furthest behind again."""
    # The samples next to a gap are excluded, because they have no velocity.
    runs = (slice(run.start + (run.start > 0), run.stop - (run.stop < len(seen))) for run in true_runs(seen))
    strides = []
    for run in (run for run in runs if run.stop - run.start > 2):
        offsets = forward_offset[run]
        # A recording may start late in a swing, with the foot already in front. A trough is prepended for that case.
        trough = offsets.min() if run.start == 0 and offsets[0] > min_swing else offsets[0]
        peaks = find_prominent_peaks(np.append(trough, offsets), min_swing)
        strides += [(run.start + np.subtract(peak, 1).clip(0)).tolist() for peak in peaks]
    return strides


def _find_stop(forward_offset: np.ndarray, front: int, back: int, interval: MotionInterval) -> int | None:
    """The sample at which the body comes to stand over a foot, as after a walk's last step; None if it walks on."""
    travel = forward_offset[front] - forward_offset[front : back + 1]
    moving = int(np.argmax(travel >= (1 - _STANDING_TRAVEL_FRACTION) * travel[-1]))
    return front + moving if back - front - moving > max(moving, interval.to_samples(_MIN_STANDING_S)) else None


def _is_upright(interval: MotionInterval) -> np.ndarray:
    """(T,) False while crawling, cartwheeling or lying down. An unseen trunk counts as upright."""
    trunk = unit_vector(interval.trajectory(*CHEST_JOINTS) - interval.trajectory(*PELVIS_JOINTS))
    return ~(trunk[:, 2] < 0.2)


def _find_strike_and_toe_off(
    heel_speed: np.ndarray,
    toe_speed: np.ndarray,
    body_speed: float,
    front: int,
    midstance: int,
    back: int,
    min_swing_samples: int,
) -> tuple[float, float | None]:
    """The fractional samples of foot strike and toe-off, from (T,) ground speeds in m/s."""
    foot_speed = np.minimum(heel_speed, toe_speed)  # Either end of the foot may land first.
    # Tracking errors keep a planted foot from appearing still, so the threshold is relative to its lowest speed.
    min_speed = float(foot_speed[front : back + 1].min())
    threshold = min_speed + _CONTACT_SPEED_FRACTION * max(body_speed - min_speed, 0)
    strike = first_crossing_below(foot_speed, threshold, max(front - 1, 0), back)
    assert strike is not None
    toe_rest = midstance + int(np.argmin(toe_speed[midstance : back + 1]))
    off_threshold = max(threshold, toe_speed[toe_rest] + _CONTACT_SPEED_FRACTION * body_speed)
    swinging = np.maximum(heel_speed, toe_speed) >= off_threshold
    for run in true_runs(swinging[:-1]):
        swinging[run] = run.stop - run.start >= min_swing_samples or run.stop == len(swinging) - 1
    steady_speed = np.where(swinging | (toe_speed < off_threshold), toe_speed, 0)
    toe_off = first_crossing_below(-steady_speed, -off_threshold, toe_rest, len(toe_speed) - 1)
    return strike, toe_off if toe_off is not None and toe_off > strike else None


def _group_into_bouts(stances: list[_Stance], one_foot: bool, has_translation: bool) -> list[list[_Stance]]:
    """Groups stances in which the feet alternate, at a plausible step time and in a consistent direction."""
    bouts: list[list[_Stance]] = []
    for stance in stances:
        previous, (shortest, longest) = bouts[-1][-1] if bouts else None, _STEP_TIME_RANGE_S
        if has_translation and previous and previous.belt_velocity.any() and stance.belt_velocity.any():
            longest = _MAX_BELT_STEP_S
        if (
            previous is not None
            and (one_foot or stance.side != previous.side)
            and shortest <= (stance.strike_s - previous.strike_s) / (1 + one_foot) <= longest
            and stance.direction @ previous.direction > _MIN_TURN_COSINE
        ):
            bouts[-1].append(stance)
        else:
            bouts.append([stance])
    return bouts


def _strike_period_and_speed(bout: list[_Stance]) -> tuple[float, float]:
    """The mean seconds between strikes, and the body's median speed in m/s."""
    return (bout[-1].strike_s - bout[0].strike_s) / (len(bout) - 1), median(stance.speed for stance in bout)


def _has_steps(bout: list[_Stance], interval: MotionInterval, foot_count: int) -> bool:
    """False for a single stance, and for marching on the spot."""
    if len(bout) < 2:
        return False
    strike_period, speed = _strike_period_and_speed(bout)
    return speed * strike_period * foot_count / 2 >= _MIN_STEP_LENGTH_M * interval.body_scale


def _is_short_trial(bout: list[_Stance], interval: MotionInterval, pelvis: np.ndarray, foot_count: int) -> bool:
    """Many movements include a step or two, so a short bout counts only if it fills a short trial, as in a gait lab.

    A single step could also be a lunge, unless it is run, or the (T, 3) pelvis travels throughout the trial.
    """
    strike_period, speed = _strike_period_and_speed(bout)
    if strike_period * (len(bout) + 1) <= 0.6 * np.ptp(interval.times):
        return False
    forward_speed = interval.derivative(pelvis[:, :2], _HEADING_SMOOTHING_S) @ bout[0].direction
    return bool(
        len(bout) > foot_count or speed > _RUNNING_SPEED_M_S * interval.body_scale or forward_speed.min() > speed / 2
    )


def _measure_steps(bout: list[_Stance], has_translation: bool) -> tuple[GaitStep, ...]:
    belts = np.array([stance.belt_velocity for stance in bout])
    steps = [GaitStep(bout[0].side, bout[0].strike_s, bout[0].off_s, None, None)]
    for index, (previous, stance) in enumerate(pairwise(bout), start=1):
        duration = length = None
        if stance.side != previous.side:
            duration = stance.strike_s - previous.strike_s
            nearby = belts[max(index - _BELT_STANCES, 0) : index + _BELT_STANCES]
            carried = nearby[nearby.any(axis=1)]
            belt = np.median(carried, axis=0) if 2 * len(carried) > len(nearby) else np.zeros(2)
            # The belt shows the direction better than the hips do, which rotate with each step.
            direction = unit_vector(-belt if belt.any() else stance.direction + previous.direction)
            advance = float((stance.heel_position - previous.heel_position) @ direction)
            length = advance + float(np.linalg.norm(belt)) * duration if has_translation else None
        steps.append(GaitStep(stance.side, stance.strike_s, stance.off_s, duration, length))
    return tuple(steps)
