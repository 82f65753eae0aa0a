"""Keeps a retargeted character's feet from sliding.

With other proportions, the person's joint angles move a planted foot. Moving the whole character cancels that for one
foot. Two planted feet can also drift apart, which small rotations of the legs take up.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from kinetrace.body.retargeting.humanoid import BONE_SIDES, LEG_BONES, Humanoid, leg_length
from kinetrace.body.retargeting.node_motion import NodeMotion
from kinetrace.core.geometry import cross_matrix, rotation_from_vector
from kinetrace.core.time_series import frame_period, interpolate, moving_average, true_runs


@dataclass(frozen=True)
class PlantingConfig:
    """The thresholds and weights of foot planting.

    Attributes:
        max_pivot_speed_m_s: a foot in contact stands on the slower of its heel and toe, and on the other too unless
            that is faster by this much.
        max_correction_deg: how far a thigh, shank or foot may be rotated away from the person's.
        damping: of those rotations. It is the drift, in leg lengths, that costs as much as a radian.
        smoothing_s: the radius of the moving average of those rotations.
        shift_time_constant_s: over which the shift of the whole character is smoothed.
        path_weight: of staying on the person's path, relative to keeping a planted point still.
        height_weight: of giving the lowest planted point the height of the person's, on the same scale.
    """

    max_pivot_speed_m_s: float = 0.1
    max_correction_deg: float = 1.9
    damping: float = 0.1
    smoothing_s: float = 0.05
    shift_time_constant_s: float = 0.015
    path_weight: float = 2e-4
    height_weight: float = 0.3
    iterations: int = 6


def find_planted_intervals(
    soles: np.ndarray, times: np.ndarray, contacts: np.ndarray, config: PlantingConfig
) -> np.ndarray:
    """(T - 1, 2, 2) whether each of the (T, 2, 2, 3) sole points, in metres, is planted from one frame to the next."""
    speeds = np.linalg.norm(np.diff(soles, axis=0), axis=-1) / np.diff(times)[:, None, None]
    is_pivot = speeds <= speeds.min(axis=2, keepdims=True) + config.max_pivot_speed_m_s
    return is_pivot & (contacts[1:] & contacts[:-1])[..., None]


def plant_feet(
    character: Humanoid,
    motion: NodeMotion,
    targets: np.ndarray,
    planted: np.ndarray,
    times: np.ndarray,
    config: PlantingConfig,
) -> NodeMotion:
    """Makes each planted sole point keep a constant offset from its target.

    The (T, 2, 2, 3) `targets` are the person's points at the character's scale. So a foot is still where theirs is,
    and moves with a treadmill's belt or in a real slide.
    """
    if not planted.any():
        return motion
    solver, hips = _ShiftSolver(planted, targets, frame_period(times), config), character.bones["Hips"]
    legs = [[character.bones[side + bone] for bone in LEG_BONES] for side in BONE_SIDES]
    soles = character.locate_soles(motion)
    jacobians = [_leg_jacobian(character, motion, leg, soles[:, side]) for side, leg in enumerate(legs)]
    jacobians = [
        jacobian * solver.active[:, side].repeat(3, axis=1)[..., None] for side, jacobian in enumerate(jacobians)
    ]
    damping = (config.damping * leg_length(character)) ** 2 * np.eye(6)
    inverses = [np.linalg.solve(jacobian @ jacobian.mT + damping, jacobian).mT for jacobian in jacobians]

    corrections, rotations = np.zeros((len(BONE_SIDES), len(times), len(LEG_BONES), 3)), dict(motion.rotations)
    shift, drift = solver.solve(soles - targets)
    for _ in range(config.iterations):
        for side, leg in enumerate(legs):
            step = inverses[side] @ drift[:, side].reshape(-1, 6, 1)
            wanted = corrections[side] - step.reshape(corrections[side].shape)
            corrections[side] = _limit_corrections(wanted, np.any(solver.active[:, side], axis=1), times, config)
            for node, vectors in zip(leg, corrections[side].swapaxes(0, 1), strict=True):
                rotations[node] = rotation_from_vector(vectors) @ motion.rotations[node]
        shift, drift = solver.solve(character.locate_soles(NodeMotion(rotations, motion.positions)) - targets)
    return NodeMotion(rotations, {hips: motion.positions[hips] + shift})


def _leg_jacobian(character: Humanoid, motion: NodeMotion, leg: list[int], sole: np.ndarray) -> np.ndarray:
    """(T, 6, 9) derivatives of the (T, 2, 3) heel and toe by the rotation vectors of the thigh, shank and foot."""
    hip, knee, ankle = (motion.locate(character.tree, node)[:, None] for node in leg)
    levers = np.broadcast_arrays(knee - hip, ankle - knee, sole - ankle)
    return np.concatenate([-cross_matrix(lever) for lever in levers], axis=-1).reshape(-1, 6, 9)


def _limit_corrections(
    vectors: np.ndarray, stance: np.ndarray, times: np.ndarray, config: PlantingConfig
) -> np.ndarray:
    """Bounds (T, 3, 3) rotation vectors, interpolates them through the frames without `stance`, and smooths them."""
    if not stance.any():
        return vectors
    limit = np.radians(config.max_correction_deg)
    bounded = vectors * limit / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), limit)
    return moving_average(interpolate(times, times[stance], bounded[stance]), times, config.smoothing_s)


class _ShiftSolver:
    """Linear least squares for a shift of the whole character in each frame, and an offset for each planted span.

    Attributes:
        active: (T, 2, 2) whether each sole point is planted in each frame.
    """

    def __init__(self, planted: np.ndarray, targets: np.ndarray, period: float, config: PlantingConfig) -> None:
        frames, spans, count = len(targets), np.full(targets.shape[:3], -1), 0
        for point in np.ndindex(2, 2):
            for run in true_runs(planted[:, *point]):
                spans[run.start : run.stop + 1, *point] = count
                count += 1
        self.active = spans >= 0
        rows, unknowns = np.nonzero(self.active)[0], sparse.eye_array(frames + count, format="csr")
        shifts, offsets = unknowns[:frames], unknowns[frames + spans[self.active]]
        self._drift = shifts[rows] - offsets
        steps = (shifts[1:] - shifts[:-1]) * (config.shift_time_constant_s / period)
        normal = self._drift.T @ self._drift + steps.T @ steps + config.path_weight * shifts.T @ shifts
        heights = np.where(self.active, targets[..., 1], np.inf)
        lowest = offsets[heights[self.active] == heights.min(axis=(1, 2))[rows]]
        horizontal, vertical = (splu(m.tocsc()) for m in (normal, normal + config.height_weight * lowest.T @ lowest))
        self._factors = horizontal, vertical, horizontal

    def solve(self, mismatch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (T, 2, 2, 3) points minus their targets, returns the (T, 3) shift and the points' remaining drift."""
        gradient = self._drift.T @ mismatch[self.active]
        solution = -np.column_stack([factor.solve(gradient[:, axis]) for axis, factor in enumerate(self._factors)])
        drift = np.zeros_like(mismatch)
        drift[self.active] = mismatch[self.active] + self._drift @ solution
        return solution[: len(mismatch)], drift
