"""Which detections of one instant, at most one from each view, show the same person.

Distances are in statures of the person concerned, so the world's unit does not matter.
"""

from dataclasses import dataclass, fields

import numpy as np

from kinetrace.rig.association.detections import FEWEST_JOINTS, MAIN, RayDetections, row_medians
from kinetrace.rig.triangulation import INLIER_THRESHOLD_STATURES, mirror_indices, triangulate_rays

FITS = 0.07  # mean miss of a detection that shows the person
_FARTHEST = 0.15  # what one joint's miss can add to that mean
_FOLLOWS = 0.11  # mean miss from where the person was expected
_SAME_PLACE = 0.1  # mean distance between the joints of two poses that are one person
_SIZE_SLACK, _SIZE_COST = 0.3, 0.15  # the log of the ratio of two views' sizes that is free, and the miss of the rest
_EXPECTED = 1.2  # how much more a group is worth for being where someone was
_PARTNERS = 2  # tried for each detection
_JOINTS = len(MAIN)


@dataclass(frozen=True, eq=False)
class PoseGroups:
    """Attributes:
    members: (G, C) detections; -1 where a view has none.
    poses: (G, J, 3) of `MAIN`; NaN where no two rays cross.
    statures: (G,) world units.
    """

    members: np.ndarray
    poses: np.ndarray
    statures: np.ndarray

    def take(self, rows: np.ndarray | list[int]) -> "PoseGroups":
        return PoseGroups(self.members[rows], self.poses[rows], self.statures[rows])

    @classmethod
    def join(cls, parts: list["PoseGroups"]) -> "PoseGroups":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def located(detections: RayDetections, members: np.ndarray) -> PoseGroups:
    """Where (G, C) detections put their people, and how tall."""
    rays, weights = detections.of(members, _JOINTS)
    # The tolerance needs a size, and so a distance, which the detections' middles give well enough.
    middles = np.einsum("gjcx,gjc->gcx", rays, weights)
    middles /= np.maximum(np.sqrt(np.einsum("gcx,gcx->gc", middles, middles)), 1e-12)[..., None]
    present = (members >= 0)[..., None, None]
    across = (np.eye(3) - middles[..., None] * middles[..., None, :]) * present
    pull = np.einsum("gcxy,cy->gx", across, detections.origins)
    centres = np.linalg.solve(across.sum(axis=1) + 1e-9 * np.eye(3), pull[..., None])[..., 0]
    rough = _statures(detections, members, centres)
    poses = triangulate_rays(detections.origins, rays, weights, INLIER_THRESHOLD_STATURES * rough, MAIN).nearest
    return PoseGroups(members, poses, _statures(detections, members, middle_of(poses)))


def middle_of(poses: np.ndarray) -> np.ndarray:
    """(..., 3) of (..., J, 3) joints, some of which are NaN or far off."""
    return row_medians(poses.swapaxes(-1, -2))


def _statures(detections: RayDetections, members: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(centres[:, None] - detections.origins, axis=-1)
    return row_medians(np.where(members >= 0, distances * detections.spans[members], np.nan)) + 1e-12


def apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(A, B) median distances between the joints of (A, J, 3) and (B, J, 3) poses; NaN if they share none."""
    return row_medians(np.linalg.norm(first[:, None] - second, axis=-1))


def misfits(
    detections: RayDetections, rows: np.ndarray, poses: np.ndarray, statures: np.ndarray, farthest: float = _FARTHEST
) -> tuple[np.ndarray, np.ndarray]:
    """(G, D) mean miss of each pose from each of (D,) detections, whichever way round; and the weight behind it."""
    rays, weights = detections.rays[rows, :_JOINTS], detections.weights[rows, :_JOINTS]
    arms = poses[:, None] - detections.origins[detections.views[rows], None]
    squares = np.einsum("gdjx,gdjx->gdj", arms, arms)
    along, mirror = np.einsum("gdjx,djx->gdj", arms, rays), mirror_indices(MAIN)
    crossed = np.einsum("gdjx,djx->gdj", arms[:, :, mirror], rays)
    nearest = np.fmin(squares - along * np.abs(along), squares[..., mirror] - crossed * np.abs(crossed))
    shared = weights * (squares == squares)
    misses = np.fmin(np.sqrt(np.abs(nearest)) / statures[:, None, None], farthest)
    total = shared.sum(axis=-1) + 1e-12
    sizes = (np.sqrt(np.fmax(squares, 0)) * shared).sum(axis=-1) / total * detections.spans[rows] / statures[:, None]
    wrong_size = _SIZE_COST * np.clip(np.abs(np.log(sizes + 1e-12)) - _SIZE_SLACK, 0, 1) * (total / _JOINTS)
    costs = (misses * shared).sum(axis=-1) / total + wrong_size
    return np.where(np.count_nonzero(shared, axis=-1) >= FEWEST_JOINTS - 1, costs, np.inf), total


def assigned(detections: RayDetections, rows: np.ndarray, costs: np.ndarray, limit: float) -> np.ndarray:
    """(G, C) from the (G, D) costs of (D,) detections: the cheapest pairs first, and no detection twice."""
    members, taken = [[-1] * len(detections.origins) for _ in costs], set()
    groups, columns = np.nonzero(costs < limit)
    order = np.argsort(costs[groups, columns], kind="stable")
    chosen = rows[columns[order]]
    for group, row, view in zip(
        groups[order].tolist(), chosen.tolist(), detections.views[chosen].tolist(), strict=True
    ):
        if members[group][view] < 0 and row not in taken:
            members[group][view] = row
            taken.add(row)
    return np.array(members, int).reshape(len(costs), len(detections.origins))


def grouped(detections: RayDetections, rows: np.ndarray, expected: np.ndarray, statures: np.ndarray) -> PoseGroups:
    """The people among one instant's (D,) detections, given (P, J, 3) poses where some are expected.

    Those whom three views confirm are settled first. Only what is left is tried in pairs, so the work grows as the
    views do, and a pairing of two views must win its detections again at every instant.
    """
    contest = _GreedySelector(detections, rows)
    if len(expected):
        contest.enter(assigned(detections, rows, misfits(detections, rows, expected, statures)[0], _FOLLOWS), _EXPECTED)
        contest.settle(fewest_views=3)
    contest.enter(_pairs(detections, rows[contest.free]), 1.0)
    contest.settle(fewest_views=2)
    return contest.winners()


def _pairs(detections: RayDetections, rows: np.ndarray) -> np.ndarray:
    """(G, C) each detection with those of other views whose rays pass nearest to its own."""
    if len(rows) < 2:
        return np.empty((0, len(detections.origins)), int)
    views, rays = detections.views[rows], detections.rays[rows, :_JOINTS].swapaxes(0, 1)
    origins, roots = detections.origins[views], np.sqrt(detections.weights[rows, :_JOINTS].T)
    baselines = np.linalg.norm(origins[:, None] - origins, axis=-1)
    # The reciprocal product of two lines is their distance times the sine between them.
    products = rays @ np.cross(origins - origins[0], rays).swapaxes(1, 2)
    sines = np.sqrt(np.maximum(1 - (rays @ rays.swapaxes(1, 2)) ** 2, 1e-6))
    sizes = baselines * (detections.spans[rows, None] + detections.spans[rows]) / 2 + 1e-12
    gaps = np.minimum(np.abs(products + products.swapaxes(1, 2)) / sines / sizes, 2 * _FARTHEST)
    shared = roots[..., None] * roots[:, None]
    costs = ((gaps * shared).sum(axis=0) + _FARTHEST) / (shared.sum(axis=0) + 1e-12)
    costs[views[:, None] == views] = np.inf
    nearest = np.argsort(costs, axis=1, kind="stable")[:, :_PARTNERS].tolist()
    pairs = {(min(a, b), max(a, b)) for a, others in enumerate(nearest) for b in others if costs[a, b] < 2 * _FARTHEST}
    ends = np.array(sorted(pairs), int).reshape(-1, 2)
    members = np.full((len(ends), len(detections.origins)), -1)
    members[np.arange(len(ends))[:, None], views[ends]] = rows[ends]
    return members


class _GreedySelector:
    """Candidate people compete for an instant's detections. The one that explains most takes its own, and so on."""

    def __init__(self, detections: RayDetections, rows: np.ndarray) -> None:
        self._detections, self._rows, self.free = detections, rows, np.ones(len(rows), bool)
        views = len(detections.origins)
        self._in_view = detections.views[rows] == np.arange(views)[:, None]
        self._groups = PoseGroups(np.empty((0, views), int), np.empty((0, _JOINTS, 3)), np.empty(0))
        self._costs, self._gains = np.empty((2, 0, len(rows)))
        self._founders = np.empty((0, len(rows)), bool)
        self._won: list[int] = []

    def enter(self, members: np.ndarray, worth: float) -> None:
        members = members[np.count_nonzero(members >= 0, axis=1) > 1]
        if not len(members):
            return
        groups = located(self._detections, members)
        costs, weights = misfits(self._detections, self._rows, groups.poses, groups.statures)
        founders = members[:, self._detections.views[self._rows]] == self._rows
        count = founders.sum(axis=1, keepdims=True)
        costs = np.where(founders, costs * count / (count - 1), costs)  # a pose lies near the rays that made it
        self._groups, self._founders = PoseGroups.join([self._groups, groups]), np.vstack([self._founders, founders])
        self._costs = np.vstack([self._costs, costs])
        self._gains = np.vstack([self._gains, worth * weights * np.maximum(1 - costs / FITS, 0)])

    def settle(self, fewest_views: int) -> None:
        while len(self._gains) and self.free.any():
            gains = self._gains * self.free
            by_view = gains[:, None] * self._in_view
            best = by_view.max(axis=-1)
            standing = np.count_nonzero(gains * self._founders, axis=1) > 1
            scores = best.sum(axis=1) * (standing & (np.count_nonzero(best, axis=1) >= fewest_views))
            winner = int(scores.argmax())
            if scores[winner] <= 0:
                return
            self._gains[winner] = 0
            self.free[by_view[winner].argmax(axis=-1)[best[winner] > 0]] = False
            # A 2D model may give one person twice, or in pieces.
            poses, near = self._groups.poses, _SAME_PLACE * self._groups.statures[winner]
            if not (self._won and (apart(poses[[winner]], poses[self._won]) < near).any()):
                self._won.append(winner)

    def winners(self) -> PoseGroups:
        """Where two overlap in a view, the detection goes to the one that it fits better."""
        won = self._groups.take(self._won)
        members = assigned(self._detections, self._rows, self._costs[self._won], FITS)
        kept = np.count_nonzero(members >= 0, axis=1) > 1
        return won.take(kept) if np.array_equal(members, won.members) else located(self._detections, members[kept])
