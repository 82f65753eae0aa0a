"""Poses as vectors, whose distance says how much the body has moved whatever its size, place or heading."""

from dataclasses import dataclass

import numpy as np

from kinetrace.analysis.measures.intervals import MotionInterval
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import frame_from_axes, unit_vector
from kinetrace.core.skeleton import BODY, SIDES, both_sides, other_side
from kinetrace.core.time_series import interpolate

FEATURE_RATE_HZ = 20.0  # poses a second
_SMOOTHING_S = 0.04
_LIMB_WEIGHTS = {("shoulder", "elbow"): 1, ("elbow", "wrist"): 0.8, ("hip", "knee"): 1.2, ("knee", "ankle"): 1}
_LIMB_WEIGHTS[("ankle", "toe")] = 0.5
# Each bone, and its weight: what is short or far out on a limb is measured less well.
_BONE_WEIGHTS = {
    (f"{side}_{near}", f"{side}_{far}"): weight for (near, far), weight in _LIMB_WEIGHTS.items() for side in SIDES
}
_BONE_WEIGHTS |= {
    ("right_shoulder", "left_shoulder"): 0.8,
    ("left_shoulder", "right_shoulder"): 0.8,
    ("neck", "head"): 0.5,
}
_VERTICAL_WEIGHT, _HIP_HEIGHT_WEIGHT = (
    1.5,
    3.0,
)  # the weights of the vertical, which shows lean, and of a metre of the hips' height
_PROXIMAL, _DISTAL = (BODY.indices(ends) for ends in zip(*_BONE_WEIGHTS, strict=True))
_MIRROR_ORDER = [
    *(list(_BONE_WEIGHTS).index((other_side(near), other_side(far))) for near, far in _BONE_WEIGHTS),
    -2,
    -1,
]
_WEIGHTS = np.array([*_BONE_WEIGHTS.values(), _VERTICAL_WEIGHT])[:, None]


@dataclass(frozen=True, eq=False)
class PoseFeatures:
    """The weighted directions of the bones and of the vertical in the trunk's frame, and then the hips' height.

    Attributes:
        times: (N,) seconds, at `FEATURE_RATE_HZ`.
        vectors: (N, 3 B); zero for a bone that is never seen.
        seen: (N, B) for each bone.
    """

    times: np.ndarray
    vectors: np.ndarray
    seen: np.ndarray


def compute_pose_features(stretch: MotionInterval) -> PoseFeatures:
    times = stretch.times[0] + np.arange(int(np.ptp(stretch.times) * FEATURE_RATE_HZ + 1e-6) + 1) / FEATURE_RATE_HZ
    nearest = np.minimum(np.round((times - times[0]) / stretch.period).astype(int), len(stretch.times) - 1)
    height = stretch.mean_position(*both_sides("hip")) * [0, 0, _HIP_HEIGHT_WEIGHT / stretch.body_scale]
    vectors = apply_in_chunks(_feature_vectors, stretch.positions, _trunk_frames(stretch), height)
    hips = stretch.any_seen(*both_sides("hip"))
    seen = np.column_stack([stretch.seen[:, _PROXIMAL] & stretch.seen[:, _DISTAL], hips, hips])[nearest]
    parts = np.split(vectors, len(_MIRROR_ORDER), axis=1)  # a bone at a time, as the temporaries of hours are large
    steady = [interpolate(times, stretch.times, stretch.smooth(part, _SMOOTHING_S)) for part in parts]
    return PoseFeatures(times, np.hstack(steady), seen)


def _feature_vectors(positions: np.ndarray, trunks: np.ndarray, height: np.ndarray) -> np.ndarray:
    bones = unit_vector(positions[:, _DISTAL] - positions[:, _PROXIMAL])
    directions = np.concatenate([bones, np.broadcast_to([0.0, 0, 1], (len(bones), 1, 3))], axis=1)
    parts = np.concatenate([directions @ trunks * _WEIGHTS, height[:, None]], axis=1)
    return np.nan_to_num(parts).reshape(len(bones), -1)


def mirror_features(vectors: np.ndarray) -> np.ndarray:
    """(..., 3 B) poses, or changes of pose, with left and right exchanged."""
    return (vectors.reshape(*vectors.shape[:-1], -1, 3)[..., _MIRROR_ORDER, :] * [1, -1, 1]).reshape(vectors.shape)


def distance_from_standing(vector: np.ndarray) -> float:
    """How far a (3 B,) pose is from standing with the limbs hanging."""
    bones = vector.reshape(-1, 3)
    return float(bones[:8, 2].sum() - bones[-2, 2])


def _trunk_frames(stretch: MotionInterval) -> np.ndarray:
    """(T, 3, 3) with columns forward, left and up. Where the trunk is not known, the world's axes stand in."""
    up = stretch.mean_position(*both_sides("shoulder")) - stretch.mean_position(*both_sides("hip"))
    hips, shoulders = (
        stretch.mean_position(f"left_{part}") - stretch.mean_position(f"right_{part}") for part in ("hip", "shoulder")
    )
    left = next((line for line in (hips, shoulders) if not np.isnan(line[0, 0])), np.array([0.0, 1, 0]))
    return frame_from_axes(np.broadcast_to(left, up.shape), np.where(np.isnan(up), [0.0, 0, 1], up))
