"""Resamples a fitted motion to another frame rate."""

import numpy as np

from kinetrace.core.geometry import unit_vector, unroll_quaternions
from kinetrace.core.motion import Motion
from kinetrace.core.time_series import interpolate, is_covered, nearest_rows


def resample_motion(motion: Motion, start: float, rate: float) -> Motion:
    """Samples at the times `start + n / rate`, so that motions with the same `start` stay synchronised.

    Gaps in the motion are not filled.
    """
    assert motion.rotations is not None
    first, last = (motion.times[[0, -1]] - start) * rate
    frames = np.arange(np.ceil(first - 1e-6), np.floor(last + 1e-6) + 1, dtype=int)
    frames = frames[is_covered(start + frames / rate, motion.frames, motion.times)]
    frames = frames if len(frames) else np.array([round(first)])
    times = start + frames / rate
    nearest = nearest_rows(times, motion.times)
    positions = interpolate(times, motion.times, motion.positions)
    positions = np.where(np.isnan(positions), motion.positions[nearest], positions)
    rotations = unit_vector(interpolate(times, motion.times, unroll_quaternions(motion.rotations)))
    states, contacts = motion.states[nearest], None if motion.contacts is None else motion.contacts[nearest]
    return Motion(motion.skeleton, frames, times, positions, states, motion.origin, rotations, motion.offsets, contacts)
