"""Estimates the clock, the drifting heading and each sensor's mounting, by least squares against the cameras.

    segment to world = tilt @ heading(t) @ reading(t - offset(t)) @ mounting

The tilt is needed because the cameras know the vertical less accurately than the sensors do.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.sensors import Sensor
from kinetrace.core.time_series import moving_sum
from kinetrace.rig.imu.segments import (
    CORRELATED_SAMPLES,
    REFERENCE_AXES,
    SAMPLE_RATE_HZ,
    SegmentOrientations,
    orientation_residuals,
)
from kinetrace.rig.imu.time_alignment import WINDOW_S

OUTLIER_SIGMAS = 2.5
_SAMPLES_PER_KNOT = round(2 * SAMPLE_RATE_HZ)  # the heading is piecewise linear between knots
_TILT_SIGMA_RAD, _SKEW_SIGMA = np.radians(5.0), 1e-3  # the skew is in seconds per second
_HEADING_SPREAD_SIGMA_RAD = np.radians(5.0)  # of one sensor about the common heading, unless it is far from that
# Of the change in heading from knot to knot. The second applies to the common heading if the camera moves.
_DRIFT_SIGMA_RAD, _PAN_SIGMA_RAD = np.radians(0.8), np.radians(20.0)
_MAX_STEPS, _CONVERGED_STEP = 12, 2e-3
_WINDOW_GROWTH = 3
_UP = np.array([0.0, 0, 1])


@dataclass(frozen=True, eq=False)
class ImuGroupCalibration:
    """The calibration of S sensors that share a clock and are on one person.

    Attributes:
        segments: the index in `SEGMENT_NAMES` of each sensor's segment.
        reference_time, offset, skew: at capture time t, `offset + skew * (t - reference_time)` seconds are added to
            the sensors' times.
        tilt: (3,) a rotation vector.
        knots: (K,) seconds.
        headings: (S + 1, K) radians at the knots: each sensor's heading, and then the common heading.
        mountings: (S, 3, 3) from segment to sensor.
        slips: for each sensor that slipped, the start and end of the period in which its mounting was different.
    """

    sensors: list[Sensor]
    segments: list[int]
    reference_time: float
    offset: float
    skew: float
    tilt: np.ndarray
    knots: np.ndarray
    headings: np.ndarray
    mountings: np.ndarray
    slips: dict[int, tuple[float, float]] = field(default_factory=dict)

    def select(self, indices: list[int]) -> "ImuGroupCalibration":
        """The calibration of only these sensors."""
        return replace(
            self,
            sensors=[self.sensors[index] for index in indices],
            segments=[self.segments[index] for index in indices],
            headings=self.headings[[*indices, -1]],
            mountings=self.mountings[indices],
        )

    def offsets(self, times: np.ndarray) -> np.ndarray:
        """The clock offset at these capture times."""
        return self.offset + self.skew * (times - self.reference_time)

    def segment_rotations(self, sensor: int, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(T, 3, 3) segment-to-world rotations according to one sensor, and (T,) whether it was recording."""
        readings, valid = self.sensors[sensor].rotations_at(times - self.offsets(times))
        headings = rotation_from_vector(np.interp(times, self.knots, self.headings[sensor])[:, None] * _UP)
        return rotation_from_vector(self.tilt) @ headings @ readings @ self.mountings[sensor], valid

    def compare(self, camera_segments: SegmentOrientations, sensor: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compares one sensor with the cameras.

        Returns:
            Its (T, 3, 3) `segment_rotations`, (T,) whether it and the cameras both have data, and the (T, 3) residuals.
        """
        segment = self.segments[sensor]
        rotations, valid = self.segment_rotations(sensor, camera_segments.times)
        residuals = orientation_residuals(rotations, camera_segments.rotations[:, segment], segment)
        return rotations, valid & camera_segments.visible, residuals


def calibrate_sensors(
    camera_segments: SegmentOrientations, calibration: ImuGroupCalibration, static_camera: bool = True
) -> ImuGroupCalibration:
    """Refines an initial calibration over a window that grows from its reference time, so as to keep up with drift."""
    radius, centre = WINDOW_S / 2 + 1, calibration.reference_time
    while True:
        rows = slice(*np.searchsorted(camera_segments.times, [centre - radius, centre + radius]))
        window = camera_segments.take(rows)
        knots = window.times[::_SAMPLES_PER_KNOT] + (_SAMPLES_PER_KNOT - 1) / SAMPLE_RATE_HZ / 2
        headings = np.array([np.interp(knots, calibration.knots, heading) for heading in calibration.headings])
        calibration = replace(calibration, knots=knots, headings=headings)
        if radius > WINDOW_S or not static_camera:
            calibration = _initialize_headings(calibration, window, 15.0 if static_camera else 3.0)
        calibration = optimize_calibration(window, calibration, static_camera)
        if len(window.times) == len(camera_segments.times):
            return calibration
        radius *= _WINDOW_GROWTH


def optimize_calibration(
    camera_segments: SegmentOrientations, calibration: ImuGroupCalibration, static_camera: bool
) -> ImuGroupCalibration:
    """Takes Gauss-Newton steps until they converge."""
    for _ in range(_MAX_STEPS):
        calibration, step_size = _gauss_newton_step(calibration, camera_segments, static_camera)
        if step_size < _CONVERGED_STEP:
            break
    return calibration


def _initialize_headings(
    calibration: ImuGroupCalibration, camera_segments: SegmentOrientations, radius_s: float
) -> ImuGroupCalibration:
    """Estimates each heading in closed form from the samples within `radius_s`, however far it has drifted."""
    (directions, weights), headings = camera_segments.reference_axes(), calibration.headings.copy()
    times = camera_segments.times
    for sensor, segment in enumerate(calibration.segments):
        rotations, valid = calibration.segment_rotations(sensor, times)
        axes = REFERENCE_AXES[segment]
        # The horizontal parts of the axes, as complex numbers.
        by_sensor, by_cameras = rotations[:, 0, axes] + 1j * rotations[:, 1, axes], directions[:, segment] @ [1, 1j, 0]
        products = (weights[:, segment] * by_cameras * by_sensor.conj()).sum(axis=1) * valid
        sums = moving_sum(np.column_stack([products.real, products.imag]), times, radius_s) @ [1, 1j]
        if (observable := np.abs(sums) > 0.05 * radius_s * SAMPLE_RATE_HZ).any():
            headings[sensor] += np.interp(calibration.knots, times[observable], np.unwrap(np.angle(sums[observable])))
    headings[-1] += np.median((headings - calibration.headings)[:-1], axis=0)
    return replace(calibration, headings=headings)


def _gauss_newton_step(
    calibration: ImuGroupCalibration, camera_segments: SegmentOrientations, static_camera: bool
) -> tuple[ImuGroupCalibration, float]:
    """The new calibration and the step's size. The unknowns are tilt (2), offset, skew, mountings and headings."""
    count, knots = len(calibration.sensors), len(calibration.knots)
    first_heading = 4 + 3 * count
    per_sensor = (_normal_equations(calibration, camera_segments, sensor) for sensor in range(count))
    blocks, block_rhs = (np.array(arrays) for arrays in zip(*per_sensor, strict=True))
    indices = np.empty((count, knots, 8), int)
    indices[..., :4], indices[..., 4:7] = np.arange(4), 4 + np.arange(3 * count).reshape(count, 1, 3)
    indices[..., 7] = first_heading + np.arange(count * knots).reshape(count, knots)
    size, rows = first_heading + calibration.headings.size, np.broadcast_to(indices[..., None], blocks.shape)
    hessian = sparse.coo_array((blocks.ravel(), (rows.ravel(), rows.swapaxes(2, 3).ravel())), (size, size))

    heading_hessian, heading_gradient = _heading_prior(calibration.headings, static_camera)
    prior_weights = np.concatenate([[_TILT_SIGMA_RAD**-2] * 2, [1, _SKEW_SIGMA**-2], np.ones(3 * count)])
    current = np.concatenate([calibration.tilt[:2], [0, calibration.skew], np.zeros(3 * count)])
    heading_damping = sparse.eye_array(calibration.headings.size) / knots
    prior = sparse.block_diag([sparse.diags_array(prior_weights), heading_hessian + heading_damping])
    prior_gradient = np.concatenate([prior_weights * current, heading_gradient])
    rhs = np.bincount(indices.ravel(), block_rhs.ravel(), size) - prior_gradient
    step = spsolve((hessian + prior).tocsc(), rhs, permc_spec="MMD_AT_PLUS_A")
    updated = replace(
        calibration,
        tilt=calibration.tilt + np.append(step[:2], 0),
        offset=calibration.offset + float(np.clip(step[2], -1 / SAMPLE_RATE_HZ, 1 / SAMPLE_RATE_HZ)),
        skew=calibration.skew + float(step[3]),
        mountings=calibration.mountings @ rotation_from_vector(step[4:first_heading].reshape(count, 3)),
        headings=calibration.headings + step[first_heading:].reshape(calibration.headings.shape),
    )
    return updated, max(float(np.abs(step).mean()), float(np.abs(step[2])))


def _normal_equations(
    calibration: ImuGroupCalibration, camera_segments: SegmentOrientations, sensor: int
) -> tuple[np.ndarray, np.ndarray]:
    """A sensor's (K, 8, 8) J'WJ and (K, 8) J'Wr by knot, for tilt (2), offset, skew, mounting (3) and heading."""
    segment, (rotations, valid, residuals) = calibration.segments[sensor], calibration.compare(camera_segments, sensor)
    velocities, jacobians = angular_velocities(rotations, valid), np.zeros((len(rotations), 3, 8))
    jacobians[:, [0, 1, 2], [0, 1, 7]], jacobians[..., 4:7] = 1, rotations
    jacobians[..., 2] = -velocities
    jacobians[..., 3] = -velocities * (camera_segments.times - calibration.reference_time)[:, None]
    # Into the axes of the residuals, which are the cameras' and may differ from the sensor's by a forearm's twist.
    jacobians = camera_segments.rotations[:, segment].swapaxes(1, 2) @ jacobians

    information = camera_segments.information(segment)
    chi_squared = (residuals[:, None] @ information @ residuals[..., None])[:, 0, 0]
    weights = valid / (1 + chi_squared / OUTLIER_SIGMAS**2) ** 2 / CORRELATED_SAMPLES
    weighted = weights[:, None, None] * information @ jacobians
    starts = np.arange(0, len(rotations), _SAMPLES_PER_KNOT)
    hessians = np.add.reduceat(jacobians.swapaxes(1, 2) @ weighted, starts)
    return hessians, np.add.reduceat((residuals[:, None] @ weighted)[:, 0], starts)


def angular_velocities(rotations: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """(T, 3) rad/s in world axes, from (T, 3, 3) rotations at `SAMPLE_RATE_HZ`. They are 0 next to a gap."""
    relative = rotations[2:] @ rotations[:-2].swapaxes(1, 2)
    skew_part = (relative - relative.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]] * (valid[2:] & valid[:-2])[:, None]
    return np.pad(skew_part * SAMPLE_RATE_HZ / 4, ((1, 1), (0, 0)))


def _heading_prior(headings: np.ndarray, static_camera: bool) -> tuple[sparse.sparray, np.ndarray]:
    """The Hessian and gradient of a prior in which headings drift, and stay together unless a sensor has no compass."""
    count, knots = len(headings) - 1, headings.shape[1]
    minus_common = sparse.kron(np.column_stack([np.eye(count), -np.ones(count)]), sparse.eye_array(knots))
    difference = sparse.eye_array(knots - 1, knots, k=1) - sparse.eye_array(knots - 1, knots)
    separate = sparse.kron(sparse.eye_array(count), difference) @ minus_common / _DRIFT_SIGMA_RAD
    common = sparse.kron(np.eye(count + 1)[-1:], difference) / (_DRIFT_SIGMA_RAD if static_camera else _PAN_SIGMA_RAD)
    drift = separate.T @ separate + common.T @ common
    deviations = np.angle(np.exp(1j * (minus_common @ headings.ravel())))
    weights = 1 / (_HEADING_SPREAD_SIGMA_RAD**2 + deviations**2 / 2) / knots
    hessian = drift + minus_common.T @ sparse.diags_array(weights) @ minus_common
    return hessian, drift @ headings.ravel() + minus_common.T @ (weights * deviations)
