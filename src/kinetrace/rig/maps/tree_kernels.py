"""The compiled max-product inference of `pictorial`, on the skeleton's tree.

Importing this imports numba. Everything is float32, as in `kernels`.
"""

import numpy as np

from kinetrace.rig.jit import compiled_finite, inlined_finite
from kinetrace.rig.maps.kernels import Real

_0, _1, _EPSILON, _HALF_PI = np.float32(0), np.float32(1), np.float32(1e-12), np.float32(np.pi / 2)
MIN_LIKELIHOOD, _MIN_LOG_LIKELIHOOD, _IMPOSSIBLE = np.float32(1e-6), np.float32(np.log(1e-6)), np.float32(-1e9)


@compiled_finite
def _pairwise(bone: np.ndarray, x: Real, y: Real, z: Real) -> Real:
    """The log pairwise potential of a vector from parent to child. `bone` is a row of `Pictorial`'s table."""
    length = np.sqrt(x * x + y * y + z * z)
    length_error = abs(length - bone[3])
    length_term = bone[5] * np.cos(_HALF_PI * length_error / bone[4]) + _1 - bone[5] if length_error <= bone[4] else _0
    oriented = bone[0] != 0 or bone[1] != 0 or bone[2] != 0
    cosine = (x * bone[0] + y * bone[1] + z * bone[2]) / max(length, _EPSILON) if oriented else _1
    return np.log(max(length_term, MIN_LIKELIHOOD) * max(cosine, MIN_LIKELIHOOD))


@inlined_finite
def _update_maximum(best: np.ndarray, scores: np.ndarray, pairwise: Real) -> None:
    for n in range(len(best)):
        best[n] = max(best[n], scores[n] + pairwise)


@compiled_finite
def _pass_message(
    parent: np.ndarray, child: np.ndarray, bone: np.ndarray, cells: int, step: Real, exhaustive: bool
) -> None:
    """Adds to the score of each of the parent's cells the best score that its child can reach from there.

    The pairwise potential depends only on the offset, so each offset is one pass over a padded copy of the grid. Unless
    the search is `exhaustive`, potentials at or below the minimum are taken as the minimum, which is an upper bound.
    """
    radius = cells - 1 if exhaustive else min(int((bone[3] + bone[4]) / step), cells - 1)
    row = cells + radius
    plane, margin, highest = row * row, radius * (row + 1), _IMPOSSIBLE
    padded = np.full(cells * plane + 2 * margin, _IMPOSSIBLE, np.float32)
    for line in range(cells * cells):
        base = margin + line // cells * plane + line % cells * row
        for k in range(cells):
            padded[base + k], highest = child[line * cells + k], max(highest, child[line * cells + k])
    best = np.full(cells * plane, _IMPOSSIBLE if exhaustive else highest + _MIN_LOG_LIKELIHOOD, np.float32)
    for i in range(-radius, radius + 1):
        start, stop = max(-i, 0) * plane, min(cells - i, cells) * plane
        for j in range(-radius, radius + 1):
            for k in range(-radius, radius + 1):
                pairwise = _pairwise(bone, step * np.float32(i), step * np.float32(j), step * np.float32(k))
                if exhaustive or pairwise > _MIN_LOG_LIKELIHOOD + 1e-3:
                    offset = margin + i * plane + j * row + k
                    _update_maximum(best[start:stop], padded[start + offset : stop + offset], pairwise)
    for line in range(cells * cells):
        base = line // cells * plane + line % cells * row
        for k in range(cells):
            parent[line * cells + k] += best[base + k]


@compiled_finite
def search_grid(
    scores: np.ndarray,
    parents: np.ndarray,
    bones: np.ndarray,
    cells: int,
    step: Real,
    exhaustive: bool,
    chosen: np.ndarray,
) -> bool:
    """Writes each joint's best cell to `chosen`, from (J, cells^3) scores.

    Returns False if the result relies on the upper bound in `_pass_message`, and so may not be the best.
    """
    for joint in range(len(parents) - 1, 0, -1):
        _pass_message(scores[parents[joint]], scores[joint], bones[joint], cells, step, exhaustive)
    chosen[0], exact = np.argmax(scores[0]), True
    for joint in range(1, len(parents)):
        parent_index, best, highest = chosen[parents[joint]], _IMPOSSIBLE, _IMPOSSIBLE
        for n in range(scores.shape[1]):
            highest = max(highest, scores[joint, n])
            if scores[joint, n] > best:  # a log potential is never positive
                i, j, k = (
                    n // (cells * cells) - parent_index // (cells * cells),
                    n // cells % cells - parent_index // cells % cells,
                    n % cells - parent_index % cells,
                )
                total = scores[joint, n] + _pairwise(
                    bones[joint], step * np.float32(i), step * np.float32(j), step * np.float32(k)
                )
                if total > best:
                    best, chosen[joint] = total, n
        exact = exact and not best < highest + _MIN_LOG_LIKELIHOOD - 1e-3
    return exact


@compiled_finite
def search_candidates(
    scores: np.ndarray, parents: np.ndarray, bones: np.ndarray, points: np.ndarray, chosen: np.ndarray
) -> None:
    """Writes to `chosen` the best of each joint's (J, N, 3) candidate points, from their (J, N) scores."""
    count = points.shape[1]
    backpointers = np.zeros((len(parents), count), np.int64)
    for joint in range(len(parents) - 1, 0, -1):
        children, starts = points[joint], points[parents[joint]]
        for parent_index in range(count):
            best = _IMPOSSIBLE
            for n in range(count):
                pairwise = _pairwise(
                    bones[joint],
                    children[n, 0] - starts[parent_index, 0],
                    children[n, 1] - starts[parent_index, 1],
                    children[n, 2] - starts[parent_index, 2],
                )
                if scores[joint, n] + pairwise > best:
                    best, backpointers[joint, parent_index] = scores[joint, n] + pairwise, n
            scores[parents[joint], parent_index] += best
    chosen[0] = np.argmax(scores[0])
    for joint in range(1, len(parents)):
        chosen[joint] = backpointers[joint, chosen[parents[joint]]]
