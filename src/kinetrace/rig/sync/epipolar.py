"""How well two views' keypoints can be the same points, at a given offset between their clocks."""

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import cross_matrix
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.motion_correlation import LEAST_OVERLAP_S

_INSTANTS, _FEWEST_POINTS = 120, 60
_USUAL = 0.012  # of the body's extent: how far a keypoint is from its twin's line
_GLIMPSE_S, _MOMENT_S = 1 / 30, 0.4


class EpipolarPair:
    """Two trails, compared at instants of the first. Without `posed` cameras, the likeliest geometry is fitted."""

    def __init__(
        self, first: LiftedTrack, second: LiftedTrack, posed: bool, offset: float, part: tuple[float, float] = (0, 1)
    ) -> None:
        shared = first.times[second.present(first.times - offset)]
        shared = shared[round(part[0] * len(shared)) : round(part[1] * len(shared))]
        self.seconds, self.middle = (float(np.ptp(shared)), float(shared.mean())) if len(shared) else (0.0, 0.0)
        self._instants = shared[:: -(-max(len(shared), 1) // _INSTANTS)]
        self._first, self._second = first.at(self._instants), second
        self._extents = first.extent, second.extent
        self._known = _fundamental(first.camera, second.camera) if posed else None

    def error(self, offset: float) -> float:
        """How far a keypoint usually is from its twin's line, as a share of the body; inf if few are shared."""
        sides = self._first, self._second.at(self._instants - offset)
        both = ~np.isnan(sides[0] + sides[1])[..., 0]
        if both.sum() < _FEWEST_POINTS or self.seconds < 0.8 * LEAST_OVERLAP_S:
            return np.inf
        distances = _sampson(*self._geometry(sides[0][both], sides[1][both]))[0]
        return float(_USUAL * np.sqrt(np.expm1(np.log1p((distances / _USUAL) ** 2).mean())))

    def unevenness(self, offset: float) -> tuple[float, float]:
        """If each moment had an offset of its own: the share of the misfit that would go, and their RMS seconds."""
        before, now, after = (self._second.at(self._instants - offset + way * _GLIMPSE_S) for way in (-1, 0, 1))
        both = ~np.isnan(self._first + before + now + after)[..., 0]
        if both.sum() < _FEWEST_POINTS:
            return 0.0, 0.0
        fundamental, ours, theirs = self._geometry(self._first[both], now[both])
        moves = np.pad((after - before)[both] / self._extents[1] / 2, ((0, 0), (0, 1)))
        misses, later = (_sampson(fundamental, ours, theirs + way * moves)[0] for way in (0, 1))
        speeds, weights = (later - misses) / _GLIMPSE_S, 1 / (1 + (misses / (2 * _USUAL)) ** 2)
        moments = ((self._instants[np.nonzero(both)[0]] - self._instants[0]) / _MOMENT_S).astype(int)
        pulls, holds = (np.bincount(moments, weights * speeds * other) + 1e-12 for other in (misses, speeds))
        gain = max((pulls**2 / holds).sum() - pulls.sum() ** 2 / holds.sum(), 0)
        return float(gain / (weights @ misses**2 + 1e-12)), float(np.sqrt(gain / holds.sum()))

    def _geometry(self, *sides: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fundamental matrix and both sides' (N, 3) points, in shares of the body, from their (N, 2) pixels."""
        centres = [side.mean(axis=0) for side in sides]
        ours, theirs = (
            np.column_stack([(side - centre) / extent, np.ones(len(side))])
            for side, centre, extent in zip(sides, centres, self._extents, strict=True)
        )
        if self._known is None:
            return _fitted(ours, theirs), ours, theirs
        to_pixels = [
            np.array([[e, 0, c[0]], [0, e, c[1]], [0, 0, 1]]) for c, e in zip(centres, self._extents, strict=True)
        ]
        return to_pixels[1].T @ self._known @ to_pixels[0], ours, theirs


def _fundamental(first: Camera, second: Camera) -> np.ndarray:
    relative = second.relative_to(first)
    essential = cross_matrix(relative.translation) @ relative.rotation
    return np.linalg.inv(second.matrix).T @ essential @ np.linalg.inv(first.matrix)


def _sampson(fundamental: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) distances for (N, 3) homogeneous points, and (N,) what their algebraic errors were divided by."""
    their_lines, our_lines = ours @ fundamental.T, theirs @ fundamental
    slopes = np.sqrt((their_lines[:, :2] ** 2 + our_lines[:, :2] ** 2) @ np.ones(2)) + 1e-15
    return np.einsum("ni,ni->n", theirs, their_lines) / slopes, slopes


def _fitted(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """By Taubin's fit, reweighted against outliers. The eight-point one is biased for points that fill little."""
    terms = (theirs[:, :, None] * ours[:, None]).reshape(-1, 9)[:, :8]
    weights, level = np.ones(len(ours)), np.diag([1.0, 1, 0])
    for rounds_left in reversed(range(4)):
        mean = weights @ terms / weights.sum()
        scatter = ((terms - mean) * weights[:, None]).T @ (terms - mean)
        our_moments, their_moments = ((side * weights[:, None]).T @ side for side in (ours, theirs))
        noise = (np.kron(level, our_moments) + np.kron(their_moments, level))[:8, :8]
        whitening = np.linalg.inv(np.linalg.cholesky(noise + 1e-9 * np.trace(noise) * np.eye(8)))
        solution = whitening.T @ np.linalg.eigh(whitening @ scatter @ whitening.T)[1][:, 0]
        fundamental = np.append(solution, -mean @ solution).reshape(3, 3)
        if not rounds_left:
            break
        distances, slopes = _sampson(fundamental, ours, theirs)
        weights = 1 / (1 + (distances / _USUAL) ** 2) / np.maximum(slopes / np.median(slopes), 0.5) ** 2
    return fundamental
