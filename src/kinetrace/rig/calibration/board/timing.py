"""Candidate clock offsets between two cameras, from the board's 3D trajectory in each."""

import numpy as np

from kinetrace.core.geometry import nearest_rotation
from kinetrace.core.time_series import frame_period, interpolate
from kinetrace.rig.calibration.board.adjustment import BoardCamera, BoardPoses
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.correlation import CrossCorrelator, find_peaks

_STEP_S = 0.05
_MIN_PEAK_DISTANCE_S = 0.5
_PNP_SIGMA_RADII = 0.1  # the error of the board's position from one camera, in board radii
_MAX_CANDIDATES = 4


class BoardTrajectory:
    """(T, P, 3) `points` fixed to the board, in board radii in one camera's frame, sampled evenly from `start`."""

    def __init__(self, view: BoardCamera, grid: CornerGrid) -> None:
        track = view.track
        poses = BoardPoses.from_corners(view.camera, grid, track.corners)
        # Points on the board's normal do not depend on how a symmetric board's corners were numbered.
        on_board = np.array([[0, 0, 1], [0, 0, -1]] + [[1, 0, 0], [-1, 0, 0]] * (not grid.symmetric))
        points = on_board @ poses.rotations.swapaxes(1, 2) + poses.centres[:, None] / grid.radius
        self.start = float(track.times[0])
        times = np.arange(self.start, track.times[-1] + _STEP_S / 2, _STEP_S)
        points = interpolate(times, track.times, points)
        # A board at rest matches itself at any offset, so samples are weighted by its speed.
        lag = max(round(2 * frame_period(track.times) / _STEP_S), 1)
        later = points[np.minimum(np.arange(len(points)) + lag, len(points) - 1)]
        speeds = np.linalg.norm((later - points).mean(axis=1), axis=-1) / (lag * _STEP_S)
        self.weights = np.nan_to_num(np.sqrt(np.minimum(speeds, 1)))
        self.points = np.nan_to_num(points)


def candidate_offsets(first: BoardTrajectory, second: BoardTrajectory) -> list[tuple[float, float]]:
    """Seconds to add to the second camera's times, each with its evidence, the strongest first.

    At the right offset, one rigid transform maps the second trajectory onto the first. The Procrustes residual is
    computed for all offsets at once, by cross-correlation.
    """
    correlator, count = CrossCorrelator(len(first.points), len(second.points)), first.points.shape[1]

    def sums(subscripts: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        weighted = (np.einsum("t,t...->t...", side.weights, values) for side, values in ((first, a), (second, b)))
        return correlator.correlate(subscripts, *weighted)

    ones = [np.ones(len(trajectory.points)) for trajectory in (first, second)]
    total = np.maximum(sums(",->", *ones), 1e-3)

    means = [sums("pi,->pi", first.points, ones[1]), sums(",pi->pi", ones[0], second.points)]
    squares = [sums("pi,->", first.points**2, ones[1]), sums(",pi->", ones[0], second.points**2)]
    means = [mean / total[:, None, None] for mean in means]
    squares = [square / (total * count) for square in squares]
    variance = sum(square - (mean.mean(axis=1) ** 2).sum(axis=-1) for square, mean in zip(squares, means, strict=True))
    motion = sum(square - (mean**2).sum(axis=-1).mean(axis=1) for square, mean in zip(squares, means, strict=True))
    covariance = sums("pi,pj->ij", first.points, second.points) / (total * count)[:, None, None]
    covariance -= means[0].mean(axis=1)[:, :, None] * means[1].mean(axis=1)[:, None]
    residual = np.maximum(variance - 2 * (nearest_rotation(covariance) * covariance).sum(axis=(1, 2)), 0)
    signal_to_noise = np.maximum(motion, 1e-9) / (residual + _PNP_SIGMA_RADII**2)
    evidence = np.sqrt(total) * np.maximum(np.log(signal_to_noise), 0) ** 2 * (total > 1)
    return [
        (first.start - second.start + float(correlator.lags[peak]) * _STEP_S, float(evidence[peak]))
        for peak in find_peaks(evidence, _MAX_CANDIDATES, round(_MIN_PEAK_DISTANCE_S / _STEP_S))
        if evidence[peak] > evidence.max() / 3
    ]
