"""Simulated errors of 2D keypoints: pixel noise, and limbs that are hidden or misplaced for a second or two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import SIDES

_DRIFT_PERIOD_S = 0.5  # The drift is uncorrelated after this time.
_OCCLUSION_DURATION_S = (1.0, 2.0)
_SWING_RANGE_RAD, _SWING_RAMP_S = np.radians([25.0, 70.0]), 0.1
_LIMB_CHAINS = [
    (f"{side}_{root}", [f"{side}_{part}" for part in parts])
    for root, *parts in (("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "heel", "toe"))
    for side in SIDES
]


def add_pixel_noise(pixels: np.ndarray, rate: float, std_px: float, rng: np.random.Generator) -> np.ndarray:
    """Adds noise with standard deviation `std_px` along each axis to (..., T, J, 2) pixels at `rate` fps.

    Half of the variance is white noise. The other half drifts slowly, so that temporal smoothing cannot remove it.
    """
    if not std_px:
        return pixels
    *batch, length, joints, axes = pixels.shape
    fraction, knot_index = np.modf(rng.random() + np.arange(length) / (_DRIFT_PERIOD_S * rate))
    knots = rng.standard_normal((*batch, int(knot_index[-1]) + 2, joints, axes), np.float32)
    # Sine and cosine weights keep the variance constant.
    phase = (np.pi / 2 * fraction[:, None, None]).astype(np.float32)
    previous = knot_index.astype(int)
    drift = np.cos(phase) * knots.take(previous, -3) + np.sin(phase) * knots.take(previous + 1, -3)
    return pixels + np.float32(std_px / np.sqrt(2)) * (drift + rng.standard_normal(pixels.shape, np.float32))


@dataclass(frozen=True)
class OcclusionConfig:
    """The fractions of time for which each arm and leg is occluded.

    Attributes:
        hidden: the limb is missing, independently in each view.
        misplaced: the limb is in the wrong place, independently in each view.
        blocked: the limb is missing in all views at once.
    """

    hidden: float = 0.2
    misplaced: float = 0.1
    blocked: float = 0.0


def add_occlusions(views: Sequence[Keypoints], occlusion: OcclusionConfig, rng: np.random.Generator) -> list[Keypoints]:
    """Occludes limbs in views that have the same timestamps.

    A misplaced limb is rotated about its shoulder or hip, and keeps its confidence.
    """
    times, skeleton = views[0].times, views[0].skeleton
    complex_points = np.stack([view.points @ [1, 1j] for view in views])
    for root, parts in _LIMB_CHAINS:
        joints = skeleton.indices(parts)
        for points in complex_points:
            roots = points[:, skeleton.index(root)]
            pivots = np.interp(times, times[~np.isnan(roots)], roots[~np.isnan(roots)])[:, None]
            for start, end, draw in _random_intervals(times, rng):
                inside = np.clip(np.minimum(times - start, end - times) / _SWING_RAMP_S, 0, 1)[:, None]
                swing = rng.uniform(*_SWING_RANGE_RAD) * rng.choice([-1, 1])
                if draw < occlusion.hidden:
                    points[:, joints] = np.where(inside > 0, np.nan, points[:, joints])
                elif draw < occlusion.hidden + occlusion.misplaced:
                    points[:, joints] = pivots + (points[:, joints] - pivots) * np.exp(1j * swing * inside)
        for start, end, draw in _random_intervals(times, rng):
            if draw < occlusion.blocked:
                complex_points[:, np.flatnonzero((times > start) & (times < end))[:, None], joints] = np.nan
    return [
        replace(
            view,
            points=np.where(np.isnan(points)[..., None], np.nan, np.stack([points.real, points.imag], axis=-1)),
            confidence=view.confidence * ~np.isnan(points),
        )
        for view, points in zip(views, complex_points, strict=True)
    ]


def _random_intervals(times: np.ndarray, rng: np.random.Generator) -> list[tuple[float, float, float]]:
    """Returns the start, the end and a uniform random number for intervals that cover the times."""
    shortest, longest = _OCCLUSION_DURATION_S
    count = int(np.ptp(times) / shortest) + 3
    edges = times[0] - longest + np.cumsum(rng.uniform(shortest, longest, count)) - rng.uniform(0, shortest)
    return list(zip(edges[:-1].tolist(), edges[1:].tolist(), rng.random(count - 1).tolist(), strict=True))
