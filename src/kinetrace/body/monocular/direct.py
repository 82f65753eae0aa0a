"""Takes the 3D poses that a pose model regressed from the images, in place of lifting its keypoints."""

from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from kinetrace.body.model.shape import estimate_midline
from kinetrace.core.arrays import require_shape
from kinetrace.core.camera import Camera
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BLAZEPOSE, BODY, both_sides
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.lift.features import INPUT_SKELETON
from kinetrace.lift.lifter import LiftedPoses, keypoint_centres, lift_in_segments, to_virtual_camera
from kinetrace.lift.preprocessing import joint_states, lifter_inputs, source_keypoints, to_body_joints

_SWAP_GROUPS = [
    INPUT_SKELETON.indices(both_sides(*parts))
    for parts in (("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel"))
]
_MIN_SWAP_GAIN = 2.0  # the factor by which exchanging left and right must reduce the squared distance to the keypoints


@dataclass(frozen=True, eq=False)
class Keypoints3D(Keypoints):
    """A track with (T, J, 3) `points_3d` of `BLAZEPOSE`, whatever its own skeleton is.

    They are metres about the hips, as a camera that looks at the person sees them, and NaN in a frame that has none.
    """

    points_3d: np.ndarray = field(kw_only=True)

    PER_FRAME = (*Keypoints.PER_FRAME, "points_3d")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shape("points_3d", self.points_3d, len(self.frames), len(BLAZEPOSE), 3)

    @classmethod
    def from_track(cls, track: Keypoints, points_3d: np.ndarray) -> Self:
        return cls(*_values_2d(track), points_3d=points_3d)


def without_3d(track: Keypoints) -> Keypoints:
    return Keypoints(*_values_2d(track)) if isinstance(track, Keypoints3D) else track


def _values_2d(track: Keypoints) -> list:
    return [getattr(track, attribute.name) for attribute in fields(Keypoints)]


def lift_directly(
    keypoints: Keypoints, frames: np.ndarray, times: np.ndarray, camera: Camera | None = None
) -> LiftedPoses:
    """Like `Lifter.lift`, for `Keypoints3D`."""
    return lift_in_segments(_lift_segment, keypoints, frames, times, camera)


def _lift_segment(keypoints: Keypoints, frames: np.ndarray, times: np.ndarray, camera: Camera | None) -> LiftedPoses:
    assert isinstance(keypoints, Keypoints3D)
    points, confidence = lifter_inputs(keypoints, frames)
    centres = keypoint_centres(points, confidence, times)
    columns = [source_keypoints(joint, BLAZEPOSE) for joint in INPUT_SKELETON.joints]
    joints = np.stack([keypoints.points_3d[:, sources].mean(axis=1, dtype=float) for sources in columns], axis=1)
    # Rows that have keypoints are corrected first, so that no gap is interpolated across a swap.
    seen, rows = (
        to_virtual_camera(points, centres, camera) if camera else points,
        np.searchsorted(frames, keypoints.frames),
    )
    joints = _match_keypoints(joints, seen[rows] @ [1, 1j], confidence[rows] ** 2)
    joints = np.nan_to_num(interpolate_gaps(joints, keypoints.times, times))
    by_name = dict(zip(INPUT_SKELETON.joints, joints.swapaxes(0, 1), strict=True))
    by_name |= estimate_midline(by_name)
    poses = np.stack([by_name[joint] - by_name["pelvis"] for joint in BODY.joints], axis=1)
    states, pixels = joint_states(confidence, times), to_body_joints(points, confidence)
    return LiftedPoses(frames, times, poses, centres, *pixels, states, np.zeros(len(times), bool))


def _match_keypoints(joints: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Gives (T, J, 3) joints the sides and the roll of the (T, J) complex keypoints.

    The keypoints' swaps have been corrected and their camera stabilised since the model saw the images.
    """
    joints, weights = joints.copy(), weights + 1e-9

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (weights * values).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)

    points = centred(points)

    def align() -> tuple[np.ndarray, np.ndarray]:
        """The projected joints, and the (T, 1) complex factor that takes them to the keypoints."""
        projected = centred(joints[..., :2] @ [1, 1j])
        spread = (weights * np.abs(projected) ** 2).sum(axis=1, keepdims=True)
        return projected, (weights * points * projected.conj()).sum(axis=1, keepdims=True) / np.maximum(spread, 1e-12)

    aligned, mirror = np.multiply(*align()), np.array(INPUT_SKELETON.mirror)
    for group in _SWAP_GROUPS:
        cost, swapped_cost = (
            (weights[:, group] * np.abs(aligned[:, columns] - points[:, group]) ** 2).sum(axis=1)
            for columns in (group, mirror[group])
        )
        rows = np.flatnonzero(_MIN_SWAP_GAIN * swapped_cost < cost)[:, None]
        joints[rows, group] = joints[rows, mirror[group]]
    rolled = (joints[..., :2] @ [1, 1j]) * np.exp(1j * np.angle(align()[1]))
    return np.dstack([rolled.real, rolled.imag, joints[..., 2]])
