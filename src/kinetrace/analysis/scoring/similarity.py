"""Measures whether two performances are the same movement, regardless of how well either is performed."""

import numpy as np

from kinetrace.analysis.scoring.bones import body_heading, is_seen, rotate_about_vertical

MIN_MATCH_SIMILARITY = 0.3  # About 3 % of unrelated pairs reach this.

_NOISE_RAD = np.radians(2.5)  # A bone's apparent movement from noise alone.
_MOVING_BONE_RAD = np.radians(10.0)  # All bones that move more than this get about the same weight.
_OFFSET_WEIGHT = 0.15  # A constant difference counts less, since it is often due to build or skeleton conventions.
_UNRELATED_POSE_RAD = np.radians(40.0)  # The RMS angle between the bones of two unrelated static poses.
_SWAY_RAD = np.radians(6.0)  # The RMS movement of the least stable bone in a static pose.

# The correction for chance.
_SEARCH_PENALTY = 0.1  # Per doubling of the number of positions that were searched.
_EXCERPT_SEARCH_PENALTY = 0.25  # The same, when the query is only an excerpt.
_FREE_TEMPO_LOG2 = 0.7  # Tempo ratios within this many doublings are not penalised.
_SHORT_MOVEMENT_S = 0.7  # The penalty for a short movement is this divided by its duration.


def movement_similarity(first: np.ndarray, second: np.ndarray, static_weight: float) -> float:
    """The similarity of two time-aligned (T, 16, 3) sequences of directions: 1 if identical, 0 if unrelated.

    It is Lin's concordance correlation of each bone in the body's own frame, averaged over the bones that move.
    Correlation is meaningless for a static pose, so `static_weight`, from 0 to 1, blends in the closeness of the poses.
    """
    both_seen = (is_seen(first) & is_seen(second))[..., None]
    if not both_seen.any():
        return 0.0
    count = both_seen.sum(axis=(0, 2))
    local = [rotate_about_vertical(bones, -body_heading(bones * both_seen)) * both_seen for bones in (first, second)]
    means = [bones.sum(axis=0) / np.maximum(count, 1)[:, None] for bones in local]
    a, b = (bones - mean * both_seen for bones, mean in zip(local, means, strict=True))
    # Per bone: twice the covariance, the sum of the variances, and the squared distance between the means.
    covariance, variance = (terms.sum(axis=(0, 2)) / np.maximum(count, 1) for terms in (2 * a * b, a**2 + b**2))
    offset = ((means[0] - means[1]) ** 2).sum(axis=1)

    closeness = 1 - np.sqrt(count @ (offset + variance - covariance).clip(0) / count.sum()) / _UNRELATED_POSE_RAD
    total = variance + _OFFSET_WEIGHT * offset
    weights = count / (total + 2 * _MOVING_BONE_RAD**2)
    concordance = weights @ (covariance + 2 * _NOISE_RAD**2) / (weights @ (total + 2 * _NOISE_RAD**2))
    concordance *= 1 - min(stillness(first), stillness(second))  # Two still people are no evidence of a movement.
    return float(concordance + static_weight * max(closeness - concordance, 0))


def stillness(directions: np.ndarray) -> float:
    """1 if (T, 16, 3) directions are a static pose, falling to 0 as they move."""
    seen = is_seen(directions)
    means = directions.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)[:, None]
    variances = (seen.any(axis=0) - (means**2).sum(axis=1)).clip(0)
    return float(np.clip(2 - np.sqrt(variances.max()) / _SWAY_RAD, 0, 1))


def correct_for_chance(
    similarity: float, positions: float, excerpt: bool, duration_s: float, tempo: float, static_weight: float
) -> float:
    """Lowers a similarity by the part that chance could explain.

    A chance match is more likely when many `positions` were searched, the movement is short, or the tempo is extreme.
    """
    search_penalty = (_EXCERPT_SEARCH_PENALTY if excerpt else _SEARCH_PENALTY) * np.log2(np.clip(positions, 1, 64))
    tempo_penalty = max(abs(np.log2(tempo)) - _FREE_TEMPO_LOG2, 0)
    movement_factor = (1 + _SHORT_MOVEMENT_S / max(duration_s, 1.0)) * (1 + tempo_penalty)
    return float(1 - (1 - similarity) * (1 + search_penalty) * movement_factor ** (1 - static_weight))


def motion_magnitude(directions: np.ndarray) -> np.ndarray:
    """(T,) how far (T, 16, 3) directions moved since the previous row, in radians summed over the bones."""
    steps = np.linalg.norm(np.diff(directions, axis=0), axis=-1) * (is_seen(directions[1:]) & is_seen(directions[:-1]))
    return np.concatenate([[0], steps.sum(axis=1)])
