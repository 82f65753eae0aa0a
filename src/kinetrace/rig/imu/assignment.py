"""Which segment each sensor is on: the one whose movement, as the cameras saw it, makes its readings likeliest."""

from collections.abc import Collection

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.core.geometry import nearest_rotation, rotation_from_vector
from kinetrace.core.sensors import LIMBS
from kinetrace.core.skeleton import other_side
from kinetrace.rig.imu.calibration import ImuGroupCalibration
from kinetrace.rig.imu.segments import REFERENCE_AXES, SEGMENT_NAMES, SegmentOrientations, orientation_residuals
from kinetrace.rig.imu.time_alignment import ImuAlignment, sample_readings

_MOST_ROWS = 150
_SENSOR, _WIDEST = np.radians(5.0), np.radians(25.0)  # the latter is how far a segment that is not seen usually turns
_TAILS, _WRONG = 4.0, 6.0  # degrees of freedom of Student's t; and chi-squared, past which every miss costs alike
# Costs, in nats a row. A well-seen trunk would otherwise draw in any limb that moves little.
_SHARPNESS = 0.4  # the share that counts of a likelihood's normalising term
_ASTRAY, _NOT_A_LIMB, _MISNAMED, _NOWHERE = 0.3, 0.4, 0.5, 10.0
_LEAST_SEEN = 0.02


def assign_segments(found: ImuAlignment, taken: Collection[str] = ()) -> ImuGroupCalibration | None:
    """A first guess, for those sensors that fit a segment or are named for one. No two share a segment."""
    limbs = found.camera_segments.take(slice(None, None, len(found.camera_segments.times) // _MOST_ROWS + 1))
    read, there = sample_readings(found.sensors, limbs.times - found.offset)
    headings = np.stack([np.full(found.headings.shape, found.heading), found.headings])
    directions, weights = limbs.reference_axes()
    wanted = (directions * weights[..., None]).swapaxes(2, 3) @ np.eye(3)[REFERENCE_AXES]
    fits = [
        _fitted(limbs, at, wanted[:, at], _turned(read, headings[..., at]), weights[:, at, :1] * there)
        for at in range(len(SEGMENT_NAMES))
    ]
    costs, mountings = (np.stack(side, axis=2) for side in zip(*fits, strict=True))
    costs[1] += _ASTRAY
    own, costs = costs.argmin(axis=0), costs.min(axis=0)

    # A name is wrong only as straps get mixed up: with the other side's, or with another sensor's.
    names = {sensor.segment for sensor in found.sensors}
    for sensor, row in zip(found.sensors, costs, strict=True):
        if sensor.segment is None:
            row += _NOT_A_LIMB * ~np.isin(SEGMENT_NAMES, LIMBS)
        else:
            at = SEGMENT_NAMES.index(sensor.segment)
            row[:] = np.where(np.isfinite(row[at]), row, np.where(np.arange(len(row)) == at, 0, np.inf))
            others = [
                _MISNAMED if name in names or name == other_side(sensor.segment) else np.inf for name in SEGMENT_NAMES
            ]
            row += np.where(np.arange(len(row)) == at, 0, others)
    costs = np.where(
        np.isin(SEGMENT_NAMES, list(taken)) | (there.sum(axis=0)[:, None] == 0), _NOWHERE, np.minimum(costs, _NOWHERE)
    )
    rows, segments = linear_sum_assignment(costs)
    rows, segments = (side[costs[rows, segments] < _NOWHERE] for side in (rows, segments))
    if not len(rows):
        return None
    chosen, middle = (own[rows, segments], rows, segments), float(limbs.times.mean())
    sensors, first = [found.sensors[row] for row in rows], np.append(headings[chosen], found.heading)[:, None]
    return ImuGroupCalibration(
        sensors, segments.tolist(), middle, found.offset, 0.0, np.zeros(3), np.array([middle]), first, mountings[chosen]
    )


def _turned(read: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """(T, H, S, 3, 3) from (T, S, 3, 3) readings and (H, S) headings."""
    return rotation_from_vector(headings[..., None] * [0, 0, 1]) @ read[:, None]


def _fitted(
    limbs: SegmentOrientations, segment: int, wanted: np.ndarray, turned: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (H, S) cost and (H, S, 3, 3) mounting of `turned` readings on one segment.

    `wanted` are its (T, 3, 3) axes, each as long as it is sure, and `seen` the (T, S) weight of each row.
    """
    products = turned.swapaxes(-1, -2) @ wanted[:, None, None]

    variances, frames = np.linalg.eigh(limbs.covariances[:, segment].astype(float))
    variances = np.minimum(variances, _WIDEST**2) + _SENSOR**2
    belief = np.ones(products.shape[:3])
    for _ in range(4):
        mountings = nearest_rotation(np.einsum("ths,thsij->hsij", belief**2, products))
        misses = (
            orientation_residuals(turned @ mountings, limbs.rotations[:, segment, None, None], segment)
            @ frames[:, None]
        )
        belief = 1 / (1 + (misses**2 / variances[:, None, None]).sum(axis=-1) / _TAILS)
    costs = -(_TAILS + 3) / 2 * np.log(np.maximum(belief, 1 / (1 + _WRONG / _TAILS)))
    costs += _SHARPNESS * np.log(variances / _SENSOR**2).sum(axis=1)[:, None, None] / 2
    means = np.einsum("ths,ts->hs", costs, seen) / np.maximum(seen.sum(axis=0), 1e-9)
    return np.where(seen.mean(axis=0) > _LEAST_SEEN, means, np.inf), mountings
