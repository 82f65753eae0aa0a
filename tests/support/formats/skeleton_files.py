"""AMASS and Kinect files with known content."""

import numpy as np
from scipy.spatial.transform import Rotation

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY

# In the order of Microsoft's JointType enumeration. The hand stands in for the fingertips and thumbs.
_LIMBS = {"arm": ("shoulder", "elbow", "wrist", "hand"), "leg": ("hip", "knee", "ankle", "toe")}
_KINECT_ORDER = ["pelvis", "spine", "head", "head"]
_KINECT_ORDER += [f"{side}_{part}" for parts in _LIMBS.values() for side in ("left", "right") for part in parts]
_KINECT_ORDER += ["neck", "left_hand", "left_hand", "right_hand", "right_hand"]


def standing_smpl(count, width=156):
    """(T, width) poses and (T, 3) translations of a T-pose that stands on Z = 0, as AMASS has it, facing -Y."""
    poses = np.zeros((count, width))
    poses[:, 0] = np.pi / 2
    return poses, np.tile([0, 0, 0.95], (count, 1))


def write_amass(path, poses, translations, **members):
    np.savez(path, poses=poses, trans=translations, **(members or {"mocap_framerate": 120.0}))
    return path


def standing_kinect(pitch_deg=0.0, sensor_height=1.2, distance=3.0, sideways=0.0):
    """(25, 4) X, Y, Z and the tracking state of someone who faces a Kinect that is pitched downwards."""
    forward, left, up = positions_from_bones(BODY, standard_offsets())[BODY.indices(_KINECT_ORDER)].T
    points = np.column_stack([sideways - left, up + 0.888 - sensor_height, distance - forward])
    return np.column_stack([Rotation.from_euler("x", -pitch_deg, degrees=True).apply(points), np.full(25, 2)])


def kinect_text(frames):
    """`frames` holds, for each frame, each body ID's (25, 4) joints."""
    lines = [str(len(frames))]
    for bodies in frames:
        lines.append(str(len(bodies)))
        for body_id, joints in bodies.items():
            lines += [f"{body_id} 0 1 1 1 1 0 0.02 -0.1 2", "25"]
            lines += [f"{x:.5f} {y:.5f} {z:.5f} 250 200 990 550 0 0 0 0 {state:.0f}" for x, y, z, state in joints]
    return "\n".join(lines) + "\n"
