"""Fits a long track in overlapping windows, so that the solvers' memory does not grow with its length."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kinetrace.core.geometry import unit_vector, unroll_quaternions
from kinetrace.core.motion import Motion
from kinetrace.core.time_series import apply_in_windows, overlapping_windows

_FADE_S = 2.0  # A foot that is planted across a seam is pinned at a slightly different place in each window.


def fit_in_windows(
    fit_rows: Callable[[slice], tuple[Motion, np.ndarray]], times: np.ndarray
) -> tuple[Motion, np.ndarray]:
    """Joins the results of `fit_rows`: a motion with all those rows, and the (T, J, 3) joints that it started from."""
    if len(windows := overlapping_windows(times)) == 1:
        return fit_rows(slice(None))
    seams, previous = iter(times[[window.own.start for window in windows]]), list[Motion]()

    def fit_window(rows: slice) -> dict[str, np.ndarray]:
        (motion, initial), seam_s = fit_rows(rows), next(seams)
        previous[:] = [motion := _fade_in(previous[0], motion, seam_s) if previous else motion]
        arrays = {name: getattr(motion, name) for name in ("frames", *Motion.PER_FRAME)}
        return {name: array for name, array in arrays.items() if array is not None} | {"initial": initial}

    joined = apply_in_windows(fit_window, times)
    initial, rotations = joined.pop("initial"), joined["rotations"]
    for joint in range(rotations.shape[1]):
        rotations[:, joint] = unroll_quaternions(rotations[:, joint])
    return replace(previous[0], times=times, **joined), initial  # type: ignore[arg-type]


def _fade_in(earlier: Motion, later: Motion, seam_s: float) -> Motion:
    """Returns `later`, blended so that it equals `earlier` at the seam."""
    assert earlier.rotations is not None and later.rotations is not None
    _, old, new = np.intersect1d(earlier.frames, later.frames, return_indices=True)
    share = np.clip(1 - (later.times[new] - seam_s) / _FADE_S, 0, 1)[:, None, None]
    positions, rotations = later.positions.copy(), later.rotations.copy()
    positions[new] += share * (earlier.positions[old] - positions[new])
    signs = np.copysign(1, (earlier.rotations[old] * rotations[new]).sum(axis=-1, keepdims=True))
    rotations[new] = unit_vector(rotations[new] + share * (signs * earlier.rotations[old] - rotations[new]))
    return replace(later, positions=positions, rotations=rotations)
