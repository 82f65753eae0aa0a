"""The compiled search of `pictorial` for the best place of each joint. Importing this imports numba.

Everything is float32, as in `kernels`.
"""

import numpy as np

from kinetrace.rig.jit import compiled_finite, inlined_finite
from kinetrace.rig.maps.kernels import Real

_0, _1, _HAIR, _QUARTER_TURN = np.float32(0), np.float32(1), np.float32(1e-12), np.float32(np.pi / 2)
FLOOR, _LOG_FLOOR, _NEVER = np.float32(1e-6), np.float32(np.log(1e-6)), np.float32(-1e9)


@compiled_finite
def _link(bone: np.ndarray, x: Real, y: Real, z: Real) -> Real:
    """The logarithm of how well a vector from parent to child suits a bone of `Pictorial`'s."""
    length = np.sqrt(x * x + y * y + z * z)
    excess = abs(length - bone[3])
    fit = bone[5] * np.cos(_QUARTER_TURN * excess / bone[4]) + _1 - bone[5] if excess <= bone[4] else _0
    oriented = bone[0] != 0 or bone[1] != 0 or bone[2] != 0
    cosine = (x * bone[0] + y * bone[1] + z * bone[2]) / max(length, _HAIR) if oriented else _1
    return np.log(max(fit, FLOOR) * max(cosine, FLOOR))


@inlined_finite
def _raise_to(best: np.ndarray, scores: np.ndarray, link: Real) -> None:
    for n in range(len(best)):
        best[n] = max(best[n], scores[n] + link)


@compiled_finite
def _hear(parent: np.ndarray, child: np.ndarray, bone: np.ndarray, cells: int, step: Real, every: bool) -> None:
    """Adds to the score of each of a parent's cells the best that its child can do from there.

    A link depends only on the offset, so each offset is one pass along a padded copy of the grid. Unless `every`
    one is tried, those whose link is at the floor or below are all taken as at the floor, which can only flatter.
    """
    reach = cells - 1 if every else min(int((bone[3] + bone[4]) / step), cells - 1)
    row = cells + reach
    plane, margin, top = row * row, reach * (row + 1), _NEVER
    padded = np.full(cells * plane + 2 * margin, _NEVER, np.float32)
    for line in range(cells * cells):
        at = margin + line // cells * plane + line % cells * row
        for k in range(cells):
            padded[at + k], top = child[line * cells + k], max(top, child[line * cells + k])
    best = np.full(cells * plane, _NEVER if every else top + _LOG_FLOOR, np.float32)
    for i in range(-reach, reach + 1):
        start, stop = max(-i, 0) * plane, min(cells - i, cells) * plane
        for j in range(-reach, reach + 1):
            for k in range(-reach, reach + 1):
                link = _link(bone, step * np.float32(i), step * np.float32(j), step * np.float32(k))
                if every or link > _LOG_FLOOR + 1e-3:
                    offset = margin + i * plane + j * row + k
                    _raise_to(best[start:stop], padded[start + offset : stop + offset], link)
    for line in range(cells * cells):
        at = line // cells * plane + line % cells * row
        for k in range(cells):
            parent[line * cells + k] += best[at + k]


@compiled_finite
def on_grid(
    scores: np.ndarray, parents: np.ndarray, bones: np.ndarray, cells: int, step: Real, every: bool, chosen: np.ndarray
) -> bool:
    """Puts each joint's cell in `chosen`, from (J, cells^3) scores. False if it leant on a flattered link."""
    for joint in range(len(parents) - 1, 0, -1):
        _hear(scores[parents[joint]], scores[joint], bones[joint], cells, step, every)
    chosen[0], exact = np.argmax(scores[0]), True
    for joint in range(1, len(parents)):
        at, best, top = chosen[parents[joint]], _NEVER, _NEVER
        for n in range(scores.shape[1]):
            top = max(top, scores[joint, n])
            if scores[joint, n] > best:  # no link adds to a score
                i, j, k = (
                    n // (cells * cells) - at // (cells * cells),
                    n // cells % cells - at // cells % cells,
                    n % cells - at % cells,
                )
                total = scores[joint, n] + _link(
                    bones[joint], step * np.float32(i), step * np.float32(j), step * np.float32(k)
                )
                if total > best:
                    best, chosen[joint] = total, n
        exact = exact and not best < top + _LOG_FLOOR - 1e-3
    return exact


@compiled_finite
def among(scores: np.ndarray, parents: np.ndarray, bones: np.ndarray, points: np.ndarray, chosen: np.ndarray) -> None:
    """Puts in `chosen` which of each joint's (J, N, 3) points is best, from their (J, N) scores."""
    count = points.shape[1]
    answers = np.zeros((len(parents), count), np.int64)
    for joint in range(len(parents) - 1, 0, -1):
        own, above = points[joint], points[parents[joint]]
        for at in range(count):
            best = _NEVER
            for n in range(count):
                link = _link(bones[joint], own[n, 0] - above[at, 0], own[n, 1] - above[at, 1], own[n, 2] - above[at, 2])
                if scores[joint, n] + link > best:
                    best, answers[joint, at] = scores[joint, n] + link, n
            scores[parents[joint], at] += best
    chosen[0] = np.argmax(scores[0])
    for joint in range(1, len(parents)):
        chosen[joint] = answers[joint, chosen[parents[joint]]]
