"""The movement rubric: gives each bone marks in each frame, and weighs them by what the performance does.

A bone gets the lowest of three marks: for its direction in that frame, and for the range and the path of its movement
in that section, which is a repetition or a few seconds. Every formula treats the two performers alike.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from kinetrace.analysis.scoring.bones import BONE_NAMES, BONE_PARTS, angular_deviation
from kinetrace.analysis.scoring.movement.measurement import BoneSamples
from kinetrace.analysis.scoring.results import FrameMarks
from kinetrace.core.geometry import unit_vector
from kinetrace.core.time_series import frame_period, true_runs

# In SDs of the difference between the two measurements.
_FREE_SDS = 2.0  # A smaller deviation in one frame, or difference in range, costs nothing.
_FREE_PATH_SDS = 1.25  # Nor does a smaller mean distance between two paths. It is the mean length of a 2D error.
_ADVICE_SDS = 3.0  # Advice picks the worst of thousands of values, so it needs more evidence,
_MAX_SHORTFALL_MARKS = 0.6  # unless the bone's range is wrong too, and gets at most these marks.
# A deviation as brief as either may be a tracking error, and gives no advice.
_MAX_ERROR_S, _MAX_ERROR_FRAMES = 0.25, 2
_TRACKING_ERROR_DEG = 60.0  # If it is also this large, it counts as little as a hidden limb.
# For a score's lower bound, the score, and its upper bound.
_TOLERANCE_FACTORS = np.array([0.5, 1, 1.5])[:, None, None]

_ZERO_MARKS_DEG = 40.0  # A bone this far beyond its tolerance gets no marks.
_MIN_MOVEMENT_SCALE_DEG = 5.0  # A difference in movement must exceed its tolerance by this much to get no marks.
# The error in the rise of the hips: about 4 cm, and a fraction for the scale, which one camera only estimates.
_FREE_RISE_DEG, _FREE_RISE_FRACTION = 10.0, 0.15
_MAX_NOTED_RISE_MARKS = 0.75
_MAX_SECTION_S = 4.0

# Each bone's importance: its segment's percentage of body mass (de Leva, 1996). The forearm has the hand's too, and the
# shin the foot's. The trunk turns about one end while a limb moves as a whole, so its bones share half its mass.
_SEGMENT_WEIGHTS = {"back": 7.0, "collarbone": 2.0, "hip": 2.0, "neck": 1.7, "head": 1.7}
_SEGMENT_WEIGHTS |= {"upper_arm": 2.7, "forearm": 2.2, "thigh": 14.2, "shin": 5.7}
BONE_WEIGHTS = np.array([next(w for end, w in _SEGMENT_WEIGHTS.items() if name.endswith(end)) for name in BONE_NAMES])
BACK_BONES = np.char.endswith(BONE_NAMES, "back")
TURN_PER_RISE = 2.0  # Radians for each thigh length: the turn that moves a thigh's centre as far.
_POSTURE_SHARE = 0.2  # Of the weight. It is spread over all bones and frames, and the rest follows the movement.
_SWAY_DEG = 3.0  # With a smaller RMS movement than this, the pose is held, and posture has most of the weight.
_FULL_MOVEMENT_DEG = 45.0  # A larger displacement, as in a range of over 90°, has no more weight.
_HIDDEN_WEIGHT = 0.25
_WEAKEST_GROUPS = np.where(BONE_PARTS == "head", "", BONE_PARTS)  # Where someone looks is seldom part of a movement.


def grade_frames(
    attempt: BoneSamples, reference: BoneSamples, times: np.ndarray, frame_weights: np.ndarray, starts: np.ndarray
) -> FrameMarks:
    """Grades two performances that are aligned in time and heading.

    Args:
        times: (T,) seconds of the attempt.
        frame_weights: (T,) how much of the two performances each frame covers.
        starts: the first row of each section, as `split_into_sections` gives them.
    """
    sides, deviations = (attempt, reference), angular_deviation(attempt.directions, reference.directions)
    hidden, sd = attempt.hidden | reference.hidden, np.hypot(attempt.sd, reference.sd)
    errors = _find_runs(deviations > _TRACKING_ERROR_DEG, times, brief=True)
    evidence = frame_weights[:, None] * ~np.isnan(deviations) * np.where(hidden | errors, _HIDDEN_WEIGHT, 1)
    mean, lengths = partial(_section_mean, weights=evidence, starts=starts), np.diff(starts, append=len(times))

    # Each bone's displacement from its mean direction, as a vector whose length is about the angle in degrees.
    moves = np.degrees([side.directions - mean(side.directions) for side in sides])
    distances = np.linalg.norm(moves, axis=-1)
    # These are means, not root mean squares, so that a brief tracking error does not spoil its whole section.
    size, apart = np.maximum(*map(mean, distances)), mean(np.linalg.norm(moves[0] - moves[1], axis=-1))
    path_marks = _movement_marks(apart, np.sqrt(2) * size, _FREE_PATH_SDS * mean(sd))  # Unrelated paths get none.

    # A range comes from the extremes alone, so time warping cannot hide a shortfall by hurrying past it.
    usable = ((evidence > 0) & ~errors)[..., None]
    ranges = np.stack([_section_ranges(side.directions * usable, starts) for side in sides]).repeat(lengths, axis=1)
    range_tolerance = _FREE_SDS * mean(sd)
    range_marks = _movement_marks(np.ptp(ranges, axis=0), ranges.max(axis=0), range_tolerance)
    marks = np.minimum(_direction_marks(deviations, sd), np.minimum(range_marks, path_marks))
    movement = _movement_weights(distances, size, range_tolerance)

    # The trunk also moves by rising and falling, as in a jump or a pull-up, which no direction shows.
    rise_marks, rise, rise_ratio = _grade_rise(attempt, reference, frame_weights, starts)
    share = rise / np.maximum(rise + movement[:, BACK_BONES], 1e-9)
    marks[..., BACK_BONES] = np.minimum(marks[..., BACK_BONES], 1 - share * (1 - rise_marks))
    movement[:, BACK_BONES] = np.maximum(movement[:, BACK_BONES], rise)

    posture = evidence * BONE_WEIGHTS
    mean_movement = (posture * movement).sum() / max(posture.sum(), 1e-9)
    weights = posture * (movement + max(mean_movement * _POSTURE_SHARE / (1 - _POSTURE_SHARE), _SWAY_DEG**2))
    thresholds = sd * np.where(range_marks[1] <= _MAX_SHORTFALL_MARKS, _FREE_SDS, _ADVICE_SDS)
    certain = _find_certain(deviations, thresholds, hidden, times)
    return FrameMarks(marks, weights, _FREE_SDS * sd, certain, _WEAKEST_GROUPS, ranges, rise_ratio)


def _section_mean(values: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Replaces each of (T, B, ...) values by the mean of its section, with (T, B) weights."""
    weights = weights.reshape(weights.shape + (1,) * (values.ndim - 2))
    means = np.add.reduceat(values * weights, starts) / np.maximum(np.add.reduceat(weights, starts), 1e-9)
    return np.repeat(means, np.diff(starts, append=len(values)), axis=0)


def _movement_weights(distances: np.ndarray, size: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """(T, B) the square of both performers' (2, T, B) displacements, which is largest at the key poses.

    It is capped at that of a sinusoid's turning points, and fades out as that sinusoid's range falls to the tolerance.
    """
    squares = np.minimum((distances**2).mean(axis=0), np.minimum(np.pi / 2 * size, _FULL_MOVEMENT_DEG) ** 2)
    return squares * (1 - tolerance / np.maximum(np.pi * size, 1e-9)).clip(0)


def _grade_rise(
    attempt: BoneSamples, reference: BoneSamples, frame_weights: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Grades how far the hips rise and fall.

    Returns:
        (3, T, 1) marks; (T, 1) movement weights; and the attempt's rise over the reference's, if it is clearly wrong.
    """
    heights = np.degrees([attempt.heights, reference.heights])[..., None] * TURN_PER_RISE
    drifts = np.degrees([attempt.height_drift, reference.height_drift]) * TURN_PER_RISE
    known = ~np.isnan(heights).any(axis=0)
    mean = partial(_section_mean, weights=frame_weights[:, None] * known, starts=starts)
    distances = np.array([np.abs(side - mean(side)) * known for side in np.nan_to_num(heights)])
    rises, doubts = np.stack([_section_rises(*side, starts) for side in zip(heights, drifts, strict=True)], 1) * known
    tolerance = _FREE_RISE_DEG + _FREE_RISE_FRACTION * rises.max(axis=0) + doubts.max(axis=0)
    marks = _movement_marks(np.ptp(rises, axis=0), rises.max(axis=0), tolerance)
    weights = _movement_weights(distances, np.maximum(*map(mean, distances)), tolerance)
    own, model = (rises * weights).sum(axis=(1, 2))
    is_wrong = (weights * marks[1]).sum() < _MAX_NOTED_RISE_MARKS * weights.sum() and weights.mean() > _FREE_RISE_DEG**2
    return marks, weights, float(own / max(model, 1e-9)) if is_wrong else None


def _section_rises(heights: np.ndarray, drift: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(2, T, 1) each section's range of (T, 1) heights, and how much of it the (T, 2) drift could explain."""
    rises = np.zeros((2, *heights.shape))
    for start, stop in pairwise([*starts, len(heights)]):
        section, path = heights[start:stop, 0], drift[start:stop]
        if not np.isnan(section).all():
            extremes = [np.nanargmin(section), np.nanargmax(section)]
            changes = np.abs(section - section[extremes, None])
            certain = np.nanmax(changes - np.linalg.norm(path - path[extremes, None], axis=-1))
            rises[0, start:stop], rises[1, start:stop] = np.nanmax(changes), np.nanmax(changes) - certain
    return rises


def grade_targets(deviations: np.ndarray, sd: np.ndarray, hidden: np.ndarray, times: np.ndarray) -> FrameMarks:
    """Grades (T, B) distances from target angles, in degrees, whose measurements have these SDs."""
    sd = np.nan_to_num(sd)
    weights = ~np.isnan(deviations) * np.where(hidden, _HIDDEN_WEIGHT, 1)
    certain = _find_certain(deviations, _ADVICE_SDS * sd, hidden, times)
    groups = np.arange(deviations.shape[1]).astype(str)
    return FrameMarks(_direction_marks(deviations, sd), weights, _FREE_SDS * sd, certain, groups)


def _direction_marks(deviations: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """(3, T, B) marks from 0 to 1 for (T, B) deviations, at each of the three tolerances."""
    return (1 - (np.nan_to_num(deviations) - _TOLERANCE_FACTORS * _FREE_SDS * sd) / _ZERO_MARKS_DEG).clip(0, 1)


def _movement_marks(difference: np.ndarray, size: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """(3, T, B) marks, which fall from 1 at the tolerance to 0 where the difference is as large as the movement."""
    tolerances = _TOLERANCE_FACTORS * tolerance
    return (1 - (difference - tolerances) / np.maximum(size - tolerances, _MIN_MOVEMENT_SCALE_DEG)).clip(0, 1)


def _section_ranges(directions: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(S, 16) the angle in degrees between the extremes of (T, 16, 3) directions in each section."""
    ranges = []
    for section in np.split(directions, starts[1:]):
        extreme = unit_vector(section.sum(axis=0))
        for _ in range(2):  # The direction furthest from the mean, and then the one furthest from that.
            angles = np.nan_to_num(angular_deviation(section, extreme))
            extreme = section[angles.argmax(axis=0), np.arange(len(BONE_NAMES))]
        ranges.append(angles.max(axis=0))
    return np.array(ranges)


def _find_certain(deviations: np.ndarray, thresholds: np.ndarray, hidden: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The (T, B) deviations that are visible, too large to be noise and too long to be a tracking error; else 0."""
    return np.where(_find_runs((deviations > thresholds) & ~hidden, times, brief=False), deviations, 0)


def _find_runs(flags: np.ndarray, times: np.ndarray, brief: bool) -> np.ndarray:
    """Keeps the runs of (T, B) flags that are as brief as a tracking error, or else those that are not."""
    lasting, period = flags.copy(), frame_period(times)
    if np.ptp(times) >= _MAX_ERROR_S:  # A photo has no duration to go by.
        for column in lasting.T:
            for run in true_runs(column):
                column[run] = run.stop - run.start > _MAX_ERROR_FRAMES and np.ptp(times[run]) + period >= _MAX_ERROR_S
    return flags & ~lasting if brief else lasting


def split_into_sections(times: np.ndarray, reference_times: np.ndarray, boundaries: list[float]) -> np.ndarray:
    """The first row of each section. Sections end at `boundaries` in the attempt's time, and long ones are divided."""
    clock = np.cumsum(np.diff(times, prepend=times[0]) + np.diff(reference_times, prepend=reference_times[0]).clip(0))
    edges = np.union1d(np.searchsorted(times, np.subtract(boundaries, 1e-6)), [0, len(times)]).astype(int)
    starts = []
    for start, stop in pairwise(edges):
        count = 1 + int((clock[stop - 1] - clock[start]) / (2 * _MAX_SECTION_S))
        starts += np.linspace(start, stop, count, endpoint=False).astype(int).tolist()
    return np.unique(starts)
