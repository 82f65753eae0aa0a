"""The body's pose from segment orientations alone, as IMUs give them where no camera sees the person."""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.ik.imu_fit import add_sensed_joints
from kinetrace.body.ik.observations import Orientation
from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.core.geometry import frame_from_axes, quaternion_from_rotation
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import moving_average

_PELVIS, _SPINE, _THORAX = BODY.indices(("pelvis", "spine", "thorax"))
_HIPS, _SHOULDERS = BODY.indices(both_sides("hip")), BODY.indices(both_sides("shoulder"))
_FLOOR_RADIUS_S = 0.1
_UP = np.array([0.0, 0, 1])


def pose_from_orientations(
    orientations: Sequence[Orientation], frames: np.ndarray, times: np.ndarray, offsets: np.ndarray
) -> Motion:
    """Applies forward kinematics, with the pelvis above the origin and the lowest joint on the floor.

    A joint is filled if sensors lead to it from the trunk, and otherwise unseen. With no sensor on the pelvis, the
    trunk is assumed from the others, and the spine is unseen, so that the trunk, hips and shoulders get no angles.
    """
    rotations, valid = np.zeros((len(times), len(BODY), 3, 3)), np.zeros((len(times), len(BODY)), bool)
    sensed = valid.copy()
    for imu in orientations:
        joint = BODY.index(imu.joint)
        rotations[:, joint], valid[:, joint], sensed[:, joint] = (
            imu.rotations,
            imu.swing_weights > 0,
            imu.twist_weights > 0,
        )
    rotations[:, _SPINE], valid[:, _SPINE] = rotations[:, _THORAX], valid[:, _THORAX]
    guides = [*_HIPS, *_SHOULDERS]
    left = np.einsum("tj,tja->ta", valid[:, guides], rotations[..., 1][:, guides]) * [1, 1, 0] + [0, 1e-6, 0]
    upright = frame_from_axes(left, np.broadcast_to(_UP, left.shape))
    assumed_pelvis = np.where(valid[:, _THORAX, None, None], rotations[:, _THORAX], upright)
    for joint, parent in enumerate(BODY.parents):
        fallback = rotations[:, parent] if joint else assumed_pelvis
        rotations[:, joint] = np.where(valid[:, joint, None, None], rotations[:, joint], fallback)

    known = np.zeros(valid.shape, bool)
    known[:, [_PELVIS, *_HIPS]] = valid.any(axis=1, keepdims=True)
    known[:, [_THORAX, *_SHOULDERS]] = (valid[:, _THORAX] | known[:, _PELVIS] & ~valid[:, _PELVIS])[:, None]
    states = add_sensed_joints(known * State.FILLED, orientations)
    states[:, _SPINE] = valid[:, _PELVIS] * State.FILLED
    positions = forward_kinematics(BODY, offsets, rotations)
    positions[..., 2] += SOLE_HEIGHT_M - moving_average(positions[..., 2].min(axis=1), times, _FLOOR_RADIUS_S)[:, None]
    quaternions = quaternion_from_rotation(rotations)
    return Motion(BODY, frames, times, positions, states, "pelvis", quaternions, offsets, sensed=sensed)
