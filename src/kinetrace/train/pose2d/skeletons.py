"""The skeleton that a set of labels defines."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from kinetrace.core.joint_sets import skeleton_of
from kinetrace.core.skeleton import Skeleton

_MOST_PEOPLE = 2000  # from whom the usual distances between joints are taken


def is_sided(skeleton: Skeleton) -> bool:
    """If not, a flip might put labels on the wrong side."""
    return skeleton.mirror != sorted(skeleton.mirror)


def connected(joints: tuple[str, ...], bones: Sequence[tuple[str, str]], points: np.ndarray) -> Skeleton:
    """With these bones, or else the usual ones; parts that they leave apart are joined where they lie nearest.

    `points` are (N, J, 2) labels, with NaN for missing joints.
    """
    bones, parts = list(bones or skeleton_of(joints).bones), DisjointSet(joints)
    for bone in bones:
        parts.merge(*bone)
    pairs = [pair for pair in combinations(range(len(joints)), 2) if not parts.connected(*(joints[n] for n in pair))]
    for a, b in sorted(pairs, key=lambda pair: _usual_distance(points[:_MOST_PEOPLE, pair])):
        if parts.merge(joints[a], joints[b]):
            bones.append((joints[a], joints[b]))
    return Skeleton(joints, tuple(bones))


def _usual_distance(ends: np.ndarray) -> float:
    apart = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=-1)
    return float(np.nanmean(apart)) if np.isfinite(apart).any() else np.inf
