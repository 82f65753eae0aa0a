"""Smoothing that is as strong as the noise calls for, and gives way at a landing."""

import numpy as np

from kinetrace.body.banded import Chain, apply_stencils, difference_stencils
from kinetrace.core.timeline import white_noise

_JERK = 1500.0  # (m/s^3)^2 s: how much ordinary movement jerks. At 5 mm of noise it cuts off near 6 Hz
_STIFFEST = 1e9  # against the data's weight of 1, beyond which the equations lose their precision


def smoothed(positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J, 3) metres with little jerk. Free fall has none, and a sudden one is let through, as an impact."""
    if len(times) < 5:
        return positions
    stencils = difference_stencils(times, 3)
    span = (times[3:] - times[:-3]) / 3
    result = positions.copy()
    for joint, path in enumerate(positions.swapaxes(0, 1)):
        noise, usual = white_noise(path), np.ones(len(span))
        for _ in range(3):
            stiffness = np.minimum(noise**2 * span / _JERK * usual, _STIFFEST / (stencils**2).sum(axis=1))
            chain = Chain(len(times), 1, 3, sides=3)
            chain.add(np.ones((len(times), 1)), np.ones((len(times), 1, 1)), path[:, None])
            chain.add(stencils, stiffness[:, None, None])
            result[:, joint] = chain.solve()[:, 0]
            jerk = (apply_stencils(stencils, result[:, joint]) ** 2).sum(axis=1)
            usual = 1 / (1 + jerk * np.maximum(span, 1 / 60) / (4 * _JERK))
    return result
