"""Replaces keypoints that jump away from their path for a few frames, as onto the other leg or into the background."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.core.geometry import vector_length
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.time_series import frame_period, in_short_gap, interpolate, true_runs

_RADIUS_S, _MIN_RADIUS_FRAMES = 0.09, 2  # of the Hampel filter
_MAX_FRAME_PERIOD_S = 0.07  # slower video cannot tell an outlier from a quick movement
_MIN_DEVIATION = 0.04  # body extents
# A leg's keypoints may stay on the other leg for longer. An arm can really move as abruptly, in a punch, so its
# keypoints are only doubted where the model doubts them too.
_LEG_PARTS, _ARM_PARTS = ("knee", "ankle", "heel", "toe"), ("elbow", "wrist", "hand", "pinky", "index", "thumb")
_EXCURSION_RADIUS_S, _MIN_JUMP = 0.5, 0.12  # the latter in body extents
_LONG_WINDOW_STRIDE = 4  # a median over this many times the radius reads only every such frame
_CONTEXT_FRAMES, _MAX_CONTINUATION = 3, 0.25  # a jump is not continued by more than this fraction in those frames
_MAX_EXCURSION_PERIOD_S = 0.051  # in slower video, a kick or a pedal stroke looks like a jump
_MAX_FILLED_GAP_S = 1.0
_FILLED_CONFIDENCE = 0.8 * CONFIDENCE_THRESHOLD


def replace_outliers(keypoints: Keypoints) -> Keypoints:
    """Outliers are interpolated, with a confidence that marks them as not measured."""
    if (period := frame_period(keypoints.times)) > _MAX_FRAME_PERIOD_S:
        return keypoints
    radius = max(round(_RADIUS_S / period), _MIN_RADIUS_FRAMES)
    points, confidence = keypoints.points.copy(), keypoints.confidence.copy()
    extent = float(np.median(keypoints.extents))
    for joint, name in enumerate(keypoints.skeleton.joints):
        rows = np.flatnonzero(~np.isnan(points[:, joint, 0]))
        if len(rows) <= 2 * radius:
            continue
        path, times = points[rows, joint], keypoints.times[rows]
        outliers = np.zeros(len(path), bool)
        if name.endswith(_LEG_PARTS + _ARM_PARTS) and period <= _MAX_EXCURSION_PERIOD_S:
            outliers = _find_excursions(path, round(_EXCURSION_RADIUS_S / period), _MIN_JUMP * extent)
            if name.endswith(_ARM_PARTS):
                outliers &= confidence[rows, joint] < CONFIDENCE_THRESHOLD
        outliers[~outliers] = _find_outliers(path[~outliers], radius, _MIN_DEVIATION * extent)
        if outliers.any():
            outliers &= in_short_gap(~outliers[:, None], times, _MAX_FILLED_GAP_S)[:, 0]
        if outliers.any():
            replaced = rows[outliers]
            points[replaced, joint] = interpolate(times[outliers], times[~outliers], path[~outliers])
            confidence[replaced, joint] = np.minimum(confidence[replaced, joint], _FILLED_CONFIDENCE)
    return replace(keypoints, points=points, confidence=confidence)


def moving_filter(statistic: Callable[..., np.ndarray], values: np.ndarray, radius: int) -> np.ndarray:
    """Applies a statistic such as `np.max` to (T, N) values, over `radius` rows on each side of every row."""
    return statistic(sliding_window_view(_repeat_ends(values, radius), 2 * radius + 1, axis=0), axis=-1)


def _repeat_ends(values: np.ndarray, count: int) -> np.ndarray:
    """Pads (T, N) values with `count` copies of the first row and of the last."""
    return values.take(np.arange(-count, len(values) + count), axis=0, mode="clip")


def _moving_median(values: np.ndarray, radius: int) -> np.ndarray:
    """For (T, N) values without NaN. Sorting such short windows is several times faster than `np.median`."""
    return moving_filter(np.sort, values, radius)[..., radius]


def _find_outliers(path: np.ndarray, radius: int, min_deviation: float) -> np.ndarray:
    """(T,) for a (T, 2) path.

    The moving median follows any steady movement exactly, and cuts a turn by less than the distance that the keypoint
    usually moves in `radius` frames. A step may span two frames, since outliers often come in every other one.
    """
    padded = _repeat_ends(path, 2)[:-2]
    steps = np.minimum(vector_length(path - padded[1:-1]), vector_length(path - padded[:-2]))
    reach = radius * _moving_median(steps[:, None], radius)[:, 0]
    return vector_length(path - _moving_median(path, radius)) > min_deviation + reach


def _find_excursions(path: np.ndarray, radius: int, min_jump: float) -> np.ndarray:
    """(T,) the runs of a (T, 2) path that jump away from its moving median, and then back to where they began.

    A real movement gathers speed over several frames, whereas nothing leads up to a jump or continues it. A long
    window comes first, since a keypoint that flickers can be on the other leg in most frames of a short one.
    """
    excursions, steps = np.zeros(len(path), bool), np.diff(path, axis=0)
    squares = np.sum(steps**2, axis=1)
    padded = _repeat_ends(path, _CONTEXT_FRAMES)
    before, after = path[:-1] - padded[: len(steps)], padded[-len(steps) :] - path[1:]
    continued = np.maximum(np.sum(before * steps, axis=1), np.sum(after * steps, axis=1))
    is_jump = np.r_[False, (squares > min_jump**2) & (continued < _MAX_CONTINUATION * squares), False]
    if np.count_nonzero(is_jump) < 2:
        return excursions
    rows = np.arange(len(path))
    for stride in (_LONG_WINDOW_STRIDE, 1):
        repaired = interpolate(rows[::stride], rows[~excursions], path[~excursions])
        median = _moving_median(repaired, radius)[rows // stride]
        for run in true_runs(vector_length(path - median) > min_jump):
            if is_jump[run.start] and is_jump[run.stop]:
                excursions[run] |= np.linalg.norm(path[run.stop] - path[run.start - 1]) < min_jump
    return excursions
