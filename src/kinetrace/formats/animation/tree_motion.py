"""Converts posed joint trees, in a file's own unit and axes, to a `Recording` in metres with Z up."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.body.skinning.armature import TO_Y_UP
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit_vector
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, SIDES, TORSO_JOINTS
from kinetrace.formats.animation.bone_names import find_body_joints
from kinetrace.formats.animation.joint_tree import JointTree
from kinetrace.formats.frame_numbers import require_valid_timeline
from kinetrace.formats.joint_names import format_names
from kinetrace.formats.unknown_travel import infer_origin

_METRES_PER_UNIT = {"metres": 1, "decimetres": 0.1, "centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254}
_METRES_PER_UNIT["CMU's unit of 56.4 mm"] = 0.0254 / 0.45
_INFERRED_STATURE_RANGE_M = (1.25, 2.15)  # a wider range would make neighbouring units ambiguous
_DECLARED_STATURE_RANGE_M = (0.5, 3.0)
_SCALE_SEGMENTS = [
    (f"{side}_{start}", f"{side}_{end}")
    for side in SIDES
    for start, end in (("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle"))
]
_MAX_COORDINATE = 1e9  # in the file's unit
_TO_Z_UP = {"Y": TO_Y_UP.T, "Z": np.eye(3)}
_MIN_UPRIGHT_COSINE = 0.75  # of the angle between the trunk and the up axis
_MAX_FLOOR_DISTANCE_M = 0.2
_MIN_CUT_DISPLACEMENT_M = 0.2  # of a joint relative to the pelvis, in one frame
_MAX_REFERENCE_POSE_S = 0.06


def recording_from_trees(
    path: Path, trees: list[JointTree], frames: np.ndarray, rate: float, notes: list[str], metres_per_unit: float = 1
) -> Recording:
    """Makes a person of each tree that is a human skeleton. `metres_per_unit` is the unit that the format declares."""
    require_valid_timeline(path, frames, frames / rate)
    if any(np.any(np.abs(points) > _MAX_COORDINATE) for tree in trees for points in (tree.rest, tree.positions)):
        raise InputError(
            f"{path}: a length or position is over {_MAX_COORDINATE:g}, which is too large in any unit. Correct it."
        )
    bodies = [(tree, joints) for tree in trees if set(TORSO_JOINTS) <= set(joints := find_body_joints(tree))]
    if not bodies:
        names = [name for tree in trees for name in tree.names if name]
        raise InputError(
            f"{path}: its joints are not those of a person, or their names are not recognised. Found: "
            f"{format_names(names)}. Needed: {', '.join(TORSO_JOINTS)}, and elbows, wrists, knees and ankles for the "
            "limbs. Use those names, or Mixamo's (LeftArm, LeftUpLeg)."
        )
    motions = []
    for tree, joints in bodies:
        motion, motion_notes = _motion_from_tree(path, tree, joints, frames, frames / rate, metres_per_unit)
        motions.append(motion)
        notes = notes + motion_notes
    return Recording(frames, frames / rate, motions=tuple(motions), notes=tuple(dict.fromkeys(notes)))


def _motion_from_tree(
    path: Path, tree: JointTree, joints: dict[str, int], frames: np.ndarray, times: np.ndarray, metres_per_unit: float
) -> tuple[Motion, list[str]]:
    def as_body(points: np.ndarray) -> np.ndarray:
        named = {name: points[:, index] for name, index in joints.items()}
        named["pelvis"] = (named["left_hip"] + named["right_hip"]) / 2
        return Motion.from_joints(named, frames[: len(points)], times[: len(points)]).positions

    rest, positions = as_body(tree.rest[None])[0], as_body(tree.positions)
    has_torso = np.isfinite(positions[:, BODY.indices(TORSO_JOINTS)]).all(axis=(1, 2))
    if not has_torso.any() or not _trunk_direction(rest).any():
        raise InputError(f"{path}: no frame has positions for both hips and both shoulders. Export it again.")
    scale, notes = _infer_scale(rest, metres_per_unit)
    rest, positions = rest * scale, positions * scale
    up = _infer_up_axis(rest, positions[has_torso])
    if up != "Y":
        notes.append(f"{up} is assumed to be up.")
    motion = Motion.from_joints(
        dict(zip(BODY.joints, (positions @ _TO_Z_UP[up].T).swapaxes(0, 1), strict=True)), frames, times
    )

    if skipped := _count_reference_frames(rest, positions, times):
        motion = motion.take(slice(skipped, None))
        notes.append(f"The motion starts at frame {frames[skipped]}; the T-pose or rest pose before it was skipped.")
    return infer_origin(motion) if len(frames) > 1 else motion, notes


def _joint_distance(positions: np.ndarray, start: str, end: str) -> np.ndarray:
    return np.linalg.norm(positions[..., BODY.index(end), :] - positions[..., BODY.index(start), :], axis=-1)


def _trunk_direction(positions: np.ndarray) -> np.ndarray:
    """Returns the (..., 3) unit vector from the pelvis to the shoulders' midpoint."""
    shoulders = positions[..., BODY.indices(("left_shoulder", "right_shoulder")), :]
    return unit_vector(shoulders.mean(axis=-2) - positions[..., 0, :])


def _infer_scale(rest: np.ndarray, declared: float) -> tuple[float, list[str]]:
    """Returns the metres per file unit that give this (J, 3) rest pose a plausible stature, and notes."""
    standard = forward_kinematics(BODY, standard_offsets(), np.tile(np.eye(3), (len(BODY), 1, 1)))
    lengths, standard_lengths = np.array(
        [(_joint_distance(rest, *span), _joint_distance(standard, *span)) for span in _SCALE_SEGMENTS]
    ).T
    stature = float(DEFAULT_STATURE_M * np.nansum(lengths) / standard_lengths[np.isfinite(lengths)].sum())
    if _DECLARED_STATURE_RANGE_M[0] < stature * declared < _DECLARED_STATURE_RANGE_M[1]:
        return declared, []
    name = min(_METRES_PER_UNIT, key=lambda name: abs(np.log(stature * _METRES_PER_UNIT[name] / DEFAULT_STATURE_M)))
    if _INFERRED_STATURE_RANGE_M[0] < stature * _METRES_PER_UNIT[name] < _INFERRED_STATURE_RANGE_M[1]:
        return _METRES_PER_UNIT[name], [f"Lengths are assumed to be in {name}, judging by the size of the body."]
    return DEFAULT_STATURE_M / stature, [
        f"Lengths are in no common unit, so the person is assumed to be {DEFAULT_STATURE_M:.2f} m tall."
    ]


def _infer_up_axis(rest: np.ndarray, positions: np.ndarray) -> str:
    """Returns the up axis of the (J, 3) rest pose, unless the (T, J, 3) motion clearly stands along another.

    The motion alone cannot decide it, because a person may lie down throughout.
    """
    axes = {name: matrix[2] for name, matrix in _TO_Z_UP.items()}
    at_rest, in_motion = (
        next((name for name, axis in axes.items() if trunk @ axis > _MIN_UPRIGHT_COSINE), None)
        for trunk in (_trunk_direction(rest), _trunk_direction(positions).mean(axis=0))
    )
    grounded = {
        name: abs(np.median(np.nanmin(positions @ axis, axis=1))) < _MAX_FLOOR_DISTANCE_M for name, axis in axes.items()
    }
    if at_rest and in_motion and grounded[in_motion] and not grounded[at_rest]:
        return in_motion
    return at_rest or in_motion or "Y"


def _count_reference_frames(rest: np.ndarray, positions: np.ndarray, times: np.ndarray) -> int:
    """Counts the leading frames of (T, J, 3) positions that are a rest pose or T-pose followed by an abrupt cut.

    A file has one such frame, but a smoothing filter may have blended it into the next few.
    """
    if len(positions) < 3:
        return 0
    poses = positions[:60] - positions[:60, :1]
    steps = np.nan_to_num(np.linalg.norm(np.diff(poses, axis=0), axis=-1)).max(axis=1)
    sudden = steps > 4 * np.median(steps[1:])
    arms = ("left_wrist", "left_elbow", "left_shoulder", "right_shoulder", "right_elbow", "right_wrist")
    span = sum(_joint_distance(poses[0], *bone) for bone in pairwise(arms))
    t_pose = _joint_distance(poses[0], "left_wrist", "right_wrist") > 0.95 * span
    at_rest = not np.any(np.abs(poses[0] - (rest - rest[0])) > 0.01)
    if not ((t_pose or at_rest) and sudden[0] and steps[0] > _MIN_CUT_DISPLACEMENT_M):
        return 0
    return max(1, min(int(sudden.argmin()), int(np.sum(times - times[0] < _MAX_REFERENCE_POSE_S))))
