"""Keeps a retargeted character's feet from sliding.

With other proportions, the person's joint angles move a planted foot. Moving the whole character cancels that for one
foot. Two planted feet can also drift apart, which small rotations of the pelvis and the legs take up.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from kinetrace.body.retargeting.humanoid import BONE_SIDES, LEG_BONES, Humanoid, leg_length
from kinetrace.body.retargeting.node_motion import NodeMotion
from kinetrace.core.geometry import cross_matrix, rotation_from_vector
from kinetrace.core.time_series import frame_period, interpolate, moving_average, true_runs


@dataclass(frozen=True)
class PlantingConfig:
    """The thresholds and weights of foot planting. A weight is relative to that of keeping a planted point still.

    Attributes:
        max_planted_speed_m_s: a heel or toe in contact is planted if it is slower than this.
        max_planted_range_m: a planted point that stays within this range is taken to be perfectly still.
        sliding_weight: of a foot in contact that has no planted point, as in a slide or on a treadmill.
        max_correction_deg: how far a thigh or shank may be rotated away from the person's.
        max_foot_correction_deg, max_pelvis_correction_deg: the same for a foot and for the pelvis, whose shapes differ
            more between characters. Being short, they are hardly rotated until the legs reach their limit.
        damping: of each step towards those rotations, in leg lengths of drift per radian.
        smoothing_s: the radius of the moving average of those rotations.
        shift_time_constant_s: over which the shift of the whole character is smoothed.
        path_weight: of staying on the person's path.
        height_weight: of giving the lowest planted point the height of the person's.
    """

    max_planted_speed_m_s: float = 0.07
    max_planted_range_m: float = 0.02
    sliding_weight: float = 0.1
    max_correction_deg: float = 1.9
    max_foot_correction_deg: float = 12.0
    max_pelvis_correction_deg: float = 12.0
    damping: float = 0.05
    smoothing_s: float = 0.045
    shift_time_constant_s: float = 0.008
    path_weight: float = 2e-4
    height_weight: float = 0.1
    iterations: int = 16


@dataclass(frozen=True, eq=False)
class SoleSpans:
    """The spans of frames in which the person stands on each heel and toe.

    Attributes:
        labels: (T, 2, 2) the number of each sole point's span, from 0; -1 outside any.
        weights: (T, 2, 2) how firmly the point is held; 0 outside any span.
        targets: (T, 2, 2, 3) the person's points, without their jitter where they are planted.
    """

    labels: np.ndarray
    weights: np.ndarray
    targets: np.ndarray


def find_sole_spans(soles: np.ndarray, times: np.ndarray, contacts: np.ndarray, config: PlantingConfig) -> SoleSpans:
    """Takes the person's (T, 2, 2, 3) sole points in metres, and the (T, 2) contacts of their feet."""
    speeds = np.linalg.norm(np.diff(soles, axis=0), axis=-1) / np.diff(times)[:, None, None]
    in_contact, slowest = (contacts[1:] & contacts[:-1])[..., None], speeds.min(axis=2, keepdims=True)
    planted = in_contact & (speeds < config.max_planted_speed_m_s)
    sliding = in_contact & ~planted.any(axis=2, keepdims=True) & (speeds < slowest + config.max_planted_speed_m_s)
    labels, weights, targets, count = np.full(soles.shape[:3], -1), np.zeros(soles.shape[:3]), soles.copy(), 0
    for intervals, weight in ((sliding, config.sliding_weight), (planted, 1.0)):
        for side, point in np.ndindex(2, 2):
            for run in true_runs(intervals[:, side, point]):
                span = slice(run.start, run.stop + 1), side, point
                labels[span], weights[span], count = count, weight, count + 1
                if intervals is planted and np.linalg.norm(np.ptp(soles[span], axis=0)) < config.max_planted_range_m:
                    targets[span] = soles[span].mean(axis=0)
    labels[weights > 0] = np.unique(labels[weights > 0], return_inverse=True)[1]  # a short slide may be overwritten
    return SoleSpans(labels, weights, targets)


def plant_feet(
    character: Humanoid, motion: NodeMotion, spans: SoleSpans, scale: float, times: np.ndarray, config: PlantingConfig
) -> NodeMotion:
    """Within each span, makes the character's point keep a constant offset from `scale` times the person's."""
    if not spans.weights.any():
        return motion
    solver, hips = _ShiftSolver(spans, frame_period(times), config), character.bones["Hips"]
    nodes = [hips, *(character.bones[side + bone] for side in BONE_SIDES for bone in LEG_BONES)]
    leg_limits = [config.max_correction_deg, config.max_correction_deg, config.max_foot_correction_deg]
    limits = np.radians([config.max_pelvis_correction_deg, *leg_limits, *leg_limits])
    in_stance = np.any(spans.weights, axis=2)
    in_stance = np.column_stack([np.any(in_stance, axis=1), in_stance.repeat(len(LEG_BONES), axis=1)])

    soles, damping = character.locate_soles(motion), (config.damping * leg_length(character)) ** 2 * np.eye(12)
    weights = np.sqrt(spans.weights).reshape(-1, 4, 1).repeat(3, axis=1)
    jacobian = weights * _sole_jacobian(character, motion, soles)
    inverse = (weights * np.linalg.solve(jacobian @ jacobian.mT + damping, jacobian)).mT

    corrections, rotations = np.zeros((len(times), len(nodes), 3)), dict(motion.rotations)
    shift, drift = solver.solve(soles - scale * spans.targets)
    for _ in range(config.iterations):
        corrections -= (inverse @ drift.reshape(-1, 12, 1)).reshape(corrections.shape)
        for node, vectors, limit, stance in zip(nodes, corrections.swapaxes(0, 1), limits, in_stance.T, strict=True):
            vectors[:] = _limit_correction(vectors, limit, stance, times, config)
            rotations[node] = rotation_from_vector(vectors) @ motion.rotations[node]
        soles = character.locate_soles(NodeMotion(rotations, motion.positions))
        shift, drift = solver.solve(soles - scale * spans.targets)
    return NodeMotion(rotations, {hips: motion.positions[hips] + shift})


def _sole_jacobian(character: Humanoid, motion: NodeMotion, soles: np.ndarray) -> np.ndarray:
    """(T, 12, 21) derivatives of the (T, 2, 2, 3) soles by world rotations of the pelvis and of each leg's bones."""
    levers = np.zeros((*soles.shape[:3], 1 + len(BONE_SIDES) * len(LEG_BONES), 3))
    for index, side in enumerate(BONE_SIDES):
        chain = ("Hips", *(side + bone for bone in LEG_BONES))
        joints = [*(motion.locate(character.tree, character.bones[bone])[:, None] for bone in chain), soles[:, index]]
        columns = (0, *(1 + index * len(LEG_BONES) + np.arange(len(LEG_BONES))))
        for column, (start, end) in zip(columns, pairwise(joints), strict=True):
            levers[:, index, :, column] = end - start
    return -cross_matrix(levers).swapaxes(-2, -3).reshape(len(soles), 12, -1)


def _limit_correction(
    vectors: np.ndarray, limit: float, stance: np.ndarray, times: np.ndarray, config: PlantingConfig
) -> np.ndarray:
    """Bounds (T, 3) rotation vectors, interpolates them through the frames without `stance`, and smooths them."""
    if not stance.any():
        return vectors
    bounded = vectors * limit / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), limit)
    return moving_average(interpolate(times, times[stance], bounded[stance]), times, config.smoothing_s)


class _ShiftSolver:
    """Linear least squares for a shift of the whole character in each frame, and an offset for each span."""

    def __init__(self, spans: SoleSpans, period: float, config: PlantingConfig) -> None:
        self._active, frames = spans.weights > 0, len(spans.labels)
        rows, unknowns = np.nonzero(self._active)[0], sparse.eye_array(frames + spans.labels.max() + 1, format="csr")
        shifts, offsets = unknowns[:frames], unknowns[frames + spans.labels[self._active]]
        self._drift = shifts[rows] - offsets
        self._weighted = self._drift.T @ sparse.diags_array(spans.weights[self._active])
        steps = (shifts[1:] - shifts[:-1]) * (config.shift_time_constant_s / period)
        normal = self._weighted @ self._drift + steps.T @ steps + config.path_weight * shifts.T @ shifts
        heights = np.where(self._active, spans.targets[..., 1], np.inf)
        lowest = offsets[heights[self._active] == heights.min(axis=(1, 2))[rows]]
        horizontal, vertical = (splu(m.tocsc()) for m in (normal, normal + config.height_weight * lowest.T @ lowest))
        self._factors = horizontal, vertical, horizontal

    def solve(self, mismatch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (T, 2, 2, 3) points minus their targets, returns the (T, 3) shift and the points' remaining drift."""
        gradient = self._weighted @ mismatch[self._active]
        solution = -np.column_stack([factor.solve(gradient[:, axis]) for axis, factor in enumerate(self._factors)])
        drift = np.zeros_like(mismatch)
        drift[self._active] = mismatch[self._active] + self._drift @ solution
        return solution[: len(mismatch)], drift
