"""The compiled loops of `triangulation`. Importing this module imports numba.

The loops use only scalars and indexing, because array expressions take several times as long to compile.
Rays are unit vectors from (C, 3) origins, and their weights are 0 where there is no ray. `x == x` tests for NaN.
"""

import numpy as np

from kinetrace.rig.jit import compiled

_MAX_PAIRS = 12  # covers all pairs of five views; a fixed limit keeps the cost linear in the number of views
_MIN_RAY_SPREAD = 2 * np.radians(2) ** 2  # two rays that cross at under 2 degrees give no depth
# A fraction of the squared tolerance. It is under 1 because least squares spreads an outlier's error over all views.
_OUTLIER_SEARCH_THRESHOLD = 0.4
_PRIOR_WEIGHT = 0.6  # a prior point counts for less than one view
_PRIOR_SQUARED_RANGE = 4.0  # its cost is truncated at twice the tolerance
_SWAP_COST = 1.2  # more than one outlier costs, so that a single outlier is not mistaken for a swap
_BEHIND_CAMERA = 1e30  # the squared distance of a point behind the camera

_Point = tuple[float, float, float]


@compiled
def _squared_distance(origins: np.ndarray, rays: np.ndarray, view: int, point: _Point) -> float:
    x, y, z = point[0] - origins[view, 0], point[1] - origins[view, 1], point[2] - origins[view, 2]
    along = x * rays[view, 0] + y * rays[view, 1] + z * rays[view, 2]
    x, y, z = x - along * rays[view, 0], y - along * rays[view, 1], z - along * rays[view, 2]
    return x * x + y * y + z * z if along > 0 else _BEHIND_CAMERA


@compiled
def _least_squares_point(origins: np.ndarray, rays: np.ndarray, weights: np.ndarray) -> _Point:
    """The point with the least weighted squared distance from (C, 3) rays; NaN if they are almost parallel."""
    xx = xy = xz = yy = yz = zz = bx = by = bz = total = squares = 0.0
    for view in range(len(weights)):
        weight = weights[view]
        if weight > 0:
            x, y, z = rays[view, 0], rays[view, 1], rays[view, 2]
            along = x * origins[view, 0] + y * origins[view, 1] + z * origins[view, 2]
            xx, yy, zz = xx + weight * (1 - x * x), yy + weight * (1 - y * y), zz + weight * (1 - z * z)
            xy, xz, yz = xy - weight * x * y, xz - weight * x * z, yz - weight * y * z
            bx += weight * (origins[view, 0] - along * x)
            by += weight * (origins[view, 1] - along * y)
            bz += weight * (origins[view, 2] - along * z)
            total, squares = total + weight, squares + weight * weight
    # The symmetric 3 x 3 normal equations are solved by their cofactors.
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    determinant = xx * a + xy * b + xz * c
    if determinant <= total * (_MIN_RAY_SPREAD * (total * total - squares) / 4 + 1e-9 * squares):
        determinant = np.nan
    return (
        (a * bx + b * by + c * bz) / determinant,
        (b * bx + d * by + e * bz) / determinant,
        (c * bx + e * by + f * bz) / determinant,
    )


@compiled
def _truncated_cost(
    origins: np.ndarray, rays: np.ndarray, weights: np.ndarray, prior: np.ndarray, limit: float, point: _Point
) -> tuple[float, float]:
    """The weighted sum of the squared distances, each divided by `limit` and truncated at 1, and the largest term."""
    cost = worst = 0.0
    for view in range(len(weights)):
        if weights[view] > 0:
            ratio = _squared_distance(origins, rays, view, point) / limit
            ratio = ratio if ratio < 1 else 1.0
            cost, worst = cost + weights[view] * ratio, ratio if ratio > worst else worst
    if prior[0] == prior[0]:
        x, y, z = point[0] - prior[0], point[1] - prior[1], point[2] - prior[2]
        ratio = (x * x + y * y + z * z) / (_PRIOR_SQUARED_RANGE * limit)
        cost += _PRIOR_WEIGHT * (ratio if ratio < 1 else 1.0)
    return cost, worst


@compiled
def _triangulate_joint(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    limit: float,
    trial_weights: np.ndarray,
    active_views: np.ndarray,
    out: np.ndarray,
) -> float:
    """Writes one joint to `out` and returns its cost. `trial_weights` and `active_views` are (C,) scratch arrays.

    If the least-squares point may include an outlier, pairs of views propose other points, as in RANSAC but in a
    fixed order. The best is refined on its inliers by reweighted least squares.
    """
    count = 0
    for view in range(len(weights)):
        trial_weights[view] = 0
        if weights[view] > 0:
            active_views[count], count = view, count + 1
    point = _least_squares_point(origins, rays, weights)
    cost, worst = _truncated_cost(origins, rays, weights, prior, limit, point)
    if count > 2 and worst > _OUTLIER_SEARCH_THRESHOLD:
        pairs = count * (count - 1) // 2
        for pair in range(pairs if pairs < _MAX_PAIRS else _MAX_PAIRS):
            step = pair // count + (1 if pairs <= _MAX_PAIRS else count // 3)
            first, second = active_views[pair % count], active_views[(pair + step) % count]
            trial_weights[first], trial_weights[second] = weights[first], weights[second]
            candidate = _least_squares_point(origins, rays, trial_weights)
            trial_weights[first] = trial_weights[second] = 0
            candidate_cost = _truncated_cost(origins, rays, weights, prior, limit, candidate)[0]
            if candidate_cost < cost:
                point, cost = candidate, candidate_cost
        for _ in range(2):
            for view in range(len(weights)):
                ratio = _squared_distance(origins, rays, view, point) / limit
                trial_weights[view] = weights[view] / (1 + ratio) if ratio < 1 else 0.0
            candidate = _least_squares_point(origins, rays, trial_weights)
            if candidate[0] == candidate[0]:
                point = candidate
        cost = _truncated_cost(origins, rays, weights, prior, limit, point)[0]
    out[0], out[1], out[2] = point
    return cost if count > 1 else 0.0


@compiled
def _swap_sides(rays: np.ndarray, weights: np.ndarray, joints: np.ndarray, mirror: np.ndarray, view: int) -> None:
    for left in joints:
        right = mirror[left]
        if left < right:
            weights[left, view], weights[right, view] = weights[right, view], weights[left, view]
            for axis in range(3):
                rays[left, view, axis], rays[right, view, axis] = rays[right, view, axis], rays[left, view, axis]


@compiled
def _may_be_swapped(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    joints: np.ndarray,
    mirror: np.ndarray,
    view: int,
    limit: float,
) -> bool:
    """Whether the view fits the points badly, and would fit them little worse with left and right swapped."""
    cost = swapped_cost = 0.0
    for j in joints:
        weight = weights[j, view]
        if weight > 0 and points[j, 0] == points[j, 0]:
            squared = _squared_distance(origins, rays[j], view, (points[j, 0], points[j, 1], points[j, 2]))
            cost += weight * (squared / limit if squared < limit else 1.0)
    if cost <= _SWAP_COST / 8:
        return False
    for j in joints:
        weight, k = weights[j, view], mirror[j]
        if weight > 0 and points[k, 0] == points[k, 0]:
            squared = _squared_distance(origins, rays[j], view, (points[k, 0], points[k, 1], points[k, 2]))
            swapped_cost += weight * (squared / limit if squared < limit else 1.0)
    return swapped_cost < 1.5 * cost


@compiled
def _triangulate_group(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
    limit: float,
    joints: np.ndarray,
    mirror: np.ndarray,
    trial_weights: np.ndarray,
    active_views: np.ndarray,
    points: np.ndarray,
    swapped: np.ndarray,
) -> None:
    """Triangulates one swap group, swapping left and right in one view at a time while that lowers the cost."""
    views, penalty = len(origins), 0.0
    for j in joints:
        for view in range(views):
            penalty = max(penalty, _SWAP_COST * weights[j, view])
    for _ in range(views + 1):
        cost = 0.0
        for j in joints:
            cost += _triangulate_joint(
                origins, rays[j], weights[j], priors[j], limit, trial_weights, active_views, points[j]
            )
        if cost <= penalty or mirror[joints[0]] == joints[0]:
            return
        best_view, best_cost, trial_point = -1, cost - penalty, np.empty(3)
        for view in range(views):
            if not swapped[joints[0], view] and _may_be_swapped(
                origins, rays, weights, points, joints, mirror, view, limit
            ):
                _swap_sides(rays, weights, joints, mirror, view)
                cost = 0.0
                for j in joints:
                    cost += _triangulate_joint(
                        origins, rays[j], weights[j], priors[j], limit, trial_weights, active_views, trial_point
                    )
                    cost += 1e-3 * weights[j, view]  # in a tie, the less confident view is the one to be swapped
                _swap_sides(rays, weights, joints, mirror, view)
                if cost < best_cost:
                    best_view, best_cost = view, cost
        if best_view < 0:
            return
        _swap_sides(rays, weights, joints, mirror, best_view)
        for j in joints:
            swapped[j, best_view] = True


@compiled
def triangulate_batch(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
    tolerances: np.ndarray,
    mirror: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    points: np.ndarray,
    distances: np.ndarray,
    swapped: np.ndarray,
    trial_weights: np.ndarray,
    active_views: np.ndarray,
) -> None:
    """Fills (N, J, 3) `points`, and (N, J, C) `distances` and `swapped`, from (N, J, C, 3) rays.

    Swapped rays and weights are corrected in place. Swap group n is the joints `order[starts[n]:starts[n + 1]]`.
    """
    views = len(origins)
    for row in range(len(rays)):
        row_rays, row_weights, pose, limit = rays[row], weights[row], points[row], tolerances[row] * tolerances[row]
        for group in range(len(starts) - 1):
            joints = order[starts[group] : starts[group + 1]]
            _triangulate_group(
                origins,
                row_rays,
                row_weights,
                priors[row],
                limit,
                joints,
                mirror,
                trial_weights,
                active_views,
                pose,
                swapped[row],
            )
        for j in range(len(pose)):
            for view in range(views):
                known = row_weights[j, view] > 0 and pose[j, 0] == pose[j, 0]
                point = (pose[j, 0], pose[j, 1], pose[j, 2])
                distances[row, j, view] = (
                    np.sqrt(_squared_distance(origins, row_rays[j], view, point)) if known else np.nan
                )
