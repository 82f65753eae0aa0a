"""Prepares a 2D track for the lifter: selects its keypoints, removes their drift, and sets the 3D joints' states."""

from functools import cache

import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S, State
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, SIDES, TORSO_JOINTS, Skeleton, both_sides
from kinetrace.core.time_series import estimate_noise_std, in_short_gap, interpolate_gaps, moving_sum
from kinetrace.lift.features import INPUT_SKELETON

_MIN_FILLED_CONFIDENCE = 0.2
_SHOULDERS, _HEAD = both_sides("shoulder"), ("nose", *both_sides("ear"))
# A joint that has no keypoint of its own is visible if any of these keypoints is.
_PROXY_KEYPOINTS = {
    "pelvis": both_sides("hip"),
    "spine": _SHOULDERS,
    "thorax": _SHOULDERS,
    "neck": _SHOULDERS + _HEAD,
    "head": _HEAD,
}
_PROXIES = [INPUT_SKELETON.indices(_PROXY_KEYPOINTS.get(joint, [joint])) for joint in BODY.joints]
_PROXY_COLUMNS, _PROXY_STARTS = np.concatenate(_PROXIES), np.cumsum([0, *map(len, _PROXIES[:-1])])
_MAIN_KEYPOINTS = INPUT_SKELETON.indices(LIMB_JOINTS + _HEAD)
_COMMON_JOINTS = [joint for joint in INPUT_SKELETON.joints if joint in BODY.joints]
_COMMON_IN_BODY, _COMMON_IN_INPUT = BODY.indices(_COMMON_JOINTS), INPUT_SKELETON.indices(_COMMON_JOINTS)

# For `average_stationary_parts`.
_BODY_PARTS = [
    INPUT_SKELETON.indices(TORSO_JOINTS),
    INPUT_SKELETON.indices(_HEAD),
    *(
        INPUT_SKELETON.indices(f"{side}_{joint}" for joint in limb)
        for side in SIDES
        for limb in (("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel"))
    ),
]
_WINDOW_RADII_S = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_MIN_NOISE_FRACTION = 0.0025  # of the body's extent, for keypoints that have been smoothed already
# As multiples of the white noise's variance. A 2D model's drift is about as large as its jitter, so a still part has 2.
_STATIONARY_VARIANCE, _MOVING_VARIANCE = 2.7, 3.6
_MAX_INTERPOLATED_GAP_S = 0.15


def source_keypoints(joint: str, skeleton: Skeleton) -> list[int]:
    """The keypoints whose mean is this joint: its own, or the knuckles for a hand. There may be none."""
    available, knuckles = skeleton.joints, (joint.replace("hand", "index"), joint.replace("hand", "pinky"))
    return [available.index(name) for name in ((joint,) if joint in available else knuckles) if name in available]


@cache
def _source_table(skeleton: Skeleton) -> tuple[list[int], np.ndarray]:
    """The N joints of `INPUT_SKELETON` that have `source_keypoints`, and (2, N) the first and the last of those."""
    sources = [source_keypoints(joint, skeleton) for joint in INPUT_SKELETON.joints]
    columns = [column for column, own in enumerate(sources) if own]
    return columns, np.array([[sources[column][end] for column in columns] for end in (0, -1)], int)


def lifter_inputs(keypoints: Keypoints, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, J, 2) pixels and (T, J) confidence of `INPUT_SKELETON` at `frames`; 0 for a missing joint."""
    shape = len(frames), len(INPUT_SKELETON)
    points, confidence = np.zeros((*shape, 2)), np.zeros(shape)
    rows, (columns, (first, last)) = np.searchsorted(frames, keypoints.frames), _source_table(keypoints.skeleton)
    points[rows[:, None], columns] = (keypoints.points[:, first] + keypoints.points[:, last]) / 2
    confidence[rows[:, None], columns] = np.minimum(keypoints.confidence[:, first], keypoints.confidence[:, last])
    confidence[np.isnan(points).any(axis=-1)] = 0
    # For someone who is almost out of the image, a 2D model still outputs a whole skeleton, which is wrong.
    truncated = (confidence[:, _MAIN_KEYPOINTS] >= CONFIDENCE_THRESHOLD / 2).sum(axis=1) < 4
    truncated |= (confidence[:, INPUT_SKELETON.indices(TORSO_JOINTS)] >= CONFIDENCE_THRESHOLD / 2).sum(axis=1) < 2
    return np.nan_to_num(points), confidence * ~truncated[:, None]


def edited_inputs(keypoints: Keypoints, frames: np.ndarray) -> np.ndarray:
    """(T, J) whether the user placed or hid each of the `lifter_inputs`."""
    edited, rows = np.zeros((len(frames), len(INPUT_SKELETON)), bool), np.searchsorted(frames, keypoints.frames)
    if keypoints.edited is not None:
        for column, joint in enumerate(INPUT_SKELETON.joints):
            edited[rows, column] = keypoints.edited[:, source_keypoints(joint, keypoints.skeleton)].any(axis=1)
    return edited


def to_body_joints(points: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Maps the result of `lifter_inputs` to the joints of `BODY`. Both arrays are 0 for a joint with no keypoint."""
    body_points, body_confidence = np.zeros((len(points), len(BODY), 2)), np.zeros((len(points), len(BODY)))
    body_points[:, _COMMON_IN_BODY] = points[:, _COMMON_IN_INPUT]
    body_confidence[:, _COMMON_IN_BODY] = confidence[:, _COMMON_IN_INPUT]
    return body_points, body_confidence


def joint_states(confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J) states of `BODY`, from the (T, J) confidence of `INPUT_SKELETON`.

    An occluded joint is filled if the 2D model estimates it and has some confidence in it or in the opposite joint,
    as with the far arm in a side view, or if it is missing only briefly. Any other is unseen, like legs behind a table.
    """
    best = np.maximum.reduceat(confidence[:, _PROXY_COLUMNS], _PROXY_STARTS, axis=1)
    estimated = (best > 0) & (np.maximum(best, best[:, BODY.mirror]) >= _MIN_FILLED_CONFIDENCE)
    filled = estimated | in_short_gap(estimated, times, MAX_FILLED_GAP_S)
    states = np.full(best.shape, State.UNSEEN, np.uint8)
    states[filled], states[best >= CONFIDENCE_THRESHOLD] = State.FILLED, State.MEASURED
    return states


def average_stationary_parts(
    points: np.ndarray, confidence: np.ndarray, times: np.ndarray, extent: float
) -> tuple[np.ndarray, np.ndarray]:
    """Averages each body part over the longest window in which it moves no more than the 2D model's noise.

    This removes drift, which is too slow for a low-pass filter. Very short gaps are interpolated.

    Args:
        points, confidence: (T, J, 2) pixels and (T, J) of `INPUT_SKELETON`. The result has the same shapes.
        extent: the size of the body in pixels.
    """
    detected = confidence > 0
    if len(times) == 1:
        return points * detected[..., None], confidence
    values = np.where(detected[..., None], np.dstack([points, confidence]), np.nan)
    noise = max(estimate_noise_std(values[..., :2]), _MIN_NOISE_FRACTION * extent, 1e-9)
    usable = (detected | in_short_gap(detected, times, _MAX_INTERPOLATED_GAP_S))[..., None]
    values = np.where(usable, interpolate_gaps(values, times), 0)
    result = values.copy()
    for radius in _WINDOW_RADII_S:
        count = moving_sum(usable, times, radius)
        mean = moving_sum(values, times, radius) / np.maximum(count, 1)
        scatter = (moving_sum(values[..., :2] ** 2, times, radius) - count * mean[..., :2] ** 2).mean(axis=-1)
        variance = np.empty_like(scatter)
        for part in _BODY_PARTS:
            degrees_of_freedom = np.maximum(count[:, part, 0] - 1, 0).sum(axis=1, keepdims=True)
            variance[:, part] = scatter[:, part].sum(axis=1, keepdims=True) / np.maximum(degrees_of_freedom, 1)
        stationary = (_MOVING_VARIANCE - variance / noise**2) / (_MOVING_VARIANCE - _STATIONARY_VARIANCE)
        stationary = np.clip(stationary, 0, 1)[..., None] * usable
        if not stationary.any():
            break
        result += stationary * (mean - result)
    return result[..., :2], result[..., 2]
