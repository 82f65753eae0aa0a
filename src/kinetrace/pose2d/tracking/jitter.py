"""Takes the network's flicker out of keypoints, with no lag."""

from dataclasses import replace

import numpy as np

from kinetrace.core.keypoints import Keypoints

_FLICKER = 0.02  # of the body's extent: a larger jump is real motion, or a fault for a later stage to judge


def remove_jitter(keypoints: Keypoints) -> Keypoints:
    """Removes what alternates from frame to frame. Any path that is cubic over five frames passes unchanged."""
    if len(keypoints.frames) < 5:
        return keypoints
    points = keypoints.points.copy()
    flicker = np.nan_to_num(np.diff(points, 4, axis=0) / 16)
    periods = np.lib.stride_tricks.sliding_window_view(np.diff(keypoints.times), 4)
    even = np.ptp(periods, axis=1) < 0.1 * periods.mean(axis=1)
    size = np.linalg.norm(flicker, axis=-1) / (_FLICKER * np.maximum(keypoints.extents[2:-2, None], 1))
    points[2:-2] -= flicker * (even[:, None] * np.clip(2 - size, 0, 1))[..., None]
    return replace(keypoints, points=points)
