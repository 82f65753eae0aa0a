"""Fitted motions built from known joint angles."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, both_sides


def motion_from_angles(times, degrees, path=(0.0, 0.0, 0.94), stature=1.8):
    """`degrees` maps joints to a scipy Euler sequence and the angles of their segment relative to its parent.

    X is forward, Y left and Z up, so a positive rotation about Y swings a hanging limb backwards.
    """
    offsets, count = standard_offsets(stature), len(times)
    segments = [Rotation.identity(count) for _ in BODY.joints]
    for joint, (order, *angles) in degrees.items():
        columns = np.column_stack([np.broadcast_to(angle, count) for angle in angles])
        segments[BODY.index(joint)] = Rotation.from_euler(order, columns, degrees=True)
    positions = [np.broadcast_to(path, (count, 3))]
    for joint, parent in enumerate(BODY.parents[1:], start=1):
        segments[joint] = segments[parent] * segments[joint]
        positions.append(positions[parent] + segments[parent].apply(offsets[joint]))
    rotations = np.stack([segment.as_quat(scalar_first=True) for segment in segments], axis=1)
    states = np.full((count, len(BODY)), State.MEASURED, np.uint8)
    return Motion(BODY, np.arange(count), times, np.stack(positions, axis=1), states, "world", rotations, offsets)


def trunk_lean(motion):
    """(T,) degrees by which the line from the hips to the shoulders is ahead of the root segment's long axis."""
    trunk = motion.positions[:, BODY.indices(both_sides("shoulder"))].mean(axis=1) - motion.positions[:, 0]
    forward, _, up = Rotation.from_quat(motion.rotations[:, 0], scalar_first=True).apply(trunk, inverse=True).T
    return np.degrees(np.arctan2(forward, up))


def pelvis_tilt_from_root(motion, mean_hip_flexion=0.0):
    """(T,) degrees of anterior tilt from the root segment, which `motion_from_angles` measures its angles from.

    The pelvis follows the trunk's line, less 18.1 % of the thighs' mean flexion from that line.
    """
    lean = trunk_lean(motion)
    return lean - 0.181 * (mean_hip_flexion + lean)


def stride_motion(heading=0.0, squat=0.0, stature=1.8, frames=30):
    """Returns a stride towards `heading` degrees from +X, and its hip and knee flexion. `squat` 1 adds a squat.

    The hip's flexion is from the root segment.
    """
    times = np.arange(frames) / 30
    phase, depth = 2 * np.pi * times, squat * np.sin(np.pi * times) ** 2
    degrees = {
        "pelvis": ("ZYX", heading + 5 * np.sin(phase), 3 + 30 * depth, 3 * np.cos(phase)),
        "spine": ("ZY", -8 * np.sin(phase), 8 * depth),
        "neck": ("ZY", 20 * np.sin(phase), -10 * depth),
    }
    flexion = {}
    for side, sign in (("left", 1), ("right", -1)):
        swing = sign * np.sin(phase)
        hip, knee = 10 + 22 * swing + 70 * depth, 8 + 50 * np.maximum(sign * np.cos(phase), 0) ** 2 + 60 * depth
        flexion |= {f"hip_flexion_{side[0]}": hip, f"knee_angle_{side[0]}": knee}
        degrees |= {
            f"{side}_hip": ("YXZ", -hip, sign * (3 + 10 * depth), sign * 8),
            f"{side}_knee": ("Y", knee),
            f"{side}_ankle": ("Y", 10 * swing - 10 * depth),
            f"{side}_shoulder": ("YXZ", 25 * swing - 40 * depth, sign * (10 + 25 * depth), -sign * 20),
            f"{side}_elbow": ("Y", -35 + 15 * swing),
        }
    direction = [np.cos(np.radians(heading)), np.sin(np.radians(heading)), 0]
    path = np.array([0.4, 0.3, 0.52 * stature]) + np.outer(times, direction)
    return motion_from_angles(times, degrees, path, stature), flexion


def hide_joints(motion, rows, joints):
    """Returns the motion with these joints unseen in these rows."""
    positions, states = motion.positions.copy(), motion.states.copy()
    positions[rows, BODY.indices(joints)], states[rows, BODY.indices(joints)] = np.nan, State.UNSEEN
    return replace(motion, positions=positions, states=states)


def capture_of(*motions):
    return CaptureData((), tuple(Person(number, (), motion) for number, motion in enumerate(motions, start=1)))
