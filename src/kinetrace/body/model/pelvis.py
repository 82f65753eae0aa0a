"""The anatomical tilt of the pelvis, which no keypoint shows.

The skeleton's root segment runs from the hips to the middle of the trunk, so it includes the lumbar spine. The pelvis
itself tilts backwards from the trunk's line as the thighs come up, and the lower back rounds (pelvifemoral rhythm).
"""

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.geometry import frame_from_axes, rotation_from_vector
from kinetrace.core.skeleton import BODY, both_sides

# The share of the thighs' flexion that is pelvic rotation, in standing subjects (Murray et al., Clinical Biomechanics
# 17, 2002). CMU's motion capture gives a third, which was too much for the marker-based squat that we compared with.
PELVIC_SHARE = 0.181
_THIGHS = BODY.indices(both_sides("hip"))
_TRUNK_SEGMENTS = BODY.indices(("pelvis", "spine", "thorax"))
_TRUNK_LENGTHS_M = standard_offsets()[BODY.indices(("spine", "thorax", "left_shoulder")), 2]


def pelvis_rotations(rotations: np.ndarray) -> np.ndarray:
    """(T, 3, 3) rotations from the anatomical pelvis to the world, from the (T, J, 3, 3) rotations of `BODY`.

    It differs from the root segment only by a rotation about the line through the hips.
    """
    left, up_axes = rotations[:, 0, :, 1], rotations[..., 2]
    hips_to_shoulders = _TRUNK_LENGTHS_M @ up_axes[:, _TRUNK_SEGMENTS]
    trunk = frame_from_axes(left, hips_to_shoulders - left * (hips_to_shoulders * left).sum(axis=1, keepdims=True))
    return trunk @ rotation_from_vector(tilt_from_trunk(trunk, -up_axes[:, _THIGHS])[:, None] * [0, 1, 0])


def tilt_from_trunk(trunk: np.ndarray, thighs: np.ndarray) -> np.ndarray:
    """(T,) radians of anterior tilt from the (T, 3, 3) frame of the trunk, given (T, 2, 3) vectors from hip to knee."""
    forward, _, up = np.moveaxis(thighs @ trunk, -1, 0)
    # The angle wraps at 135 degrees of extension, which no hip reaches.
    flexion = np.pi / 4 + np.arctan2(forward + up, forward - up)
    # A thigh that points sideways, as in a straddle, has no direction in the sagittal plane.
    in_plane = np.minimum(2 * np.hypot(forward, up) / np.linalg.norm(thighs, axis=-1), 1)
    return -PELVIC_SHARE * (flexion * in_plane).mean(axis=1)
