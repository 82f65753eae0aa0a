"""The joints of the data sets that 2D models are trained on, in their own order."""

from kinetrace.core.skeleton import BLAZEPOSE, COCO_JOINTS, SIDES, Skeleton, both_sides

_FOOT = ("toe", "small_toe", "heel")
_KNUCKLES = {"thumb_2": "thumb", "index_1": "index", "pinky_1": "pinky"}  # the points that BlazePose has too
_FINGERS = (f"{finger}_{n}" for finger in ("thumb", "index", "middle", "ring", "pinky") for n in range(1, 5))
_HAND = ("palm", *(_KNUCKLES.get(point, point) for point in _FINGERS))
# Of the 68 points of a face, each on the right and its twin on the left. Both take the first's number.
_TWINS = {n: 16 - n for n in range(8)} | {n: 43 - n for n in range(17, 22)} | {31: 35, 32: 34, 40: 47, 41: 46}
_TWINS |= {n: 81 - n for n in range(36, 40)} | {48: 54, 49: 53, 50: 52, 58: 56, 59: 55, 60: 64, 61: 63, 67: 65}
_SIDED = {n: f"right_face_{n}" for n in _TWINS} | {twin: f"left_face_{n}" for n, twin in _TWINS.items()}

FEET = tuple(f"{side}_{part}" for side in SIDES for part in _FOOT)
HANDS = tuple(f"{side}_{point}" for side in SIDES for point in _HAND)
FACE = tuple(_SIDED.get(n, f"face_{n}") for n in range(68))
HALPE = (*COCO_JOINTS, "crown", "upper_neck", "mid_hip", *both_sides(*_FOOT))
WHOLE_BODY = (*COCO_JOINTS, *FEET, *FACE, *HANDS)
MPII = (
    *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
    *("mid_hip", "mid_shoulder", "upper_neck", "crown"),
    *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
)
BY_COUNT = {len(joints): joints for joints in (MPII, COCO_JOINTS, HALPE, WHOLE_BODY, (*HALPE, *FACE, *HANDS))}


def skeleton_of(joints: tuple[str, ...]) -> Skeleton:
    """With those of the usual bones that these joints have."""
    return Skeleton(joints, tuple(bone for bone in BLAZEPOSE.bones if set(bone) <= set(joints)))
