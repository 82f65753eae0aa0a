"""Assigns each sensor to the segment whose movement, as the cameras observed it, makes its readings most likely."""

from collections.abc import Collection

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.core.geometry import nearest_rotation, rotation_from_vector
from kinetrace.core.sensors import LIMBS
from kinetrace.core.skeleton import other_side
from kinetrace.rig.imu.calibration import ImuGroupCalibration
from kinetrace.rig.imu.segments import REFERENCE_AXES, SEGMENT_NAMES, SegmentOrientations, orientation_residuals
from kinetrace.rig.imu.time_alignment import ImuAlignment, sample_readings

_MAX_SAMPLES = 150
_SENSOR_SIGMA_RAD = np.radians(5.0)
_MAX_CAMERA_SIGMA_RAD = np.radians(25.0)  # how far an unobserved segment usually rotates
_STUDENT_T_DOF = 4.0
_MAX_CHI_SQUARED = 6.0  # all larger residuals cost the same
# Only this share of the likelihood's normalising term counts, or a well-observed trunk would attract any still limb.
_NORMALIZER_WEIGHT = 0.4
# In nats per sample.
_SEPARATE_HEADING_COST, _NOT_A_LIMB_COST, _MISNAMED_COST, _UNASSIGNED_COST = 0.3, 0.4, 0.5, 10.0
_MIN_MEAN_WEIGHT = 0.02


def assign_segments(alignment: ImuAlignment, occupied: Collection[str] = ()) -> ImuGroupCalibration | None:
    """An initial calibration of the sensors that fit a segment or are named after one. No two share a segment."""
    stride = len(alignment.camera_segments.times) // _MAX_SAMPLES + 1
    camera_segments = alignment.camera_segments.take(slice(None, None, stride))
    readings, valid = sample_readings(alignment.sensors, camera_segments.times - alignment.offset)
    # (2, S, B): each sensor is tried on each segment with the shared heading, and with its own best heading.
    headings = np.stack([np.full(alignment.headings.shape, alignment.heading), alignment.headings])
    directions, weights = camera_segments.reference_axes()
    targets = (directions * weights[..., None]).swapaxes(2, 3) @ np.eye(3)[REFERENCE_AXES]
    fits = [
        _fit_mountings(
            camera_segments,
            segment,
            targets[:, segment],
            rotation_from_vector(headings[..., segment, None] * [0, 0, 1]) @ readings[:, None],
            weights[:, segment, :1] * valid,
        )
        for segment in range(len(SEGMENT_NAMES))
    ]
    costs, mountings = (np.stack(arrays, axis=2) for arrays in zip(*fits, strict=True))
    costs[1] += _SEPARATE_HEADING_COST
    best_heading, costs = costs.argmin(axis=0), costs.min(axis=0)

    # A name is wrong only in the ways that straps get mixed up: with the other side, or with another sensor.
    names = {sensor.segment for sensor in alignment.sensors}
    for sensor, row in zip(alignment.sensors, costs, strict=True):
        if sensor.segment is None:
            row += _NOT_A_LIMB_COST * ~np.isin(SEGMENT_NAMES, LIMBS)
        else:
            named = SEGMENT_NAMES.index(sensor.segment)
            is_named = np.arange(len(row)) == named
            row[:] = np.where(np.isfinite(row[named]), row, np.where(is_named, 0, np.inf))
            confusable = {*names, other_side(sensor.segment)}
            row += np.where(is_named, 0, [_MISNAMED_COST if name in confusable else np.inf for name in SEGMENT_NAMES])
    unavailable = np.isin(SEGMENT_NAMES, list(occupied)) | (valid.sum(axis=0)[:, None] == 0)
    costs = np.where(unavailable, _UNASSIGNED_COST, np.minimum(costs, _UNASSIGNED_COST))
    rows, segments = linear_sum_assignment(costs)
    assigned = costs[rows, segments] < _UNASSIGNED_COST
    rows, segments = rows[assigned], segments[assigned]
    if not len(rows):
        return None
    chosen, mean_time = (best_heading[rows, segments], rows, segments), float(camera_segments.times.mean())
    return ImuGroupCalibration(
        sensors=[alignment.sensors[row] for row in rows],
        segments=segments.tolist(),
        reference_time=mean_time,
        offset=alignment.offset,
        skew=0.0,
        tilt=np.zeros(3),
        knots=np.array([mean_time]),
        headings=np.append(headings[chosen], alignment.heading)[:, None],
        mountings=mountings[chosen],
    )


def _fit_mountings(
    camera_segments: SegmentOrientations, segment: int, targets: np.ndarray, readings: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (H, S) cost and the (H, S, 3, 3) mounting of each sensor on one segment, by robust Procrustes alignment.

    Args:
        targets: (T, 3, 3) the segment's axes, each scaled by its weight.
        readings: (T, H, S, 3, 3) the sensors' readings, rotated by each of H headings.
        weights: (T, S) of the samples.
    """
    products = readings.swapaxes(-1, -2) @ targets[:, None, None]

    variances, axes = np.linalg.eigh(camera_segments.covariances[:, segment].astype(float))
    variances = np.minimum(variances, _MAX_CAMERA_SIGMA_RAD**2) + _SENSOR_SIGMA_RAD**2
    by_cameras, robust_weights = camera_segments.rotations[:, segment, None, None], np.ones(products.shape[:3])
    for _ in range(4):
        mountings = nearest_rotation(np.einsum("ths,thsij->hsij", robust_weights**2, products))
        residuals = orientation_residuals(readings @ mountings, by_cameras, segment) @ axes[:, None]
        robust_weights = 1 / (1 + (residuals**2 / variances[:, None, None]).sum(axis=-1) / _STUDENT_T_DOF)
    costs = -(_STUDENT_T_DOF + 3) / 2 * np.log(np.maximum(robust_weights, 1 / (1 + _MAX_CHI_SQUARED / _STUDENT_T_DOF)))
    costs += _NORMALIZER_WEIGHT * np.log(variances / _SENSOR_SIGMA_RAD**2).sum(axis=1)[:, None, None] / 2
    means = np.einsum("ths,ts->hs", costs, weights) / np.maximum(weights.sum(axis=0), 1e-9)
    return np.where(weights.mean(axis=0) > _MIN_MEAN_WEIGHT, means, np.inf), mountings
