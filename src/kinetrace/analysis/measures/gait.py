"""Walking and running. Feet are read against the pelvis, so that a treadmill is no different from the floor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from kinetrace.analysis.measures.intervals import MotionInterval
from kinetrace.analysis.measures.results import FootSide, Gait, GaitStep
from kinetrace.analysis.measures.signals import find_prominent_peaks, first_crossing_below
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import both_sides, other_side
from kinetrace.core.time_series import true_runs

_SIDES: tuple[FootSide, FootSide] = ("left", "right")
# Metres and m/s are a standard adult's, and scale with the person.
_MIN_SWING_M, _MIN_STANCE_SPEED_M_S = (
    0.1,
    0.15,
)  # how far a foot moves against the pelvis, and how fast it bears the body on
_MIN_STEP_LENGTH_M, _RUNNING_SPEED_M_S = 0.13, 2.0
_MIN_TRAVEL_SPEED_M_S = 0.2  # m/s, above which the way ahead is the way the pelvis goes, and not the way it faces
_STANCE_HEIGHT_TOLERANCE_M = 0.04  # metres by which the foot that bears the body may seem higher than the other
_STEP_TIME_RANGE_S = 0.18, 1.6  # the quickest and the slowest
_CONTACT_SPEED_FRACTION = 0.5  # a foot is down while it moves over the ground at under this share of the body's speed
_MIN_TURN_COSINE = np.cos(np.radians(70))  # from one step to the next; beyond it a person is rocking to and fro
_MIN_STRIKES = 4
_MAX_FRAME_PERIOD_S = 0.21  # between frames
_HIPS = ("pelvis", *both_sides("hip"))
_HEADING_SMOOTHING_S, _FOOT_SPEED_SMOOTHING_S = (
    0.5,
    0.01,
)  # the reach of the smoothing of the body's course, and of a foot's speed


@dataclass(frozen=True, eq=False)
class _Stance:
    """One foot's time on the ground.

    Attributes:
        heel_position: (2,) metres, the heel at the strike.
        direction: (2,) the unit direction of travel.
        speed: m/s of the body over the foot.
        belt_speed: m/s at which the foot is carried backwards, as by a belt.
    """

    side: FootSide
    strike_s: float
    off_s: float | None
    heel_position: np.ndarray
    direction: np.ndarray
    speed: float
    belt_speed: float


def find_walks(stretch: MotionInterval) -> list[tuple[GaitStep, ...]]:
    """The steps of each unbroken bout of walking or running."""
    if stretch.source_period > _MAX_FRAME_PERIOD_S:
        return []
    feet = {side: seen for side in _SIDES if (seen := stretch.any_seen(*_foot_joints(side))).any()}
    # Beside a pelvis one foot is enough, as when the other is hidden for a while; without it both are needed.
    hips, count = stretch.any_seen(*_HIPS), sum(feet.values(), np.zeros(len(stretch.times), int))
    walks = []
    for part in stretch.split(count + hips >= 2):
        between = (part.trajectory(*_foot_joints("left")) + part.trajectory(*_foot_joints("right"))) / 2
        body = part.fill_gaps(part.trajectory(*_HIPS), between)
        ahead = _walking_direction(part, body)
        stances = [stance for side in feet for stance in _find_stances(part, side, body, ahead)]
        bouts = _group_into_bouts(sorted(stances, key=lambda stance: stance.strike_s), one_foot=len(feet) == 1)
        walks += [_measure_steps(bout, part.has_translation) for bout in bouts if _is_walk(bout, part, len(feet))]
    return walks


def walk_time_span(walk: tuple[GaitStep, ...], lead_steps: float) -> tuple[float, float]:
    """Its seconds, from `lead_steps` steps before the first strike to one step after the last."""
    step = (walk[-1].strike_s - walk[0].strike_s) / (len(walk) - 1)
    return walk[0].strike_s - lead_steps * step, walk[-1].strike_s + step


def summarise_gait(walks: Sequence[tuple[GaitStep, ...]]) -> Gait | None:
    """None if nobody walked."""
    if not walks:
        return None
    steps = tuple(step for walk in walks for step in walk)
    # Where only one foot is seen, there is a step of the other between each two of its strikes.
    count = sum(1 + (before.side == after.side) for walk in walks for before, after in pairwise(walk))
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


def _symmetry(figures: list[tuple[FootSide, float | None]]) -> float | None:
    sides = [[value for side, value in figures if side == wanted and value is not None] for wanted in _SIDES]
    if not all(sides):
        return None
    lesser, greater = sorted(float(np.mean(values)) for values in sides)
    return 100 * max(lesser, 0) / greater if greater > 0 else None


def _foot_joints(side: str) -> tuple[str, ...]:
    return f"{side}_ankle", f"{side}_heel", f"{side}_toe"


def _walking_direction(stretch: MotionInterval, body: np.ndarray) -> np.ndarray:
    """(T, 2) unit directions along the floor."""
    across = np.cross(stretch.mean_position("left_hip") - stretch.mean_position("right_hip"), [0, 0, 1])
    pointing = stretch.mean_position(*both_sides("toe")) - stretch.mean_position(*both_sides("heel", "ankle"))
    facing = np.nan_to_num(np.where(np.isnan(across), pointing, across)[:, :2])
    velocity = stretch.derivative(body[:, :2], _HEADING_SMOOTHING_S)
    moving = np.linalg.norm(velocity, axis=1, keepdims=True) > _MIN_TRAVEL_SPEED_M_S * stretch.body_scale
    return unit_vector(
        stretch.smooth(
            unit_vector(np.where(moving, velocity, stretch.smooth(facing, _HEADING_SMOOTHING_S))),
            _HEADING_SMOOTHING_S / 2,
        )
    )


def _find_stances(stretch: MotionInterval, side: FootSide, body: np.ndarray, ahead: np.ndarray) -> Iterator[_Stance]:
    """A foot bears the body while it passes from in front of the pelvis to behind it, as the lower of the two."""
    ankle = stretch.trajectory(*_foot_joints(side))
    seen = ~np.isnan(ankle[:, 0])
    heel, toe = (stretch.fill_gaps(stretch.trajectory(joint), ankle) for joint in _foot_joints(side)[1:])
    reach = np.sum((ankle - body)[:, :2] * ahead, axis=1)
    backwards = -np.sum(stretch.derivative(ankle - body)[:, :2] * ahead, axis=1)  # not the slope of `reach`: hips twist
    heel_velocity, toe_velocity = (
        stretch.smooth(np.nan_to_num(stretch.derivative(end)), _FOOT_SPEED_SMOOTHING_S) for end in (heel, toe)
    )
    body_velocity = stretch.derivative(body[:, :2], _HEADING_SMOOTHING_S / 2)
    height, other_height = (
        stretch.min_height(*_foot_joints(side)),
        stretch.min_height(*map(other_side, _foot_joints(side))),
    )
    upright, toe_seen = _is_upright(stretch), stretch.any_seen(f"{side}_toe")

    inner = (slice(run.start + (run.start > 0), run.stop - (run.stop < len(seen))) for run in true_runs(seen))
    strides = [
        np.add(swell, run.start).tolist()
        for run in inner
        if run.stop - run.start > 2
        for swell in find_prominent_peaks(reach[run], _MIN_SWING_M * stretch.body_scale)
    ]
    for before, front, back in strides:
        stance = slice(front, back + 1)
        if backwards[stance].max() < _MIN_STANCE_SPEED_M_S * stretch.body_scale or not upright[stance].all():
            continue
        other = np.where(np.isinf(other_height[stance]), height[stance].min(), other_height[stance])
        bearing = height[stance] < other + _STANCE_HEIGHT_TOLERANCE_M * stretch.body_scale
        if backwards[stance][bearing].sum() < backwards[stance].sum() / 2:
            continue  # a kick, or a knee that is lifted and put back
        flat = front + np.argsort(ankle[stance, 2])[: max(2, (back - front) // 3)]
        middle, speed = int(np.sort(flat)[len(flat) // 2]), float(backwards[flat].mean())
        if speed < _MIN_STANCE_SPEED_M_S * stretch.body_scale:
            continue
        slip = speed - float(body_velocity[middle] @ ahead[middle])
        ground = np.append(-ahead[middle] * slip * (slip > speed / 2), 0)
        span = slice(before, min(len(reach), back + stretch.to_samples(0.2)))
        heel_speed, toe_speed = (np.linalg.norm(v[span] - ground, axis=1) for v in (heel_velocity, toe_velocity))
        strike, off = _find_strike_and_toe_off(
            heel_speed, toe_speed, speed, front - before, middle - before, back - before
        )
        at = before + strike
        place = heel[int(at), :2] + (at % 1) * stretch.period * heel_velocity[int(at), :2]
        off_s = (
            stretch.time_at(before + off)
            if off is not None and toe_seen[middle : before + int(off) + 2].all()
            else None
        )
        yield _Stance(side, stretch.time_at(at), off_s, place, ahead[int(at)], speed, slip)


def _is_upright(stretch: MotionInterval) -> np.ndarray:
    """(T,) False in a crawl, a cartwheel or on the floor. What is not seen is taken for upright."""
    chest = ("thorax", *both_sides("shoulder"))
    return ~(unit_vector(stretch.trajectory(*chest) - stretch.trajectory(*_HIPS))[:, 2] < 0.2)


def _find_strike_and_toe_off(
    heel_speed: np.ndarray, toe_speed: np.ndarray, speed: float, front: int, middle: int, back: int
) -> tuple[float, float | None]:
    """The samples of a strike and of the toe's leaving, from (T,) m/s over the ground and the body's `speed`."""
    slowest = np.minimum(heel_speed, toe_speed)  # either may land first
    # Errors can keep a planted foot from seeming still, so the level is measured from the stillest that it gets.
    still = float(slowest[front : back + 1].min())
    level = still + _CONTACT_SPEED_FRACTION * max(speed - still, 0)
    strike = first_crossing_below(slowest, level, max(front - 1, 0), back)
    assert strike is not None
    resting = middle + int(np.argmin(toe_speed[middle : back + 1]))
    off = first_crossing_below(
        -toe_speed, -max(level, toe_speed[resting] + _CONTACT_SPEED_FRACTION * speed), resting, len(toe_speed) - 1
    )
    return strike, off if off is not None and off > strike else None


def _group_into_bouts(stances: list[_Stance], one_foot: bool) -> list[list[_Stance]]:
    """Runs in which the feet take turns, at the pace of steps and on one course."""
    bouts: list[list[_Stance]] = []
    for stance in stances:
        last = bouts[-1][-1] if bouts else None
        if (
            last is not None
            and (one_foot or stance.side != last.side)
            and _STEP_TIME_RANGE_S[0] <= (stance.strike_s - last.strike_s) / (1 + one_foot) <= _STEP_TIME_RANGE_S[1]
            and stance.direction @ last.direction > _MIN_TURN_COSINE
        ):
            bouts[-1].append(stance)
        else:
            bouts.append([stance])
    return bouts


def _is_walk(bout: list[_Stance], stretch: MotionInterval, feet: int) -> bool:
    """Any movement has a step or two. So few count only if they fill a short take, as in a laboratory's trial."""
    if len(bout) < 2:
        return False
    interval = (bout[-1].strike_s - bout[0].strike_s) / (len(bout) - 1)
    speed = median(stance.speed for stance in bout)
    if speed * interval * feet / 2 < _MIN_STEP_LENGTH_M * stretch.body_scale:
        return False  # marking time
    fills = (len(bout) > feet or speed > _RUNNING_SPEED_M_S * stretch.body_scale) and interval * (
        len(bout) + 1
    ) > 0.6 * np.ptp(stretch.times)
    return len(bout) >= _MIN_STRIKES or bool(fills)


def _measure_steps(bout: list[_Stance], travels: bool) -> tuple[GaitStep, ...]:
    slip, speed = median(stance.belt_speed for stance in bout), median(stance.speed for stance in bout)
    belt = slip if slip > speed / 2 else 0.0
    steps = [GaitStep(bout[0].side, bout[0].strike_s, bout[0].off_s, None, None)]
    for last, stance in pairwise(bout):
        duration = length = None
        if stance.side != last.side:
            duration = stance.strike_s - last.strike_s
            along = float((stance.heel_position - last.heel_position) @ unit_vector(stance.direction + last.direction))
            length = along + belt * duration if travels else None
        steps.append(GaitStep(stance.side, stance.strike_s, stance.off_s, duration, length))
    return tuple(steps)
