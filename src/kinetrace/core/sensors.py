"""Body-worn IMUs: a sensor's recorded orientations, and its calibration against the cameras."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.api.values import short_repr
from kinetrace.core.arrays import require_shape
from kinetrace.core.geometry import rotation_from_quaternion, unroll_quaternions
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.core.time_series import frame_period, interpolate

_LIMB_SEGMENT_JOINTS = {"upper_arm": "shoulder", "forearm": "elbow", "hand": "wrist"}
_LIMB_SEGMENT_JOINTS |= {"thigh": "hip", "shank": "knee", "foot": "ankle"}
# The segments on which a sensor can be worn, each with the `BODY` joint at its origin.
SEGMENTS = {"pelvis": "pelvis", "thorax": "thorax", "head": "neck"}
SEGMENTS |= {f"{side}_{part}": f"{side}_{joint}" for part, joint in _LIMB_SEGMENT_JOINTS.items() for side in SIDES}
LIMBS = both_sides("upper_arm", "forearm", "thigh", "shank")
_MAX_DROPOUT_S = 0.2


@dataclass(frozen=True, eq=False)
class Sensor:
    """One IMU's orientations over time.

    Attributes:
        times: (N,) increasing seconds on the sensor's clock. Dropped packets have no rows.
        quaternions: (N, 4) w, x, y, z from the sensor's frame to its own world frame, in which Z is up.
        segment: a key of `SEGMENTS`, if the sensor's name identifies one.
        clock: sensors with the same number are synchronised with each other.
        rate_known: if False, `times` count packets instead of seconds.
    """

    name: str
    times: np.ndarray
    quaternions: np.ndarray
    segment: str | None = None
    clock: int = 0
    rate_known: bool = True

    def __post_init__(self) -> None:
        require_shape("quaternions", self.quaternions, len(self.times), 4)
        if not len(self.times) or not np.all(np.diff(self.times) > 0):
            raise ValueError("a sensor needs at least one time, and its times must be strictly increasing")

    def rotations_at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns (T, 3, 3) interpolated rotations, and (T,) whether each is valid.

        A rotation is invalid outside the recording, and within a dropout longer than `_MAX_DROPOUT_S`.
        """
        if not len(times):
            return np.zeros((0, 3, 3)), np.zeros(0, bool)
        after = np.minimum(np.searchsorted(self.times, times - 1e-9), len(self.times) - 1)
        rows = slice(max(after.min() - 1, 0), after.max() + 1)
        intervals = np.where(np.abs(self.times[after] - times) < 1e-6, 0, self.times[after] - self.times[after - 1])
        valid = (times > self.times[0] - 1e-6) & (times < self.times[-1] + 1e-6)
        valid &= intervals <= max(_MAX_DROPOUT_S, 1.5 * frame_period(self.times[:1000]))
        return rotation_from_quaternion(
            interpolate(times, self.times[rows], unroll_quaternions(self.quaternions[rows]))
        ), valid


@dataclass(frozen=True)
class ImuCalibration:
    """One sensor's calibration against the cameras. `capture.npz` stores it under the name `Worn`.

    Attributes:
        segment: a key of `SEGMENTS`.
        named: whether the segment was taken from the sensor's name.
        clock_offset: seconds to add to the sensor's times to get the capture's, at the person's first frame.
        clock_drift: seconds by which that offset has grown at their last frame.
        heading_deg: the mean rotation about Z from the sensor's world frame to the capture's.
        heading_drift_deg: the range of that rotation over time.
        mounting: the quaternion (w, x, y, z) from the segment to the sensor.
        error_deg: the typical angle between the segment's direction from the sensor and from the cameras; None if the
            cameras never saw the segment well.
        weight: its mean weight in the fit, as a fraction of a reliable sensor's.
        doubted: the first and last times at which it disagreed with the cameras and was down-weighted, if it did.
    """

    name: str
    segment: str
    named: bool
    clock_offset: float
    clock_drift: float
    heading_deg: float
    heading_drift_deg: float
    mounting: tuple[float, ...]
    error_deg: float | None
    weight: float
    doubted: tuple[float, ...] = ()

    __repr__ = short_repr
