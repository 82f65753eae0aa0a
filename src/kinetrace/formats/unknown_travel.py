"""Recognises motion whose travel was removed. No format records that, and its steps would pass for a treadmill's."""

from dataclasses import replace

import numpy as np

from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import both_sides
from kinetrace.core.time_series import true_runs

_ROUNDING_M = 1e-4  # The pelvis of someone on a treadmill sways hundreds of times as far.
# A cut moves the person to another place at once, and resampling may spread that over two frames.
_MAX_CUT_FRAMES, _MAX_CUT_FRACTION = 2, 0.2
_MIN_FOOT_SWEEP_M = 0.1


def infer_origin(motion: Motion, zero_is_unknown: bool = True) -> Motion:
    """Sets the origin to "pelvis" if the feet move under a pelvis that keeps exactly one X and Y in each shot.

    With `zero_is_unknown`, a pelvis that stays at X = Y = 0 is enough, whatever the feet do.
    """
    positions = motion.positions[np.isfinite(motion.positions[:, 0, 0]), :, :2]
    if not len(positions):
        return motion
    at_zero = zero_is_unknown and np.abs(positions[:, 0]).max() <= _ROUNDING_M
    feet = positions[:, motion.skeleton.indices(both_sides("ankle", "heel"))] - positions[:, :1]
    feet_move = (np.fmax.reduce(feet) - np.fmin.reduce(feet) > _MIN_FOOT_SWEEP_M).any()
    return replace(motion, origin="pelvis") if at_zero or (feet_move and _is_held(positions[:, 0])) else motion


def _is_held(pelvis: np.ndarray) -> bool:
    """Whether a (T, 2) path changes only by rounding and at cuts."""
    steps = np.diff(pelvis, axis=0)
    moved = np.abs(steps).max(axis=1) > _ROUNDING_M
    only_cuts = moved.mean() < _MAX_CUT_FRACTION and all(r.stop - r.start <= _MAX_CUT_FRAMES for r in true_runs(moved))
    return bool(only_cuts and np.abs(steps[~moved].cumsum(axis=0)).max() < 2 * _ROUNDING_M)
