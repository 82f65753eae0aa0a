"""Reads AMASS's `.npz` files: the joint rotations of SMPL, SMPL-H or SMPL-X, and the root's translation, with Z up.

SMPL's body models may not be shipped, so `betas` cannot be applied. The rotations pose an adult of average proportions
instead, whose size is chosen to put the feet on the floor.
"""

from pathlib import Path

import numpy as np

from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import DEFAULT_STATURE_M, SIDES
from kinetrace.formats import archives
from kinetrace.formats.animation.joint_tree import pose_joint_tree, require_tree_within_limits
from kinetrace.formats.frame_numbers import MAX_MAGNITUDE, frame_times, require_valid_timeline
from kinetrace.formats.mocap.axes import to_z_up

_RATE_KEYS = ("mocap_framerate", "mocap_frame_rate")  # of the SMPL-H and the SMPL-X release
_POSE_WIDTHS = (66, 72, 156, 165)  # the body alone, SMPL, SMPL-H and SMPL-X, which share their first 22 joints
# Each joint's parent, and its offset in metres (left, up, forward) in SMPL's T-pose, for `DEFAULT_STATURE_M`.
# The first 22 are in SMPL's order, with the left side before the right. The rest are end sites.
# The limbs are straight, so that a knee's or an elbow's rotation in the file is its flexion.
_SKELETON = {
    "root": ("root", (0, 0, 0)),
    "*hip": ("root", (0.065, -0.09, -0.01)),
    "lumbar": ("root", (0, 0.11, -0.025)),
    "*knee": ("*hip", (0.01, -0.375, -0.02)),
    "spine": ("lumbar", (0, 0.135, 0)),
    "*ankle": ("*knee", (0.011, -0.4, -0.021)),
    "chest": ("spine", (0, 0.055, 0.025)),
    "*ball": ("*ankle", (0.025, -0.055, 0.12)),
    "neck": ("chest", (0, 0.215, -0.04)),
    "*collar": ("chest", (0.08, 0.12, -0.035)),
    "head": ("neck", (0, 0.065, 0.05)),
    "*shoulder": ("*collar", (0.09, 0.03, -0.01)),
    "*elbow": ("*shoulder", (0.26, 0, -0.012)),
    "*wrist": ("*elbow", (0.25, 0, -0.012)),
    "*hand": ("*wrist", (0.085, -0.01, -0.015)),
    "*toe": ("*ankle", (0.035, -0.053, 0.17)),
    "*heel": ("*ankle", (-0.01, -0.053, -0.06)),
}
_ROTATED_JOINTS = 22
# `trans` moves the model's origin, which is in the chest. The root lies this far from it, in the file's axes.
_ROOT_OFFSET_M = {156: (0, -0.22, 0.025), 165: (0, -0.35, 0.01)}
_STANDING_DROP_M = 0.7  # the least distance from the root down to the feet in a frame that shows the body's size
_SCALE_RANGE = (0.8, 1.2)  # beyond it, the file's floor is not at Z = 0


def read(path: Path, fps: float | None) -> Recording:
    """Reads one person's motion. `fps` overrides the file's frame rate."""
    poses, translations, stated_fps = _read_arrays(path)
    frames = np.arange(len(poses))
    times, notes = frame_times(frames, fps or stated_fps)
    require_valid_timeline(path, frames, times)

    joints = _pose_skeleton(path, poses)
    roots = translations + _ROOT_OFFSET_M.get(poses.shape[1], _ROOT_OFFSET_M[156])
    scale = _estimate_scale(joints, roots)
    size = "to stand on the file's floor" if scale else "by assumption; give the true height with --height"
    notes.append(
        f"{path.name}: its rotations pose a body of average proportions, "
        f"which is {(scale or 1) * DEFAULT_STATURE_M:.2f} m tall {size}."
    )
    motion = Motion.from_joints({name: roots + (scale or 1) * bones for name, bones in joints.items()}, frames, times)
    if not motion.states.any():
        raise InputError(f"{path}: it has no frame whose poses and trans are finite numbers. Export it again.")
    motions, axis_notes = to_z_up(path, [motion.without_empty_rows()], "+Z", reliable=True)
    return Recording(frames, times, motions=tuple(motions), notes=(*notes, *axis_notes))


def _read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Returns (T, 3 J) axis-angle radians, (T, 3) metres, and the frame rate. Other members may be pickles."""
    try:
        with archives.open_archive(path) as archive:
            rate_keys = [key for key in _RATE_KEYS if f"{key}.npy" in archive.namelist()]
            poses, translations, *rates = (
                archives.read_member(archive, key).astype(float, casting="same_kind")
                for key in (*archives.AMASS_MEMBERS, *rate_keys)
            )
            rate = rates[0].item() if rates else None
    except (*archives.CORRUPTION_ERRORS, KeyError, TypeError) as error:
        raise InputError(f"{path}: this AMASS file is damaged ({error}). Download it again.") from error
    count = len(poses) if poses.ndim in (2, 3) else 0
    if not count or poses.size // count not in _POSE_WIDTHS or translations.shape != (count, 3):
        raise InputError(
            f"{path}: poses is {poses.shape} and trans is {translations.shape}, but each frame needs 72, 156 or 165 "
            "axis-angle values and 3 coordinates. Export it again."
        )
    limits.require_within(limits.FRAMES, count, path)
    poses, translations = (np.where(np.abs(array) < MAX_MAGNITUDE, array, np.nan) for array in (poses, translations))
    return poses.reshape(count, -1), translations, rate if rate and 1e-3 < rate < 1e6 else None


def _pose_skeleton(path: Path, poses: np.ndarray) -> dict[str, np.ndarray]:
    """Returns each joint's (T, 3) metres from the root, by name."""
    skeleton = {
        name.replace("*", f"{side}_"): (parent.replace("*", f"{side}_"), np.multiply(offset, (sign, 1, 1)))
        for name, (parent, offset) in _SKELETON.items()
        for side, sign in zip(SIDES, (1, -1), strict=True)
    }
    names, offsets = list(skeleton), np.array([offset for _, offset in skeleton.values()], float)
    require_tree_within_limits(path, len(names), len(poses))
    vectors = np.zeros((len(names), len(poses), 3))
    vectors[:_ROTATED_JOINTS] = poses[:, : 3 * _ROTATED_JOINTS].reshape(len(poses), -1, 3).swapaxes(0, 1)
    transforms = (
        (np.broadcast_to(offset, vector.shape), rotation_from_vector(vector))
        for offset, vector in zip(offsets, vectors, strict=True)
    )
    tree = pose_joint_tree(names, [names.index(parent) for parent, _ in skeleton.values()], offsets, transforms)
    joints = dict(zip(names, tree.positions.swapaxes(0, 1), strict=True))
    return joints | {"pelvis": (joints["left_hip"] + joints["right_hip"]) / 2}


def _estimate_scale(joints: dict[str, np.ndarray], roots: np.ndarray) -> float | None:
    """The size at which the feet usually reach Z = 0, or None if the person never stands on that floor."""
    soles = [joints[f"{side}_{part}"][:, 2] for side in SIDES for part in ("heel", "toe")]
    drops = -np.min(soles, axis=0)
    standing = (drops > _STANDING_DROP_M) & np.isfinite(roots[:, 2])
    if not standing.any():
        return None
    # A low percentile leaves out jumps and steps.
    scale = float(np.percentile((roots[standing, 2] - SOLE_HEIGHT_M) / drops[standing], 25))
    return scale if _SCALE_RANGE[0] < scale < _SCALE_RANGE[1] else None
