"""Lifts the 2D track of one view to 3D poses about the pelvis, as a whole or frame by frame."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.capture import Recording
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.files import cached_sha256
from kinetrace.core.geometry import look_along
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S, State
from kinetrace.core.options import DIRECT_LIFTER, lifter_name
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, Skeleton
from kinetrace.core.time_series import interpolate_gaps, median, storage_type
from kinetrace.lift import h36m_adapter
from kinetrace.lift.backends import OnnxLifterBackend, PythonLifterBackend
from kinetrace.lift.blazepose_confidence import lift_blazepose
from kinetrace.lift.elbows import correct_elbows
from kinetrace.lift.features import INPUT_SKELETON, SCALE_WINDOW_FRAMES, TrackContext, normalize_image_points
from kinetrace.lift.keypoint_offsets import WEIGHTS as OFFSET_WEIGHTS
from kinetrace.lift.keypoint_offsets import has_offset_model, remove_offsets
from kinetrace.lift.preprocessing import (
    average_stationary_parts,
    edited_inputs,
    joint_states,
    lifter_inputs,
    to_body_joints,
)
from kinetrace.lift.static_pose import DefaultLifterBackend

DEFAULT_WEIGHTS = Path(__file__).parent / "weights" / "temporal.onnx"
CAUSAL_WEIGHTS = DEFAULT_WEIGHTS.with_name("causal.onnx")
_MAX_FRAME_INTERVAL_S = 2.0  # consecutive frames that are further apart are lifted separately
_REQUIRED_OUTPUTS = (*h36m_adapter.MIDLINE, *LIMB_JOINTS)
_BLOCK_ROWS, _BLOCK_CONTEXT_S = 15_000, 25  # the context covers all that the lifter reads on either side of a frame
_MAX_CAUSAL_FILL_S = 0.25
_CENTRE_WEIGHTS = np.array([1 if joint in LIMB_JOINTS else 0.01 for joint in INPUT_SKELETON.joints])


@dataclass(frozen=True, eq=False)
class LiftedPoses:
    """One person's lifted `BODY` joints, with a row for each frame in which they were found or that is in a short gap.

    Attributes:
        poses: (T, J, 3) metres about the pelvis, with an estimate for every joint, seen or not. The axes are those of
            a virtual camera that looks at `centres`, so they do not depend on the intrinsics.
        centres: (T, 2) pixels.
        pixels: (T, J, 2) the keypoints that were lifted.
        confidence: (T, J) of those keypoints; 0 where a joint has none.
        states: (T, J) values of `State`.
        offsets_removed: (T,) whether the lifter knew the 2D model's errors, and corrected `pixels` for them.
    """

    frames: np.ndarray
    times: np.ndarray
    poses: np.ndarray
    centres: np.ndarray
    pixels: np.ndarray
    confidence: np.ndarray
    states: np.ndarray
    offsets_removed: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "LiftedPoses":
        """Returns these rows in double precision, which a long track is not stored in."""
        parts = (array[rows] for array in vars(self).values())
        return LiftedPoses(*(part.astype(float, copy=False) if part.dtype.kind == "f" else part for part in parts))

    def in_camera_axes(self, camera: Camera) -> np.ndarray:
        """(T, J, 3) the poses in the axes of the real camera."""
        return self.poses @ look_along(camera.rays(self.centres)).swapaxes(1, 2)


def find_weights(lifter: Path) -> Path:
    """The file that a value of `lifter` names."""
    if lifter_name(lifter) == DIRECT_LIFTER:
        raise InputError('`lifter="direct"` is for capturing one video or photo, whose images it reads. Leave it out.')
    return DEFAULT_WEIGHTS.with_name(f"{name}.onnx") if (name := lifter_name(lifter)) else lifter


def _load_backend(lifter: Path | OwnLifter) -> OnnxLifterBackend | PythonLifterBackend:
    if isinstance(lifter, OwnLifter):
        return PythonLifterBackend(lifter)
    path = find_weights(lifter)
    return DefaultLifterBackend(path) if path == DEFAULT_WEIGHTS else OnnxLifterBackend(path)


class Lifter:
    """Runs a shipped lifter, an ONNX file from `kinetrace train lifter`, or a user's `OwnLifter`."""

    def __init__(self, path: Path | OwnLifter = DEFAULT_WEIGHTS) -> None:
        self._path = path
        self.network = _load_backend(path)
        self.spec = self.network.spec

    @property
    def hashes(self) -> dict[str, str]:
        """The sha256 of each file of weights that a result may depend on, by name."""
        return {self.network.name: self.network.sha256, OFFSET_WEIGHTS.name: cached_sha256(OFFSET_WEIGHTS)}

    def require_body(self) -> None:
        """Raises InputError unless the lifter outputs a whole body, from joints that a 2D model provides."""
        missing = [joint for joint in _REQUIRED_OUTPUTS if joint not in self.spec.outputs.joints]
        available = h36m_adapter.available_inputs(self.spec)
        unavailable = [joint for joint in self.spec.inputs.joints if joint not in available]
        causes = [f"it does not give {', '.join(missing)}"] * bool(missing)
        causes += [f"it needs {', '.join(unavailable)}, which no 2D model gives"] * bool(unavailable)
        if causes:
            raise InputError(
                f"{self._path}: this lifter is for other joints ({', '.join(self.spec.outputs.joints)}): "
                f"{', and '.join(causes)}. Train one on kinetrace's body joints, or on the 17 joints of Human3.6M."
            )

    def lift(
        self, keypoints: Keypoints, frames: np.ndarray, times: np.ndarray, camera: Camera | None = None
    ) -> LiftedPoses:
        """Lifts one person's track, splitting it at long gaps.

        `frames` and `times` are those of the whole view, so that short gaps get rows. With the `camera`,
        whose intrinsics may be approximate, the lifter allows for its perspective.
        """
        return lift_in_segments(self._lift_segment, keypoints, frames, times, camera)

    def lift_sequence(
        self, skeleton: Skeleton, pixels: np.ndarray, times: np.ndarray, camera: Camera, flip: bool = True
    ) -> tuple[Skeleton, np.ndarray]:
        """Lifts the (T, J, 2) pixels of a dataset's sequence, and returns the joints and their (T, K, 3) metres.

        The result is in camera axes, about the pelvis. A trajectory model gives the pelvis alone, about the camera.
        """
        spec = self.spec
        as_in_dataset = spec.encoding == "picture" and not spec.adapted
        required = spec.inputs.joints if as_in_dataset else LIMB_JOINTS
        if missing := [joint for joint in required if joint not in skeleton.joints]:
            raise InputError(
                f"{self._path}: this lifter is for other joints. It needs {', '.join(missing)}, and the dataset has "
                f"{', '.join(skeleton.joints)}. Train one on this dataset."
            )
        if as_in_dataset:
            complete = np.nan_to_num(interpolate_gaps(pixels[:, skeleton.indices(required)], times))
            points = normalize_image_points(complete, camera.size)
            return spec.outputs, self.network.predict_track(points, np.ones(points.shape), times, flip)
        frames, detected = np.arange(len(times)), ~np.isnan(pixels).any(axis=-1)
        keypoints = Keypoints(skeleton, frames, times, camera.undistort(pixels), 1.0 * detected, np.ones(len(times)))
        return BODY, self._lift_segment(keypoints, frames, times, camera, flip).in_camera_axes(camera)

    def _lift_segment(
        self, keypoints: Keypoints, frames: np.ndarray, times: np.ndarray, camera: Camera | None, flip: bool = True
    ) -> LiftedPoses:
        points, confidence = lifter_inputs(keypoints, frames)
        states = joint_states(confidence, times)
        states[(states == State.MEASURED) & [joint not in self.spec.outputs.joints for joint in BODY.joints]] = (
            State.FILLED
        )
        edited = edited_inputs(keypoints, frames)
        as_edited = points[edited], confidence[edited]
        extent = float(median(keypoints.extents))
        points, confidence = average_stationary_parts(points, confidence * ~edited, times, extent)
        points[edited], confidence[edited] = as_edited
        centres = keypoint_centres(points, confidence, times)
        context, inputs = TrackContext(has_offset_model(keypoints.skeleton)), points
        if camera is not None and self.spec.context:
            context, inputs = context._replace(focal=camera.matrix[0, 0]), to_virtual_camera(points, centres, camera)
        known_model = bool(context.blazepose) and self.spec.context
        predict = partial(self._predict, inputs, times=times, flip=flip, context=context)
        poses = lift_blazepose(predict, confidence, times) if known_model else predict(confidence)
        pixels, confidence = to_body_joints(points, confidence)
        if known_model:
            pixels = remove_offsets(pixels, confidence, poses)
            poses = correct_elbows(poses, pixels, confidence)
        return LiftedPoses(frames, times, poses, centres, pixels, confidence, states, np.full(len(times), known_model))

    def _predict(
        self, points: np.ndarray, confidence: np.ndarray, times: np.ndarray, flip: bool, context: TrackContext
    ) -> np.ndarray:
        if self.spec.encoding == "body":
            poses = self.network.predict_track(points @ [1, 1j], confidence, times, flip, context)
            return poses - poses[:, :1]
        normalized = h36m_adapter.to_training_distribution(self.spec, points, confidence, times)
        poses = self.network.predict_track(normalized, np.ones(normalized.shape), times, flip)
        return h36m_adapter.to_body_skeleton(self.spec.outputs, poses)


def lift_in_segments(
    lift_segment: Callable[..., LiftedPoses],
    keypoints: Keypoints,
    frames: np.ndarray,
    times: np.ndarray,
    camera: Camera | None,
) -> LiftedPoses:
    """Splits a track at long gaps, and calls `lift_segment` with the same arguments for each part."""
    view_rows = np.searchsorted(frames, keypoints.frames)
    max_intervals = np.where(np.diff(view_rows) > 1, MAX_FILLED_GAP_S, _MAX_FRAME_INTERVAL_S)
    breaks = np.flatnonzero(np.diff(keypoints.times) > max_intervals) + 1
    segments = []
    for segment in np.split(np.arange(len(view_rows)), breaks):
        rows = slice(view_rows[segment[0]], view_rows[segment[-1]] + 1)
        segments.append(vars(lift_segment(keypoints.take(segment), frames[rows], times[rows], camera)).values())
    return LiftedPoses(*map(np.concatenate, zip(*segments, strict=True)))


def keypoint_centres(points: np.ndarray, confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, 2) the mean of the limbs' keypoints, from (T, J, 2) pixels of `INPUT_SKELETON`."""
    weights = (confidence > 0) * _CENTRE_WEIGHTS
    with np.errstate(invalid="ignore"):
        centres = (points * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return np.nan_to_num(interpolate_gaps(centres[:, None], times)[:, 0])


def to_virtual_camera(points: np.ndarray, centres: np.ndarray, camera: Camera) -> np.ndarray:
    """(T, J, 2) pixels as a camera that looks at the (T, 2) `centres` would see them, still about those centres.

    Away from the middle of a wide image, perspective stretches and shears a body.
    """
    rays = camera.rays(points) @ look_along(camera.rays(centres))
    return centres[:, None] + camera.matrix[0, 0] * rays[..., :2] / np.maximum(rays[..., 2:], 0.1)


def lift_in_blocks(
    lift: Callable[..., LiftedPoses], keypoints: Keypoints, recording: Recording, camera: Camera | None = None
) -> LiftedPoses:
    """Applies `Lifter.lift`, or a cached version of it, to a long track in overlapping blocks, to bound memory."""
    arrays: list[
        np.ndarray
    ] = []  # filled in place: concatenating blocks leaves holes in the heap as large as the track
    capacity, filled = int(np.ptp(np.searchsorted(recording.frames, keypoints.frames))) + 1, 0
    for first in range(0, len(keypoints.frames), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS + 1)  # includes the next block's first row, to fill a gap between them
        (start, stop), frames = keypoints.times[rows][[0, -1]], keypoints.frames[rows]
        with_context = slice(*np.searchsorted(keypoints.times, [start - _BLOCK_CONTEXT_S, stop + _BLOCK_CONTEXT_S]))
        block = lift(keypoints.take(with_context), recording.frames, recording.times, camera)
        inner = slice(*np.searchsorted(block.frames, [frames[0], frames[-1] + (len(frames) <= _BLOCK_ROWS)]))
        arrays = arrays or [
            np.empty((capacity, *array.shape[1:]), array.dtype if array.ndim == 1 else storage_type(array, capacity))
            for array in vars(block).values()
        ]
        for target, array in zip(arrays, vars(block).values(), strict=True):
            target[filled : filled + inner.stop - inner.start] = array[inner]
        filled += inner.stop - inner.start
    return LiftedPoses(*(array[:filled] for array in arrays))


class CausalLifter:
    """Lifts one person frame by frame, from past frames only.

    A joint that was seen a moment ago counts as filled. The history is cleared after a long gap.
    """

    def __init__(self, lifter: Lifter) -> None:
        if lifter.spec.encoding != "body":
            raise InputError(f"{lifter.network.name}: a published lifter cannot run live. Leave out `lifter`.")
        self._lifter = lifter
        self._history_s = (lifter.spec.behind + SCALE_WINDOW_FRAMES + 1) / lifter.spec.rate
        self._history: deque[tuple[float, np.ndarray, np.ndarray]] = deque()  # time, points and confidence
        self._last_seen = np.full(len(BODY), -np.inf)

    def lift(self, keypoints: Keypoints) -> LiftedPoses | None:
        """Lifts a single row of keypoints. Returns None if too little of the body is in the image."""
        now, (points, confidence) = float(keypoints.times[0]), lifter_inputs(keypoints, keypoints.frames)
        if not confidence.any():
            return None
        if self._history and now - self._history[-1][0] > MAX_FILLED_GAP_S:
            self._history.clear()
        self._history.append((now, points[0] @ [1, 1j], confidence[0]))
        while now - self._history[0][0] > self._history_s:
            self._history.popleft()
        times, all_points, all_confidence = map(np.array, zip(*self._history, strict=True))
        pose = self._lifter.network.predict_latest(
            all_points, all_confidence, times, True, TrackContext(has_offset_model(keypoints.skeleton))
        )

        states = joint_states(confidence, keypoints.times)
        self._last_seen[states[0] != State.UNSEEN] = now
        states[(states == State.UNSEEN) & (now - self._last_seen <= _MAX_CAUSAL_FILL_S)] = State.FILLED
        pixels, confidence = to_body_joints(points, confidence)
        centre = pixels[confidence > 0].mean(axis=0)
        pose = pose - pose[0]
        return LiftedPoses(
            keypoints.frames, keypoints.times, pose[None], centre[None], pixels, confidence, states, np.zeros(1, bool)
        )
