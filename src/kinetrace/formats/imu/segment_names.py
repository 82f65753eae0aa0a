"""Where a sensor's name says that it is worn."""

import itertools
import re

from kinetrace.core.sensors import SEGMENTS

# `arm` and `leg` are left out: they are the upper arm and the shank to some, and the whole limb to others.
_SEGMENT_WORDS = {
    "pelvis": "pelvis sacrum lumbar hips waist lowerback",
    "thorax": "thorax torso sternum chest trunk upperback t8",
    "head": "head forehead",
    "upper_arm": "upperarm uparm humerus",
    "forearm": "forearm lowerarm lowarm radius ulna wrist",
    "hand": "hand",
    "thigh": "thigh upperleg upleg femur",
    "shank": "shank shin calf lowerleg lowleg tibia ankle",
    "foot": "foot calcn",
}
_SIDE_AFFIXES = {"left": ("left", "l", "lt"), "right": ("right", "r", "rt")}
_SEGMENT_BY_SPELLING = {
    word: part for part, words in _SEGMENT_WORDS.items() if part in SEGMENTS for word in words.split()
}
_SEGMENT_BY_SPELLING |= {
    spelling: f"{side}_{part}"
    for part, words in _SEGMENT_WORDS.items()
    for side, marks in _SIDE_AFFIXES.items()
    if f"{side}_{part}" in SEGMENTS
    for word, mark in itertools.product(words.split(), marks)
    for spelling in (mark + word, word + mark)
}


def find_segment(name: str) -> str | None:
    """`tibia_r_imu`, `R_LowLeg` and `Right Ankle` are all `right_shank`. None if it names no segment, or two."""
    words = re.findall(r"t8|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    runs = ("".join(words[start : start + length]) for start in range(len(words)) for length in (1, 2, 3))
    found = {_SEGMENT_BY_SPELLING[run] for run in runs if run in _SEGMENT_BY_SPELLING}
    return found.pop() if len(found) == 1 else None
