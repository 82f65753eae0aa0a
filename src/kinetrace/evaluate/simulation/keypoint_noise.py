"""A 2D model's errors at their plainest, for lifters that are trained or measured on true pixels.

Simulated limbs that a camera loses, or puts in the wrong place, for a second or two.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import SIDES

_DRIFT_PERIOD_S = 0.5  # the drift has wholly changed after this long


def add_pixel_noise(pixels: np.ndarray, rate: float, std_px: float, rng: np.random.Generator) -> np.ndarray:
    """(..., T, J, 2) pixels at `rate` frames/s, off by `std_px` pixels along each axis, as a standard deviation.

    Half of the variance is white. The other half drifts, so that smoothing over time cannot remove it.
    """
    if not std_px:
        return pixels
    *batch, length, joints, axes = pixels.shape
    share, before = np.modf(rng.random() + np.arange(length) / (_DRIFT_PERIOD_S * rate))
    knots = rng.standard_normal((*batch, int(before[-1]) + 2, joints, axes), np.float32)
    turn = (np.pi / 2 * share[:, None, None]).astype(np.float32)  # sine and cosine keep the variance even
    drift = np.cos(turn) * knots.take(before.astype(int), -3) + np.sin(turn) * knots.take(before.astype(int) + 1, -3)
    return pixels + np.float32(std_px / np.sqrt(2)) * (drift + rng.standard_normal(pixels.shape, np.float32))


_OCCLUSION_DURATION_S = (1.0, 2.0)
_SWING_RANGE_RAD, _SWING_RAMP_S = np.radians([25.0, 70.0]), 0.1
_LIMB_CHAINS = [
    (f"{side}_{root}", [f"{side}_{part}" for part in parts])
    for root, *parts in (("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "heel", "toe"))
    for side in SIDES
]


@dataclass(frozen=True)
class OcclusionConfig:
    """Shares of the time, for each arm and leg. `hidden` and `misplaced` befall each view apart, `blocked` all."""

    hidden: float = 0.2
    misplaced: float = 0.1
    blocked: float = 0.0


def add_occlusions(views: Sequence[Keypoints], occlusion: OcclusionConfig, rng: np.random.Generator) -> list[Keypoints]:
    """Of views that share their times. A misplaced limb is swung about its root, and is as confident as before."""
    times, skeleton = views[0].times, views[0].skeleton
    flat = np.stack([view.points @ [1, 1j] for view in views])
    for root, parts in _LIMB_CHAINS:
        joints = skeleton.indices(parts)
        for points in flat:
            roots = points[:, skeleton.index(root)]
            pivots = np.interp(times, times[~np.isnan(roots)], roots[~np.isnan(roots)])[:, None]
            for start, end, chance in _random_intervals(times, rng):
                inside = np.clip(np.minimum(times - start, end - times) / _SWING_RAMP_S, 0, 1)[:, None]
                swing = rng.uniform(*_SWING_RANGE_RAD) * rng.choice([-1, 1])
                if chance < occlusion.hidden:
                    points[:, joints] = np.where(inside > 0, np.nan, points[:, joints])
                elif chance < occlusion.hidden + occlusion.misplaced:
                    points[:, joints] = pivots + (points[:, joints] - pivots) * np.exp(1j * swing * inside)
        for start, end, chance in _random_intervals(times, rng):
            if chance < occlusion.blocked:
                flat[:, np.flatnonzero((times > start) & (times < end))[:, None], joints] = np.nan
    return [
        replace(
            view,
            points=np.where(np.isnan(points)[..., None], np.nan, np.stack([points.real, points.imag], axis=-1)),
            confidence=view.confidence * ~np.isnan(points),
        )
        for view, points in zip(views, flat, strict=True)
    ]


def _random_intervals(times: np.ndarray, rng: np.random.Generator) -> list[tuple[float, float, float]]:
    """The start and end of spells that fill the time, and a chance from 0 to 1 for each."""
    count = int(np.ptp(times) / _OCCLUSION_DURATION_S[0]) + 3
    edges = (
        times[0]
        - _OCCLUSION_DURATION_S[1]
        + np.cumsum(rng.uniform(*_OCCLUSION_DURATION_S, count))
        - rng.uniform(0, _OCCLUSION_DURATION_S[0])
    )
    return list(zip(edges[:-1].tolist(), edges[1:].tolist(), rng.random(count - 1).tolist(), strict=True))
