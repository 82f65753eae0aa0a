"""Joint angles as the International Society of Biomechanics defines them. See docs/body.md for the signs."""

from functools import partial

import numpy as np

from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import TO_ISB, rotation_from_quaternion, zxy_angles
from kinetrace.core.motion import Angles, Motion, State
from kinetrace.core.skeleton import BODY, SIDES, both_sides

_OF_A_SIDE = (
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
    *(f"{part}_{way}" for part in ("trunk", "neck") for way in ("flexion", "bend", "rotation")),
    *(f"{side}_{name}" for side in SIDES for name in _OF_A_SIDE),
)
_BENT = 25.0  # degrees, under which a limb is too straight to show its twist, or an arm too low to have a plane
# The joints that must be seen for a segment to be.
_DEFINED_BY = {"pelvis": (*both_sides("hip"), "spine"), "thorax": (*both_sides("shoulder"), "spine"), "neck": ("head",)}
for _side in SIDES:
    for _near, _far in (
        ("shoulder", "elbow"),
        ("elbow", "wrist"),
        ("hip", "knee"),
        ("knee", "ankle"),
        ("ankle", "toe"),
    ):
        _DEFINED_BY[f"{_side}_{_near}"] = (f"{_side}_{_near}", f"{_side}_{_far}")


def joint_angles(motion: Motion, foot_roll: bool = True) -> Angles:
    """From a fitted motion. What was unseen is NaN, and so is any twist that neither joint centres nor sensors show.

    `foot_roll` is whether heel, toe and ankle are exact enough to show inversion. From one camera they are not.
    """
    assert motion.rotations is not None, "angles need a fitted motion"
    sensed = np.zeros(motion.states.shape, bool) if motion.sensed is None else motion.sensed
    degrees = apply_in_chunks(partial(_degrees, foot_roll=foot_roll), motion.rotations, motion.states, sensed)
    heading = degrees[:, ANGLE_NAMES.index("pelvis_rotation")]
    heading[~np.isnan(heading)] = np.unwrap(heading[~np.isnan(heading)], period=360)
    return Angles(ANGLE_NAMES, degrees)


def _degrees(quaternions: np.ndarray, states: np.ndarray, sensed: np.ndarray, foot_roll: bool) -> np.ndarray:
    rotations, seen = rotation_from_quaternion(quaternions), states != State.UNSEEN
    world = {
        segment: np.where(
            seen[:, BODY.indices(joints)].all(axis=1)[:, None, None], rotations[:, BODY.index(segment)], np.nan
        )
        for segment, joints in _DEFINED_BY.items()
    }
    worn = dict(zip(BODY.joints, sensed.T, strict=True))

    def between(proximal: str, distal: str, side: str = "right") -> np.ndarray:
        """In the ISB's axes; a left joint is mirrored, so that the same movement has the same sign."""
        axes = TO_ISB * ([1, -1, 1] if side == "left" else 1)
        return axes @ world[proximal].swapaxes(1, 2) @ world[distal] @ axes.T

    def zxy(rotation: np.ndarray) -> np.ndarray:
        return np.degrees(zxy_angles(rotation)).T

    # Heading comes first (Baker, 2001), so that tilt and obliquity do not depend on which way the person faces.
    heading, obliquity, tilt = zxy(world["pelvis"])
    angles = {"pelvis_tilt": tilt, "pelvis_obliquity": obliquity, "pelvis_rotation": heading}
    extension, bend, twist = zxy(between("pelvis", "thorax"))
    angles |= {"trunk_flexion": -extension, "trunk_bend": bend, "trunk_rotation": twist}
    extension, bend, twist = zxy(between("thorax", "neck"))
    angles |= {"neck_flexion": -extension, "neck_bend": bend, "neck_rotation": np.where(worn["neck"], twist, np.nan)}
    for side in SIDES:
        hip, knee, ankle, shoulder, elbow = (f"{side}_{part}" for part in ("hip", "knee", "ankle", "shoulder", "elbow"))
        flexion, adduction, twist = zxy(between("pelvis", hip, side))
        knee_flexion = -zxy(between(hip, knee, side))[0]
        elbow_flexion, _, pronation = zxy(between(shoulder, elbow, side))
        dorsiflexion, inversion, _ = zxy(between(knee, ankle, side))
        plane, elevation, arm_twist = np.degrees(_yxy(between("thorax", shoulder, side)))
        raised = (elevation > _BENT) & (elevation < 180 - _BENT)
        of_side = {
            "hip_flexion": flexion,
            "hip_adduction": adduction,
            "hip_rotation": np.where((knee_flexion > _BENT) | worn[hip] | worn[knee], twist, np.nan),
            "knee_flexion": knee_flexion,
            "ankle_dorsiflexion": dorsiflexion,
            "ankle_inversion": np.where(
                foot_roll & (states[:, BODY.index(f"{side}_heel")] == State.MEASURED) | worn[ankle], inversion, np.nan
            ),
            "shoulder_plane": np.where(raised, plane, np.nan),
            "shoulder_elevation": elevation,
            "shoulder_rotation": np.where(raised & ((elbow_flexion > _BENT) | worn[shoulder]), arm_twist, np.nan),
            "elbow_flexion": elbow_flexion,
            "elbow_pronation": np.where(worn[elbow], pronation, np.nan),
        }
        angles |= {f"{side}_{name}": degrees for name, degrees in of_side.items()}
    return np.column_stack([angles[name] for name in ANGLE_NAMES])


def _yxy(rotations: np.ndarray) -> np.ndarray:
    """(3, T) radians a, b, c for which Ry(a) Rx(-b) Ry(c) is each rotation, with b from 0 to pi."""
    plane = np.arctan2(-rotations[:, 0, 1], -rotations[:, 2, 1])
    twist = np.arctan2(-rotations[:, 1, 0], rotations[:, 1, 2])
    return np.stack([plane, np.arccos(np.clip(rotations[:, 1, 1], -1, 1)), twist])
