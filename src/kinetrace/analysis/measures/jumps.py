"""Flights: the centre of mass falls freely, and the feet are clear of what they left and of what they land on."""

from collections.abc import Sequence

import numpy as np

from kinetrace.analysis.measures.gait import walk_time_span
from kinetrace.analysis.measures.intervals import MotionInterval
from kinetrace.analysis.measures.results import GaitStep, Jump
from kinetrace.analysis.measures.signals import first_crossing_below
from kinetrace.body.model.shape import centre_of_mass
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.core.time_series import in_short_gap, true_runs

_GRAVITY = 9.81
_FOOT_PARTS = ("ankle", "heel", "toe")
_FLIGHT_START_LOAD, _FLIGHT_END_LOAD = (
    0.55,
    0.7,
)  # shares of the body's weight: under one a flight is looked for, and it ends at the other
_MIN_FLIGHT_S, _SUPPORT_MARGIN_S, _SMOOTHING_S, _DIFFERENCE_LAG_S = 0.15, 0.15, 0.05, 0.025
_MAX_FLIGHT_GAP_S = 0.25  # for which errors may make a flight seem partly borne
_SUPPORT_WINDOW_S = 0.13, 0.03  # before a rough take-off, between which the feet show their support's level
_FIT_START_RISE_FRACTION, _FIT_DURATION_S = (
    0.25,
    0.06,
)  # the share of their rise from which their path is taken, and for how long
_MAX_TAKEOFF_CORRECTION_S = 0.06  # of a rough take-off. Feet that seem to rise before that still push
_MAX_SUPPORT_SPEED_M_S = 0.5  # m/s, under which a foot may be on its support
_MIN_FLIGHT_FRAMES = 2.5
# Metres for a standard adult.
_CONTACT_HEIGHT_M, _MIN_CLEARANCE_M, _MAX_FOOT_ABOVE_LOWEST_M = 0.01, 0.04, 0.2
_MAX_SUPPORT_SCATTER_M = 0.02  # how far feet are, as a rule, from the level of a support that they do not rest on
_MIN_DROP_M = 0.15  # a drop from this high is a flight, though the feet never rise
_ONE_FOOT_HEIGHT_GAP_M = 0.05  # how much lower a foot is than the other, if it alone takes off or lands
_MAX_STRIDE_RISE_M = 0.15  # a flight from one foot to the other that rises more is a leap
# The arc of the centre of mass over what gravity gives in that time: within the first it is a flight, and within
# the second the clock and the scale agree well enough for a height.
_FLIGHT_ARC_RANGE, _RELIABLE_ARC_RANGE = (0.45, 2.2), (0.65, 1.5)


def find_jumps(stretch: MotionInterval, walks: Sequence[tuple[GaitStep, ...]] = ()) -> list[Jump]:
    """The low flights among the steps of `walks` are strides."""
    seen = stretch.any_seen("pelvis", *both_sides("hip")) & stretch.any_seen(*both_sides(*_FOOT_PARTS))
    if not (stretch.has_translation and seen.any()):
        return []
    pelvis = stretch.mean_position("pelvis", *both_sides("hip"))[:, None, 2:]
    heights = stretch.positions[..., 2:]
    centre = centre_of_mass(np.where(np.isnan(heights), pelvis, heights))[:, 0]
    lag = stretch.to_samples(_DIFFERENCE_LAG_S)
    bend = centre[2 * lag :] - 2 * centre[lag:-lag] + centre[: -2 * lag]
    weight = 1 + np.pad(bend, lag, mode="edge") / (lag * stretch.period) ** 2 / _GRAVITY
    borne = stretch.smooth(weight, _SMOOTHING_S)
    falling = borne < _FLIGHT_START_LOAD
    falling |= in_short_gap(falling[:, None], stretch.times, _MAX_FLIGHT_GAP_S)[:, 0] & (
        borne < 1
    )  # as when legs are tucked
    feet = np.stack([stretch.min_height(*(f"{side}_{part}" for part in _FOOT_PARTS)) for side in SIDES])
    lowest, margin = stretch.min_height(), stretch.to_samples(_SUPPORT_MARGIN_S)
    toes = stretch.any_seen(*both_sides("toe"))
    resting = np.abs(stretch.derivative(np.where(seen, lowest, 0))) < _MAX_SUPPORT_SPEED_M_S
    stepping = np.zeros(len(seen), bool)
    for walk in walks:
        stepping[slice(*np.searchsorted(stretch.times, walk_time_span(walk, lead_steps=1)))] = True

    jumps: list[Jump] = []
    for run in true_runs(falling):
        around = slice(max(run.start - margin, 0), run.stop + margin)
        if run.start == 0 or run.stop == len(seen) or not seen[around].all():
            continue
        before, after = resting[max(run.start - 2 * margin, 0) : run.start + 1], resting[run.stop :][: 2 * margin]
        if not (before.any() and after.any()):
            continue  # swung by the arms, as at the top of a pull-up
        if (ends := _find_takeoff_and_landing(stretch, lowest, weight, run, bool(toes[around].all()))) is None:
            continue
        takeoff, landing = map(stretch.time_at, ends)
        if landing - takeoff < max(_MIN_FLIGHT_S, _MIN_FLIGHT_FRAMES * stretch.source_period):
            continue
        events = np.round(ends).astype(int)
        if np.any(feet[:, events].min(axis=0) > lowest[events] + _MAX_FOOT_ABOVE_LOWEST_M * stretch.body_scale):
            continue  # a handspring, a dive or a fall
        arc, height = _arc_and_height(stretch.times[around], centre[around], takeoff, landing)
        low = height < _MAX_STRIDE_RISE_M * stretch.body_scale
        strides = low and _is_stride(feet[:, events], stepping[run].any(), stretch.body_scale)
        if (
            _FLIGHT_ARC_RANGE[0] < arc < _FLIGHT_ARC_RANGE[1]
            and not strides
            and not (jumps and takeoff < jumps[-1].landing_s)
        ):
            jumps.append(
                Jump(takeoff, landing, height if _RELIABLE_ARC_RANGE[0] < arc < _RELIABLE_ARC_RANGE[1] else None)
            )
    return jumps


def _find_takeoff_and_landing(
    stretch: MotionInterval, lowest: np.ndarray, weight: np.ndarray, falling: slice, on_toes: bool
) -> tuple[float, float] | None:
    """The samples of take-off and landing, or None if the body stays down.

    From the (T,) height of its lowest point and the (T,) share of its weight that is borne. Both must show flight,
    as a quick crouch bears little weight. Without toes the weight alone gives the time: ankles rise while feet push.
    """
    size, margin = stretch.body_scale, stretch.to_samples(_SUPPORT_MARGIN_S)
    first, last = max(falling.start - margin, 0), min(falling.stop + margin, len(lowest)) - 1
    left, reached = lowest[first : falling.start + 1].min(), lowest[falling.stop - 1 : last + 1].min()
    top = falling.start + int(np.argmax(lowest[falling]))
    if lowest[top] - left < _MIN_CLEARANCE_M * size and left - reached < _MIN_DROP_M * size:
        return None
    inner = (falling.stop - falling.start) // 8
    unloaded = first_crossing_below(-weight, -_FLIGHT_END_LOAD, falling.start + inner, first) or first
    loaded = first_crossing_below(-weight, -_FLIGHT_END_LOAD, falling.stop - 1 - inner, last) or last
    lifted = first_crossing_below(lowest, left + _CONTACT_HEIGHT_M * size, top, first) or first
    # Feet that are swung up onto a box need not come down to it from above.
    from_above = lowest[top] > reached + _MIN_CLEARANCE_M * size
    touched = (
        first_crossing_below(lowest, reached + _CONTACT_HEIGHT_M * size, top, last) if from_above else None
    ) or last
    takeoff, landing = max(unloaded, lifted), min(loaded, touched)
    if not on_toes:
        return takeoff, landing
    heights = lowest[first : last + 1]
    return (
        first + _refine_takeoff(stretch, heights, takeoff - first, top - first),
        last - _refine_takeoff(stretch, heights[::-1], last - landing, last - top),
    )


def _refine_takeoff(stretch: MotionInterval, heights: np.ndarray, rough: float, top: int) -> float:
    """The sample at which feet at (T,) heights leave their support; with time reversed, at which they land.

    Any level that they must pass, and any blur of the weight, makes the `rough` sample late. So their path is
    taken where they are well clear, and followed back to the support as a free fall.
    """
    start, stop = (max(round(rough) - stretch.to_samples(seconds), 0) for seconds in _SUPPORT_WINDOW_S)
    stood = heights[start : stop + 1]
    rises = heights - np.median(stood)
    if (
        rises[top] < _MIN_CLEARANCE_M * stretch.body_scale
        or np.median(np.abs(rises[start : stop + 1])) > _MAX_SUPPORT_SCATTER_M * stretch.body_scale
    ):
        return rough  # a step off a ledge, or feet that show no one level
    well_clear = np.clip(
        _FIT_START_RISE_FRACTION * rises[top],
        _MIN_CLEARANCE_M / 2 * stretch.body_scale,
        2 * _MIN_CLEARANCE_M * stretch.body_scale,
    )
    down = start + int(stood.argmin())
    clear = down + int(np.argmax(rises[down:] > well_clear))
    path = rises[clear : clear + stretch.to_samples(_FIT_DURATION_S) + 1]
    if len(path) < 2:
        return rough
    seconds = np.arange(len(path)) * stretch.period
    speed, rise = np.polyfit(seconds, path + _GRAVITY / 2 * seconds**2, 1)
    since = (np.sqrt(speed**2 + 2 * _GRAVITY * max(rise, 0)) - speed) / _GRAVITY
    return float(max(clear - since / stretch.period, rough - _MAX_TAKEOFF_CORRECTION_S / stretch.period, 0))


def _arc_and_height(times: np.ndarray, centre: np.ndarray, takeoff: float, landing: float) -> tuple[float, float]:
    """The (T,) centre's arc as a share of free fall's, and the metres that it rises after take-off."""
    seconds = landing - takeoff
    first, middle, last = np.interp([takeoff, (takeoff + landing) / 2, landing], times, centre).tolist()
    # Landing higher or lower than the take-off shortens or lengthens a flight. With neither, this is g t^2 / 8.
    upwards = max(_GRAVITY * seconds / 2 + (last - first) / seconds, 0)
    rising = min(upwards / _GRAVITY, seconds)
    return (middle - (first + last) / 2) / (_GRAVITY * seconds**2 / 8), upwards * rising - _GRAVITY * rising**2 / 2


def _is_stride(feet: np.ndarray, among_steps: np.bool_, size: float) -> bool:
    """From the (2, 2) heights of the left and right foot at take-off and at landing. One unseen foot may be a run's."""
    if np.isinf(feet).any():
        return True
    takeoff, landing = feet[0] - feet[1]
    if max(abs(takeoff), abs(landing)) < _ONE_FOOT_HEIGHT_GAP_M / 2 * size:
        return False  # both feet together, however it was walked up to
    one_footed = min(abs(takeoff), abs(landing)) > _ONE_FOOT_HEIGHT_GAP_M * size
    return bool(takeoff * landing < 0 if one_footed else among_steps)
