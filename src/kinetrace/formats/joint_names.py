"""Our names for the joints that other programs and their users name in other ways."""

import re
from collections.abc import Iterable
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS, SIDES, both_sides

KEYPOINT_JOINTS = (*BLAZEPOSE.joints, *both_sides("hand", "small_toe"))
_SYNONYMS = {"toe": ("toes", "bigtoe", "footindex", "hallux"), "small_toe": ("littletoe",)}
_MAX_LISTED_NAMES = 60


def _spellings(joint: str) -> list[str]:
    side, _, part = joint.partition("_")
    if side not in SIDES:
        return [joint]
    parts = (part.replace("_", ""), *_SYNONYMS.get(part, ()))
    return [spelling for name in parts for mark in (side, side[0]) for spelling in (mark + name, name + mark)]


_JOINT_BY_SPELLING = {spelling: joint for joint in (*KEYPOINT_JOINTS, *BODY.joints) for spelling in _spellings(joint)}


def match_joint_names(path: Path, names: Iterable[str], among: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """The file's name for each joint of `among` that it has, and a note on the rest.

    `LShoulder`, `left shoulder` and `shoulder_l` are all `left_shoulder`. Raises InputError if they make no body.
    """
    names, found = list(dict.fromkeys(names)), dict[str, str]()
    for name in names:
        joint = _JOINT_BY_SPELLING.get(re.sub(r"[\W_]", "", name.lower()), "")
        if joint in among and found.setdefault(joint, name) != name:
            raise InputError(f"{path}: {found[joint]!r} and {name!r} both name the {joint}. Rename or remove one.")
    if not any(found.keys() >= set(both_sides(part)) for part in ("shoulder", "hip")):
        raise InputError(
            f"{path}: these are not the joints of a person. Found: {format_names(names)}. "
            f"Needed: {', '.join(LIMB_JOINTS)}; at least both shoulders or both hips. "
            "If it is a person, rename the columns."
        )
    unused = [name for name in names if name not in found.values()]
    return found, [f"These points are not joints that are used: {format_names(unused)}."] if unused else []


def format_names(names: list[str]) -> str:
    """For a message."""
    more = f" and {len(names) - _MAX_LISTED_NAMES} more" if len(names) > _MAX_LISTED_NAMES else ""
    return (", ".join(names[:_MAX_LISTED_NAMES]) or "none") + more
