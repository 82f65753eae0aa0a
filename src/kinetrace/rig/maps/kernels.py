"""The compiled loops that read heatmaps: along rays for `orn`, and at points for `pictorial`.

Importing this imports numba. Maps are (C, J, H, W), and lenses are `Stack.lenses`. Everything is float32, and
so are the constants, since one float64 would turn a whole expression into it.
"""

from typing import Any

import numpy as np

from kinetrace.rig.jit import compiled_finite, inlined_finite

Real = Any  # a float32
_0, _1, _2 = np.float32(0), np.float32(1), np.float32(2)
_U0, _U1, _U2, _U3, _U4 = np.arange(5, dtype=np.uint64)  # an unsigned index needs no test for wrapping round
_HAIR, _NEAREST, _BIG = np.float32(1e-12), np.float32(1e-6), np.float32(1e9)
_BINS = 4096  # of depth, to look up the samples that lie between two depths


@inlined_finite
def _optics(lens: np.ndarray) -> tuple[Real, ...]:
    """Out of the array, so that a loop can keep them in registers."""
    return lens[12], lens[13], lens[14], lens[15], lens[16], lens[17], lens[18], lens[19], lens[20], lens[21], lens[22]


@inlined_finite
def _located(optics: tuple[Real, ...], x: Real, y: Real, width: int, height: int) -> tuple[Any, Real, Real]:
    """For a point of the plane z = 1: the cell above and left of it, or one past the last, and how far on it is."""
    k1, k2, p1, p2, k3, a, b, c, d, e, f = optics
    squared = x * x + y * y
    gain = _1 + squared * (k1 + squared * (k2 + squared * k3)) + _2 * (p2 * x + p1 * y)
    x, y = x * gain + p2 * squared, y * gain + p1 * squared
    column, row = a * x + b * y + c, d * x + e * y + f
    left, top = np.floor(column), np.floor(row)
    inside = (left >= _0) & (left < np.float32(width - 1)) & (top >= _0) & (top < np.float32(height - 1))
    cell = top * np.float32(width) + left if inside else np.float32(width * height)
    return np.int32(cell), column - left, row - top


@compiled_finite
def _tabulate(values: np.ndarray, table: np.ndarray) -> None:
    """Each cell's four coefficients of bilinear sampling, side by side. The table's last four stay 0."""
    height, width = values.shape
    for row in range(height - 1):
        upper, lower, own = values[row], values[row + 1], table[4 * row * width :]
        for n in range(width - 1):
            own[4 * n], own[4 * n + 1], own[4 * n + 2] = upper[n], upper[n + 1] - upper[n], lower[n] - upper[n]
            own[4 * n + 3] = lower[n + 1] - lower[n] - upper[n + 1] + upper[n]


@inlined_finite
def _sample(table: np.ndarray, cell: int, across: Real, down: Real) -> Real:
    at = np.uint64(cell) * _U4
    return table[at] + across * table[at + _U1] + down * (table[at + _U2] + across * table[at + _U3])


@compiled_finite
def _bounds(values: np.ndarray, rays: np.ndarray, faint: Real) -> tuple[Real, Real, Real, Real]:
    """The least and most x, then y, on the plane z = 1, of wherever a map is more than faint."""
    height, width = values.shape
    top = _0
    for row in range(height):
        for column in range(width):
            top = max(top, values[row, column])
    first_row, last_row, first_column, last_column = height, -2, width, -2
    for row in range(height):
        for column in range(width):
            if values[row, column] > faint * top:
                first_row, last_row = min(first_row, row), max(last_row, row)
                first_column, last_column = min(first_column, column), max(last_column, column)
    left, right, upper, lower = _BIG, -_BIG, _BIG, -_BIG
    for row in range(max(first_row - 1, 0), min(last_row + 2, height)):
        for cell in range(row * width + max(first_column - 1, 0), row * width + min(last_column + 2, width)):
            left, right = min(left, rays[0, cell]), max(right, rays[0, cell])
            upper, lower = min(upper, rays[1, cell]), max(lower, rays[1, cell])
    return left, right, upper, lower


@inlined_finite
def _narrowed(near: Real, far: Real, constant: Real, slope: Real) -> tuple[Real, Real]:
    """To the depths at which constant + slope * depth is positive."""
    crossing = -constant / (slope if abs(slope) > _HAIR else _HAIR)
    rising = slope >= -_HAIR
    return max(near, crossing) if rising else near, far if rising else min(far, crossing)


@compiled_finite
def _spans(origin: np.ndarray, along: np.ndarray, bounds: np.ndarray, near: Real, far: Real, spans: np.ndarray) -> None:
    """The (2, N) depths between which (3, N) rays from an origin are within the bounds, all in one camera's axes."""
    x, y, z, left, right, upper, lower = origin[0], origin[1], origin[2], bounds[0], bounds[1], bounds[2], bounds[3]
    dxs, dys, dzs, starts, ends = along[0], along[1], along[2], spans[0], spans[1]
    for n in range(len(dxs)):
        start, end = _narrowed(near, far, x - left * z, dxs[n] - left * dzs[n])
        start, end = _narrowed(start, end, right * z - x, right * dzs[n] - dxs[n])
        start, end = _narrowed(start, end, y - upper * z, dys[n] - upper * dzs[n])
        starts[n], ends[n] = _narrowed(start, end, lower * z - y, lower * dzs[n] - dys[n])


@compiled_finite
def _along_rays(
    table: np.ndarray,
    lens: np.ndarray,
    origin: np.ndarray,
    along: np.ndarray,
    spans: np.ndarray,
    depths: np.ndarray,
    reached: np.ndarray,
    first: Real,
    support: np.ndarray,
) -> None:
    """Adds to (H, W) support the mix of the two highest values that each ray meets within its span.

    A row's samples are listed first, so that their arithmetic is one long loop of vector instructions.
    """
    (height, width), optics, (x, y, z) = support.shape, _optics(lens), (origin[0], origin[1], origin[2])
    per_metre, room = np.float32(_BINS) / depths[-1], width * len(depths)
    xs, ys, zs = np.empty(room, np.float32), np.empty(room, np.float32), np.empty(room, np.float32)
    cells, hit, ends = np.empty(room, np.int32), np.empty(width, np.int64), np.empty(width, np.uint64)
    for row in range(height):
        hits, count = 0, _U0
        for column in range(width):
            n = np.uint64(row * width + column)
            if spans[0, n] <= spans[1, n]:
                start = reached[np.uint64(np.int32(spans[0, n] * per_metre))]
                length = reached[np.uint64(np.int32(spans[1, n] * per_metre + _1))] - start
                dx, dy, dz = along[0, n], along[1, n], along[2, n]
                for k in range(length):
                    depth = depths[start + k]
                    xs[count + k], ys[count + k], zs[count + k] = x + depth * dx, y + depth * dy, z + depth * dz
                count += length
                hit[hits], ends[hits], hits = column, count, hits + 1
        for k in range(count):
            inverse = _1 / max(zs[k], _NEAREST)
            cells[k], xs[k], ys[k] = _located(optics, xs[k] * inverse, ys[k] * inverse, width, height)
        start = _U0
        for ray in range(hits):
            best = second = _0
            for k in range(start, ends[ray]):
                value = _sample(table, cells[k], xs[k], ys[k])
                best, second = max(best, value), max(second, min(best, value))
            support[row, hit[ray]] += first * best + (_1 - first) * second
            start = ends[ray]


@compiled_finite
def vouch(
    maps: np.ndarray,
    lenses: np.ndarray,
    rays: np.ndarray,
    joints: np.ndarray,
    partners: np.ndarray,
    vectors: np.ndarray,
    depths: np.ndarray,
    first: Real,
    faint: Real,
    same_view: bool,
    support: np.ndarray,
) -> None:
    """Adds to each joint's support, for every view, what its partner's map holds a vector away from each cell's ray.

    A ray is sampled only where it crosses the part of that map that is more than faint.
    """
    views, count = len(maps), rays.shape[2]
    reached, k = np.empty(_BINS + 2, np.uint64), 0
    for step in range(_BINS + 2):
        while k < len(depths) and depths[k] < step * depths[-1] / _BINS * 0.99999:
            k += 1
        reached[step] = k
    bounds, origin = np.empty((len(partners), 4), np.float32), np.empty(3, np.float32)
    turn, shift = np.empty((3, 3), np.float32), np.empty(3, np.float32)
    along, spans = np.empty((3, count), np.float32), np.empty((2, count), np.float32)
    tables = np.zeros((len(partners), 4 * count + 4), np.float32)
    for view in range(views):
        lens = lenses[view]
        for n in range(len(partners)):
            bounds[n, 0], bounds[n, 1], bounds[n, 2], bounds[n, 3] = _bounds(maps[view, partners[n]], rays[view], faint)
            _tabulate(maps[view, partners[n]], tables[n])
        for own in range(view if same_view else 0, view + 1 if same_view else views):
            for i in range(3):
                shift[i] = lens[9 + i]
                for j in range(3):
                    turn[i, j] = _0
                    for m in range(3):
                        turn[i, j] += lens[3 * i + m] * lenses[own, 3 * j + m]
                    shift[i] -= turn[i, j] * lenses[own, 9 + j]
                for cell in range(count):
                    along[i, cell] = turn[i, 0] * rays[own, 0, cell] + turn[i, 1] * rays[own, 1, cell] + turn[i, 2]
            for n in range(len(partners)):
                if bounds[n, 0] < bounds[n, 1]:
                    for i in range(3):
                        origin[i] = shift[i]
                        for m in range(3):
                            origin[i] += lens[3 * i + m] * vectors[n, m]
                    _spans(origin, along, bounds[n], depths[0], depths[-1], spans)
                    _along_rays(tables[n], lens, origin, along, spans, depths, reached, first, support[own, joints[n]])


@compiled_finite
def likelihoods(maps: np.ndarray, lenses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(J, N) sums over the views at (J, N, 3) points, or at (1, N, 3) that all joints share."""
    (_, joints, height, width), count = maps.shape, points.shape[1]
    sums, cells = np.zeros((joints, count), np.float32), np.empty(count, np.int32)
    across, down = np.empty(count, np.float32), np.empty(count, np.float32)
    for view in range(len(maps)):
        lens = lenses[view]
        for joint in range(joints):
            for n in range(count if joint < len(points) else 0):
                x, y, z = points[joint, n, 0], points[joint, n, 1], points[joint, n, 2]
                depth = lens[6] * x + lens[7] * y + lens[8] * z + lens[11]
                x, y = (
                    lens[0] * x + lens[1] * y + lens[2] * z + lens[9],
                    lens[3] * x + lens[4] * y + lens[5] * z + lens[10],
                )
                cells[n] = width * height
                if depth > 1e-3:
                    cells[n], across[n], down[n] = _located(_optics(lens), x / depth, y / depth, width, height)
            values = maps[view, joint].reshape(width * height)
            for n in range(count):
                if cells[n] < width * height:
                    at, below = np.uint64(cells[n]), np.uint64(cells[n] + width)
                    upper = values[at] + across[n] * (values[at + _U1] - values[at])
                    lower = values[below] + across[n] * (values[below + _U1] - values[below])
                    sums[joint, n] += upper + down[n] * (lower - upper)
    return sums
