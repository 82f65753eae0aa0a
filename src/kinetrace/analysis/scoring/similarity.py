"""Whether two performances are the same movement, apart from how well either is done."""

import numpy as np

from kinetrace.analysis.scoring.bones import body_heading, is_seen, rotate_about_vertical

MIN_MATCH_SIMILARITY = 0.3  # the least similarity of a match; about 3 % of unrelated pairs reach it
# Radians: what a bone moves by noise alone, and the movement from which it counts about as much as any other.
_NOISE_RAD, _MOVING_BONE_RAD = np.radians(2.5), np.radians(10.0)
_OFFSET_WEIGHT = 0.15  # the weight of a lasting difference, much of which is build or the source's own skeleton
_UNRELATED_POSE_RAD = np.radians(40.0)  # RMS between the bones of held poses that have nothing in common
_SWAY_RAD = np.radians(6.0)  # RMS of the least steady bone in a held pose
_FREE_TEMPO_LOG2 = 0.7  # doublings
_SEARCH_PENALTY, _EXCERPT_SEARCH_PENALTY, _SHORT_MOVEMENT_S = 0.1, 0.25, 0.7


def movement_similarity(first: np.ndarray, second: np.ndarray, held: float) -> float:
    """Of (T, 16, 3) directions in step, each seen from its own body: 1 is alike, and 0 unrelated.

    It is Lin's concordance of each bone, averaged over those that move. As far as the reference is a `held`
    pose, from 0 to 1, it is how near the two stay.
    """
    both = (is_seen(first) & is_seen(second))[..., None]
    if not both.any():
        return 0.0
    count = both.sum(axis=(0, 2))
    own = [rotate_about_vertical(side, -body_heading(side * both)) * both for side in (first, second)]
    means = [side.sum(axis=0) / np.maximum(count, 1)[:, None] for side in own]
    ours, theirs = (side - mean * both for side, mean in zip(own, means, strict=True))
    shared, spread = (sums.sum(axis=(0, 2)) / np.maximum(count, 1) for sums in (2 * ours * theirs, ours**2 + theirs**2))
    apart = ((means[0] - means[1]) ** 2).sum(axis=1)
    nearness = 1 - np.sqrt(count @ (apart + spread - shared).clip(0) / count.sum()) / _UNRELATED_POSE_RAD
    weights = count / (spread + _OFFSET_WEIGHT * apart + 2 * _MOVING_BONE_RAD**2)
    concordance = (
        weights @ (shared + 2 * _NOISE_RAD**2) / (weights @ (spread + _OFFSET_WEIGHT * apart + 2 * _NOISE_RAD**2))
    )
    concordance *= 1 - min(stillness(first), stillness(second))  # two rests say nothing of a movement
    return float(concordance + held * max(nearness - concordance, 0))


def stillness(directions: np.ndarray) -> float:
    """1 if (T, 16, 3) directions are one held pose, and 0 if they move."""
    count = np.maximum(is_seen(directions).sum(axis=0), 1)
    variances = (is_seen(directions).any(axis=0) - ((directions.sum(axis=0) / count[:, None]) ** 2).sum(axis=1)).clip(0)
    return float(np.clip(2 - np.sqrt(variances.max()) / _SWAY_RAD, 0, 1))


def correct_for_chance(found: float, places: float, excerpt: bool, seconds: float, tempo: float, held: float) -> float:
    """A similarity less the luck in it.

    Chance finds a likeness more easily among many places, in a brief movement, and at an unlikely tempo.
    """
    luck = (_EXCERPT_SEARCH_PENALTY if excerpt else _SEARCH_PENALTY) * np.log2(np.clip(places, 1, 64))
    haste = max(abs(np.log2(tempo)) - _FREE_TEMPO_LOG2, 0)
    of_movement = (1 + _SHORT_MOVEMENT_S / max(seconds, 1.0)) * (1 + haste)
    return float(1 - (1 - found) * (1 + luck) * of_movement ** (1 - held))


def motion_magnitude(directions: np.ndarray) -> np.ndarray:
    """(T,) how far (T, 16, 3) directions moved since the row before, in radians summed over the bones."""
    steps = np.linalg.norm(np.diff(directions, axis=0), axis=-1) * (is_seen(directions[1:]) & is_seen(directions[:-1]))
    return np.concatenate([[0], steps.sum(axis=1)])
