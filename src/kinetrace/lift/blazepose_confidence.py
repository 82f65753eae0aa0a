"""Adapts BlazePose's confidence to the simulated confidence that the lifter was trained on.

That drifts slowly, and a hand, toe or heel always has the value of its wrist or ankle. The lifter's response to any
other pattern is arbitrary, and differences in it between two encodings of a video moved the knees by degrees.
"""

from collections.abc import Callable

import numpy as np

from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import moving_sum
from kinetrace.lift.features import EXTREMITIES, EXTREMITY_PARENTS, INPUT_SKELETON

_RADIUS_S = 0.5
_GAIN = 0.8  # in training, a confidence near 1 means a smaller error than BlazePose ever has
_FOOT_CONFIDENCE_RANGE = 0.5, 0.95  # over which the feet's share in the rest of the pose rises from 0 to 1
_FEET = INPUT_SKELETON.indices(both_sides("toe", "heel"))
_BODY_FEET, _BODY_ANKLES = (BODY.indices(both_sides(*parts)) for parts in (("toe", "heel"), ("ankle", "ankle")))


def lift_blazepose(
    predict: Callable[[np.ndarray], np.ndarray], confidence: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """(T, K, 3) joints of `BODY`, from a lifter that takes (T, J) confidence of `INPUT_SKELETON`.

    The lifter infers much of a leg's depth from its foot, and cannot be told that a foot alone is doubtful. So the
    pose is blended with one that is lifted without the feet. Each foot keeps its direction.
    """
    confidence = _smooth(confidence, times)
    feet = confidence[:, _FEET]
    mean = np.average(np.where(feet > 0, feet, 1), axis=1, weights=(feet > 0) + 1e-6)
    doubt = np.interp(mean, _FOOT_CONFIDENCE_RANGE, [1, 0])
    own, parents = confidence[:, EXTREMITIES], confidence[:, EXTREMITY_PARENTS]
    confidence[:, EXTREMITIES] = np.where((own > 0) & (parents > 0), parents, own)
    confidence *= _GAIN
    poses = predict(confidence)
    if not doubt.any():
        return poses
    confidence[:, _FEET] = 0
    change = doubt[:, None, None] * (predict(confidence) - poses)
    change[:, _BODY_FEET] = change[:, _BODY_ANKLES]
    return poses + change


def _smooth(confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Averages (T, J) confidence over a triangular window. A missing keypoint stays missing, and lowers no other."""
    detected = confidence > 0
    counts = np.maximum(moving_sum(detected, times, _RADIUS_S), 1)
    for _ in range(2):
        confidence = detected * moving_sum(confidence, times, _RADIUS_S) / counts
    return confidence
