"""The compiled loops of `triangulation`. Importing this imports numba.

They use only scalars and indexing: array expressions would take several times as long to compile.
Rays are (N, J, C, 3) unit vectors from (C, 3) origins, with (N, J, C) weights that are 0 where there is no ray.
"""

import numpy as np

from kinetrace.rig.jit import compiled

_MOST_PAIRS = 12  # all those of five views; a fixed number keeps the work in proportion to the views
_LEAST_SPREAD = 2 * np.radians(2) ** 2  # of two rays that cross at 2 degrees, which say nothing of depth
_SUSPECT = 0.4  # of the squared tolerance: least squares hides part of an outlier's miss in the other views
_GUESS_WEIGHT, _GUESS_REACH = 0.6, 4.0  # a guess counts for less than a view, over twice the tolerance
_SWAP_COST = 1.2  # of an outlier's, so that one outlier is not taken for a swap
_BEHIND = 1e30

_Point = tuple[float, float, float]


@compiled
def _squared_miss(origins: np.ndarray, rays: np.ndarray, view: int, point: _Point) -> float:
    x, y, z = point[0] - origins[view, 0], point[1] - origins[view, 1], point[2] - origins[view, 2]
    along = x * rays[view, 0] + y * rays[view, 1] + z * rays[view, 2]
    x, y, z = x - along * rays[view, 0], y - along * rays[view, 1], z - along * rays[view, 2]
    return x * x + y * y + z * z if along > 0 else _BEHIND


@compiled
def _nearest(origins: np.ndarray, rays: np.ndarray, weights: np.ndarray) -> _Point:
    """The point with the least weighted squared distance from (C, 3) rays; NaN if they are all but parallel."""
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
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    determinant = xx * a + xy * b + xz * c
    if determinant <= total * (_LEAST_SPREAD * (total * total - squares) / 4 + 1e-9 * squares):
        determinant = np.nan
    return (
        (a * bx + b * by + c * bz) / determinant,
        (b * bx + d * by + e * bz) / determinant,
        (c * bx + e * by + f * bz) / determinant,
    )


@compiled
def _cost(
    origins: np.ndarray, rays: np.ndarray, weights: np.ndarray, guess: np.ndarray, limit: float, point: _Point
) -> tuple[float, float]:
    """The weighted squared misses, each a share of `limit` and at most 1; and the worst of those shares."""
    cost = worst = 0.0
    for view in range(len(weights)):
        if weights[view] > 0:
            share = _squared_miss(origins, rays, view, point) / limit
            share = share if share < 1 else 1.0
            cost, worst = cost + weights[view] * share, share if share > worst else worst
    if guess[0] == guess[0]:
        x, y, z = point[0] - guess[0], point[1] - guess[1], point[2] - guess[2]
        share = (x * x + y * y + z * z) / (_GUESS_REACH * limit)
        cost += _GUESS_WEIGHT * (share if share < 1 else 1.0)
    return cost, worst


@compiled
def _locate(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    guess: np.ndarray,
    limit: float,
    trial: np.ndarray,
    seen: np.ndarray,
    out: np.ndarray,
) -> float:
    """Puts one joint in `out`, and returns its cost. `trial` and `seen` are (C,) room to work in."""
    count = 0
    for view in range(len(weights)):
        trial[view] = 0
        if weights[view] > 0:
            seen[count], count = view, count + 1
    point = _nearest(origins, rays, weights)
    cost, worst = _cost(origins, rays, weights, guess, limit, point)
    if count > 2 and worst > _SUSPECT:
        pairs = count * (count - 1) // 2
        for pair in range(pairs if pairs < _MOST_PAIRS else _MOST_PAIRS):
            step = pair // count + (1 if pairs <= _MOST_PAIRS else count // 3)
            first, second = seen[pair % count], seen[(pair + step) % count]
            trial[first], trial[second] = weights[first], weights[second]
            other = _nearest(origins, rays, trial)
            trial[first] = trial[second] = 0
            other_cost = _cost(origins, rays, weights, guess, limit, other)[0]
            if other_cost < cost:
                point, cost = other, other_cost
        for _ in range(2):
            for view in range(len(weights)):
                share = _squared_miss(origins, rays, view, point) / limit
                trial[view] = weights[view] / (1 + share) if share < 1 else 0.0
            other = _nearest(origins, rays, trial)
            if other[0] == other[0]:
                point = other
        cost = _cost(origins, rays, weights, guess, limit, point)[0]
    out[0], out[1], out[2] = point
    return cost if count > 1 else 0.0


@compiled
def _exchange(rays: np.ndarray, weights: np.ndarray, joints: np.ndarray, mirror: np.ndarray, view: int) -> None:
    for joint in joints:
        twin = mirror[joint]
        if joint < twin:
            weights[joint, view], weights[twin, view] = weights[twin, view], weights[joint, view]
            for axis in range(3):
                rays[joint, view, axis], rays[twin, view, axis] = rays[twin, view, axis], rays[joint, view, axis]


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
    """Whether the view fits the points badly, and hardly worse with its sides exchanged."""
    straight = crossed = 0.0
    for joint in joints:
        weight, twin = weights[joint, view], mirror[joint]
        if weight > 0 and points[joint, 0] == points[joint, 0]:
            own = _squared_miss(origins, rays[joint], view, (points[joint, 0], points[joint, 1], points[joint, 2]))
            straight += weight * (own / limit if own < limit else 1.0)
    if straight <= _SWAP_COST / 8:
        return False
    for joint in joints:
        weight, twin = weights[joint, view], mirror[joint]
        if weight > 0 and points[twin, 0] == points[twin, 0]:
            other = _squared_miss(origins, rays[joint], view, (points[twin, 0], points[twin, 1], points[twin, 2]))
            crossed += weight * (other / limit if other < limit else 1.0)
    return crossed < 1.5 * straight


@compiled
def _settle(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    guesses: np.ndarray,
    limit: float,
    joints: np.ndarray,
    mirror: np.ndarray,
    trial: np.ndarray,
    seen: np.ndarray,
    points: np.ndarray,
    swapped: np.ndarray,
) -> None:
    """Locates the joints of one part, exchanging the sides of one view at a time for as long as that pays."""
    views, price = len(origins), 0.0
    for j in joints:
        for view in range(views):
            price = max(price, _SWAP_COST * weights[j, view])
    for _ in range(views + 1):
        cost = 0.0
        for j in joints:
            cost += _locate(origins, rays[j], weights[j], guesses[j], limit, trial, seen, points[j])
        if cost <= price or mirror[joints[0]] == joints[0]:
            return
        best, least, spare = -1, cost - price, np.empty(3)
        for view in range(views):
            if not swapped[joints[0], view] and _may_be_swapped(
                origins, rays, weights, points, joints, mirror, view, limit
            ):
                _exchange(rays, weights, joints, mirror, view)
                cost = 0.0
                for j in joints:
                    cost += _locate(origins, rays[j], weights[j], guesses[j], limit, trial, seen, spare)
                    cost += 1e-3 * weights[j, view]  # of two views at odds, the less sure one gives way
                _exchange(rays, weights, joints, mirror, view)
                if cost < least:
                    best, least = view, cost
        if best < 0:
            return
        _exchange(rays, weights, joints, mirror, best)
        for j in joints:
            swapped[j, best] = True


@compiled
def triangulate_batch(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    guesses: np.ndarray,
    tolerances: np.ndarray,
    mirror: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    points: np.ndarray,
    misses: np.ndarray,
    swapped: np.ndarray,
    trial: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Fills (N, J, 3) points, and (N, J, C) misses and swapped. Swapped rays and weights are put right in place.

    The joints `order[starts[n]:starts[n + 1]]` change sides together.
    """
    views = len(origins)
    for row in range(len(rays)):
        lines, trust, found, limit = rays[row], weights[row], points[row], tolerances[row] * tolerances[row]
        for part in range(len(starts) - 1):
            joints = order[starts[part] : starts[part + 1]]
            _settle(origins, lines, trust, guesses[row], limit, joints, mirror, trial, seen, found, swapped[row])
        for j in range(len(found)):
            for view in range(views):
                known = trust[j, view] > 0 and found[j, 0] == found[j, 0]
                point = (found[j, 0], found[j, 1], found[j, 2])
                misses[row, j, view] = np.sqrt(_squared_miss(origins, lines[j], view, point)) if known else np.nan
