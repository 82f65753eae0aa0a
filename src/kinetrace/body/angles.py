"""Joint angles as the International Society of Biomechanics (ISB) defines them.

The signs are in docs/reference/outputs.md.
"""

import numpy as np

from kinetrace.body.model.pelvis import pelvis_rotations
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import TO_ISB, rotation_from_quaternion, zxy_angles
from kinetrace.core.motion import Angles, Motion, State
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.core.time_series import storage_type

_LIMB_ANGLES = (
    "hip_flexion",
    "hip_adduction",
    "hip_rotation",
    "knee_flexion",
    "ankle_dorsiflexion",
    "ankle_inversion",
    "shoulder_plane",
    "shoulder_elevation",
    "shoulder_rotation",
    "elbow_flexion",
    "elbow_pronation",
)
ANGLE_NAMES = (
    *("pelvis_tilt", "pelvis_obliquity", "pelvis_rotation"),
    *(f"{part}_{angle}" for part in ("trunk", "neck") for angle in ("flexion", "bend", "rotation")),
    *(f"{side}_{name}" for side in SIDES for name in _LIMB_ANGLES),
)
# A limb flexed less than this does not show its twist, and an arm raised less than this has no plane of elevation.
_MIN_FLEXION_DEG = 25.0
_LIMB_BONES = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"), ("ankle", "toe"))
# The joints that must be seen for the rotation of each segment to be known.
_REQUIRED_JOINTS = {
    "pelvis": (*both_sides("hip"), "spine"),
    "thorax": (*both_sides("shoulder"), "spine"),
    "neck": ("head",),
    **{f"{side}_{start}": (f"{side}_{start}", f"{side}_{end}") for side in SIDES for start, end in _LIMB_BONES},
}
# (J, J) whether the row's joint is required for the column's segment.
_IS_REQUIRED = np.array(
    [[joint in _REQUIRED_JOINTS.get(segment, ()) for segment in BODY.joints] for joint in BODY.joints]
)
# For the distal segment of each of the N measured joints, its proximal one.
_PROXIMAL_SEGMENTS = {"thorax": "pelvis", "neck": "thorax"}
_PROXIMAL_SEGMENTS |= {
    f"{side}_{part}": base for side in SIDES for part, base in (("hip", "pelvis"), ("shoulder", "thorax"))
}
_PROXIMAL_SEGMENTS |= {
    f"{side}_{part}": f"{side}_{base}"
    for side in SIDES
    for part, base in (("knee", "hip"), ("ankle", "knee"), ("elbow", "shoulder"))
}
_DISTAL, _PROXIMAL = BODY.indices(_PROXIMAL_SEGMENTS), BODY.indices(_PROXIMAL_SEGMENTS.values())
# (N, 3, 3). A left joint is mirrored, so that the same movement has the same sign on both sides.
_ISB_AXES = np.array([TO_ISB * ([1, -1, 1] if name.startswith("left") else 1) for name in _PROXIMAL_SEGMENTS])


def joint_angles(motion: Motion, foot_roll: bool = True, seen_twists: np.ndarray | None = None) -> Angles:
    """The angles of a fitted motion, in degrees.

    An angle is NaN if its joints are unseen, or if it is a twist that neither the joint centres nor an IMU show.

    Args:
        foot_roll: whether the heel, toe and ankle are accurate enough to show inversion. From one camera they are not.
        seen_twists: (T, J) whether the hand shows the twist of each forearm, relative to the elbow's axis.
    """
    assert motion.rotations is not None, "angles need a fitted motion"
    sensed = np.zeros(motion.states.shape, bool) if motion.sensed is None else motion.sensed
    per_row = motion.rotations, motion.states, sensed, np.zeros_like(sensed) if seen_twists is None else seen_twists

    def compute(rotations: np.ndarray, states: np.ndarray, sensed: np.ndarray, seen: np.ndarray) -> np.ndarray:
        result = _compute_angles(rotations.astype(float, copy=False), states, sensed, seen, foot_roll)
        return result.astype(storage_type(result, len(motion.times)), copy=False)

    degrees = apply_in_chunks(compute, *per_row)
    heading = degrees[:, ANGLE_NAMES.index("pelvis_rotation")]
    heading[~np.isnan(heading)] = np.unwrap(heading[~np.isnan(heading)], period=360)
    return Angles(ANGLE_NAMES, degrees)


def _compute_angles(
    quaternions: np.ndarray, states: np.ndarray, sensed: np.ndarray, seen_twists: np.ndarray, foot_roll: bool
) -> np.ndarray:
    """(T, A) degrees, in the order of `ANGLE_NAMES`."""
    rotations, visible = rotation_from_quaternion(quaternions), states != State.UNSEEN
    rotations[:, BODY.index("pelvis")] = pelvis_rotations(rotations)
    known = ~(~visible @ _IS_REQUIRED)
    world = np.where(known[..., None, None], rotations, np.nan)
    has_imu = dict(zip(BODY.joints, sensed.T, strict=True))

    # (T, N, 3, 3) each joint's rotation in the ISB's axes, and its (3, T) Euler angles by the joint's distal segment.
    relative = _ISB_AXES @ world[:, _PROXIMAL].swapaxes(2, 3) @ world[:, _DISTAL] @ _ISB_AXES.swapaxes(1, 2)
    zxy = dict(zip(_PROXIMAL_SEGMENTS, np.degrees(zxy_angles(relative)).transpose(1, 2, 0), strict=True))

    # Heading comes first (Baker, 2001), so that tilt and obliquity do not depend on which way the person faces.
    heading, obliquity, tilt = np.degrees(zxy_angles(world[:, BODY.index("pelvis")])).T
    angles = {"pelvis_tilt": tilt, "pelvis_obliquity": obliquity, "pelvis_rotation": heading}
    extension, bend, twist = zxy["thorax"]
    angles |= {"trunk_flexion": -extension, "trunk_bend": bend, "trunk_rotation": twist}
    extension, bend, twist = zxy["neck"]
    angles |= {"neck_flexion": -extension, "neck_bend": bend, "neck_rotation": np.where(has_imu["neck"], twist, np.nan)}
    for side in SIDES:
        hip, knee, ankle, shoulder, elbow = (f"{side}_{part}" for part in ("hip", "knee", "ankle", "shoulder", "elbow"))
        hip_flexion, adduction, hip_rotation = zxy[hip]
        knee_flexion = -zxy[knee][0]
        elbow_flexion, _, pronation = zxy[elbow]
        dorsiflexion, inversion, _ = zxy[ankle]
        plane, elevation, shoulder_rotation = np.degrees(_yxy_angles(relative[:, _DISTAL.index(BODY.index(shoulder))]))
        arm_raised = (elevation > _MIN_FLEXION_DEG) & (elevation < 180 - _MIN_FLEXION_DEG)
        hip_rotation_known = (knee_flexion > _MIN_FLEXION_DEG) | has_imu[hip] | has_imu[knee]
        shoulder_rotation_known = arm_raised & ((elbow_flexion > _MIN_FLEXION_DEG) | has_imu[shoulder])
        inversion_known = foot_roll & (states[:, BODY.index(f"{side}_heel")] == State.MEASURED) | has_imu[ankle]
        # With a straight arm, a turn of the palm may as well come from the shoulder.
        pronation_known = has_imu[elbow] | seen_twists[:, BODY.index(elbow)] & (elbow_flexion > _MIN_FLEXION_DEG)
        limb_angles = {
            "hip_flexion": hip_flexion,
            "hip_adduction": adduction,
            "hip_rotation": np.where(hip_rotation_known, hip_rotation, np.nan),
            "knee_flexion": knee_flexion,
            "ankle_dorsiflexion": dorsiflexion,
            "ankle_inversion": np.where(inversion_known, inversion, np.nan),
            "shoulder_plane": np.where(arm_raised, plane, np.nan),
            "shoulder_elevation": elevation,
            "shoulder_rotation": np.where(shoulder_rotation_known, shoulder_rotation, np.nan),
            "elbow_flexion": elbow_flexion,
            "elbow_pronation": np.where(pronation_known, pronation, np.nan),
        }
        angles |= {f"{side}_{name}": degrees for name, degrees in limb_angles.items()}
    return np.column_stack([angles[name] for name in ANGLE_NAMES])


def _yxy_angles(rotations: np.ndarray) -> np.ndarray:
    """(3, T) Euler angles a, b, c in radians, such that each rotation is Ry(a) Rx(-b) Ry(c) with b from 0 to pi."""
    plane = np.arctan2(-rotations[:, 0, 1], -rotations[:, 2, 1])
    twist = np.arctan2(-rotations[:, 1, 0], rotations[:, 1, 2])
    return np.stack([plane, np.arccos(np.clip(rotations[:, 1, 1], -1, 1)), twist])
