"""From a posed skeleton in a file's own unit and axes to a `Recording` in ours."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from kinetrace.body.armature import TO_Y_UP
from kinetrace.body.shape import standard_offsets
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit
from kinetrace.core.kinematics import joint_positions
from kinetrace.core.motion import Motion
from kinetrace.core.recording import Recording
from kinetrace.core.skeleton import BODY, SIDES, STATURE, TORSO_JOINTS
from kinetrace.formats.bone_names import body_joints
from kinetrace.formats.joint_names import listed
from kinetrace.formats.joint_tree import JointTree
from kinetrace.formats.numbering import require_usable

_UNITS = {"metres": 1, "decimetres": 0.1, "centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254}
_UNITS["CMU's unit of 56.4 mm"] = 0.0254 / 0.45
_STATURES = (1.25, 2.15)  # metres that a guessed unit may make a person; the gaps between units allow no more
_STATED_STATURES = (0.5, 3.0)
_SPANS = [
    (f"{side}_{a}", f"{side}_{b}")
    for side in SIDES
    for a, b in (("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle"))
]
_FARTHEST = 1e9  # in the file's unit
_FROM_UP = {"Y": TO_Y_UP.T, "Z": np.eye(3)}
_UPRIGHT = 0.75  # cosine of the trunk's lean
_NEAR_FLOOR = 0.2  # metres
_JUMP = 0.2  # metres that a joint must move about the pelvis in one frame for that to be a cut
_SMEAR = 0.06  # seconds


def recording(
    path: Path, trees: list[JointTree], frames: np.ndarray, rate: float, notes: list[str], metres: float = 1
) -> Recording:
    """A person for each tree that is a body. `metres` is the length of the file's unit, as far as the format says."""
    require_usable(path, frames, frames / rate)
    if any(np.any(np.abs(points) > _FARTHEST) for tree in trees for points in (tree.rest, tree.positions)):
        raise InputError(f"{path}: a length or position is over {_FARTHEST:g}, in any unit too far. Mend that number.")
    bodies = [(tree, joints) for tree in trees if set(TORSO_JOINTS) <= set(joints := body_joints(tree))]
    if not bodies:
        found = [name for tree in trees for name in tree.names if name]
        raise InputError(
            f"{path}: its joints are not those of a person, or not named as we know them. Found: "
            f"{listed(found)}. Needed: {', '.join(TORSO_JOINTS)}, and for the "
            "limbs elbow, wrist, knee and ankle. Rename them so, or as Mixamo does (LeftArm, LeftUpLeg)."
        )
    motions = []
    for tree, joints in bodies:
        motion, assumed = _motion(path, tree, joints, frames, frames / rate, metres)
        motions.append(motion)
        notes = notes + assumed
    return Recording(frames, frames / rate, motions=tuple(motions), notes=tuple(dict.fromkeys(notes)))


def _motion(
    path: Path, tree: JointTree, joints: dict[str, int], frames: np.ndarray, times: np.ndarray, metres: float
) -> tuple[Motion, list[str]]:
    def as_body(points: np.ndarray) -> np.ndarray:
        named = {name: points[:, index] for name, index in joints.items()}
        named["pelvis"] = (named["left_hip"] + named["right_hip"]) / 2
        return Motion.from_joints(named, frames[: len(points)], times[: len(points)]).positions

    rest, positions = as_body(tree.rest[None])[0], as_body(tree.positions)
    whole = np.isfinite(positions[:, BODY.indices(TORSO_JOINTS)]).all(axis=(1, 2))
    if not whole.any() or not _trunk(rest).any():
        raise InputError(f"{path}: no frame places the hips and the shoulders. Export it again.")
    scale, notes = _scale(rest, metres)
    rest, positions = rest * scale, positions * scale
    up = _up_axis(rest, positions[whole])
    if up != "Y":
        notes.append(f"{up} was taken to be up.")
    motion = Motion.from_joints(
        dict(zip(BODY.joints, (positions @ _FROM_UP[up].T).swapaxes(0, 1), strict=True)), frames, times
    )

    if skipped := _reference_frames(rest, positions, times):
        motion = motion.take(slice(skipped, None))
        notes.append(f"The motion starts at frame {frames[skipped]}: the T-pose or rest pose before it was left out.")
    if len(frames) > 1 and not np.any(np.abs(motion.positions[:, 0, :2]) > 1e-4):
        motion = replace(motion, origin="pelvis")
    return motion, notes


def _between(positions: np.ndarray, start: str, end: str) -> np.ndarray:
    return np.linalg.norm(positions[..., BODY.index(end), :] - positions[..., BODY.index(start), :], axis=-1)


def _trunk(positions: np.ndarray) -> np.ndarray:
    """(..., 3) direction from the pelvis to the shoulders."""
    shoulders = positions[..., BODY.indices(("left_shoulder", "right_shoulder")), :]
    return unit(shoulders.mean(axis=-2) - positions[..., 0, :])


def _scale(rest: np.ndarray, stated: float) -> tuple[float, list[str]]:
    """Metres to the file's unit: the one that makes this (J, 3) body a person's size."""
    standard = joint_positions(BODY, standard_offsets(), np.tile(np.eye(3), (len(BODY), 1, 1)))
    own, usual = np.array([(_between(rest, *span), _between(standard, *span)) for span in _SPANS]).T
    stature = float(STATURE * np.nansum(own) / usual[np.isfinite(own)].sum())
    if _STATED_STATURES[0] < stature * stated < _STATED_STATURES[1]:
        return stated, []
    name = min(_UNITS, key=lambda name: abs(np.log(stature * _UNITS[name] / STATURE)))
    if _STATURES[0] < stature * _UNITS[name] < _STATURES[1]:
        return _UNITS[name], [f"Lengths were taken to be in {name}, going by the size of the body."]
    return STATURE / stature, [f"Lengths are in no usual unit, so the person was taken to be {STATURE:.2f} m tall."]


def _up_axis(rest: np.ndarray, positions: np.ndarray) -> str:
    """The axis along which the (J, 3) skeleton stands at rest, unless the (T, J, 3) motion plainly stands on another.

    The motion alone cannot say: a person may lie down throughout.
    """
    axes = {name: matrix[2] for name, matrix in _FROM_UP.items()}
    at_rest, in_motion = (
        next((name for name, axis in axes.items() if trunk @ axis > _UPRIGHT), None)
        for trunk in (_trunk(rest), _trunk(positions).mean(axis=0))
    )
    grounded = {name: abs(np.median(np.nanmin(positions @ axis, axis=1))) < _NEAR_FLOOR for name, axis in axes.items()}
    if at_rest and in_motion and grounded[in_motion] and not grounded[at_rest]:
        return in_motion
    return at_rest or in_motion or "Y"


def _reference_frames(rest: np.ndarray, positions: np.ndarray, times: np.ndarray) -> int:
    """How many of the first (T, J, 3) frames are a rest pose or T-pose that the motion cuts away from.

    There is one, but a filter run over the file smears it into the next few.
    """
    if len(positions) < 3:
        return 0
    poses = positions[:60] - positions[:60, :1]
    steps = np.nan_to_num(np.linalg.norm(np.diff(poses, axis=0), axis=-1)).max(axis=1)
    sudden = steps > 4 * np.median(steps[1:])
    arms = ("left_wrist", "left_elbow", "left_shoulder", "right_shoulder", "right_elbow", "right_wrist")
    span = sum(_between(poses[0], *bone) for bone in pairwise(arms))
    t_pose = _between(poses[0], "left_wrist", "right_wrist") > 0.95 * span
    at_rest = not np.any(np.abs(poses[0] - (rest - rest[0])) > 0.01)
    if not ((t_pose or at_rest) and sudden[0] and steps[0] > _JUMP):
        return 0
    return max(1, min(int(sudden.argmin()), int(np.sum(times - times[0] < _SMEAR))))
