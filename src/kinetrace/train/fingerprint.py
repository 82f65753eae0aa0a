"""Tells whether two runs learn from the same numbers.

A hash would not do. A set is projected through its cameras as it is read, the last digits of that differ from one
kind of CPU to another, and a cluster's job may resume on any node.
"""

from collections.abc import Iterable

import numpy as np

Fingerprint = list[list[float]]  # of each block: its length, its norm, and its product with fixed random numbers
_BLOCK = 2**16
_ROUNDING = 1e-5  # of a block's norm: about 8 mm in one joint of 1,300 frames


def fingerprint(arrays: Iterable[np.ndarray]) -> Fingerprint:
    weights, blocks = np.random.default_rng(0).standard_normal(_BLOCK), []
    for array in arrays:
        flat = np.ravel(array)
        flat = flat.view(flat.real.dtype)
        for at in range(0, len(flat), _BLOCK):
            block = np.nan_to_num(flat[at : at + _BLOCK].astype(float), nan=-1)
            blocks.append([len(block), float(np.linalg.norm(block)), float(block @ weights[: len(block)])])
    return blocks


def alike(first: Fingerprint, second: Fingerprint) -> bool:
    return len(first) == len(second) and all(
        ours[0] == theirs[0] and np.allclose(ours[1:], theirs[1:], rtol=0, atol=_ROUNDING * ours[1])
        for ours, theirs in zip(first, second, strict=True)
    )
