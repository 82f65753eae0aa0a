"""Makes a fitted body obey the keypoints that the user placed or hid.

The fit is robust and smooth, so by itself it would treat a keypoint that was moved in a few frames as an outlier.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.observations import NormalEquations, Points2D, Points3D, RowSelection
from kinetrace.body.ik.solver import IkSolver
from kinetrace.core.geometry import unroll_quaternions
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import frame_period, nearest_rows
from kinetrace.lift.preprocessing import source_keypoints

PLACEMENT_TOLERANCE_M = 0.015  # nobody places a joint more exactly, so a smaller miss is left to the smooth fit
_PLACED_SIGMA_M, _FITTED_SIGMA_M = 0.003, 0.03
_STEPS = 8


@dataclass(frozen=True, eq=False)
class _PlacedPoints(Points2D):
    """Keypoints that are never outliers. The loss is squared, in the part of the distance beyond the tolerance."""

    def linearize(self, equations: NormalEquations, rows: RowSelection) -> None:
        residuals, rays = self.residuals(equations.positions, rows)
        distances = np.linalg.norm(residuals, axis=-1, keepdims=True)
        excess = 1 - PLACEMENT_TOLERANCE_M / np.maximum(distances, PLACEMENT_TOLERANCE_M)
        weights = np.asfortranarray(self.weights[rows])
        equations.add_position_residuals(weights, residuals * excess)
        equations.position_hessian -= np.einsum("tj,tja,tjb->tjab", weights, rays, rays, order="F")


def enforce_edits(fit: BodyFit, tracks: Sequence[Keypoints], clock_offsets: Sequence[float] = (0.0,)) -> BodyFit:
    """Moves each placed joint onto its keypoint's ray, and makes a hidden joint unseen unless another view shows it.

    Args:
        tracks, clock_offsets: the person's keypoints in each of `fit.views`, and the seconds to add to their times.
    """
    if all(track.edited is None for track in tracks):
        return fit
    motion = fit.motion
    flags = [_flag_joints(track, motion.times - offset) for track, offset in zip(tracks, clock_offsets, strict=True)]
    edited, present = np.swapaxes(flags, 0, 1)
    positions, rotations = (array.copy() for array in fit.pose)

    missed = [
        placed & (view.weights > 0) & (np.linalg.norm(view.residuals(positions)[0], axis=-1) > PLACEMENT_TOLERANCE_M)
        for view, placed in zip(fit.views, edited & present, strict=True)
    ]
    if len(rows := np.flatnonzero(np.any(missed, axis=(0, 2)))):
        placed_points = [
            _PlacedPoints(
                view.camera, view.pixels[rows], joints[rows] / _PLACED_SIGMA_M**2, view.path and view.path.take(rows)
            )
            for view, joints in zip(fit.views, missed, strict=True)
        ]
        fitted = Points3D(positions[rows], np.full((len(rows), len(BODY)), _FITTED_SIGMA_M**-2), robust=False)
        solver = IkSolver(fit.offsets, positions[rows], rotations[rows])
        solver.solve([fitted, *placed_points], _STEPS)
        positions[rows], rotations[rows] = solver.positions, solver.rotations
        for joint in range(len(BODY)):
            rotations[:, joint] = unroll_quaternions(rotations[:, joint])

    states = np.where(edited.any(axis=0) & ~present.any(axis=0), State.UNSEEN, motion.states).astype(np.uint8)
    positions[states == State.UNSEEN] = np.nan
    return replace(fit, motion=replace(motion, positions=positions, rotations=rotations, states=states))


def _flag_joints(track: Keypoints, times: np.ndarray) -> np.ndarray:
    """(2, T, J) whether each joint of `BODY` is edited at these times, and whether it has a keypoint."""
    flags = np.zeros((2, len(times), len(BODY)), bool)
    if not len(track.frames):
        return flags
    rows = nearest_rows(times, track.times)
    period = max(frame_period(times), frame_period(track.times))
    in_view = np.abs(track.times[rows] - times) < 0.6 * period
    for joint, name in enumerate(BODY.joints):
        if sources := source_keypoints(name, track.skeleton):
            flags[0, :, joint] = track.edited_or_blank[:, sources][rows].any(axis=1) & in_view
            flags[1, :, joint] = (track.confidence[:, sources][rows] > 0).all(axis=1) & in_view
    return flags
