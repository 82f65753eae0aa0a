"""Where a body is in front of one camera, from its size and place in the picture and from its feet."""

from dataclasses import dataclass

import numpy as np

from kinetrace.body import feet
from kinetrace.body.banded import Chain, apply_stencils, difference_stencils
from kinetrace.body.shape import SOLE, centre_of_mass
from kinetrace.core.geometry import frame_from_axes, unit
from kinetrace.core.timeline import interpolate

# The errors of a lifted pose last about this long, so more frames in that time tell no more.
_ERROR_LASTS_S = 0.3
RAY, SIZE, SLIP, SINK = 0.02, 0.04, 0.05, 0.02  # metres, share of the distance, m/s and metres
SURGE, SURGE_IN_FLIGHT, BOUNCE = 2.0, 0.7, 30.0  # m/s^2
_OFF_THE_FLOOR = 0.12  # metres, past which a foot stands on something else


@dataclass(frozen=True, eq=False)
class Sighted:
    """One person as one camera saw them, in that camera's axes.

    Attributes:
        poses: (T, J, 3) metres about the pelvis, with a guess for every joint.
        rays: (T, J, 3) unit vectors towards each joint's keypoint.
        trust: (T, J) 0 to 1 in those keypoints.
        seen: (T, J) False for unseen joints.
    """

    times: np.ndarray
    poses: np.ndarray
    rays: np.ndarray
    trust: np.ndarray
    seen: np.ndarray


@dataclass(frozen=True, eq=False)
class Floor:
    """In camera axes: the (3,) unit vector `up`, and how many metres below the camera the floor is, if known."""

    up: np.ndarray
    drop: float | None = None


class Path:
    """Solves for the (T, 3) pelvis in camera axes."""

    def __init__(self, sighted: Sighted) -> None:
        self.sighted, times = sighted, sighted.times
        periods = np.diff(times)
        self._share = min(float(np.median(periods)) / _ERROR_LASTS_S, 1.0) if len(periods) else 1.0
        self.alone, sureness = _frame_by_frame(sighted)
        self.sight = unit(self.alone)
        along = self.sight[:, :, None] * self.sight[:, None]
        distance = np.linalg.norm(self.alone, axis=1)[:, None, None]
        self._seen = ((np.eye(3) - along) * 8 / RAY**2 + along / (SIZE * distance) ** 2) * sureness[:, None, None]
        self.cost = 0.0

    def solve(self, floor: Floor, planted: np.ndarray | None = None) -> np.ndarray:
        """With (T, 4) planted points, those stay put, and lie on the floor if they are near it. Sets `cost`."""
        times, poses = self.sighted.times, self.sighted.poses
        terms = [(np.ones((len(times), 1)), self._seen, self.alone)]
        vertical = np.outer(floor.up, floor.up)
        if len(times) > 2:
            flying = np.zeros(len(times), bool) if planted is None else ~planted.any(axis=1)
            surge = np.where(flying[1:-1], SURGE_IN_FLIGHT, SURGE)[:, None, None]
            bends = difference_stencils(times, 2)
            steady = (np.eye(3) - vertical) / surge**2 + vertical / BOUNCE**2
            terms.append((bends, steady, -apply_stencils(bends, centre_of_mass(poses))))
        roots = self._solve(terms)
        if planted is not None:
            roots = self._solve([*terms, *self._footing(roots, floor, planted)])
        return roots

    def planted(self, roots: np.ndarray, up: np.ndarray) -> np.ndarray:
        """(T, 4) which of `feet.POINTS` are down, if the pelvis takes this path."""
        to_world = frame_from_axes(np.cross(up, [1.0, 0, 0]), up)
        positions = (roots[:, None] + self.sighted.poses) @ to_world
        return feet.planted(positions, self.sighted.times, self.sighted.seen, self.sight @ to_world)

    def _footing(self, roots: np.ndarray, floor: Floor, planted: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        times, soles = self.sighted.times, self.sighted.poses[:, feet.POINTS]
        terms: list[tuple[np.ndarray, ...]] = []
        if len(times) > 1:
            slopes = difference_stencils(times, 1)
            both = planted[1:] & planted[:-1] & (np.diff(times) < 0.25)[:, None]
            carried = (
                -(apply_stencils(slopes, soles) * both[..., None]).sum(axis=1)
                / np.maximum(both.sum(axis=1), 1)[:, None]
            )
            terms.append((slopes, both.any(axis=1)[:, None, None] * np.eye(3) / SLIP**2, carried))
        if floor.drop is not None:
            heights = (roots[:, None] + soles) @ floor.up + floor.drop - SOLE
            weights = planted * np.exp(-((heights / _OFF_THE_FLOOR) ** 2))
            sunk = (weights * heights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
            firmness = weights.max(axis=1)[:, None, None] * np.outer(floor.up, floor.up) / SINK**2
            terms.append((np.ones((len(times), 1)), firmness, roots - sunk[:, None] * floor.up))
        return terms

    def _solve(self, terms: list) -> np.ndarray:
        """Each term is stencils, (N, 3, 3) information and (N, 3) targets."""
        chain = Chain(len(self.alone), 3, 2)
        for stencils, information, targets in terms:
            chain.add(stencils, information, information @ targets[..., None])
        roots = chain.solve()[..., 0]
        misses = [(apply_stencils(stencils, roots) - targets, information) for stencils, information, targets in terms]
        self.cost = self._share * sum(float(np.einsum("ti,tij,tj", miss, weight, miss)) for miss, weight in misses)
        return roots


def _frame_by_frame(sighted: Sighted) -> tuple[np.ndarray, np.ndarray]:
    """The (T, 3) pelvis that puts each frame's joints nearest their rays, and (T,) 0 to 1 for how much was seen."""
    rays, poses, weights = sighted.rays, sighted.poses, sighted.trust
    across = poses - rays * (poses * rays).sum(axis=-1, keepdims=True)
    for _ in range(3):
        stiffness = weights.sum(axis=1)[:, None, None] * np.eye(3) - (rays * weights[..., None]).swapaxes(1, 2) @ rays
        roots = -np.linalg.solve(stiffness + 1e-9 * np.eye(3), (across * weights[..., None]).sum(axis=1)[..., None])[
            ..., 0
        ]
        misses = across + roots[:, None] - rays * (rays @ roots[..., None])
        weights = sighted.trust / (1 + (misses**2).sum(axis=-1) / 0.06**2)
    usable = ((sighted.trust > 0).sum(axis=1) >= 3) & (roots[:, 2] > 0.2)
    if not usable.any():
        return np.tile([0.0, 0, 3], (len(roots), 1)), np.ones(len(roots))
    return interpolate(sighted.times, sighted.times[usable], roots[usable]), np.clip(
        usable * weights.sum(axis=1) / 12, 1e-4, 1
    )
