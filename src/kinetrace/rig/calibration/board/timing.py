"""Offsets between two clocks at which a board moves alike for both cameras."""

import numpy as np

from kinetrace.core.geometry import nearest_rotation
from kinetrace.core.time_series import frame_period, interpolate
from kinetrace.rig.calibration.board.adjustment import BoardCamera
from kinetrace.rig.calibration.board.poses import BoardPoses
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.correlation import CrossCorrelator, find_peaks

_STEP_S, _APART_S = 0.05, 0.5
_USUAL_MISS = 0.1  # of the board's radius: how well one camera alone places it
_CANDIDATES = 4


class BoardTrajectory:
    """Points fixed to the board, in one camera's axes, at even steps from the start of its track."""

    def __init__(self, member: BoardCamera, grid: CornerGrid) -> None:
        track = member.track
        poses = BoardPoses.seen_by(member.camera, grid, track.corners)
        # Points on the board's normal are the same whichever way round its corners were numbered.
        fixed = np.array([[0, 0, 1], [0, 0, -1]] + [[1, 0, 0], [-1, 0, 0]] * (not grid.symmetric))
        points = fixed @ poses.rotations.swapaxes(1, 2) + poses.centres[:, None] / grid.radius
        self.start = float(track.times[0])
        steps = np.arange(self.start, track.times[-1] + _STEP_S / 2, _STEP_S)
        points = interpolate(steps, track.times, points)
        # A board at rest matches itself at any offset, so instants count by how fast it moves.
        lag = max(round(2 * frame_period(track.times) / _STEP_S), 1)
        ahead = points[np.minimum(np.arange(len(points)) + lag, len(points) - 1)]
        speeds = np.linalg.norm((ahead - points).mean(axis=1), axis=-1) / (lag * _STEP_S)
        self.weights = np.nan_to_num(np.sqrt(np.minimum(speeds, 1)))
        self.points = np.nan_to_num(points)


def likely_offsets(first: BoardTrajectory, second: BoardTrajectory) -> list[tuple[float, float]]:
    """Seconds to add to the second's times, each with its evidence, the likeliest first.

    At the right offset, one rigid motion takes the second route onto the first. All offsets are tried at once.
    """
    slide, count = CrossCorrelator(len(first.points), len(second.points)), first.points.shape[1]

    def sums(pattern: str, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        weighted = (np.einsum("t,t...->t...", r.weights, values) for r, values in ((first, ours), (second, theirs)))
        return slide.correlate(pattern, *weighted)

    ones = [np.ones(len(route.points)) for route in (first, second)]
    total = np.maximum(sums(",->", *ones), 1e-3)

    means = [sums("pi,->pi", first.points, ones[1]), sums(",pi->pi", ones[0], second.points)]
    squares = [sums("pi,->", first.points**2, ones[1]), sums(",pi->", ones[0], second.points**2)]
    means = [mean / total[:, None, None] for mean in means]
    squares = [square / (total * count) for square in squares]
    spreads = sum(square - (mean.mean(axis=1) ** 2).sum(axis=-1) for square, mean in zip(squares, means, strict=True))
    travel = sum(square - (mean**2).sum(axis=-1).mean(axis=1) for square, mean in zip(squares, means, strict=True))
    mixed = sums("pi,pj->ij", first.points, second.points) / (total * count)[:, None, None]
    mixed -= means[0].mean(axis=1)[:, :, None] * means[1].mean(axis=1)[:, None]
    misses = np.maximum(spreads - 2 * (nearest_rotation(mixed) * mixed).sum(axis=(1, 2)), 0) + _USUAL_MISS**2
    evidence = np.sqrt(total) * np.maximum(np.log(np.maximum(travel, 1e-9) / misses), 0) ** 2 * (total > 1)
    found = [
        at for at in find_peaks(evidence, _CANDIDATES, round(_APART_S / _STEP_S)) if evidence[at] > evidence.max() / 3
    ]
    return [(first.start - second.start + float(slide.lags[at]) * _STEP_S, float(evidence[at])) for at in found]
