"""Infers the body segment that an IMU is worn on from the sensor's name."""

import itertools
import re

from kinetrace.core.sensors import SEGMENTS

# `arm` and `leg` are ambiguous: they may mean the upper arm and the shank, or the whole limb.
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
    for side, affixes in _SIDE_AFFIXES.items()
    if f"{side}_{part}" in SEGMENTS
    for word, affix in itertools.product(words.split(), affixes)
    for spelling in (affix + word, word + affix)
}


def find_segment(name: str) -> str | None:
    """Returns `right_shank` for `tibia_r_imu`, `R_LowLeg` or `Right Ankle`; None unless exactly one segment matches."""
    words = re.findall(r"t8|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    phrases = ("".join(words[start : start + length]) for start in range(len(words)) for length in (1, 2, 3))
    found = {_SEGMENT_BY_SPELLING[phrase] for phrase in phrases if phrase in _SEGMENT_BY_SPELLING}
    return found.pop() if len(found) == 1 else None
