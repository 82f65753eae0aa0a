"""Joints of one skeleton among those of another, by name."""

import re
from collections.abc import Sequence

import numpy as np

from kinetrace.evaluate.files.discovery import normalise_name


def canonical_joint_names(names: Sequence[str]) -> tuple[str, ...]:
    """Twins become `left_` and `right_` of one part, however their sides are written: `LKnee`, `paw_l`, `fl_paw`."""
    words = [normalise_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))) for name in names]
    sided: dict[str, str] = {}
    for word in words:
        for mark in re.finditer("left|l", word):
            before, after = word[: mark.start()], word[mark.end() :]
            if (twin := before + {"left": "right", "l": "r"}[mark[0]] + after) in words:
                part = normalise_name(f"{before} {after}") or "side"
                sided |= {word: f"left_{part}", twin: f"right_{part}"}
                break
    return tuple(sided.get(word, word if word.isidentifier() else f"joint_{word}") for word in words)


def select_joints(values: np.ndarray, joints: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """(N, W, ...) of (N, J, ...) values; NaN for a wanted joint that is not there."""
    if tuple(joints) == tuple(wanted):
        return values
    padded = np.concatenate([values, np.full((len(values), 1, *values.shape[2:]), np.nan)], axis=1)
    return padded[:, [joints.index(joint) if joint in joints else -1 for joint in wanted]]


def chain_indices(chains: Sequence[Sequence[str]], joints: Sequence[str], length: int) -> np.ndarray:
    """(C, length) indices of those chains of names, such as bones, whose joints are all there."""
    whole = [[joints.index(joint) for joint in chain] for chain in chains if set(chain) <= set(joints)]
    return np.array(whole, int).reshape(-1, length)


def missing_joint_notes(wanted: Sequence[str], joints: Sequence[str]) -> list[str]:
    lacking = ", ".join(joint for joint in wanted if joint not in joints)
    return [f"The predictions have no {lacking}, so these figures are not on the published joints."] * bool(lacking)
