"""Maps the joint names that other programs and their users choose to ours."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS, SIDES, both_sides

KEYPOINT_JOINTS = (*BLAZEPOSE.joints, *both_sides("hand", "small_toe"))
_SYNONYMS = {"toe": ("toes", "bigtoe", "footindex", "hallux"), "small_toe": ("littletoe",)}


def _spellings(joint: str) -> list[str]:
    side, _, part = joint.partition("_")
    if side not in SIDES:
        return [joint]
    parts = (part.replace("_", ""), *_SYNONYMS.get(part, ()))
    return [spelling for name in parts for affix in (side, side[0]) for spelling in (affix + name, name + affix)]


_JOINT_BY_SPELLING = {spelling: joint for joint in (*KEYPOINT_JOINTS, *BODY.joints) for spelling in _spellings(joint)}


def match_joint_names(
    path: Path, names: Iterable[str], candidates: tuple[str, ...]
) -> tuple[dict[str, str], list[str]]:
    """Returns the file's name for each of the `candidates` that it has, and a note on its unused names.

    `LShoulder`, `left shoulder` and `shoulder_l` all match `left_shoulder`. Raises InputError unless both shoulders or
    both hips are present.
    """
    names, matched = list(dict.fromkeys(names)), dict[str, str]()
    for name in names:
        joint = _JOINT_BY_SPELLING.get(re.sub(r"[\W_]", "", name.lower()), "")
        if joint in candidates and matched.setdefault(joint, name) != name:
            raise InputError(f"{path}: {matched[joint]!r} and {name!r} both name the {joint}. Rename or remove one.")
    if not any(matched.keys() >= set(both_sides(part)) for part in ("shoulder", "hip")):
        raise InputError(
            f"{path}: these are not the joints of a person. Found: {format_names(names)}. "
            f"Needed: {', '.join(LIMB_JOINTS)}; at least both shoulders or both hips. "
            "If it is a person, rename the columns."
        )
    unused = [name for name in names if name not in matched.values()]
    return matched, [f"These points are not known joints, and were ignored: {format_names(unused)}."] if unused else []


def format_names(names: Sequence[str], limit: int = 60) -> str:
    """Joins names for a message, abbreviating a long list."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return (", ".join(names[:limit]) or "none") + more
