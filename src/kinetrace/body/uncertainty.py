"""The standard deviation (SD) of each joint angle, from the viewpoints, the keypoints' confidence and any IMUs.

Each camera measures a bone's direction across its line of sight, and the learned motion prior bounds the rest. That gives
a covariance for each bone, which is propagated to first order to the angles. `ErrorModel` holds the constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.capture import Person, View
from kinetrace.core.geometry import rotation_from_quaternion, unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.core.time_series import frame_period, moving_average, nearest_rows


@dataclass(frozen=True)
class ErrorModel:
    """Standard deviations in degrees, which `python -m benchmarks DATA fit-uncertainty` fits to rendered video.

    Attributes:
        image_deg: of a bone's direction across one camera's line of sight, at full confidence, for each kind of bone.
        prior_deg: of that direction from the motion prior alone, which is all that bounds it along a line of sight.
        filled_factor: multiplies `prior_deg` while an end of the bone is filled.
        floor_deg: of what no camera removes, such as a keypoint's offset from this person's joint centre.
        pelvic_tilt_deg: of the pelvis's tilt about the model's, which no keypoint shows.
        timing_s: multiplies an angle's speed, for smoothing and motion blur.
    """

    image_deg: tuple[float, ...] = (5, 3, 5, 8, 4, 4, 10, 5, 6)
    prior_deg: tuple[float, ...] = (8, 5, 8, 10, 8, 8, 12, 10, 14)
    filled_factor: float = 1.5
    floor_deg: float = 2.5
    pelvic_tilt_deg: float = 3.4
    timing_s: float = 0.02


# For each kind of bone, in the order of `ErrorModel`'s tuples: its ends, and the joint whose segment it lies along.
_AXIAL_BONES = {
    "hips": (*both_sides("hip"), "pelvis"),
    "trunk": ("pelvis", "thorax", "pelvis"),
    "shoulders": (*both_sides("shoulder"), "thorax"),
    "head": ("neck", "head", "neck"),
}
_LIMB_BONES = {
    "thigh": ("hip", "knee"),
    "shank": ("knee", "ankle"),
    "foot": ("ankle", "toe"),
    "upper_arm": ("shoulder", "elbow"),
    "forearm": ("elbow", "wrist"),
}
_BONES = _AXIAL_BONES | {
    f"{side}_{bone}": (f"{side}_{start}", f"{side}_{end}", f"{side}_{start}")
    for side in SIDES
    for bone, (start, end) in _LIMB_BONES.items()
}
_KINDS = [*range(len(_AXIAL_BONES)), *(len(_AXIAL_BONES) + kind for _ in SIDES for kind in range(len(_LIMB_BONES)))]
_STARTS, _ENDS, _SEGMENTS = (BODY.indices(joints) for joints in zip(*_BONES.values(), strict=True))
# The keypoints that show each joint which is no keypoint itself.
_DERIVED_JOINTS = {"pelvis": both_sides("hip"), "thorax": both_sides("shoulder"), "neck": both_sides("shoulder")}
_DERIVED_JOINTS |= {"head": ("head", "nose", *both_sides("ear"))}

_FORWARD, _LEFT, _UP = range(3)
# Each angle is a rotation between one or two bones, about an axis of a joint's segment or, if None, about the normal to
# both bones. The names of a limb's joints and bones take its side.
_ANGLES: dict[str, tuple[tuple[str, int] | None, tuple[str, ...]]] = {
    "pelvis_tilt": (("pelvis", _LEFT), ("trunk",)),
    "pelvis_obliquity": (("pelvis", _FORWARD), ("hips",)),
    "pelvis_rotation": (("pelvis", _UP), ("hips",)),
    "trunk_flexion": (("pelvis", _LEFT), ("trunk",)),
    "trunk_bend": (("thorax", _FORWARD), ("hips", "shoulders")),
    "trunk_rotation": (("thorax", _UP), ("hips", "shoulders")),
    "neck_flexion": (("thorax", _LEFT), ("trunk", "head")),
    "neck_bend": (("neck", _FORWARD), ("shoulders", "head")),
    "neck_rotation": (("neck", _UP), ("shoulders", "head")),
    "hip_flexion": (("pelvis", _LEFT), ("trunk", "thigh")),
    "hip_adduction": (None, ("hips", "thigh")),
    "hip_rotation": (("hip", _UP), ("hips", "shank")),
    "knee_flexion": (("hip", _LEFT), ("thigh", "shank")),
    "ankle_dorsiflexion": (("knee", _LEFT), ("shank", "foot")),
    "ankle_inversion": (("ankle", _FORWARD), ("shank", "foot")),
    "shoulder_plane": (("thorax", _UP), ("shoulders", "upper_arm")),
    "shoulder_elevation": (None, ("trunk", "upper_arm")),
    "shoulder_rotation": (("shoulder", _UP), ("upper_arm", "forearm")),
    "elbow_flexion": (("shoulder", _LEFT), ("upper_arm", "forearm")),
    "elbow_pronation": (("elbow", _UP), ("upper_arm", "forearm")),
}
_DEPENDS_ON_PELVIC_TILT = np.array([name.endswith(("_tilt", "trunk_flexion", "hip_flexion")) for name in ANGLE_NAMES])
_MIN_LEVER = 0.4  # the sine of the angle between a bone and the axis, below which the rest pose bounds the error
_IMU_SD_DEG = 4.5  # the least error that the fit allows a sensor, about each axis
_PIXEL_LIMITED_SIZE_PX = 100  # at this size of a person, the pixel grid doubles the keypoints' variance
_SMOOTHING_RADIUS_S = 0.1


@dataclass(frozen=True, eq=False)
class Sightlines:
    """How V cameras see one person, at the T rows of their motion.

    Attributes:
        rays: (T, V, 3) unit vectors from each camera to the person, in world axes.
        weights: (T, V, B) from 0 to 1, how well each camera sees each bone.
    """

    rays: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, person: Person, views: Sequence[View]) -> "Sightlines":
        times, rays, weights = person.motion.times, [], []
        for view, keypoints in zip(views, person.views, strict=True):
            if view.used and view.camera is not None and len(keypoints.frames):
                clock = keypoints.times + view.clock_offset
                rows = nearest_rows(times, clock)
                present = np.abs(clock[rows] - times) <= frame_period(view.times)
                # From the image, since the person's position is unknown if the camera moves.
                centres = (np.fmin.reduce(keypoints.points, axis=1) + np.fmax.reduce(keypoints.points, axis=1)) / 2
                rays.append(unit_vector(view.camera.world_rays(np.nan_to_num(centres[rows]))))
                weights.append(_bone_weights(keypoints)[rows] * present[:, None])
        shape = len(rays), len(times)
        return cls(np.reshape(rays, (*shape, 3)).swapaxes(0, 1), np.reshape(weights, (*shape, len(_BONES))).swapaxes(0, 1))


def _bone_weights(keypoints: Keypoints) -> np.ndarray:
    """(T, B) the product of the confidences at each bone's ends, reduced if the person is small in the image."""
    confidence = np.zeros((len(keypoints.frames), len(BODY)))
    for joint in {*_STARTS, *_ENDS}:
        names = set(_DERIVED_JOINTS.get(BODY.joints[joint], BODY.joints[joint : joint + 1]))
        if columns := keypoints.skeleton.indices(sorted(names & set(keypoints.skeleton.joints))):
            confidence[:, joint] = keypoints.confidence[:, columns].mean(axis=1)
    squared_size = keypoints.extents[:, None] ** 2
    return confidence[:, _STARTS] * confidence[:, _ENDS] * squared_size / (squared_size + _PIXEL_LIMITED_SIZE_PX**2)


def angle_sd(motion: Motion, degrees: np.ndarray, sightlines: Sightlines, model: ErrorModel) -> np.ndarray:
    """(T, A) standard deviations of a fitted motion's (T, A) angles, in degrees; NaN where the angle is."""
    assert motion.rotations is not None
    sensed = np.zeros(motion.states.shape, bool) if motion.sensed is None else motion.sensed
    per_row = motion.rotations, motion.positions, motion.states, sensed, sightlines.rays, sightlines.weights
    variance = apply_in_chunks(partial(_propagate, model=model), *per_row)
    variance += model.floor_deg**2 + model.pelvic_tilt_deg**2 * _DEPENDS_ON_PELVIC_TILT
    if len(degrees) > 1:
        speed = np.nan_to_num(np.gradient(degrees, motion.times, axis=0))
        variance += model.timing_s**2 * np.minimum(speed**2, 1000.0**2)
    # The fit smooths the joints' paths, which spreads an error to the neighbouring frames.
    known = ~np.isnan(degrees)
    total, count = (moving_average(v, motion.times, _SMOOTHING_RADIUS_S) for v in (variance * known, known))
    return np.sqrt(total / np.where(known, count, np.nan))


def _propagate(
    quaternions: np.ndarray,
    positions: np.ndarray,
    states: np.ndarray,
    sensed: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    model: ErrorModel,
) -> np.ndarray:
    """(T, A) square degrees: the variance that the bones' directions give each angle."""
    bones = unit_vector(np.nan_to_num(positions[:, _ENDS] - positions[:, _STARTS]))
    filled = (states[:, _STARTS] != State.MEASURED) | (states[:, _ENDS] != State.MEASURED)
    prior = np.take(model.prior_deg, _KINDS) * np.where(filled, model.filled_factor, 1)
    weights = weights / np.take(model.image_deg, _KINDS) ** 2
    isotropic = prior**-2 + weights.sum(axis=1) + sensed[:, _SEGMENTS] / _IMU_SD_DEG**2
    along_rays = weights.swapaxes(1, 2) @ (rays[..., None] * rays[..., None, :]).reshape(*rays.shape[:2], 9)
    covariances = np.linalg.inv(isotropic[..., None, None] * np.eye(3) - along_rays.reshape(len(rays), -1, 3, 3))

    axes = rotation_from_quaternion(quaternions)[:, _AXIS_JOINTS, :, _AXIS_COLUMNS].swapaxes(0, 1)
    normals = np.cross(bones[:, _ANGLE_BONES[_ABOUT_NORMAL, 0]], bones[:, _ANGLE_BONES[_ABOUT_NORMAL, 1]])
    axes[:, _ABOUT_NORMAL] = unit_vector(normals)
    # A rotation about the axis moves the bone's end along this vector, whose length is the lever.
    tangents = np.cross(axes[:, :, None], bones[:, _ANGLE_BONES])
    squared_levers = np.maximum(np.einsum("...i,...i", tangents, tangents), 1e-9)
    along = np.einsum("...i,...ij,...j", tangents, covariances[:, _ANGLE_BONES], tangents) / squared_levers
    variances = along / np.maximum(squared_levers, _MIN_LEVER**2)
    # An IMU measures rotation about any axis, with no lever.
    variances = np.where(sensed[:, _SEGMENTS][:, _ANGLE_BONES], np.minimum(variances, _IMU_SD_DEG**2), variances)
    return (variances * _BONE_COUNTS).sum(axis=-1)


def _angle_table() -> np.ndarray:
    """(5, A) for each angle: the joint and the column of its axis, or -1 for a normal; its two bones; their number."""
    rows = []
    for name in ANGLE_NAMES:
        side, _, unsided = name.partition("_") if name.startswith(SIDES) else ("", "", name)
        axis, bones = _ANGLES[unsided]
        joint, column = axis or ("pelvis", -1)
        indices = [list(_BONES).index(bone if bone in _BONES else f"{side}_{bone}") for bone in bones]
        joint_index = BODY.index(joint if joint in BODY.joints else f"{side}_{joint}")
        rows.append((joint_index, column, indices[0], indices[-1], len(bones)))
    return np.array(rows).T


_AXIS_JOINTS, _AXIS_COLUMNS, *_ = _TABLE = _angle_table()
_ABOUT_NORMAL, _ANGLE_BONES = _AXIS_COLUMNS < 0, _TABLE[2:4].T
_BONE_COUNTS = np.arange(2) < _TABLE[4, :, None]
