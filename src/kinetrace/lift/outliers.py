"""Replaces keypoints that jump away from their path for a few frames, as onto the other leg or into the background."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.time_series import frame_period, in_short_gap, interpolate

_RADIUS_S, _MIN_RADIUS_FRAMES = 0.09, 2  # an excursion that lasts longer than this is kept
_MAX_FRAME_PERIOD_S = 0.07  # slower video cannot tell an outlier from a quick movement
_MIN_DEVIATION = 0.04  # body extents
_MAX_FILLED_GAP_S = 0.4
_FILLED_CONFIDENCE = 0.8 * CONFIDENCE_THRESHOLD


def replace_outliers(keypoints: Keypoints) -> Keypoints:
    """A Hampel filter. The outliers are interpolated, with a confidence that marks them as not measured."""
    if (period := frame_period(keypoints.times)) > _MAX_FRAME_PERIOD_S:
        return keypoints
    radius = max(round(_RADIUS_S / period), _MIN_RADIUS_FRAMES)
    points, confidence = keypoints.points.copy(), keypoints.confidence.copy()
    min_deviation = _MIN_DEVIATION * float(np.median(keypoints.extents))
    for joint in range(len(keypoints.skeleton)):
        rows = np.flatnonzero(~np.isnan(points[:, joint, 0]))
        if len(rows) <= 2 * radius:
            continue
        path, times = points[rows, joint], keypoints.times[rows]
        outliers = _find_outliers(path, radius, min_deviation)
        outliers &= in_short_gap(~outliers[:, None], times, _MAX_FILLED_GAP_S)[:, 0]
        if outliers.any():
            replaced = rows[outliers]
            points[replaced, joint] = interpolate(times[outliers], times[~outliers], path[~outliers])
            confidence[replaced, joint] = np.minimum(confidence[replaced, joint], _FILLED_CONFIDENCE)
    return replace(keypoints, points=points, confidence=confidence)


def moving_filter(statistic: Callable[..., np.ndarray], values: np.ndarray, radius: int) -> np.ndarray:
    """Applies a statistic such as `np.median` to (T, N) values, over `radius` rows on each side of every row."""
    padded = np.pad(values, ((radius, radius), (0, 0)), mode="edge")
    return statistic(sliding_window_view(padded, 2 * radius + 1, axis=0), axis=-1)


def _find_outliers(path: np.ndarray, radius: int, min_deviation: float) -> np.ndarray:
    """(T,) for a (T, 2) path.

    The moving median follows any steady movement exactly, and cuts a turn by less than the distance that the keypoint
    usually moves in `radius` frames. A step may span two frames, since outliers often come in every other one.
    """
    padded = np.pad(path, ((2, 0), (0, 0)), mode="edge")
    steps = np.minimum(np.linalg.norm(path - padded[1:-1], axis=1), np.linalg.norm(path - padded[:-2], axis=1))
    reach = radius * moving_filter(np.median, steps[:, None], radius)[:, 0]
    return np.linalg.norm(path - moving_filter(np.median, path, radius), axis=1) > min_deviation + reach
