"""From everyone's joints in one picture to people: by part affinity fields, or by associative embedding.

A joint's candidates are (N, 3): x, y and confidence. People are (P, J, 3) of the same, with NaN for missing joints.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kinetrace.core.skeleton import Skeleton

Limb = tuple[int, int]

_FAINTEST, _MOST_PEAKS = 0.1, 40  # for each joint
_ALONG = np.linspace(0, 1, 10)[:, None]
_LEAST_FIELD, _LEAST_SHARE = 0.05, 0.8
_SAME_TAG = 1.0
_MOST_BONES = 6  # at a joint with short cuts, whose number grows with the square of this


def skeleton_limbs(skeleton: Skeleton) -> list[Limb]:
    """The bones, then a short cut between joints that are two bones apart, so that a hidden joint cuts nothing off."""
    bones = [(skeleton.index(a), skeleton.index(b)) for a, b in skeleton.bones]
    limbs = {frozenset(bone): bone for bone in bones}
    for joint in range(len(skeleton)):
        neighbours = [a + b - joint for a, b in bones if joint in (a, b)]
        for pair in combinations(neighbours, 2) if len(neighbours) <= _MOST_BONES else ():
            limbs.setdefault(frozenset(pair), pair)
    return [limb for limb in limbs.values() if limb[0] != limb[1]]


def find_peaks(maps: np.ndarray) -> list[np.ndarray]:
    """The candidates of each of (J, H, W) maps, in cells and best first. Their places are exact for Gaussians."""
    padded = np.pad(maps, ((0, 0), (1, 1), (1, 1)))
    joints, rows, columns = np.nonzero(maps >= _FAINTEST)
    down, across = np.divmod(np.arange(9), 3)
    near = padded[joints[:, None], rows[:, None] + down, columns[:, None] + across]
    top = near.argmax(axis=1) == 4  # of cells that tie, only the first
    joints, cells, near = joints[top], np.column_stack([columns, rows])[top], near[top]
    logs = np.log(np.maximum(near, 1e-10))
    before, after = logs[:, [3, 1]], logs[:, [5, 7]]
    steps = (after - before) / np.maximum(2 * (2 * logs[:, [4]] - before - after), 1e-10)
    inland = (cells > 0) & (cells < np.array(maps.shape[:0:-1]) - 1)
    found = np.column_stack([cells + steps * inland, near[:, 4]])
    order = np.argsort(-near[:, 4], kind="stable")
    return [found[order[joints[order] == joint][:_MOST_PEAKS]] for joint in range(len(maps))]


def score_limbs(field: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(A, B) how well a limb's (2, H, W) field points from each candidate to each; 0 where it mostly does not."""
    ways = ends[None, :, :2] - starts[:, None, :2]
    lengths = np.linalg.norm(ways, axis=-1, keepdims=True)
    values = _at(field, starts[:, None, None, :2] + _ALONG * ways[:, :, None])
    along = np.einsum("cabn,abc->abn", values, ways / np.maximum(lengths, 1e-9))
    along = np.where(lengths < 1, np.hypot(*values), along)  # within one cell, there is no telling the direction
    return along.mean(axis=-1).clip(0) * ((along > _LEAST_FIELD).mean(axis=-1) > _LEAST_SHARE)


def group_by_affinity(
    candidates: Sequence[np.ndarray], limbs: Sequence[Limb], scores: Sequence[np.ndarray]
) -> np.ndarray:
    """Pairs are matched greedily for each limb, from its (A, B) scores, and merged where they share a joint.

    The surest links are made first, and one that would give somebody a joint twice is dropped (Cao et al. 2017).
    """
    owners = {(joint, n): {joint: n} for joint, own in enumerate(candidates) for n in range(len(own))}
    links = [
        (score[a, b], (start, a), (end, b))
        for (start, end), score in zip(limbs, scores, strict=True)
        for a, b in _greedy(score)
    ]
    for _, start, end in sorted(links, reverse=True):
        if (person := owners[start]).keys().isdisjoint(other := owners[end]):
            person |= other
            owners |= dict.fromkeys(other.items(), person)
    return _people(candidates, list({id(person): person for person in owners.values()}.values()))


def group_by_tags(candidates: Sequence[np.ndarray], tags: Sequence[np.ndarray]) -> np.ndarray:
    """Joint by joint, each candidate joins the person whose mean tag is nearest its own (Newell et al. 2017)."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    people: list[dict[int, int]] = []
    for joint, own in enumerate(tags):
        means = np.array([np.mean([tags[j][n] for j, n in person.items()]) for person in people])
        apart = np.abs(own[:, None] - means)
        # Where two fit one person, the faint one is more likely no joint at all.
        costs = np.where(apart <= _SAME_TAG, apart - _SAME_TAG - 2 * candidates[joint][:, 2:], 0)
        matched = {n: person for n, person in zip(*linear_sum_assignment(costs), strict=True) if costs[n, person] < 0}
        for n in range(len(own)):
            if n in matched:
                people[matched[n]][joint] = n
            else:
                people.append({joint: n})
    return _people(candidates, people)


def decode_affinity_fields(maps: np.ndarray, fields: np.ndarray, limbs: Sequence[Limb]) -> np.ndarray:
    """People in cells, from (J, H, W) heatmaps and (2 L, H, W) fields: x then y of each limb."""
    found = find_peaks(maps)
    scores = [score_limbs(fields[2 * n : 2 * n + 2], found[a], found[b]) for n, (a, b) in enumerate(limbs)]
    return group_by_affinity(found, limbs, scores)


def decode_tags(maps: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """People in cells, from (J, H, W) heatmaps and tags."""
    found = find_peaks(maps)
    return group_by_tags(found, [_at(tag, own[:, :2]) for tag, own in zip(tags, found, strict=True)])


def _at(maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., N) of (..., H, W) maps, in the cells nearest to (N, 2) points."""
    cells = np.clip(np.round(points).astype(int), 0, np.array(maps.shape[:-3:-1]) - 1)
    return maps[..., cells[..., 1], cells[..., 0]]


def _greedy(scores: np.ndarray) -> list[tuple[int, int]]:
    left, pairs = np.array(scores, float), []
    while left.max(initial=0) > 0:
        a, b = divmod(int(left.argmax()), left.shape[1])
        pairs.append((a, b))
        left[a], left[:, b] = 0, 0
    return pairs


def _people(candidates: Sequence[np.ndarray], members: list[dict[int, int]]) -> np.ndarray:
    """Those with the most confidence in all come first."""
    people = np.full((len(members), len(candidates), 3), np.nan)
    for person, own in zip(people, members, strict=True):
        person[list(own)] = [candidates[joint][n] for joint, n in own.items()]
    return people[np.argsort(-np.nansum(people[..., 2], axis=1), kind="stable")]
