"""Walking and running. Feet are read against the pelvis, so that a treadmill is no different from the floor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from kinetrace.analysis.measures import Gait, Side, Step
from kinetrace.analysis.signals import first_below, swells
from kinetrace.analysis.stretches import Stretch
from kinetrace.core.geometry import unit
from kinetrace.core.skeleton import both_sides, other_side
from kinetrace.core.timeline import runs

_SIDES: tuple[Side, Side] = ("left", "right")
# Metres and m/s are a standard adult's, and scale with the person.
_LEAST_SWING, _SLOWEST = 0.1, 0.15  # how far a foot moves against the pelvis, and how fast it bears the body on
_SHORTEST_STEP, _RUNNING = 0.13, 2.0
_TRAVELLING = 0.2  # m/s, above which the way ahead is the way the pelvis goes, and not the way it faces
_LEVEL = 0.04  # metres by which the foot that bears the body may seem higher than the other
_STEP_S = 0.18, 1.6  # the quickest and the slowest
_PLANTED = 0.5  # a foot is down while it moves over the ground at under this share of the body's speed
_SHARPEST_TURN = np.cos(np.radians(70))  # from one step to the next; beyond it a person is rocking to and fro
_FEWEST_STRIKES = 4
_COARSEST_S = 0.21  # between frames
_HIPS = ("pelvis", *both_sides("hip"))
_COURSE_S, _SPEED_S = 0.5, 0.01  # the reach of the smoothing of the body's course, and of a foot's speed


@dataclass(frozen=True, eq=False)
class _Stance:
    """One foot's time on the ground.

    Attributes:
        place: (2,) metres, the heel at the strike.
        ahead: (2,) the unit direction of travel.
        speed: m/s of the body over the foot.
        slip: m/s at which the foot is carried backwards, as by a belt.
    """

    side: Side
    strike_s: float
    off_s: float | None
    place: np.ndarray
    ahead: np.ndarray
    speed: float
    slip: float


def find_walks(stretch: Stretch) -> list[tuple[Step, ...]]:
    """The steps of each unbroken bout of walking or running."""
    if stretch.source_period > _COARSEST_S:
        return []
    feet = {side: seen for side in _SIDES if (seen := stretch.sees(*_foot(side))).any()}
    # Beside a pelvis one foot is enough, as when the other is hidden for a while; without it both are needed.
    hips, count = stretch.sees(*_HIPS), sum(feet.values(), np.zeros(len(stretch.times), int))
    walks = []
    for part in stretch.parts(count + hips >= 2):
        between = (part.path(*_foot("left")) + part.path(*_foot("right"))) / 2
        body = part.patched(part.path(*_HIPS), between)
        ahead = _way_ahead(part, body)
        stances = [stance for side in feet for stance in _stances(part, side, body, ahead)]
        bouts = _bouts(sorted(stances, key=lambda stance: stance.strike_s), one_foot=len(feet) == 1)
        walks += [_steps(bout, part.travels) for bout in bouts if _is_walk(bout, part, len(feet))]
    return walks


def span_of(walk: tuple[Step, ...], lead: float) -> tuple[float, float]:
    """Its seconds, from `lead` steps before the first strike to one step after the last."""
    step = (walk[-1].strike_s - walk[0].strike_s) / (len(walk) - 1)
    return walk[0].strike_s - lead * step, walk[-1].strike_s + step


def summarise(walks: Sequence[tuple[Step, ...]]) -> Gait | None:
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


def _symmetry(figures: list[tuple[Side, float | None]]) -> float | None:
    sides = [[value for side, value in figures if side == wanted and value is not None] for wanted in _SIDES]
    if not all(sides):
        return None
    lesser, greater = sorted(float(np.mean(values)) for values in sides)
    return 100 * max(lesser, 0) / greater if greater > 0 else None


def _foot(side: str) -> tuple[str, ...]:
    return f"{side}_ankle", f"{side}_heel", f"{side}_toe"


def _way_ahead(stretch: Stretch, body: np.ndarray) -> np.ndarray:
    """(T, 2) unit directions along the floor."""
    across = np.cross(stretch.middle("left_hip") - stretch.middle("right_hip"), [0, 0, 1])
    pointing = stretch.middle(*both_sides("toe")) - stretch.middle(*both_sides("heel", "ankle"))
    facing = np.nan_to_num(np.where(np.isnan(across), pointing, across)[:, :2])
    velocity = stretch.slope(body[:, :2], _COURSE_S)
    moving = np.linalg.norm(velocity, axis=1, keepdims=True) > _TRAVELLING * stretch.size
    return unit(stretch.smoothed(unit(np.where(moving, velocity, stretch.smoothed(facing, _COURSE_S))), _COURSE_S / 2))


def _stances(stretch: Stretch, side: Side, body: np.ndarray, ahead: np.ndarray) -> Iterator[_Stance]:
    """A foot bears the body while it passes from in front of the pelvis to behind it, as the lower of the two."""
    ankle = stretch.path(*_foot(side))
    seen = ~np.isnan(ankle[:, 0])
    heel, toe = (stretch.patched(stretch.path(joint), ankle) for joint in _foot(side)[1:])
    reach = np.sum((ankle - body)[:, :2] * ahead, axis=1)
    backwards = -np.sum(stretch.slope(ankle - body)[:, :2] * ahead, axis=1)  # not the slope of `reach`: hips twist
    heel_velocity, toe_velocity = (stretch.smoothed(np.nan_to_num(stretch.slope(end)), _SPEED_S) for end in (heel, toe))
    body_velocity = stretch.slope(body[:, :2], _COURSE_S / 2)
    height, other_height = stretch.lowest(*_foot(side)), stretch.lowest(*map(other_side, _foot(side)))
    upright, toe_seen = _upright(stretch), stretch.sees(f"{side}_toe")

    inner = (slice(run.start + (run.start > 0), run.stop - (run.stop < len(seen))) for run in runs(seen))
    strides = [
        np.add(swell, run.start).tolist()
        for run in inner
        if run.stop - run.start > 2
        for swell in swells(reach[run], _LEAST_SWING * stretch.size)
    ]
    for before, front, back in strides:
        stance = slice(front, back + 1)
        if backwards[stance].max() < _SLOWEST * stretch.size or not upright[stance].all():
            continue
        other = np.where(np.isinf(other_height[stance]), height[stance].min(), other_height[stance])
        bearing = height[stance] < other + _LEVEL * stretch.size
        if backwards[stance][bearing].sum() < backwards[stance].sum() / 2:
            continue  # a kick, or a knee that is lifted and put back
        flat = front + np.argsort(ankle[stance, 2])[: max(2, (back - front) // 3)]
        middle, speed = int(np.sort(flat)[len(flat) // 2]), float(backwards[flat].mean())
        if speed < _SLOWEST * stretch.size:
            continue
        slip = speed - float(body_velocity[middle] @ ahead[middle])
        ground = np.append(-ahead[middle] * slip * (slip > speed / 2), 0)
        span = slice(before, min(len(reach), back + stretch.samples(0.2)))
        heel_speed, toe_speed = (np.linalg.norm(v[span] - ground, axis=1) for v in (heel_velocity, toe_velocity))
        strike, off = _events(heel_speed, toe_speed, speed, front - before, middle - before, back - before)
        at = before + strike
        place = heel[int(at), :2] + (at % 1) * stretch.period * heel_velocity[int(at), :2]
        off_s = (
            stretch.time_at(before + off)
            if off is not None and toe_seen[middle : before + int(off) + 2].all()
            else None
        )
        yield _Stance(side, stretch.time_at(at), off_s, place, ahead[int(at)], speed, slip)


def _upright(stretch: Stretch) -> np.ndarray:
    """(T,) False in a crawl, a cartwheel or on the floor. What is not seen is taken for upright."""
    chest = ("thorax", *both_sides("shoulder"))
    return ~(unit(stretch.path(*chest) - stretch.path(*_HIPS))[:, 2] < 0.2)


def _events(
    heel_speed: np.ndarray, toe_speed: np.ndarray, speed: float, front: int, middle: int, back: int
) -> tuple[float, float | None]:
    """The samples of a strike and of the toe's leaving, from (T,) m/s over the ground and the body's `speed`."""
    slowest = np.minimum(heel_speed, toe_speed)  # either may land first
    # Errors can keep a planted foot from seeming still, so the level is measured from the stillest that it gets.
    still = float(slowest[front : back + 1].min())
    level = still + _PLANTED * max(speed - still, 0)
    strike = first_below(slowest, level, max(front - 1, 0), back)
    assert strike is not None
    resting = middle + int(np.argmin(toe_speed[middle : back + 1]))
    off = first_below(-toe_speed, -max(level, toe_speed[resting] + _PLANTED * speed), resting, len(toe_speed) - 1)
    return strike, off if off is not None and off > strike else None


def _bouts(stances: list[_Stance], one_foot: bool) -> list[list[_Stance]]:
    """Runs in which the feet take turns, at the pace of steps and on one course."""
    bouts: list[list[_Stance]] = []
    for stance in stances:
        last = bouts[-1][-1] if bouts else None
        if (
            last is not None
            and (one_foot or stance.side != last.side)
            and _STEP_S[0] <= (stance.strike_s - last.strike_s) / (1 + one_foot) <= _STEP_S[1]
            and stance.ahead @ last.ahead > _SHARPEST_TURN
        ):
            bouts[-1].append(stance)
        else:
            bouts.append([stance])
    return bouts


def _is_walk(bout: list[_Stance], stretch: Stretch, feet: int) -> bool:
    """Any movement has a step or two. So few count only if they fill a short take, as in a laboratory's trial."""
    if len(bout) < 2:
        return False
    interval = (bout[-1].strike_s - bout[0].strike_s) / (len(bout) - 1)
    speed = median(stance.speed for stance in bout)
    if speed * interval * feet / 2 < _SHORTEST_STEP * stretch.size:
        return False  # marking time
    fills = (len(bout) > feet or speed > _RUNNING * stretch.size) and interval * (len(bout) + 1) > 0.6 * np.ptp(
        stretch.times
    )
    return len(bout) >= _FEWEST_STRIKES or bool(fills)


def _steps(bout: list[_Stance], travels: bool) -> tuple[Step, ...]:
    slip, speed = median(stance.slip for stance in bout), median(stance.speed for stance in bout)
    belt = slip if slip > speed / 2 else 0.0
    steps = [Step(bout[0].side, bout[0].strike_s, bout[0].off_s, None, None)]
    for last, stance in pairwise(bout):
        duration = length = None
        if stance.side != last.side:
            duration = stance.strike_s - last.strike_s
            along = float((stance.place - last.place) @ unit(stance.ahead + last.ahead))
            length = along + belt * duration if travels else None
        steps.append(Step(stance.side, stance.strike_s, stance.off_s, duration, length))
    return tuple(steps)
