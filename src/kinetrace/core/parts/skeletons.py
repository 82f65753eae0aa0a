"""The joints of the hands and the face, and the names and limits of their angles."""

from itertools import pairwise

import numpy as np

from kinetrace.core.skeleton import FACE_JOINTS, SIDES, Skeleton

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
_CHAINS = [
    (
        "wrist",
        *(f"{finger}_{joint}" for joint in ("cmc mcp ip tip" if finger == "thumb" else "mcp pip dip tip").split()),
    )
    for finger in FINGERS
]
# One hand, in the order of MediaPipe's and COCO-WholeBody's 21 keypoints.
HAND = Skeleton(
    tuple(dict.fromkeys(joint for chain in _CHAINS for joint in chain)),
    tuple(bone for chain in _CHAINS for bone in pairwise(chain)),
)
HANDS = Skeleton(
    tuple(f"{side}_{joint}" for side in SIDES for joint in HAND.joints),
    tuple((f"{side}_{parent}", f"{side}_{child}") for side in SIDES for parent, child in HAND.bones),
)
# The jaw, the brows, the nose, the eyes and the lips, in the usual order of 68 landmarks.
_FACE_CONTOURS = [range(17), range(17, 22), range(22, 27), range(27, 31), range(31, 36)]
_FACE_LOOPS = [range(36, 42), range(42, 48), range(48, 60), range(60, 68)]
FACE = Skeleton(
    FACE_JOINTS,
    tuple(
        (FACE_JOINTS[start], FACE_JOINTS[end])
        for path in (*_FACE_CONTOURS, *([*loop, loop[0]] for loop in _FACE_LOOPS))
        for start, end in pairwise(path)
    ),
)

HAND_LENGTH_M = 0.181  # from the wrist to the middle fingertip, for an adult of `DEFAULT_STATURE_M`

# The degrees of freedom of the fingers: the lowest, the relaxed and the highest angle, in degrees. Flexion closes the
# hand. Abduction takes a finger towards the thumb's side, and the thumb away from the palm.
FINGER_DOFS = {
    "thumb_cmc_flexion": (-45, 0, 60),
    "thumb_cmc_abduction": (-45, 0, 45),
    "thumb_mcp_flexion": (-30, 10, 80),
    "thumb_mcp_abduction": (-30, 0, 30),
    "thumb_ip_flexion": (-40, 10, 90),
    **{
        f"{finger}_{name}": limits
        for finger in FINGERS[1:]
        for name, limits in (
            ("mcp_flexion", (-40, 15, 100)),
            ("mcp_abduction", (-40, 0, 40)),
            ("pip_flexion", (-15, 20, 120)),
            ("dip_flexion", (-20, 10, 90)),
        )
    },
}
RELAXED_FINGERS_DEG = np.array([relaxed for _, relaxed, _ in FINGER_DOFS.values()], float)
HAND_ANGLE_NAMES = tuple(
    f"{side}_{name}" for side in SIDES for name in ("wrist_flexion", "wrist_deviation", *FINGER_DOFS)
)
HEAD_ANGLE_NAMES = ("head_flexion", "head_bend", "head_rotation")
