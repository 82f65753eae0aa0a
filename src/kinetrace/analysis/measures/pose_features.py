"""Pose feature vectors, whose distance measures a change of pose regardless of body size, position and heading."""

from dataclasses import dataclass

import numpy as np

from kinetrace.analysis.measures.intervals import MotionInterval
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.skeleton import BODY, SIDES, both_sides, other_side
from kinetrace.core.time_series import interpolate

FEATURE_RATE_HZ = 20.0
_SMOOTHING_S = 0.04

# Short and distal bones are measured less accurately, so they get less weight.
_LIMB_WEIGHTS = {
    ("shoulder", "elbow"): 1,
    ("elbow", "wrist"): 0.8,
    ("hip", "knee"): 1.2,
    ("knee", "ankle"): 1,
    ("ankle", "toe"): 0.5,
}
_BONE_WEIGHTS = {
    (f"{side}_{proximal}", f"{side}_{distal}"): weight
    for (proximal, distal), weight in _LIMB_WEIGHTS.items()
    for side in SIDES
} | {("right_shoulder", "left_shoulder"): 0.8, ("left_shoulder", "right_shoulder"): 0.8, ("neck", "head"): 0.5}
_VERTICAL_WEIGHT = 1.5  # The direction of the vertical in the trunk's frame measures lean.
_HIP_HEIGHT_WEIGHT = 3.0  # Per metre.

_PROXIMAL, _DISTAL = (BODY.indices(ends) for ends in zip(*_BONE_WEIGHTS, strict=True))
_MIRROR_ORDER = [*(list(_BONE_WEIGHTS).index((other_side(a), other_side(b))) for a, b in _BONE_WEIGHTS), -2, -1]
_WEIGHTS = np.array([*_BONE_WEIGHTS.values(), _VERTICAL_WEIGHT])[:, None]


@dataclass(frozen=True, eq=False)
class PoseFeatures:
    """B weighted 3D features per sample: the bones and the vertical in the trunk's frame, and then the hip height.

    Attributes:
        times: (N,) seconds, at `FEATURE_RATE_HZ`.
        vectors: (N, 3 B); zero for a bone that is never seen.
        seen: (N, B) whether each feature is observed.
    """

    times: np.ndarray
    vectors: np.ndarray
    seen: np.ndarray


def compute_pose_features(interval: MotionInterval) -> PoseFeatures:
    times = interval.times[0] + np.arange(int(np.ptp(interval.times) * FEATURE_RATE_HZ + 1e-6) + 1) / FEATURE_RATE_HZ
    nearest = np.minimum(np.round((times - times[0]) / interval.period).astype(int), len(interval.times) - 1)
    hip_height = interval.mean_position(*both_sides("hip")) * [0, 0, _HIP_HEIGHT_WEIGHT / interval.body_scale]
    vectors = apply_in_chunks(_feature_vectors, interval.positions, _trunk_frames(interval), hip_height)
    hips_seen = interval.any_seen(*both_sides("hip"))
    seen = np.column_stack([interval.seen[:, _PROXIMAL] & interval.seen[:, _DISTAL], hips_seen, hips_seen])[nearest]
    # One feature is processed at a time, to limit temporary memory for hours of motion.
    features = np.split(vectors, len(_MIRROR_ORDER), axis=1)
    resampled = [interpolate(times, interval.times, interval.smooth(feature, _SMOOTHING_S)) for feature in features]
    return PoseFeatures(times, np.hstack(resampled), seen)


def mirror_features(vectors: np.ndarray) -> np.ndarray:
    """Swaps left and right in (..., 3 B) feature vectors, or in differences between them."""
    return (vectors.reshape(*vectors.shape[:-1], -1, 3)[..., _MIRROR_ORDER, :] * [1, -1, 1]).reshape(vectors.shape)


def distance_from_standing(vector: np.ndarray) -> float:
    """A value that grows as a (3 B,) pose departs from standing upright with the limbs hanging."""
    features = vector.reshape(-1, 3)
    return float(features[:8, 2].sum() - features[-2, 2])


def _feature_vectors(positions: np.ndarray, trunk_frames: np.ndarray, hip_height: np.ndarray) -> np.ndarray:
    bones = unit_vector(positions[:, _DISTAL] - positions[:, _PROXIMAL])
    directions = np.concatenate([bones, np.broadcast_to([0.0, 0, 1], (len(bones), 1, 3))], axis=1)
    features = np.concatenate([directions @ trunk_frames * _WEIGHTS, hip_height[:, None]], axis=1)
    return np.nan_to_num(features).reshape(len(bones), -1)


def _trunk_frames(interval: MotionInterval) -> np.ndarray:
    """(T, 3, 3) rotations with columns forward, left and up. The world's axes are used where the trunk is unseen."""
    up = interval.mean_position(*both_sides("shoulder")) - interval.mean_position(*both_sides("hip"))
    lateral_axes = (
        interval.mean_position(f"left_{joint}") - interval.mean_position(f"right_{joint}")
        for joint in ("hip", "shoulder")
    )
    left = next((axis for axis in lateral_axes if not np.isnan(axis[0, 0])), np.array([0.0, 1, 0]))
    return frame_from_axes(np.broadcast_to(left, up.shape), np.where(np.isnan(up), [0.0, 0, 1], up))
