"""A 2D model's errors at their plainest, for lifters that are trained or measured on true pixels."""

import numpy as np

DRIFT_S = 0.5  # the drift has wholly changed after this long


def noisy(pixels: np.ndarray, rate: float, spread: float, rng: np.random.Generator) -> np.ndarray:
    """(..., T, J, 2) pixels at `rate` frames/s, off by `spread` pixels along each axis, as a standard deviation.

    Half of the variance is white. The other half drifts, so that smoothing over time cannot remove it.
    """
    if not spread:
        return pixels
    *batch, length, joints, axes = pixels.shape
    share, before = np.modf(rng.random() + np.arange(length) / (DRIFT_S * rate))
    knots = rng.standard_normal((*batch, int(before[-1]) + 2, joints, axes), np.float32)
    turn = (np.pi / 2 * share[:, None, None]).astype(np.float32)  # sine and cosine keep the variance even
    drift = np.cos(turn) * knots.take(before.astype(int), -3) + np.sin(turn) * knots.take(before.astype(int) + 1, -3)
    return pixels + np.float32(spread / np.sqrt(2)) * (drift + rng.standard_normal(pixels.shape, np.float32))
