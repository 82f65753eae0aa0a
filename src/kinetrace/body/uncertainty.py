"""The standard deviation (SD) of each joint angle, from the viewpoints, the keypoints' confidence and any IMUs.

Each camera measures a bone's direction across its line of sight, and the learned motion prior bounds the rest. That
gives a covariance for each bone, which is propagated to first order to the angles. `ErrorModel` holds the constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.body.model.pelvis import PELVIC_SHARE
from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.capture import Person, View
from kinetrace.core.geometry import cross_product, rotation_from_quaternion, unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, SIDES, Skeleton, both_sides
from kinetrace.core.time_series import apply_in_windows, frame_period, moving_average, nearest_rows

_ANGLE_CONSTANTS: dict[str, tuple[float, ...]] = {
    "pelvis_tilt": (0.79, 0.52, 3.2),
    "pelvis_obliquity": (0.52, 0.72, 1.8),
    "pelvis_rotation": (0.87, 0.54, 6.2),
    "trunk_flexion": (1.1, 0.49, 4.3),
    "trunk_bend": (0.3, 0.33, 1.9),
    "trunk_rotation": (0.7, 0.48, 3.4),
    "neck_flexion": (1.3, 0.45, 3.4),
    "neck_bend": (0.39, 0.29, 2.0),
    "neck_rotation": (0.7, 0.5, 3.0),
    "hip_flexion": (0.75, 0.52, 2.8),
    "hip_adduction": (0.51, 0.42, 2.0),
    "hip_rotation": (0.56, 0.42, 3.5),
    "knee_flexion": (0.53, 0.93, 2.3),
    "ankle_dorsiflexion": (0.92, 0.6, 2.6),
    "ankle_inversion": (0.32, 0.21, 2.5),
    "shoulder_plane": (1.4, 0.54, 3.2),
    "shoulder_elevation": (1.0, 0.5, 2.7),
    "shoulder_rotation": (1.4, 0.6, 3.5),
    "elbow_flexion": (0.81, 0.74, 2.7),
    "elbow_pronation": (0.7, 0.5, 3.0),
}


@dataclass(frozen=True)
class ErrorModel:
    """The constants, which the benchmark suite `fit-uncertainty` fits to rendered video of people with known angles.

    Attributes:
        image_deg: the SD of a bone's direction across one camera's line of sight, at full confidence.
        prior_deg: its SD from the motion prior alone, for a bone that is as steep as in standing.
        excursion_gain: the prior's variance grows by this many times 1 - cos(the bone's elevation from standing).
        filled_factor: multiplies the prior's SD while an end of the bone is filled.
        pelvic_tilt_deg: the SD of CMU's measured pelvic tilt about our model's, since no keypoint shows the tilt.
        angles: three constants for each angle. The first is a gain on the propagated SD, since the bones' errors are
            correlated. The second is a further gain for when every camera sees the angle's plane edge on. The third is
            a floor in degrees for what no camera removes, such as a keypoint's offset from this person's joint centre.
    """

    image_deg: float = 5.3
    prior_deg: float = 5.6
    excursion_gain: float = 23.0
    filled_factor: float = 1.3
    pelvic_tilt_deg: float = 3.4
    angles: dict[str, tuple[float, ...]] = field(default_factory=_ANGLE_CONSTANTS.copy)


# For each bone: its ends, and the joint whose segment it lies along.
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
_STARTS, _ENDS, _SEGMENTS = (BODY.indices(joints) for joints in zip(*_BONES.values(), strict=True))
_STANDING_SINES = unit_vector(standard_offsets()[_ENDS])[:, 2] * np.not_equal(
    _ENDS, np.take(BODY.mirror, _STARTS)
)  # of each elevation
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
UNSIDED_NAMES = tuple(name.removeprefix("left_").removeprefix("right_") for name in ANGLE_NAMES)
_DEPENDS_ON_PELVIC_TILT = np.isin(UNSIDED_NAMES, ("pelvis_tilt", "trunk_flexion", "hip_flexion"))
_MIN_LEVER = 0.4  # the sine of the angle between a bone and the axis, below which the rest pose bounds the error
_KNEES = BODY.indices(("left_knee", "right_knee"))
_UNSEEN_THIGH_SD_DEG = 45.0  # the person may be standing or sitting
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
                rays.append(unit_vector(view.world_rays(np.nan_to_num(centres[rows]), keypoints.frames[rows])))
                weights.append(_bone_weights(keypoints)[rows] * present[:, None])
        shape = len(rays), len(times)
        return cls(
            np.reshape(rays, (*shape, 3)).swapaxes(0, 1), np.reshape(weights, (*shape, len(_BONES))).swapaxes(0, 1)
        )


def _bone_weights(keypoints: Keypoints) -> np.ndarray:
    """(T, B) the product of the confidences at each bone's ends, reduced if the person is small in the image."""
    confidence = keypoints.confidence @ _keypoint_shares(keypoints.skeleton)
    squared_size = keypoints.extents[:, None] ** 2
    return confidence[:, _STARTS] * confidence[:, _ENDS] * squared_size / (squared_size + _PIXEL_LIMITED_SIZE_PX**2)


@cache
def _keypoint_shares(skeleton: Skeleton) -> np.ndarray:
    """(K, J) the share of each of a skeleton's keypoints in the confidence of each joint of `BODY`."""
    sources = [_DERIVED_JOINTS.get(joint, (joint,)) for joint in BODY.joints]
    shows = np.array([[keypoint in names for names in sources] for keypoint in skeleton.joints])
    return shows / np.maximum(shows.sum(axis=0), 1)


def angle_sd(motion: Motion, degrees: np.ndarray, sightlines: Sightlines, model: ErrorModel) -> np.ndarray:
    """(T, A) standard deviations of a fitted motion's (T, A) angles, in degrees; NaN where the angle is."""
    assert motion.rotations is not None
    sensed = np.zeros(motion.states.shape, bool) if motion.sensed is None else motion.sensed
    per_row = motion.rotations, motion.positions, motion.states, sensed, sightlines.rays, sightlines.weights

    def compute(rows: slice) -> dict[str, np.ndarray]:
        variance = apply_in_chunks(partial(_propagate, model=model), *(array[rows] for array in per_row))
        # The fit smooths the joints' paths, which spreads an error to the neighbouring frames.
        known = ~np.isnan(degrees[rows])
        total, count = (moving_average(v, motion.times[rows], _SMOOTHING_RADIUS_S) for v in (variance * known, known))
        return {"sd": np.sqrt(total / np.where(known, count, np.nan))}

    return apply_in_windows(compute, motion.times)["sd"]


def bone_directions(positions: np.ndarray) -> np.ndarray:
    """(T, B, 3) unit vectors along the bones, from (T, J, 3) joints; zero where an end is unseen."""
    return unit_vector(np.nan_to_num(positions[:, _ENDS] - positions[:, _STARTS]))


def rotation_axes(quaternions: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """(T, A, 3) the axis of each angle in the world, from the segments' rotations and `bone_directions`."""
    axes = rotation_from_quaternion(quaternions)[:, _AXIS_JOINTS, :, _AXIS_COLUMNS].swapaxes(0, 1)
    normals = cross_product(bones[:, _ANGLE_BONES[_ABOUT_NORMAL, 0]], bones[:, _ANGLE_BONES[_ABOUT_NORMAL, 1]])
    axes[:, _ABOUT_NORMAL] = unit_vector(normals)
    return axes


def _propagate(
    quaternions: np.ndarray,
    positions: np.ndarray,
    states: np.ndarray,
    sensed: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    model: ErrorModel,
) -> np.ndarray:
    """(T, A) square degrees: the variance of each angle."""
    bones = bone_directions(positions)
    filled = (states[:, _STARTS] != State.MEASURED) | (states[:, _ENDS] != State.MEASURED)
    excursions = 1 - np.cos(np.arcsin(bones[..., 2].clip(-1, 1)) - np.arcsin(_STANDING_SINES))
    prior = model.prior_deg**2 * (1 + model.excursion_gain * excursions) * np.where(filled, model.filled_factor**2, 1)
    information = weights / model.image_deg**2
    isotropic = 1 / prior + information.sum(axis=1) + sensed[:, _SEGMENTS] / _IMU_SD_DEG**2
    along_rays = information.swapaxes(1, 2) @ (rays[..., None] * rays[..., None, :]).reshape(*rays.shape[:2], 9)
    covariances = np.linalg.inv(isotropic[..., None, None] * np.eye(3) - along_rays.reshape(len(rays), -1, 3, 3))

    axes = rotation_axes(quaternions, bones)
    # A rotation about the axis moves the bone's end along this vector, whose length is the lever.
    tangents = cross_product(axes[:, :, None], bones[:, _ANGLE_BONES])
    squared_levers = np.maximum(np.einsum("...i,...i", tangents, tangents), 1e-9)
    along = np.einsum("...i,...ij,...j", tangents, covariances[:, _ANGLE_BONES], tangents) / squared_levers
    variances = along / np.maximum(squared_levers, _MIN_LEVER**2)
    # An IMU measures rotation about any axis, with no lever.
    variances = np.where(sensed[:, _SEGMENTS][:, _ANGLE_BONES], np.minimum(variances, _IMU_SD_DEG**2), variances)

    face_on = weights[..., _ANGLE_BONES].min(axis=-1) * (rays @ axes.swapaxes(1, 2)) ** 2
    edge_on = np.prod(1 - face_on, axis=1) * ~sensed[:, _SEGMENTS][:, _ANGLE_BONES].all(axis=-1)
    gains, edge_on_gains, floors = np.transpose([model.angles[name] for name in UNSIDED_NAMES])
    propagated = (gains**2 + edge_on_gains**2 * edge_on) * (variances * _BONE_COUNTS).sum(axis=-1)
    # Pelvic tilt is modelled from the thighs' flexion, which is a guess where the knees are unseen.
    unseen = (states[:, _KNEES] == State.UNSEEN).mean(axis=1, keepdims=True)
    tilt = model.pelvic_tilt_deg**2 + (PELVIC_SHARE * _UNSEEN_THIGH_SD_DEG * unseen) ** 2
    return propagated + floors**2 + tilt * _DEPENDS_ON_PELVIC_TILT


def _angle_table() -> np.ndarray:
    """(5, A) for each angle: the joint and the column of its axis, or -1 for a normal; its two bones; their number."""
    rows = []
    for name, unsided in zip(ANGLE_NAMES, UNSIDED_NAMES, strict=True):
        side, (axis, bones) = name.partition("_")[0], _ANGLES[unsided]
        joint, column = axis or ("pelvis", -1)
        indices = [list(_BONES).index(bone if bone in _BONES else f"{side}_{bone}") for bone in bones]
        joint_index = BODY.index(joint if joint in BODY.joints else f"{side}_{joint}")
        rows.append((joint_index, column, indices[0], indices[-1], len(bones)))
    return np.array(rows).T


_AXIS_JOINTS, _AXIS_COLUMNS, *_ = _TABLE = _angle_table()
_ABOUT_NORMAL, _ANGLE_BONES = _AXIS_COLUMNS < 0, _TABLE[2:4].T
_BONE_COUNTS = np.arange(2) < _TABLE[4, :, None]
