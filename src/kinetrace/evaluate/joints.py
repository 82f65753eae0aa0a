"""Matching of joints between skeletons by name."""

import re
from collections.abc import Sequence

import numpy as np

from kinetrace.evaluate.files.discovery import normalise_name


def canonical_joint_names(names: Sequence[str]) -> tuple[str, ...]:
    """Converts names to snake case, and each left/right pair to `left_x` and `right_x`.

    The side may be written in any way, as in `LKnee`, `paw_l` or `fl_paw`.
    """
    words = [normalise_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))) for name in names]
    renamed: dict[str, str] = {}
    for word in words:
        for side_marker in re.finditer("left|l", word):
            before, after = word[: side_marker.start()], word[side_marker.end() :]
            if (opposite := before + {"left": "right", "l": "r"}[side_marker[0]] + after) in words:
                part = normalise_name(f"{before} {after}") or "side"
                renamed |= {word: f"left_{part}", opposite: f"right_{part}"}
                break
    return tuple(renamed.get(word, word if word.isidentifier() else f"joint_{word}") for word in words)


def select_joints(values: np.ndarray, joints: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Selects (N, W, ...) wanted joints from (N, J, ...) values. A joint that is absent becomes NaN."""
    if tuple(joints) == tuple(wanted):
        return values
    padded = np.concatenate([values, np.full((len(values), 1, *values.shape[2:]), np.nan)], axis=1)
    return padded[:, [joints.index(joint) if joint in joints else -1 for joint in wanted]]


def chain_indices(chains: Sequence[Sequence[str]], joints: Sequence[str], length: int) -> np.ndarray:
    """Returns the (C, length) joint indices of the chains, such as bones, whose joints are all present."""
    complete = [[joints.index(joint) for joint in chain] for chain in chains if set(chain) <= set(joints)]
    return np.array(complete, int).reshape(-1, length)


def missing_joint_notes(wanted: Sequence[str], joints: Sequence[str]) -> list[str]:
    """Returns a note that names the wanted joints that are absent, if there are any."""
    missing = ", ".join(joint for joint in wanted if joint not in joints)
    return [f"The predictions have no {missing}, so these results are not for the published joints."] if missing else []
