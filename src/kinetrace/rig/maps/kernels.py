"""The compiled loops that sample heatmaps: along rays for `orn`, and at points for `pictorial`.

Importing this imports numba. Maps are (C, J, H, W), and cameras are `Stack.packed_cameras`. Everything is float32,
including the constants, because a single float64 would promote a whole expression.
"""

from typing import Any

import numpy as np

from kinetrace.rig.jit import compiled_finite, inlined_finite

Real = Any  # a float32
_0, _1, _2 = np.float32(0), np.float32(1), np.float32(2)
_U0, _U1, _U2, _U3, _U4 = np.arange(5, dtype=np.uint64)  # an unsigned index needs no check for negative values
_EPSILON, _MIN_DEPTH, _LARGE = np.float32(1e-12), np.float32(1e-6), np.float32(1e9)
_DEPTH_BINS = 4096  # of a lookup table that finds the samples between two depths


@inlined_finite
def _intrinsics(row: np.ndarray) -> tuple[Real, ...]:
    """Unpacks a camera's distortion and its map to cells, so that a loop can keep them in registers."""
    return row[12], row[13], row[14], row[15], row[16], row[17], row[18], row[19], row[20], row[21], row[22]


@inlined_finite
def _project_to_cell(intrinsics: tuple[Real, ...], x: Real, y: Real, width: int, height: int) -> tuple[Any, Real, Real]:
    """Projects normalised image coordinates into a map.

    Returns the index of the cell above and to the left, or one past the last cell if the point is outside the map,
    and the point's fractional offsets from that cell.
    """
    k1, k2, p1, p2, k3, a, b, c, d, e, f = intrinsics
    squared = x * x + y * y
    gain = _1 + squared * (k1 + squared * (k2 + squared * k3)) + _2 * (p2 * x + p1 * y)
    x, y = x * gain + p2 * squared, y * gain + p1 * squared
    column, row = a * x + b * y + c, d * x + e * y + f
    left, top = np.floor(column), np.floor(row)
    inside = (left >= _0) & (left < np.float32(width - 1)) & (top >= _0) & (top < np.float32(height - 1))
    cell = top * np.float32(width) + left if inside else np.float32(width * height)
    return np.int32(cell), column - left, row - top


@compiled_finite
def _fill_bilinear_table(values: np.ndarray, table: np.ndarray) -> None:
    """Stores the four bilinear coefficients of each cell side by side. The table's last four entries stay 0."""
    height, width = values.shape
    for row in range(height - 1):
        upper, lower, out = values[row], values[row + 1], table[4 * row * width :]
        for n in range(width - 1):
            out[4 * n], out[4 * n + 1], out[4 * n + 2] = upper[n], upper[n + 1] - upper[n], lower[n] - upper[n]
            out[4 * n + 3] = lower[n + 1] - lower[n] - upper[n + 1] + upper[n]


@inlined_finite
def _sample(table: np.ndarray, cell: int, frac_x: Real, frac_y: Real) -> Real:
    index = np.uint64(cell) * _U4
    return table[index] + frac_x * table[index + _U1] + frac_y * (table[index + _U2] + frac_x * table[index + _U3])


@compiled_finite
def _bounding_box(values: np.ndarray, rays: np.ndarray, faint: Real) -> tuple[Real, Real, Real, Real]:
    """The bounding box (left, right, upper, lower) in normalised coordinates of the cells above `faint` of the peak."""
    height, width = values.shape
    peak = _0
    for row in range(height):
        for column in range(width):
            peak = max(peak, values[row, column])
    first_row, last_row, first_column, last_column = height, -2, width, -2
    for row in range(height):
        for column in range(width):
            if values[row, column] > faint * peak:
                first_row, last_row = min(first_row, row), max(last_row, row)
                first_column, last_column = min(first_column, column), max(last_column, column)
    left, right, upper, lower = _LARGE, -_LARGE, _LARGE, -_LARGE
    for row in range(max(first_row - 1, 0), min(last_row + 2, height)):
        for cell in range(row * width + max(first_column - 1, 0), row * width + min(last_column + 2, width)):
            left, right = min(left, rays[0, cell]), max(right, rays[0, cell])
            upper, lower = min(upper, rays[1, cell]), max(lower, rays[1, cell])
    return left, right, upper, lower


@inlined_finite
def _clip_interval(near: Real, far: Real, constant: Real, slope: Real) -> tuple[Real, Real]:
    """Clips a depth interval to where constant + slope * depth is positive."""
    crossing = -constant / (slope if abs(slope) > _EPSILON else _EPSILON)
    rising = slope >= -_EPSILON
    return max(near, crossing) if rising else near, far if rising else min(far, crossing)


@compiled_finite
def _depth_intervals(
    origin: np.ndarray, directions: np.ndarray, bounds: np.ndarray, near: Real, far: Real, intervals: np.ndarray
) -> None:
    """Fills the (2, N) depth intervals in which (3, N) rays from `origin` project into `bounds`, in camera axes."""
    x, y, z, left, right, upper, lower = origin[0], origin[1], origin[2], bounds[0], bounds[1], bounds[2], bounds[3]
    dxs, dys, dzs, starts, ends = directions[0], directions[1], directions[2], intervals[0], intervals[1]
    for n in range(len(dxs)):
        start, end = _clip_interval(near, far, x - left * z, dxs[n] - left * dzs[n])
        start, end = _clip_interval(start, end, right * z - x, right * dzs[n] - dxs[n])
        start, end = _clip_interval(start, end, y - upper * z, dys[n] - upper * dzs[n])
        starts[n], ends[n] = _clip_interval(start, end, lower * z - y, lower * dzs[n] - dys[n])


@compiled_finite
def _sample_along_rays(
    table: np.ndarray,
    camera: np.ndarray,
    origin: np.ndarray,
    directions: np.ndarray,
    intervals: np.ndarray,
    depths: np.ndarray,
    first_sample: np.ndarray,
    best_weight: Real,
    support: np.ndarray,
) -> None:
    """Adds to the (H, W) `support` the weighted sum of the two highest values along each ray's depth interval.

    The samples of a whole row are gathered first, so that projecting them is one long, vectorised loop.
    """
    (height, width), intrinsics, (x, y, z) = support.shape, _intrinsics(camera), (origin[0], origin[1], origin[2])
    bins_per_metre, capacity = np.float32(_DEPTH_BINS) / depths[-1], width * len(depths)
    xs, ys, zs = np.empty(capacity, np.float32), np.empty(capacity, np.float32), np.empty(capacity, np.float32)
    cells, hit_columns, ends = np.empty(capacity, np.int32), np.empty(width, np.int64), np.empty(width, np.uint64)
    for row in range(height):
        hits, count = 0, _U0
        for column in range(width):
            n = np.uint64(row * width + column)
            if intervals[0, n] <= intervals[1, n]:
                start = first_sample[np.uint64(np.int32(intervals[0, n] * bins_per_metre))]
                length = first_sample[np.uint64(np.int32(intervals[1, n] * bins_per_metre + _1))] - start
                dx, dy, dz = directions[0, n], directions[1, n], directions[2, n]
                for k in range(length):
                    depth = depths[start + k]
                    xs[count + k], ys[count + k], zs[count + k] = x + depth * dx, y + depth * dy, z + depth * dz
                count += length
                hit_columns[hits], ends[hits], hits = column, count, hits + 1
        for k in range(count):
            inverse = _1 / max(zs[k], _MIN_DEPTH)
            cells[k], xs[k], ys[k] = _project_to_cell(intrinsics, xs[k] * inverse, ys[k] * inverse, width, height)
        start = _U0
        for ray in range(hits):
            best = second = _0
            for k in range(start, ends[ray]):
                value = _sample(table, cells[k], xs[k], ys[k])
                best, second = max(best, value), max(second, min(best, value))
            support[row, hit_columns[ray]] += best_weight * best + (_1 - best_weight) * second
            start = ends[ray]


@compiled_finite
def accumulate_support(
    maps: np.ndarray,
    cameras: np.ndarray,
    rays: np.ndarray,
    joints: np.ndarray,
    partners: np.ndarray,
    vectors: np.ndarray,
    depths: np.ndarray,
    best_weight: Real,
    faint: Real,
    same_view: bool,
    support: np.ndarray,
) -> None:
    """Adds to each joint's `support` the values of its partner's maps along each cell's ray, offset by the limb.

    A ray is sampled only where it crosses the part of the partner's map that is above `faint` of its peak.
    """
    views, count = len(maps), rays.shape[2]
    first_sample, k = np.empty(_DEPTH_BINS + 2, np.uint64), 0
    for step in range(_DEPTH_BINS + 2):
        while k < len(depths) and depths[k] < step * depths[-1] / _DEPTH_BINS * 0.99999:
            k += 1
        first_sample[step] = k
    bounds, origin = np.empty((len(partners), 4), np.float32), np.empty(3, np.float32)
    rotation, translation = np.empty((3, 3), np.float32), np.empty(3, np.float32)
    directions, intervals = np.empty((3, count), np.float32), np.empty((2, count), np.float32)
    tables = np.zeros((len(partners), 4 * count + 4), np.float32)
    for view in range(views):
        camera = cameras[view]
        for n in range(len(partners)):
            bounds[n, 0], bounds[n, 1], bounds[n, 2], bounds[n, 3] = _bounding_box(
                maps[view, partners[n]], rays[view], faint
            )
            _fill_bilinear_table(maps[view, partners[n]], tables[n])
        for target in range(view if same_view else 0, view + 1 if same_view else views):
            for i in range(3):
                translation[i] = camera[9 + i]
                for j in range(3):
                    rotation[i, j] = _0
                    for m in range(3):
                        rotation[i, j] += camera[3 * i + m] * cameras[target, 3 * j + m]
                    translation[i] -= rotation[i, j] * cameras[target, 9 + j]
                for cell in range(count):
                    directions[i, cell] = (
                        rotation[i, 0] * rays[target, 0, cell] + rotation[i, 1] * rays[target, 1, cell] + rotation[i, 2]
                    )
            for n in range(len(partners)):
                if bounds[n, 0] < bounds[n, 1]:
                    for i in range(3):
                        origin[i] = translation[i]
                        for m in range(3):
                            origin[i] += camera[3 * i + m] * vectors[n, m]
                    _depth_intervals(origin, directions, bounds[n], depths[0], depths[-1], intervals)
                    _sample_along_rays(
                        tables[n],
                        camera,
                        origin,
                        directions,
                        intervals,
                        depths,
                        first_sample,
                        best_weight,
                        support[target, joints[n]],
                    )


@compiled_finite
def likelihoods(maps: np.ndarray, cameras: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(J, N) sums of the views' maps at (J, N, 3) world points, or at (1, N, 3) points that all joints share."""
    (_, joints, height, width), count = maps.shape, points.shape[1]
    sums, cells = np.zeros((joints, count), np.float32), np.empty(count, np.int32)
    frac_x, frac_y = np.empty(count, np.float32), np.empty(count, np.float32)
    for view in range(len(maps)):
        camera = cameras[view]
        for joint in range(joints):
            for n in range(count if joint < len(points) else 0):
                x, y, z = points[joint, n, 0], points[joint, n, 1], points[joint, n, 2]
                depth = camera[6] * x + camera[7] * y + camera[8] * z + camera[11]
                x, y = (
                    camera[0] * x + camera[1] * y + camera[2] * z + camera[9],
                    camera[3] * x + camera[4] * y + camera[5] * z + camera[10],
                )
                cells[n] = width * height
                if depth > 1e-3:
                    cells[n], frac_x[n], frac_y[n] = _project_to_cell(
                        _intrinsics(camera), x / depth, y / depth, width, height
                    )
            values = maps[view, joint].reshape(width * height)
            for n in range(count):
                if cells[n] < width * height:
                    index, below = np.uint64(cells[n]), np.uint64(cells[n] + width)
                    upper = values[index] + frac_x[n] * (values[index + _U1] - values[index])
                    lower = values[below] + frac_x[n] * (values[below + _U1] - values[below])
                    sums[joint, n] += upper + frac_y[n] * (lower - upper)
    return sums
