"""From one view's 2D track to 3D about the pelvis.

A lifter's answer for one person.

Lifts each frame as it comes, from the frames before it.
"""

from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_between
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S, State
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.lift import h36m_adapter
from kinetrace.lift.backends import OnnxLifterBackend, PythonLifterBackend
from kinetrace.lift.features import INPUT_SKELETON, SCALE_WINDOW_FRAMES, normalize_image_points
from kinetrace.lift.preprocessing import average_stationary_parts, joint_states, lifter_inputs, to_body_joints


@dataclass(frozen=True, eq=False)
class LiftedPoses:
    """A row for each frame in which the person was found, and for each in a short gap. Joints are `BODY`'s.

    Attributes:
        poses: (T, J, 3) metres about the pelvis, with a guess for every joint, seen or not. The axes are those of
            a camera turned to look at `centres`, so they do not depend on the lens.
        centres: (T, 2) pixels.
        pixels: (T, J, 2) the keypoints that were lifted.
        confidence: (T, J) in those; 0 where a joint has none.
        states: (T, J) values of `State`.
    """

    frames: np.ndarray
    times: np.ndarray
    poses: np.ndarray
    centres: np.ndarray
    pixels: np.ndarray
    confidence: np.ndarray
    states: np.ndarray

    def in_camera_axes(self, camera: Camera) -> np.ndarray:
        """(T, J, 3) in this camera's own axes."""
        return self.poses @ rotation_between(np.array([0.0, 0, 1]), camera.rays(self.centres)).swapaxes(1, 2)


DEFAULT_WEIGHTS = Path(__file__).parent / "weights" / "temporal.onnx"
CAUSAL_WEIGHTS = DEFAULT_WEIGHTS.with_name("causal.onnx")
_LONGEST_STEP_S = 2.0  # between frames; past it, one says nothing of the next
_NEEDED = (*h36m_adapter.MIDLINE, *LIMB_JOINTS)


class Lifter:
    """Runs a network that `kinetrace train lifter` wrote, or an object of the user's own."""

    def __init__(self, path: Path | OwnLifter = DEFAULT_WEIGHTS) -> None:
        self._path, self.network = (
            path,
            PythonLifterBackend(path) if isinstance(path, OwnLifter) else OnnxLifterBackend(path),
        )
        self.spec = self.network.spec

    def require_body(self) -> None:
        """Raises InputError unless it gives a whole body, from joints that a 2D model has."""
        lacking = [joint for joint in _NEEDED if joint not in self.spec.outputs.joints]
        strange = [joint for joint in self.spec.inputs.joints if joint not in h36m_adapter.available_inputs(self.spec)]
        causes = [f"it does not give {', '.join(lacking)}"] * bool(lacking)
        causes += [f"it needs {', '.join(strange)}, which no 2D model gives"] * bool(strange)
        if causes:
            raise InputError(
                f"{self._path}: this lifter is for other joints ({', '.join(self.spec.outputs.joints)}): "
                f"{', and '.join(causes)}. Train one on the body's joints, or on Human3.6M's 17."
            )

    def lift_sequence(
        self, skeleton: Skeleton, pixels: np.ndarray, times: np.ndarray, camera: Camera, flip: bool = True
    ) -> tuple[Skeleton, np.ndarray]:
        """Its joints and their (T, K, 3) metres in the camera's axes, from a data set's (T, J, 2) pixels.

        They are about the pelvis; but a trajectory model gives the pelvis alone, about the camera.
        """
        card = self.spec
        needed = card.inputs.joints if card.encoding == "picture" else LIMB_JOINTS
        if lacking := [joint for joint in needed if joint not in skeleton.joints]:
            raise InputError(
                f"{self._path}: this lifter is for other joints. It needs {', '.join(lacking)}, and the set has "
                f"{', '.join(skeleton.joints)}. Train one on this set."
            )
        if card.encoding == "picture":
            whole = np.nan_to_num(interpolate_gaps(pixels[:, skeleton.indices(needed)], times))
            points = normalize_image_points(whole, camera.size)
            return card.outputs, self.network.predict_track(points, np.ones(points.shape), times, flip)
        frames, seen = np.arange(len(times)), ~np.isnan(pixels).any(axis=-1)
        keypoints = Keypoints(skeleton, frames, times, camera.undistort(pixels), 1.0 * seen, np.ones(len(times)))
        return BODY, self._lift_spell(keypoints, frames, times, flip).in_camera_axes(camera)

    def lift(self, keypoints: Keypoints, frames: np.ndarray, times: np.ndarray) -> LiftedPoses:
        """`frames` and `times` are the whole view's, so that short gaps get rows. A long one starts afresh."""
        found = np.searchsorted(frames, keypoints.frames)
        breaks = np.diff(keypoints.times) > np.where(np.diff(found) > 1, MAX_FILLED_GAP_S, _LONGEST_STEP_S)
        spells = []
        for spell in np.split(np.arange(len(found)), np.flatnonzero(breaks) + 1):
            rows = slice(found[spell[0]], found[spell[-1]] + 1)
            spells.append(vars(self._lift_spell(keypoints.take(spell), frames[rows], times[rows])).values())
        return LiftedPoses(*map(np.concatenate, zip(*spells, strict=True)))

    def _lift_spell(
        self, keypoints: Keypoints, frames: np.ndarray, times: np.ndarray, flip: bool = True
    ) -> LiftedPoses:
        points, confidence = lifter_inputs(keypoints, frames)
        states = joint_states(confidence, times)
        states[(states == State.MEASURED) & ~np.isin(BODY.joints, self.spec.outputs.joints)] = State.FILLED
        points, confidence = average_stationary_parts(points, confidence, times, float(np.median(keypoints.extents)))
        poses = self._poses(points, confidence, times, flip)

        weights = (confidence > 0) * np.where(np.isin(INPUT_SKELETON.joints, LIMB_JOINTS), 1, 0.01)
        with np.errstate(invalid="ignore"):
            centres = (points * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
        pixels, trust = to_body_joints(points, confidence)
        return LiftedPoses(
            frames, times, poses, np.nan_to_num(interpolate_gaps(centres[:, None], times)[:, 0]), pixels, trust, states
        )

    def _poses(self, points: np.ndarray, confidence: np.ndarray, times: np.ndarray, flip: bool) -> np.ndarray:
        if self.spec.encoding == "body":
            poses = self.network.predict_track(points @ [1, 1j], confidence, times, flip)
            return poses - poses[:, :1]
        placed = h36m_adapter.to_training_distribution(self.spec, points, confidence, times)
        poses = self.network.predict_track(placed, np.ones(placed.shape), times, flip)
        return h36m_adapter.to_body_skeleton(self.spec.outputs, poses)


_BLINK_S = 0.25


class CausalLifter:
    """One person's. A joint that was seen a moment ago is filled; a long gap starts afresh."""

    def __init__(self, lifter: Lifter) -> None:
        if lifter.spec.encoding != "body":
            raise InputError(f"{lifter.network.name}: a published lifter cannot run live. Leave out --lifter.")
        self._lifter = lifter
        self._reach = (lifter.spec.behind + SCALE_WINDOW_FRAMES + 1) / lifter.spec.rate
        self._rows: deque[tuple[float, np.ndarray, np.ndarray]] = deque()
        self._known_at = np.full(len(BODY), -np.inf)

    def lift(self, newest: Keypoints) -> LiftedPoses | None:
        """From one row to one row; None if too little of the body is in the picture."""
        now, (points, confidence) = float(newest.times[0]), lifter_inputs(newest, newest.frames)
        if not confidence.any():
            return None
        if self._rows and now - self._rows[-1][0] > MAX_FILLED_GAP_S:
            self._rows.clear()
        self._rows.append((now, points[0] @ [1, 1j], confidence[0]))
        while now - self._rows[0][0] > self._reach:
            self._rows.popleft()
        times, all_points, all_confidence = map(np.array, zip(*self._rows, strict=True))
        pose = self._lifter.network.predict_latest(all_points, all_confidence, times, True)

        states = joint_states(confidence, newest.times)
        self._known_at[states[0] != State.UNSEEN] = now
        states[(states == State.UNSEEN) & (now - self._known_at <= _BLINK_S)] = State.FILLED
        pixels, trust = to_body_joints(points, confidence)
        centre = pixels[trust > 0].mean(axis=0)
        return LiftedPoses(newest.frames, newest.times, (pose - pose[0])[None], centre[None], pixels, trust, states)
