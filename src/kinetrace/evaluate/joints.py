"""Joints of one skeleton among those of another, by name."""

from collections.abc import Sequence

import numpy as np


def picked(values: np.ndarray, joints: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """(N, W, ...) of (N, J, ...) values; NaN for a wanted joint that is not there."""
    if tuple(joints) == tuple(wanted):
        return values
    padded = np.concatenate([values, np.full((len(values), 1, *values.shape[2:]), np.nan)], axis=1)
    return padded[:, [joints.index(joint) if joint in joints else -1 for joint in wanted]]


def chains_among(chains: Sequence[Sequence[str]], joints: Sequence[str], length: int) -> np.ndarray:
    """(C, length) indices of those chains of names, such as bones, whose joints are all there."""
    whole = [[joints.index(joint) for joint in chain] for chain in chains if set(chain) <= set(joints)]
    return np.array(whole, int).reshape(-1, length)


def note_on_lacking(wanted: Sequence[str], joints: Sequence[str]) -> list[str]:
    lacking = ", ".join(joint for joint in wanted if joint not in joints)
    return [f"The predictions have no {lacking}, so these figures are not on the published joints."] * bool(lacking)
