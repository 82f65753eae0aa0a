"""The 17 joints of Human3.6M, on which lifters are published."""

from kinetrace.core.skeleton import Skeleton

_JOINTS = (
    *("pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle"),
    *("spine", "thorax", "neck", "head"),
    *("left_shoulder", "left_elbow", "left_wrist", "right_shoulder", "right_elbow", "right_wrist"),
)
_PARENTS = (0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15)

# The set's own `neck` is nearer the nose than the body's, and its `head` is the top of the head.
H36M = Skeleton(_JOINTS, tuple((_JOINTS[parent], child) for parent, child in zip(_PARENTS, _JOINTS[1:], strict=True)))
