"""From each lifted pose to a steady, rigid, upright body."""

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

# The filter's cut-off at rest, what each m/s adds to it, and the cut-off for that speed. In Hz.
_AT_REST, _A_METRE_A_SECOND, _OF_SPEED = 1.5, 12.0, 2.0
_LEVEL_EVERY_S, _LEVEL_POSES, _LEVELLING_S = 0.2, 150, 1.0
_ANKLES = BODY.indices(both_sides("ankle"))


class OneEuroFilter:
    """The 1€ filter (Casiez et al. 2012): it smooths much at rest, and the less the faster a joint moves."""

    def __init__(self) -> None:
        self._time, self._points, self._velocity = -math.inf, np.zeros(()), np.zeros(())

    def update(self, points: np.ndarray, time: float) -> np.ndarray:
        """(J, 3) metres."""
        step, self._time = time - self._time, time
        if step > MAX_FILLED_GAP_S:
            self._points, self._velocity = points, np.zeros_like(points)
            return points
        change = points - self._points
        self._velocity += (change / step - self._velocity) * _share(_OF_SPEED, step)
        cutoff = _AT_REST + _A_METRE_A_SECOND * np.linalg.norm(self._velocity, axis=1, keepdims=True)
        self._points = self._points + change * _share(cutoff, step)
        return self._points


def _share(cutoff: np.ndarray | float, step: float) -> np.ndarray | float:
    return 1 / (1 + 1 / (math.tau * cutoff * step))


class LivePoseFilter:
    """The body stays on the spot with its lowest joint on the floor: travel and flight need later frames."""

    def __init__(self, camera: Camera, height: float) -> None:
        self._camera, self._offsets, self._steadier = camera, standard_offsets(height), OneEuroFilter()
        self._up = self._balanced_up = ground_plane.LEVEL_CAMERA_UP
        self._stances: deque[tuple[float, np.ndarray, bool]] = deque(maxlen=_LEVEL_POSES)
        self._time = -math.inf

    def update(self, lifted: LiftedPoses) -> Motion:
        """One row from one row."""
        time, seen = float(lifted.times[0]), lifted.states != State.UNSEEN
        pose = apply_bone_lengths(
            self._steadier.update(lifted.in_camera_axes(self._camera)[0], time)[None], self._offsets
        )
        if not self._stances or time - self._stances[-1][0] >= _LEVEL_EVERY_S:
            self._stances.append((time, pose[0], bool(seen[0, _ANKLES].any())))
        self._up = unit_vector(
            self._up + (self._balanced_up - self._up) * -math.expm1((self._time - time) / _LEVELLING_S)
        )
        self._time = time
        positions = pose @ ground_plane.world_to_camera_rotation(self._up)
        positions[..., 2] += SOLE_HEIGHT_M - positions[..., 2].min()
        positions[~seen] = np.nan
        return Motion(BODY, lifted.frames, lifted.times, positions, lifted.states, "pelvis")

    def estimate_up(self) -> None:
        """Finds which way is up from the last half minute's stances. The body then turns that way gradually."""
        if self._stances:
            times, poses, on_feet = map(np.array, zip(*self._stances, strict=True))
            self._balanced_up = ground_plane.up_from_balance(poses, times, on_feet)[0]
