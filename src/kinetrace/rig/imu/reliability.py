"""Estimates each sensor's error over time, from the part of its residuals that the cameras' error does not explain."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.time_series import moving_average
from kinetrace.rig.imu.calibration import ImuGroupCalibration
from kinetrace.rig.imu.segments import LONG_AXES, REFERENCE_AXES, SAMPLE_RATE_HZ, SegmentOrientations

# The candidates for a sensor's standard deviation about one axis. A sensor that needs a larger one is not used.
_CANDIDATE_SIGMAS_RAD = np.radians(np.geomspace(4.5, 18.0, 11))
_GOOD_SIGMA_RAD = np.radians(6.5)
_MAX_CAMERA_SIGMA_RAD = np.radians(15.0)  # less accurate cameras cannot assess a sensor
# Of well-observed time. It is longer than the cameras usually stay wrong, so the sensor wins a brief disagreement.
_WINDOW_RADIUS_S = 3.0
_CHI_SQUARED_MEDIANS = {1: 0.455, 2: 1.386}  # by degrees of freedom
_MIN_INLIER_FRACTION = 0.45
_LOCAL_TOLERANCE = 2.0  # within one window, an inlier's chi-squared may be this many medians
_MOVEMENT_LAG_S, _LARGE_MOVEMENT_RAD = 0.45, 0.6  # the latter is far above the noise
_MAX_TWIST_MOUNTING_SIGMA_RAD = np.radians(8.0)


@dataclass(frozen=True, eq=False)
class SensorReliability:
    """How well one sensor agrees with the cameras, at the T times of `SegmentOrientations`.

    Attributes:
        swing_sigmas, twist_sigmas: (T,) radians; infinite where the sensor must not be used.
        valid: (T,) whether the sensor was recording and the person was in view.
        error: the median angle in radians between the segment's direction by the sensor and by the cameras.
        similarity: of the sensor's movements to the segment's, from 0 to 1.
        movement: how much movement the similarity is based on, in squared radians times seconds.
        relative_errors: (N,) for each sample of a large movement, the difference from the segment's, over its size.
        twist_known: whether the cameras showed how the sensor is mounted about the segment's long axis.
    """

    swing_sigmas: np.ndarray
    twist_sigmas: np.ndarray
    valid: np.ndarray
    error: float
    similarity: float
    movement: float
    relative_errors: np.ndarray
    twist_known: bool

    @property
    def weight(self) -> float:
        """The mean of `weights`."""
        return float(self.weights[self.valid].mean()) if self.valid.any() else 0.0

    @property
    def weights(self) -> np.ndarray:
        """(T,) as fractions of a good sensor's weight."""
        return np.minimum((_GOOD_SIGMA_RAD / self.swing_sigmas) ** 2, 1)


def assess_sensor(
    calibration: ImuGroupCalibration, camera_segments: SegmentOrientations, sensor: int
) -> SensorReliability:
    segment, (rotations, valid, residuals) = calibration.segments[sensor], calibration.compare(camera_segments, sensor)
    twist_axis, covariances = LONG_AXES[segment], camera_segments.covariances[:, segment].astype(float)
    swing_axes = [axis for axis in range(3) if axis != twist_axis]

    variances, axes = np.linalg.eigh(covariances[:, swing_axes][:, :, swing_axes])
    squares = (residuals[:, None, swing_axes] @ axes)[:, 0] ** 2
    observed = valid & (variances[:, 0] < _MAX_CAMERA_SIGMA_RAD**2)
    used = slice(1 if camera_segments.monocular else 2)  # a lifted limb's depth is no evidence against a sensor
    swing = _estimate_sigmas(squares[:, used], variances[:, used], observed)
    if slip := calibration.slips.get(sensor):
        swing[(slip[0] <= camera_segments.times) & (camera_segments.times <= slip[1])] = np.inf
    swing = swing if observed.any() else swing + np.inf
    error = float(np.median(np.linalg.norm(residuals[observed][:, swing_axes], axis=1))) if observed.any() else np.inf

    twist_variances = covariances[:, twist_axis, twist_axis]
    twist_observed = valid & (twist_variances < _MAX_CAMERA_SIGMA_RAD**2)
    twist = _estimate_sigmas(residuals[:, [twist_axis]] ** 2, twist_variances[:, None], twist_observed)
    twist_information = (valid / (twist_variances + _GOOD_SIGMA_RAD**2) * (twist_variances < 0.5)).sum()
    twist_known = bool(twist_information / SAMPLE_RATE_HZ > _MAX_TWIST_MOUNTING_SIGMA_RAD**-2)

    movements = _compare_movements(camera_segments, segment, rotations, observed)
    return SensorReliability(swing, np.maximum(twist, swing), valid, error, *movements, twist_known)


def _compare_movements(
    camera_segments: SegmentOrientations, segment: int, rotations: np.ndarray, observed: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """Returns `similarity`, `movement` and `relative_errors`.

    It compares changes over about half a second, which neither heading drift nor a slip affects much.
    """
    lag = round(_MOVEMENT_LAG_S * SAMPLE_RATE_HZ)
    usable = observed[lag:] & observed[:-lag]
    if not usable.any():
        return 0.0, 0.0, np.zeros(0)
    axis = REFERENCE_AXES[segment, 0]
    by_sensor, by_cameras = (
        (series[lag:, :, axis] - series[:-lag, :, axis])[usable]
        for series in (rotations, camera_segments.rotations[:, segment])
    )
    sizes, camera_sizes = np.linalg.norm(by_sensor, axis=1), np.linalg.norm(by_cameras, axis=1)
    differences = np.linalg.norm(by_sensor - by_cameras, axis=1)
    agreement = np.clip(1 - differences / (np.maximum(sizes, camera_sizes) + 1e-6), 0, 1)
    weights, large = np.minimum(sizes, 0.5) ** 2, sizes > _LARGE_MOVEMENT_RAD
    similarity = float(agreement @ weights / max(weights.sum(), 1e-9))
    return similarity, float(weights.sum() / SAMPLE_RATE_HZ), differences[large] / sizes[large]


def _estimate_sigmas(squares: np.ndarray, variances: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """(T,) the smallest sensor error that, with the cameras' (T, D) variances, explains (T, D) squared residuals."""
    if not observed.any():
        return np.full(len(observed), _CANDIDATE_SIGMAS_RAD[0])
    # (N, candidates) chi-squared, in medians.
    ratios = (squares[observed, :, None] / (variances[observed, :, None] + _CANDIDATE_SIGMAS_RAD**2)).sum(axis=1)
    ratios /= _CHI_SQUARED_MEDIANS[squares.shape[1]]
    seconds = np.arange(len(ratios)) / SAMPLE_RATE_HZ
    fits_loosely = moving_average(ratios < _LOCAL_TOLERANCE, seconds, _WINDOW_RADIUS_S) >= _MIN_INLIER_FRACTION
    fits_strictly = moving_average(ratios < 1, seconds, _WINDOW_RADIUS_S) >= _MIN_INLIER_FRACTION
    good = fits_loosely[:, np.searchsorted(_CANDIDATE_SIGMAS_RAD, _GOOD_SIGMA_RAD)]
    fits_overall = np.mean(ratios[good if good.any() else slice(None)] < 1, axis=0) >= _MIN_INLIER_FRACTION
    fits_locally = np.where(good[:, None], fits_loosely, fits_strictly)
    sigmas = np.where(fits_locally & fits_overall, _CANDIDATE_SIGMAS_RAD, np.inf).min(axis=1)
    # While the segment is unobserved, the error is the larger of those just before and just after.
    after = np.minimum(np.searchsorted(np.flatnonzero(observed), np.arange(len(observed))), len(sigmas) - 1)
    return np.maximum(sigmas[after], sigmas[np.maximum(after - ~observed, 0)])
