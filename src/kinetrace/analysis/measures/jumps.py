"""Jump detection. In a flight the centre of mass is in free fall, and the feet are clear of their support."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kinetrace.analysis.measures.gait import walk_time_span
from kinetrace.analysis.measures.intervals import PELVIS_JOINTS, MotionInterval
from kinetrace.analysis.measures.results import GaitStep, Jump
from kinetrace.analysis.measures.signals import first_crossing_below
from kinetrace.body.model.shape import centre_of_mass
from kinetrace.core.geometry import unit_vector
from kinetrace.core.motion import MAX_FILLED_GAP_S
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.core.time_series import in_short_gap, true_runs

_GRAVITY_M_S2 = 9.81
_FOOT_PARTS = ("ankle", "heel", "toe")

# The load is the vertical ground reaction force in body weights, estimated from the centre of mass's acceleration.
_FLIGHT_START_LOAD = 0.55  # A candidate flight has a load below this.
_FLIGHT_END_LOAD = 0.7  # It extends until the load reaches this.
_MAX_MEAN_LOAD = 0.35
_DIFFERENCE_LAG_S = 0.025
_SMOOTHING_S = 0.05
_MAX_FLIGHT_GAP_S = 0.25  # Errors may make a flight appear partly loaded for this long, as when the legs are tucked.

_MIN_FLIGHT_S = 0.15
_MIN_FLIGHT_FRAMES = 2.5
_SUPPORT_MARGIN_S = 0.15  # The support is looked for this long before and after a flight.
_MAX_SUPPORT_SPEED_M_S = 0.5  # A foot may be on its support while its vertical speed is below this.

# The refinement of take-off and landing times.
_SUPPORT_WINDOW_S = 0.13, 0.03  # The support's height is measured between these times before the rough take-off.
_FIT_START_RISE_FRACTION = 0.25  # The feet's trajectory is fitted from this fraction of their total rise,
_FIT_DURATION_S = 0.06  # and for this long.
# A leg that is straight at take-off cannot lengthen, so the feet rise at least about as fast as the centre of mass.
_MIN_FOOT_SPEED_FRACTION = 0.9
_MAX_TAKEOFF_CORRECTION_S = 0.1  # Feet that appear to rise earlier than this are still pushing off.

# Distances are for a standard adult, and are multiplied by the body scale.
_CONTACT_HEIGHT_M = 0.01
_MIN_CLEARANCE_M = 0.04
_MAX_FOOT_ABOVE_LOWEST_M = 0.2  # At take-off and landing, a foot is about the body's lowest point.
_MAX_SUPPORT_SCATTER_M = 0.02  # Feet whose height varies by more than this are not resting on a support.
_MIN_DROP_M = 0.15  # A drop from this height is a flight even though the feet never rise.
_ONE_FOOT_HEIGHT_GAP_M = 0.05  # A foot this much lower than the other takes off or lands alone.
_MAX_STRIDE_RISE_M = 0.15  # A flight from one foot to the other that rises more is a leap, not a running stride.
_MIN_STRIDE_SPLIT_M, _MIN_STRIDE_SPEED_M_S = 0.4, 1.2

# The centre of mass's arc, relative to that of free fall for the same time.
_FLIGHT_ARC_RANGE = 0.45, 2.2  # Within this range, it is a flight.
_RELIABLE_ARC_RANGE = 0.65, 1.5  # Within this one, the frame rate and scale are consistent enough to give a height.


@dataclass
class JumpDetection:
    """The complete flights of an interval, and why others are not reported.

    Attributes:
        initial_landing_s: the end of a flight that began before the interval did, which starts a contact time.
    """

    jumps: list[Jump] = field(default_factory=list)
    initial_landing_s: float | None = None
    notes: list[str] = field(default_factory=list)


def find_jumps(interval: MotionInterval, walks: Sequence[tuple[GaitStep, ...]] = ()) -> JumpDetection:
    """Finds flights from feet to feet. Low flights during `walks` are running strides, and are excluded."""
    seen = interval.any_seen(*PELVIS_JOINTS) & interval.any_seen(*both_sides(*_FOOT_PARTS))
    if not (interval.has_translation and seen.any()):
        return JumpDetection()
    com_height, load = _com_height_and_load(interval)
    foot_heights = np.stack([interval.min_height(*(f"{side}_{part}" for part in _FOOT_PARTS)) for side in SIDES])
    lowest, margin, scale = interval.min_height(), interval.to_samples(_SUPPORT_MARGIN_S), interval.body_scale
    _bridge_lost_spans(interval, load, lowest)
    toes_seen = interval.any_seen(*both_sides("toe"))
    supported = np.abs(interval.derivative(np.where(seen, lowest, 0))) < _MAX_SUPPORT_SPEED_M_S
    walking = np.zeros(len(seen), bool)
    for walk in walks:
        walking[slice(*np.searchsorted(interval.times, walk_time_span(walk, lead_steps=1)))] = True

    found = JumpDetection()
    on_feet = supported & (foot_heights.min(axis=0) < lowest + _MAX_FOOT_ABOVE_LOWEST_M * scale)
    for run in _candidate_flights(interval, load, on_feet):
        window = slice(max(run.start - margin, 0), run.stop + margin)
        if not seen[window].all():
            continue
        near_start, near_end = run.start < margin, run.stop + margin > len(seen)
        takes_off = run.start > 0 and supported[max(run.start - 2 * margin, 0) : run.start + 1].any()
        lands = supported[run.stop :][: 2 * margin].any()
        lands = lands or (near_end and _ends_on_feet(interval, lowest[run.start :], com_height[run.start :]))
        if not ((takes_off and lands) or (takes_off and near_end) or (lands and near_start)):
            continue  # The body hangs from the arms, as at the top of a pull-up.
        samples = _find_takeoff_and_landing(interval, lowest, com_height, load, run, bool(toes_seen[window].all()))
        if samples is None:
            continue
        takeoff, landing = map(interval.time_at, samples)
        if landing - takeoff < max(_MIN_FLIGHT_S, _MIN_FLIGHT_FRAMES * interval.source_period):
            continue
        events = np.round(samples).astype(int)
        if np.any(foot_heights[:, events].min(axis=0) > lowest[events] + _MAX_FOOT_ABOVE_LOWEST_M * scale):
            continue  # This is a handspring, a dive or a fall.
        times, heights = interval.times[window], com_height[window]
        arc, height = _arc_and_height(times, heights, takeoff, landing)
        (level_change,) = np.diff(np.interp([takeoff, landing], times, lowest[window]))
        about_level = takes_off and lands and not near_end and abs(level_change) < _MIN_DROP_M * scale
        if about_level and not _feet_rise_and_fall(times, foot_heights[:, window].min(axis=0), takeoff, landing, scale):
            continue  # The body bobs over feet that stay down, as in rising on the toes.
        if near_end and abs(level_change) < _MIN_DROP_M * scale:
            # The contact is too brief to fix the level of the landing, which one camera would confuse with depth.
            # So the height is moved towards that of a level landing, as far as the feet's levels explain.
            levelled = heights - level_change * (times - takeoff) / (landing - takeoff)
            low, high = sorted((height, _arc_and_height(times, levelled, takeoff, landing)[1]))
            height = float(np.clip(_GRAVITY_M_S2 * (landing - takeoff) ** 2 / 8, low, high))
        bounding = _bounds_along(interval, events)
        if height < _MAX_STRIDE_RISE_M * scale and _is_stride(
            foot_heights[:, events], walking[run].any(), bounding, scale
        ):
            continue
        if not _FLIGHT_ARC_RANGE[0] < arc < _FLIGHT_ARC_RANGE[1]:
            continue
        if not takes_off:
            found.initial_landing_s = landing
            found.notes.append(
                f"The jump that lands at {landing:.1f} s is not measured, because its take-off is unseen."
            )
        elif not lands:
            found.notes.append(f"The jump at {takeoff:.1f} s is not measured, because its landing is unseen.")
        elif not (found.jumps and takeoff < found.jumps[-1].landing_s):
            # A drop from a box does not rise, whatever the frame rate and the scale.
            reliable = _RELIABLE_ARC_RANGE[0] < arc < _RELIABLE_ARC_RANGE[1] or height < _MIN_CLEARANCE_M * scale
            found.jumps.append(Jump(takeoff, landing, height if reliable else None))
    return found


def _candidate_flights(interval: MotionInterval, load: np.ndarray, on_feet: np.ndarray) -> list[slice]:
    """The runs of samples with a low (T,) load.

    Tracking errors in a somersault look like a brief, large load. That does not end a flight unless the body may be
    `on_feet` then, or the load raises the mean of the whole flight.
    """
    smoothed_load = interval.smooth(load, _SMOOTHING_S)
    unloaded = smoothed_load < _FLIGHT_START_LOAD
    unloaded |= in_short_gap(unloaded[:, None], interval.times, _MAX_FLIGHT_GAP_S)[:, 0] & (smoothed_load < 1)
    runs: list[slice] = []
    for run in true_runs(unloaded):
        brief = runs and run.start - runs[-1].stop <= interval.to_samples(_MAX_FLIGHT_GAP_S)
        if (
            brief
            and not on_feet[runs[-1].stop : run.start].any()
            and load[runs[-1].start : run.stop].mean() < _MAX_MEAN_LOAD
        ):
            runs[-1] = slice(runs[-1].start, run.stop)
        else:
            runs.append(run)
    return runs


def _ends_on_feet(interval: MotionInterval, lowest: np.ndarray, com_height: np.ndarray) -> bool:
    """Whether a flight at the end of a recording has landed, from (T,) heights of the feet and the centre of mass.

    Smoothing hides both the load and the feet's coming to rest there. But the feet lose half of their downward speed,
    or, back at the level of the take-off, they fall behind the centre of mass as the legs flex.
    """
    lag = interval.to_samples(_DIFFERENCE_LAG_S)
    if len(lowest) <= lag:
        return False
    feet, mass = ((heights[:-lag] - heights[lag:]) / (lag * interval.period) for heights in (lowest, com_height))
    flexing = (
        mass[-1] > feet[-1] + _MAX_SUPPORT_SPEED_M_S and lowest[-1] < lowest[0] + _MIN_DROP_M * interval.body_scale
    )
    return bool(
        feet.max() > 2 * max(feet[-1], _MAX_SUPPORT_SPEED_M_S) or (flexing and feet.max() > _MAX_SUPPORT_SPEED_M_S)
    )


def _com_height_and_load(interval: MotionInterval) -> tuple[np.ndarray, np.ndarray]:
    """(T,) the height of the centre of mass in metres, and (T,) the load in body weights."""
    pelvis, heights = interval.mean_position(*PELVIS_JOINTS)[:, None, 2:], interval.positions[..., 2:]
    com_height = centre_of_mass(np.where(np.isnan(heights), pelvis, heights))[:, 0]
    lag = interval.to_samples(_DIFFERENCE_LAG_S)
    second_difference = com_height[2 * lag :] - 2 * com_height[lag:-lag] + com_height[: -2 * lag]
    return com_height, 1 + np.pad(second_difference, lag, mode="edge") / (lag * interval.period) ** 2 / _GRAVITY_M_S2


def _bridge_lost_spans(interval: MotionInterval, load: np.ndarray, lowest: np.ndarray) -> None:
    """Changes the (T,) load and lowest height in place, where the tracker lost the person, as in a somersault.

    The poses there are only inferred. The mean load follows from the velocities on both sides, and if it shows a
    flight, the feet cannot have touched down meanwhile.
    """
    lag = interval.to_samples(_DIFFERENCE_LAG_S)
    for gap in true_runs(~interval.tracked):
        if _SMOOTHING_S < (gap.stop - gap.start) * interval.period <= MAX_FILLED_GAP_S:
            span = slice(max(gap.start - lag, 0), gap.stop + lag)
            load[span] = mean = load[span].mean()
            if mean < _MAX_MEAN_LOAD and np.isfinite(ends := lowest[span][[0, -1]]).all():
                lowest[span] = np.maximum(lowest[span], np.linspace(ends[0], ends[1], len(lowest[span])))


def _find_takeoff_and_landing(
    interval: MotionInterval,
    lowest: np.ndarray,
    com_height: np.ndarray,
    load: np.ndarray,
    candidate: slice,
    toes_seen: bool,
) -> tuple[float, float] | None:
    """The fractional samples of take-off and landing, or None if the body does not leave its support.

    Both the (T,) height of the body's lowest point and the (T,) load must indicate flight, because a quick crouch also
    has a low load. Without toes the times are not refined, because the ankles rise while the feet are still pushing.
    """
    scale, margin = interval.body_scale, interval.to_samples(_SUPPORT_MARGIN_S)
    first, last = max(candidate.start - margin, 0), min(candidate.stop + margin, len(lowest)) - 1
    start_level, end_level = lowest[first : candidate.start + 1].min(), lowest[candidate.stop - 1 : last + 1].min()
    apex = candidate.start + int(np.argmax(lowest[candidate]))
    if lowest[apex] - start_level < _MIN_CLEARANCE_M * scale and start_level - end_level < _MIN_DROP_M * scale:
        return None

    inset = (candidate.stop - candidate.start) // 8
    unloading = first_crossing_below(-load, -_FLIGHT_END_LOAD, candidate.start + inset, first) or first
    loading = first_crossing_below(-load, -_FLIGHT_END_LOAD, candidate.stop - 1 - inset, last) or last
    lift_off = first_crossing_below(lowest, start_level + _CONTACT_HEIGHT_M * scale, apex, first) or first
    touchdown: float = last
    if lowest[apex] > end_level + _MIN_CLEARANCE_M * scale:  # Feet that swing up onto a box may not descend to it.
        touchdown = first_crossing_below(lowest, end_level + _CONTACT_HEIGHT_M * scale, apex, last) or last
    takeoff, landing = max(unloading, lift_off), min(loading, touchdown)
    if not toes_seen:
        return takeoff, landing
    heights = np.column_stack([lowest[first : last + 1], com_height[first : last + 1]])
    lift_off, touchdown = lift_off if lift_off > first else takeoff, touchdown if touchdown < last else landing
    return (
        first + _refine_takeoff(interval, heights, takeoff - first, lift_off - first, apex - first),
        last - _refine_takeoff(interval, heights[::-1], last - landing, last - touchdown, last - apex),
    )


def _refine_takeoff(interval: MotionInterval, heights: np.ndarray, rough: float, lift_off: float, apex: int) -> float:
    """The sample at which the feet leave their support. With time reversed, it gives the landing.

    `heights` is (T, 2): of the feet, and of the centre of mass.

    The height threshold and the smoothing of the load both make the `rough` sample late. So a ballistic trajectory is
    fitted where the feet are well clear, and extrapolated back to the support. Noise in the load can make it so
    late that the feet are already rising before it. The support is then measured before their `lift_off` sample.
    """
    scale, (feet, com_height) = interval.body_scale, heights.T
    for end in (rough, lift_off):
        start, stop = (max(round(end) - interval.to_samples(seconds), 0) for seconds in _SUPPORT_WINDOW_S)
        support = feet[start : stop + 1]
        rises = feet - np.median(support)
        scatter = np.median(np.abs(rises[start : stop + 1]))
        if max(scatter, -rises[round(lift_off)]) <= _MAX_SUPPORT_SCATTER_M * scale:
            break
    if rises[apex] < _MIN_CLEARANCE_M * scale or scatter > _MAX_SUPPORT_SCATTER_M * scale:
        return rough  # This is a step off a ledge, or the support's height is unclear.
    fit_rise = np.clip(
        _FIT_START_RISE_FRACTION * rises[apex], _MIN_CLEARANCE_M / 2 * scale, 2 * _MIN_CLEARANCE_M * scale
    )
    lowest_sample = start + int(support.argmin())
    fit_start = lowest_sample + int(np.argmax(rises[lowest_sample:] > fit_rise))
    trajectory = rises[fit_start : fit_start + interval.to_samples(_FIT_DURATION_S) + 1]
    if len(trajectory) < 2:
        return rough
    # A few samples of the feet give a noisy speed, which smoothing also lowers. The whole ascent bounds it.
    ascent = com_height[fit_start : max(apex + 1, fit_start + len(trajectory))]
    seconds = np.arange(len(ascent)) * interval.period
    fall, count = _GRAVITY_M_S2 / 2 * seconds**2, len(trajectory)
    speed = np.polyfit(seconds[:count], trajectory + fall[:count], 1)[0]
    speed = max(speed, _MIN_FOOT_SPEED_FRACTION * np.polyfit(seconds, ascent + fall, 1)[0])
    rise = np.mean(trajectory + (fall - speed * seconds)[:count])
    airborne_s = (np.sqrt(speed**2 + 2 * _GRAVITY_M_S2 * max(rise, 0)) - speed) / _GRAVITY_M_S2
    return float(max(fit_start - airborne_s / interval.period, rough - _MAX_TAKEOFF_CORRECTION_S / interval.period, 0))


def _arc_and_height(times: np.ndarray, com_height: np.ndarray, takeoff: float, landing: float) -> tuple[float, float]:
    """The centre of mass's arc relative to that of free fall, and its rise after take-off in metres."""
    flight_s = landing - takeoff
    first, middle, last = np.interp([takeoff, (takeoff + landing) / 2, landing], times, com_height).tolist()
    arc = (middle - (first + last) / 2) / (_GRAVITY_M_S2 * flight_s**2 / 8)
    # A higher or lower landing shortens or lengthens the flight. On level ground the height reduces to g t^2 / 8.
    takeoff_speed = max(_GRAVITY_M_S2 * flight_s / 2 + (last - first) / flight_s, 0)
    rise_s = min(takeoff_speed / _GRAVITY_M_S2, flight_s)
    return arc, takeoff_speed * rise_s - _GRAVITY_M_S2 * rise_s**2 / 2


def _feet_rise_and_fall(times: np.ndarray, heights: np.ndarray, takeoff: float, landing: float, scale: float) -> bool:
    """Whether the lower foot, at (T,) heights, clears its support both before and after the flight."""
    before, after = times <= takeoff + _SMOOTHING_S, times >= landing - _SMOOTHING_S
    apex = heights[(times >= takeoff) & (times <= landing)].max(initial=-np.inf)
    return bool(apex - max(heights[before].min(), heights[after].min()) > _MIN_CLEARANCE_M * scale)


def _bounds_along(interval: MotionInterval, events: np.ndarray) -> bool:
    """Whether the body travels fast between the (2,) samples of take-off and landing, with one foot well ahead.

    This tells a stride where the feet's heights are too uncertain to.
    """
    travel = np.diff(interval.mean_position(*PELVIS_JOINTS)[events, :2], axis=0)[0]
    flight = slice(events[0], events[1] + 1)
    feet = (interval.mean_position("left_ankle") - interval.mean_position("right_ankle"))[flight, :2]
    fast = np.linalg.norm(travel) > _MIN_STRIDE_SPEED_M_S * np.ptp(interval.times[events]) * interval.body_scale
    return bool(fast and np.abs(feet @ unit_vector(travel)).max() > _MIN_STRIDE_SPLIT_M * interval.body_scale)


def _is_stride(foot_heights: np.ndarray, during_walk: np.bool_, bounding: bool, scale: float) -> bool:
    """Whether a low flight is a running stride. `foot_heights` is (left or right, take-off or landing), in metres."""
    if np.isinf(foot_heights).any():
        return True  # With one foot unseen, running cannot be ruled out.
    takeoff_gap, landing_gap = foot_heights[0] - foot_heights[1]
    if max(abs(takeoff_gap), abs(landing_gap)) < _ONE_FOOT_HEIGHT_GAP_M / 2 * scale:
        return bounding  # A jump with the feet together is never a stride, even after a run-up.
    one_footed = min(abs(takeoff_gap), abs(landing_gap)) > _ONE_FOOT_HEIGHT_GAP_M * scale
    return bool(takeoff_gap * landing_gap < 0 if one_footed else during_walk or bounding)
