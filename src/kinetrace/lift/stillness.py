"""Holds still the parts of a body that move no more than the 2D model's noise does."""

import numpy as np

from kinetrace.core.skeleton import SIDES, TORSO_JOINTS, both_sides
from kinetrace.core.timeline import bridged, in_short_gap, white_noise, window_sums
from kinetrace.lift.features import INPUTS

_PARTS = [
    INPUTS.indices(TORSO_JOINTS),
    INPUTS.indices(("nose", *both_sides("ear"))),
    *(
        INPUTS.indices(f"{side}_{p}" for p in limb)
        for side in SIDES
        for limb in (("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel"))
    ),
]
_REACHES_S = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_LEAST_NOISE = 0.0025  # of the body's extent, for keypoints that were smoothed before
# Variance in units of the white noise's. A model's slow drift is about as large as its flicker, which makes 2.
_STILL, _MOVING = 2.7, 3.6
_BLINK_S = 0.15


def held(points: np.ndarray, confidence: np.ndarray, times: np.ndarray, extent: float) -> tuple[np.ndarray, np.ndarray]:
    """(T, J, 2) pixels and (T, J) confidence of `INPUTS`, averaged over the longest time that each part is still.

    Drift lasts too long for a filter to remove. A joint that is missing for a blink is interpolated.
    """
    seen = confidence > 0
    values = np.where(seen[..., None], np.dstack([points, confidence]), np.nan)
    noise = max(white_noise(values[..., :2]), _LEAST_NOISE * extent, 1e-9)
    usable = (seen | in_short_gap(seen, times, _BLINK_S))[..., None]
    values = np.where(usable, bridged(values, times), 0)
    result = values.copy()
    for reach in _REACHES_S:
        count = window_sums(usable, times, reach)
        mean = window_sums(values, times, reach) / np.maximum(count, 1)
        scatter = (window_sums(values[..., :2] ** 2, times, reach) - count * mean[..., :2] ** 2).mean(axis=-1)
        variance = np.empty_like(scatter)
        for part in _PARTS:
            freedom = np.maximum(count[:, part, 0] - 1, 0).sum(axis=1, keepdims=True)
            variance[:, part] = scatter[:, part].sum(axis=1, keepdims=True) / np.maximum(freedom, 1)
        stillness = np.clip((_MOVING - variance / noise**2) / (_MOVING - _STILL), 0, 1)[..., None] * usable
        if not stillness.any():
            break
        result += stillness * (mean - result)
    return result[..., :2], result[..., 2]
