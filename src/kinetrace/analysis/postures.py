"""Poses as vectors, whose distance says how much the body has moved whatever its size, place or heading."""

from dataclasses import dataclass

import numpy as np

from kinetrace.analysis.stretches import Stretch
from kinetrace.core.arrays import in_chunks
from kinetrace.core.geometry import frame_from_axes, unit
from kinetrace.core.skeleton import BODY, SIDES, both_sides, other_side
from kinetrace.core.timeline import interpolate

RATE = 20.0  # poses a second
_SMOOTHING_S = 0.04
_LIMBS = {("shoulder", "elbow"): 1, ("elbow", "wrist"): 0.8, ("hip", "knee"): 1.2, ("knee", "ankle"): 1}
_LIMBS[("ankle", "toe")] = 0.5
# Each bone, and its weight: what is short or far out on a limb is measured less well.
_BONES = {(f"{side}_{near}", f"{side}_{far}"): weight for (near, far), weight in _LIMBS.items() for side in SIDES}
_BONES |= {("right_shoulder", "left_shoulder"): 0.8, ("left_shoulder", "right_shoulder"): 0.8, ("neck", "head"): 0.5}
_UPRIGHTNESS, _HEIGHT = 1.5, 3.0  # the weights of the vertical, which shows lean, and of a metre of the hips' height
_NEAR, _FAR = (BODY.indices(ends) for ends in zip(*_BONES, strict=True))
_OPPOSITE = [*(list(_BONES).index((other_side(near), other_side(far))) for near, far in _BONES), -2, -1]
_WEIGHTS = np.array([*_BONES.values(), _UPRIGHTNESS])[:, None]


@dataclass(frozen=True, eq=False)
class Postures:
    """The weighted directions of the bones and of the vertical in the trunk's frame, and then the hips' height.

    Attributes:
        times: (N,) seconds, at `RATE`.
        vectors: (N, 3 B); zero for a bone that is never seen.
        seen: (N, B) for each bone.
    """

    times: np.ndarray
    vectors: np.ndarray
    seen: np.ndarray


def postures_of(stretch: Stretch) -> Postures:
    times = stretch.times[0] + np.arange(int(np.ptp(stretch.times) * RATE + 1e-6) + 1) / RATE
    nearest = np.minimum(np.round((times - times[0]) / stretch.period).astype(int), len(stretch.times) - 1)
    height = stretch.middle(*both_sides("hip")) * [0, 0, _HEIGHT / stretch.size]
    vectors = in_chunks(_vectors, stretch.positions, _trunk_frames(stretch), height)
    hips = stretch.sees(*both_sides("hip"))
    seen = np.column_stack([stretch.seen[:, _NEAR] & stretch.seen[:, _FAR], hips, hips])[nearest]
    parts = np.split(vectors, len(_OPPOSITE), axis=1)  # a bone at a time, as the temporaries of hours are large
    steady = [interpolate(times, stretch.times, stretch.smoothed(part, _SMOOTHING_S)) for part in parts]
    return Postures(times, np.hstack(steady), seen)


def _vectors(positions: np.ndarray, trunks: np.ndarray, height: np.ndarray) -> np.ndarray:
    bones = unit(positions[:, _FAR] - positions[:, _NEAR])
    directions = np.concatenate([bones, np.broadcast_to([0.0, 0, 1], (len(bones), 1, 3))], axis=1)
    parts = np.concatenate([directions @ trunks * _WEIGHTS, height[:, None]], axis=1)
    return np.nan_to_num(parts).reshape(len(bones), -1)


def mirrored(vectors: np.ndarray) -> np.ndarray:
    """(..., 3 B) poses, or changes of pose, with left and right exchanged."""
    return (vectors.reshape(*vectors.shape[:-1], -1, 3)[..., _OPPOSITE, :] * [1, -1, 1]).reshape(vectors.shape)


def effort(vector: np.ndarray) -> float:
    """How far a (3 B,) pose is from standing with the limbs hanging."""
    bones = vector.reshape(-1, 3)
    return float(bones[:8, 2].sum() - bones[-2, 2])


def _trunk_frames(stretch: Stretch) -> np.ndarray:
    """(T, 3, 3) with columns forward, left and up. Where the trunk is not known, the world's axes stand in."""
    up = stretch.middle(*both_sides("shoulder")) - stretch.middle(*both_sides("hip"))
    hips, shoulders = (stretch.middle(f"left_{part}") - stretch.middle(f"right_{part}") for part in ("hip", "shoulder"))
    left = next((line for line in (hips, shoulders) if not np.isnan(line[0, 0])), np.array([0.0, 1, 0]))
    return frame_from_axes(np.broadcast_to(left, up.shape), np.where(np.isnan(up), [0.0, 0, 1], up))
