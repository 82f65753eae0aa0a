"""Body-worn IMUs: what one recorded, and what was found of it."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.arrays import require_shape
from kinetrace.core.geometry import rotation_from_quaternion, unroll_quaternions
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.core.time_series import frame_period, interpolate

_LIMB_SEGMENT_JOINTS = {"upper_arm": "shoulder", "forearm": "elbow", "hand": "wrist"}
_LIMB_SEGMENT_JOINTS |= {"thigh": "hip", "shank": "knee", "foot": "ankle"}
# Where a sensor can be worn, and the `BODY` joint whose segment that is.
SEGMENTS = {"pelvis": "pelvis", "thorax": "thorax", "head": "neck"}
SEGMENTS |= {f"{side}_{part}": f"{side}_{joint}" for part, joint in _LIMB_SEGMENT_JOINTS.items() for side in SIDES}
LIMBS = both_sides("upper_arm", "forearm", "thigh", "shank")
_MAX_DROPOUT_S = 0.2


@dataclass(frozen=True, eq=False)
class Sensor:
    """Attributes:
    times: (N,) rising seconds on the sensor's clock, with no rows for dropped packets.
    quaternions: (N, 4) w, x, y, z from the sensor to its own world, whose Z is up.
    segment: of `SEGMENTS`, if its name says.
    clock: sensors with the same one are in step with each other.
    rate_known: if not, `times` count packets.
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
            raise ValueError("a sensor needs times that rise")

    def rotations_at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(T, 3, 3) rotations, and (T,) whether it was recording. Only a brief dropout is bridged."""
        if not len(times):
            return np.zeros((0, 3, 3)), np.zeros(0, bool)
        after = np.minimum(np.searchsorted(self.times, times - 1e-9), len(self.times) - 1)
        rows = slice(max(after.min() - 1, 0), after.max() + 1)
        steps = np.where(np.abs(self.times[after] - times) < 1e-6, 0, self.times[after] - self.times[after - 1])
        there = (times > self.times[0] - 1e-6) & (times < self.times[-1] + 1e-6)
        there &= steps <= max(_MAX_DROPOUT_S, 1.5 * frame_period(self.times[:1000]))
        return rotation_from_quaternion(
            interpolate(times, self.times[rows], unroll_quaternions(self.quaternions[rows]))
        ), there


@dataclass(frozen=True)
class ImuCalibration:
    """What the cameras showed of one sensor.

    Attributes:
        segment: of `SEGMENTS`.
        named: whether its name gave that segment.
        clock_offset: seconds to add to the sensor's times, at the person's first frame, for the capture's clock.
        clock_drift: seconds by which that has grown at their last frame.
        heading_deg: the turn about Z from the sensor's world to the capture's, on average.
        heading_drift_deg: how far that ranged.
        mounting: w, x, y, z from the segment to the sensor.
        error_deg: how far the segment's direction by the sensor is from that by the cameras, usually;
            None if they never saw it well.
        weight: on average, as a share of a sound sensor's.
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
