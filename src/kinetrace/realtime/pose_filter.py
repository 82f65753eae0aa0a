"""Turns each lifted pose of a live session into a smooth, rigid, upright body."""

import math
from collections import deque

import numpy as np

from kinetrace.body.model.shape import SOLE_HEIGHT_M, apply_bone_lengths, standard_offsets
from kinetrace.body.monocular import ground_plane
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.lift.lifter import LiftedPoses

# The 1€ filter's cut-off at rest, its increase with speed, and the cut-off of the speed estimate.
_MIN_CUTOFF_HZ, _CUTOFF_HZ_PER_M_S, _SPEED_CUTOFF_HZ = 1.5, 12.0, 2.0
_STANCE_INTERVAL_S, _STANCE_COUNT = 0.2, 150  # of the poses from which the up direction is estimated
_UP_TIME_CONSTANT_S = 1.0
_ANKLES = BODY.indices(both_sides("ankle"))


class OneEuroFilter:
    """The 1€ filter (Casiez et al. 2012): a low-pass filter whose cut-off rises with each joint's speed."""

    def __init__(self) -> None:
        self._time, self._points, self._velocity = -math.inf, np.zeros(()), np.zeros(())

    def update(self, points: np.ndarray, time: float) -> np.ndarray:
        """Filters (J, 3) metres. The filter restarts after a long gap."""
        interval, self._time = time - self._time, time
        if interval > MAX_FILLED_GAP_S:
            self._points, self._velocity = points, np.zeros_like(points)
            return points
        change = points - self._points
        self._velocity += (change / interval - self._velocity) * _smoothing_factor(_SPEED_CUTOFF_HZ, interval)
        cutoff = _MIN_CUTOFF_HZ + _CUTOFF_HZ_PER_M_S * np.linalg.norm(self._velocity, axis=1, keepdims=True)
        self._points = self._points + change * _smoothing_factor(cutoff, interval)
        return self._points


def _smoothing_factor(cutoff: np.ndarray | float, interval: float) -> np.ndarray | float:
    return 1 / (1 + 1 / (math.tau * cutoff * interval))


class LivePoseFilter:
    """Keeps the body at the origin with its lowest joint on the ground, because travel and flight need later frames."""

    def __init__(self, camera: Camera, height: float) -> None:
        self._camera, self._offsets, self._filter = camera, standard_offsets(height), OneEuroFilter()
        self._up = self._target_up = ground_plane.LEVEL_CAMERA_UP
        self._stances: deque[tuple[float, np.ndarray, bool]] = deque(maxlen=_STANCE_COUNT)
        self._time = -math.inf

    def update(self, lifted: LiftedPoses) -> Motion:
        """Takes one row of lifted poses, and returns one row of motion."""
        time, visible = float(lifted.times[0]), lifted.states != State.UNSEEN
        pose = apply_bone_lengths(
            self._filter.update(lifted.in_camera_axes(self._camera)[0], time)[None], self._offsets
        )
        if not self._stances or time - self._stances[-1][0] >= _STANCE_INTERVAL_S:
            self._stances.append((time, pose[0], bool(visible[0, _ANKLES].any())))
        self._up = unit_vector(
            self._up + (self._target_up - self._up) * -math.expm1((self._time - time) / _UP_TIME_CONSTANT_S)
        )
        self._time = time
        positions = pose @ ground_plane.world_to_camera_rotation(self._up)
        positions[..., 2] += SOLE_HEIGHT_M - positions[..., 2].min()
        positions[~visible] = np.nan
        return Motion(BODY, lifted.frames, lifted.times, positions, lifted.states, "pelvis")

    def restart(self) -> None:
        """Forgets the last pose, for another person. The up direction belongs to the camera, and is kept."""
        self._filter = OneEuroFilter()

    def estimate_up(self) -> None:
        """Estimates the up direction from the last half minute of poses. `update` then approaches it gradually."""
        if self._stances:
            times, poses, feet_visible = map(np.array, zip(*self._stances, strict=True))
            self._target_up = ground_plane.up_from_balance(poses, times, feet_visible)[0]
