"""Groups the keypoint candidates of a bottom-up model into people, by part affinity fields or associative embedding.

A joint's candidates are (N, 3): x, y and confidence. People are (P, J, 3) of the same, with NaN for missing joints.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kinetrace.core.skeleton import Skeleton
from kinetrace.pose2d.matching import match_optimal

Limb = tuple[int, int]

_MIN_PEAK, _MAX_PEAKS_PER_JOINT = 0.1, 40
_LIMB_SAMPLES = np.linspace(0, 1, 10)[:, None]
_MIN_AFFINITY, _MIN_ALIGNED_FRACTION = 0.05, 0.8  # of the samples along a limb
_MAX_TAG_DISTANCE = 1.0
_MAX_BONES_AT_JOINT = 6  # for skip connections around it, whose number grows with the square of this


def skeleton_limbs(skeleton: Skeleton) -> list[Limb]:
    """Returns the bones, then skip connections between joints two bones apart, so a hidden joint cuts nothing off."""
    bones = [(skeleton.index(a), skeleton.index(b)) for a, b in skeleton.bones]
    limbs = {frozenset(bone): bone for bone in bones}
    for joint in range(len(skeleton)):
        neighbours = [a + b - joint for a, b in bones if joint in (a, b)]
        for pair in combinations(neighbours, 2) if len(neighbours) <= _MAX_BONES_AT_JOINT else ():
            limbs.setdefault(frozenset(pair), pair)
    return [limb for limb in limbs.values() if limb[0] != limb[1]]


def decode_affinity_fields(heatmaps: np.ndarray, fields: np.ndarray, limbs: Sequence[Limb]) -> np.ndarray:
    """Returns people in cells, from (J, H, W) heatmaps and (2 L, H, W) fields: x and then y of each limb."""
    candidates = find_peaks(heatmaps)
    scores = [score_limbs(fields[2 * n : 2 * n + 2], candidates[a], candidates[b]) for n, (a, b) in enumerate(limbs)]
    return group_by_affinity(candidates, limbs, scores)


def decode_tags(heatmaps: np.ndarray, tag_maps: np.ndarray) -> np.ndarray:
    """Returns people in cells, from (J, H, W) heatmaps and tags."""
    candidates = find_peaks(heatmaps)
    tags = [_sample_nearest(tag_map, peaks[:, :2]) for tag_map, peaks in zip(tag_maps, candidates, strict=True)]
    return group_by_tags(candidates, tags)


def find_peaks(heatmaps: np.ndarray) -> list[np.ndarray]:
    """Returns the candidates of each of (J, H, W) heatmaps, in cells and best first. They are exact for Gaussians."""
    padded = np.pad(heatmaps, ((0, 0), (1, 1), (1, 1)))
    joints, rows, columns = np.nonzero(heatmaps >= _MIN_PEAK)
    down, across = np.divmod(np.arange(9), 3)
    patches = padded[joints[:, None], rows[:, None] + down, columns[:, None] + across]
    is_peak = patches.argmax(axis=1) == 4  # of cells that tie, only the first
    joints, cells, patches = joints[is_peak], np.column_stack([columns, rows])[is_peak], patches[is_peak]
    logs = np.log(np.maximum(patches, 1e-10))
    before, after = logs[:, [3, 1]], logs[:, [5, 7]]
    steps = (after - before) / np.maximum(2 * (2 * logs[:, [4]] - before - after), 1e-10)
    interior = (cells > 0) & (cells < np.array(heatmaps.shape[:0:-1]) - 1)
    candidates = np.column_stack([cells + steps * interior, patches[:, 4]])
    order = np.argsort(-patches[:, 4], kind="stable")
    return [candidates[order[joints[order] == joint][:_MAX_PEAKS_PER_JOINT]] for joint in range(len(heatmaps))]


def score_limbs(field: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns (A, B) how well a limb's (2, H, W) field points from each start to each end; 0 if it mostly does not."""
    vectors = ends[None, :, :2] - starts[:, None, :2]
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    samples = _sample_nearest(field, starts[:, None, None, :2] + _LIMB_SAMPLES * vectors[:, :, None])
    affinity = np.einsum("cabn,abc->abn", samples, vectors / np.maximum(lengths, 1e-9))
    affinity = np.where(lengths < 1, np.hypot(*samples), affinity)  # within one cell, the direction is unknown
    return affinity.mean(axis=-1).clip(0) * ((affinity > _MIN_AFFINITY).mean(axis=-1) > _MIN_ALIGNED_FRACTION)


def group_by_affinity(
    candidates: Sequence[np.ndarray], limbs: Sequence[Limb], scores: Sequence[np.ndarray]
) -> np.ndarray:
    """Matches pairs greedily for each limb, from its (A, B) scores, and merges the pairs that share a joint.

    The strongest links are made first, and one that would give somebody a joint twice is dropped (Cao et al. 2017).
    """
    owners = {(joint, n): {joint: n} for joint, peaks in enumerate(candidates) for n in range(len(peaks))}
    links = [
        (score[a, b], (start, a), (end, b))
        for (start, end), score in zip(limbs, scores, strict=True)
        for a, b in _match_greedily(score)
    ]
    for _, start, end in sorted(links, reverse=True):
        if (person := owners[start]).keys().isdisjoint(other := owners[end]):
            person |= other
            owners |= dict.fromkeys(other.items(), person)
    return _assemble_people(candidates, list({id(person): person for person in owners.values()}.values()))


def group_by_tags(candidates: Sequence[np.ndarray], tags: Sequence[np.ndarray]) -> np.ndarray:
    """Joint by joint, each candidate joins the person whose mean tag is nearest its own (Newell et al. 2017)."""
    people: list[dict[int, int]] = []
    for joint, joint_tags in enumerate(tags):
        means = np.array([np.mean([tags[j][n] for j, n in person.items()]) for person in people])
        distances = np.abs(joint_tags[:, None] - means)
        # Where two candidates fit one person, the less confident is more likely no joint at all.
        costs = np.where(
            distances <= _MAX_TAG_DISTANCE, distances - _MAX_TAG_DISTANCE - 2 * candidates[joint][:, 2:], 0
        )
        matches = dict(match_optimal(costs, 0))
        for n in range(len(joint_tags)):
            if n in matches:
                people[matches[n]][joint] = n
            else:
                people.append({joint: n})
    return _assemble_people(candidates, people)


def _sample_nearest(maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns (..., N) values of (..., H, W) maps, in the cells nearest to (N, 2) points."""
    cells = np.clip(np.round(points).astype(int), 0, np.array(maps.shape[:-3:-1]) - 1)
    return maps[..., cells[..., 1], cells[..., 0]]


def _match_greedily(scores: np.ndarray) -> list[tuple[int, int]]:
    remaining, pairs = np.array(scores, float), []
    while remaining.max(initial=0) > 0:
        row, column = divmod(int(remaining.argmax()), remaining.shape[1])
        pairs.append((row, column))
        remaining[row], remaining[:, column] = 0, 0
    return pairs


def _assemble_people(candidates: Sequence[np.ndarray], members: list[dict[int, int]]) -> np.ndarray:
    """From each person's candidate index by joint. Those with the highest total confidence come first."""
    people = np.full((len(members), len(candidates), 3), np.nan)
    for person, indices in zip(people, members, strict=True):
        person[list(indices)] = [candidates[joint][n] for joint, n in indices.items()]
    return people[np.argsort(-np.nansum(people[..., 2], axis=1), kind="stable")]
