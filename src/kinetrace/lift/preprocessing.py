"""What a 2D track shows of each 3D joint.

Holds still the parts of a body that move no more than the 2D model's noise does.
"""

import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S, State
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, SIDES, TORSO_JOINTS, Skeleton, both_sides
from kinetrace.core.time_series import estimate_noise_std, in_short_gap, interpolate_gaps, moving_sum
from kinetrace.lift.features import INPUT_SKELETON

_GLIMPSED = 0.2  # confidence

# Joints with no keypoint of their own are seen when any of these is.
_SHOULDERS, _HEAD = both_sides("shoulder"), ("nose", *both_sides("ear"))
_WITNESSES = {"pelvis": both_sides("hip"), "spine": _SHOULDERS, "thorax": _SHOULDERS, "neck": _SHOULDERS + _HEAD}
_WITNESSES["head"] = _HEAD
_MAIN = INPUT_SKELETON.indices(LIMB_JOINTS + _HEAD)
_SHARED = [joint for joint in INPUT_SKELETON.joints if joint in BODY.joints]
_SHARED_IN_BODY, _SHARED_IN_INPUTS = BODY.indices(_SHARED), INPUT_SKELETON.indices(_SHARED)


def source_keypoints(joint: str, skeleton: Skeleton) -> list[int]:
    """The keypoints whose mean is this joint: its own, or for a hand the knuckles; perhaps none."""
    have, knuckles = skeleton.joints, (joint.replace("hand", "index"), joint.replace("hand", "pinky"))
    return [have.index(name) for name in ((joint,) if joint in have else knuckles) if name in have]


def lifter_inputs(keypoints: Keypoints, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, J, 2) pixels and (T, J) confidence of `INPUT_SKELETON` at `frames`; both are 0 where a joint is missing."""
    points, confidence = np.zeros((len(frames), len(INPUT_SKELETON), 2)), np.zeros((len(frames), len(INPUT_SKELETON)))
    rows = np.searchsorted(frames, keypoints.frames)
    for column, joint in enumerate(INPUT_SKELETON.joints):
        if sources := source_keypoints(joint, keypoints.skeleton):
            points[rows, column] = keypoints.points[:, sources].mean(axis=1)
            confidence[rows, column] = keypoints.confidence[:, sources].min(axis=1)
    confidence[np.isnan(points).any(axis=-1)] = 0
    # Of someone who is nearly out of the picture, a 2D model still draws a whole skeleton, wrongly.
    scrap = (confidence[:, _MAIN] >= CONFIDENCE_THRESHOLD / 2).sum(axis=1) < 4
    scrap |= (confidence[:, INPUT_SKELETON.indices(TORSO_JOINTS)] >= CONFIDENCE_THRESHOLD / 2).sum(axis=1) < 2
    return np.nan_to_num(points), confidence * ~scrap[:, None]


def to_body_joints(points: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`lifter_inputs`' result on the joints of `BODY`; both are 0 for a joint that has no keypoint."""
    pixels, trust = np.zeros((len(points), len(BODY), 2)), np.zeros((len(points), len(BODY)))
    pixels[:, _SHARED_IN_BODY] = points[:, _SHARED_IN_INPUTS]
    trust[:, _SHARED_IN_BODY] = confidence[:, _SHARED_IN_INPUTS]
    return pixels, trust


def joint_states(confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J) states of `BODY` from (T, J) confidence of `INPUT_SKELETON`.

    A hidden joint is filled if the 2D model has a guess at it and some sight of it or of its twin, as with the
    far arm in a side view, or if it is gone only briefly. Any other is unseen, as are legs behind a table.
    """
    best = np.stack([confidence[:, INPUT_SKELETON.indices(_WITNESSES.get(j, [j]))].max(axis=1) for j in BODY.joints], 1)
    guessed = (best > 0) & (np.maximum(best, best[:, BODY.mirror]) >= _GLIMPSED)
    filled = guessed | in_short_gap(guessed, times, MAX_FILLED_GAP_S)
    return np.select([best >= CONFIDENCE_THRESHOLD, filled], [State.MEASURED, State.FILLED], State.UNSEEN).astype(
        np.uint8
    )


_PARTS = [
    INPUT_SKELETON.indices(TORSO_JOINTS),
    INPUT_SKELETON.indices(("nose", *both_sides("ear"))),
    *(
        INPUT_SKELETON.indices(f"{side}_{p}" for p in limb)
        for side in SIDES
        for limb in (("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel"))
    ),
]
_REACHES_S = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_LEAST_NOISE = 0.0025  # of the body's extent, for keypoints that were smoothed before
# Variance in units of the white noise's. A model's slow drift is about as large as its flicker, which makes 2.
_STILL, _MOVING = 2.7, 3.6
_MAX_INTERPOLATED_GAP_S = 0.15


def average_stationary_parts(
    points: np.ndarray, confidence: np.ndarray, times: np.ndarray, extent: float
) -> tuple[np.ndarray, np.ndarray]:
    """(T, J, 2) pixels and (T, J) confidence of `INPUT_SKELETON`, averaged over the longest time that each part is still.

    Drift lasts too long for a filter to remove. A joint that is missing for a blink is interpolated.
    """
    seen = confidence > 0
    values = np.where(seen[..., None], np.dstack([points, confidence]), np.nan)
    noise = max(estimate_noise_std(values[..., :2]), _LEAST_NOISE * extent, 1e-9)
    usable = (seen | in_short_gap(seen, times, _MAX_INTERPOLATED_GAP_S))[..., None]
    values = np.where(usable, interpolate_gaps(values, times), 0)
    result = values.copy()
    for reach in _REACHES_S:
        count = moving_sum(usable, times, reach)
        mean = moving_sum(values, times, reach) / np.maximum(count, 1)
        scatter = (moving_sum(values[..., :2] ** 2, times, reach) - count * mean[..., :2] ** 2).mean(axis=-1)
        variance = np.empty_like(scatter)
        for part in _PARTS:
            freedom = np.maximum(count[:, part, 0] - 1, 0).sum(axis=1, keepdims=True)
            variance[:, part] = scatter[:, part].sum(axis=1, keepdims=True) / np.maximum(freedom, 1)
        stillness = np.clip((_MOVING - variance / noise**2) / (_MOVING - _STILL), 0, 1)[..., None] * usable
        if not stillness.any():
            break
        result += stillness * (mean - result)
    return result[..., :2], result[..., 2]
