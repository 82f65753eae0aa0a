"""The epipolar error between two views' tracks of one person, as a function of the offset between their clocks."""

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import cross_matrix
from kinetrace.core.time_series import frame_period
from kinetrace.rig.correlation import interpolate_peak
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.motion_correlation import MIN_OVERLAP_S

SHARPNESS_RADIUS_S = 0.2  # how far to either side of an offset its error is compared
_SEARCH_RADIUS_S = 0.1
_MAX_SAMPLE_TIMES = 120
_MIN_CORRESPONDENCES = 60
_CAUCHY_SCALE = 0.012  # a typical epipolar distance, as a fraction of the person's size
_DERIVATIVE_STEP_S = 1 / 30
_WARP_BIN_S = 0.4


class EpipolarPair:
    """Two tracks, sampled at times of the first at which both are present.

    Args:
        posed: whether the tracks' cameras have known extrinsics. If not, a fundamental matrix is fitted at each offset.
        offset: the approximate seconds to add to the second track's times, which decides the overlap.
        segment: the part of the overlap to use, as fractions of it.
    """

    def __init__(
        self, first: LiftedTrack, second: LiftedTrack, posed: bool, offset: float, segment: tuple[float, float] = (0, 1)
    ) -> None:
        times = first.times[second.present(first.times - offset)]
        times = times[round(segment[0] * len(times)) : round(segment[1] * len(times))]
        self.duration_s, self.mean_time = (float(np.ptp(times)), float(times.mean())) if len(times) else (0.0, 0.0)
        self._times = times[:: -(-max(len(times), 1) // _MAX_SAMPLE_TIMES)]
        self._first, self._first_pixels, self._second = first, first.at(self._times), second
        self._extents = first.extent, second.extent
        self._fundamental = _fundamental_from_cameras(first.camera, second.camera) if posed else None

    def error(self, offset: float) -> float:
        """The robust mean Sampson distance, as a fraction of the person's size; inf with too few correspondences."""
        first, second = self._first_pixels, self._second.at(self._times - offset)
        both = ~np.isnan(first + second)[..., 0]
        if both.sum() < _MIN_CORRESPONDENCES or self.duration_s < 0.8 * MIN_OVERLAP_S:
            return np.inf
        distances = _sampson(*self._normalise(first[both], second[both]))[0]
        return float(_CAUCHY_SCALE * np.sqrt(np.expm1(np.log1p((distances / _CAUCHY_SCALE) ** 2).mean())))

    def refine(self, offset: float) -> tuple[float, float]:
        """The nearby offset of least error, to a fraction of a frame, and the sharpness of that minimum.

        The sharpness is the error `SHARPNESS_RADIUS_S` away, on the better side, divided by the least error.
        """
        period = min(frame_period(self._first.times), frame_period(self._second.times))
        for step in (_SEARCH_RADIUS_S / 3, float(np.clip(period / 2, 1 / 240, 1 / 60))):
            offsets = offset + step * np.arange(-3, 4)
            errors = np.array([self.error(candidate) for candidate in offsets])
            offset = float(offsets[0] + step * interpolate_peak(errors**2, int(errors.argmin())))
        beside = min(self.error(offset + sign * SHARPNESS_RADIUS_S) for sign in (-1, 1))
        return offset, float(np.nan_to_num(beside / max(float(errors.min()), 1e-6), nan=1.0, posinf=1e6))

    def time_warp(self, offset: float) -> tuple[float, float]:
        """Fits a separate offset to each short time bin, to first order.

        Returns the fraction of the squared error that those offsets explain, and their RMS deviation in seconds.
        """
        before, now, after = (self._second.at(self._times - offset + sign * _DERIVATIVE_STEP_S) for sign in (-1, 0, 1))
        both = ~np.isnan(self._first_pixels + before + now + after)[..., 0]
        if both.sum() < _MIN_CORRESPONDENCES:
            return 0.0, 0.0
        fundamental, first, second = self._normalise(self._first_pixels[both], now[both])
        motion = np.pad((after - before)[both] / self._extents[1] / 2, ((0, 0), (0, 1)))
        residuals, later = (_sampson(fundamental, first, second + steps * motion)[0] for steps in (0, 1))
        slopes, weights = (later - residuals) / _DERIVATIVE_STEP_S, 1 / (1 + (residuals / (2 * _CAUCHY_SCALE)) ** 2)
        bins = ((self._times[np.nonzero(both)[0]] - self._times[0]) / _WARP_BIN_S).astype(int)
        gradients, curvatures = (np.bincount(bins, weights * slopes * factor) + 1e-12 for factor in (residuals, slopes))
        explained = max((gradients**2 / curvatures).sum() - gradients.sum() ** 2 / curvatures.sum(), 0)
        return float(explained / (weights @ residuals**2 + 1e-12)), float(np.sqrt(explained / curvatures.sum()))

    def _normalise(self, *pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Centres both views' (N, 2) pixels and divides them by the person's size.

        Returns the fundamental matrix for those coordinates, and both views' (N, 3) homogeneous points.
        """
        centres = [points.mean(axis=0) for points in pixels]
        first, second = (
            np.column_stack([(points - centre) / extent, np.ones(len(points))])
            for points, centre, extent in zip(pixels, centres, self._extents, strict=True)
        )
        if self._fundamental is None:
            return _fit_fundamental(first, second), first, second
        to_pixels = [
            np.array([[e, 0, c[0]], [0, e, c[1]], [0, 0, 1]]) for c, e in zip(centres, self._extents, strict=True)
        ]
        return to_pixels[1].T @ self._fundamental @ to_pixels[0], first, second


def _fundamental_from_cameras(first: Camera, second: Camera) -> np.ndarray:
    relative = second.relative_to(first)
    essential = cross_matrix(relative.translation) @ relative.rotation
    return np.linalg.inv(second.matrix).T @ essential @ np.linalg.inv(first.matrix)


def _sampson(fundamental: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) signed Sampson distances of (N, 3) homogeneous points, and the (N,) gradient norms of their errors."""
    second_lines, first_lines = first @ fundamental.T, second @ fundamental
    norms = np.sqrt((second_lines[:, :2] ** 2 + first_lines[:, :2] ** 2) @ np.ones(2)) + 1e-15
    return np.einsum("ni,ni->n", second, second_lines) / norms, norms


def _fit_fundamental(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Taubin's fit, reweighted against outliers. The eight-point algorithm is biased for points in a small region."""
    terms = (second[:, :, None] * first[:, None]).reshape(-1, 9)[:, :8]
    weights, point_covariance = np.ones(len(first)), np.diag([1.0, 1, 0])
    for iterations_left in reversed(range(4)):
        mean = weights @ terms / weights.sum()
        scatter = ((terms - mean) * weights[:, None]).T @ (terms - mean)
        first_moments, second_moments = ((points * weights[:, None]).T @ points for points in (first, second))
        noise = (np.kron(point_covariance, first_moments) + np.kron(second_moments, point_covariance))[:8, :8]
        whitening = np.linalg.inv(np.linalg.cholesky(noise + 1e-9 * np.trace(noise) * np.eye(8)))
        solution = whitening.T @ np.linalg.eigh(whitening @ scatter @ whitening.T)[1][:, 0]
        fundamental = np.append(solution, -mean @ solution).reshape(3, 3)
        if not iterations_left:
            break
        distances, norms = _sampson(fundamental, first, second)
        weights = 1 / (1 + (distances / _CAUCHY_SCALE) ** 2) / np.maximum(norms / np.median(norms), 0.5) ** 2
    return fundamental
