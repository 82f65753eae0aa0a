"""Where a body is in front of one camera, from its size and place in the picture and from its feet."""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik import foot_contacts
from kinetrace.body.ik.smoothing import BandedLeastSquares, apply_stencils, difference_stencils
from kinetrace.body.model.shape import SOLE_HEIGHT_M, centre_of_mass
from kinetrace.body.monocular.ground_plane import GroundPlane, world_to_camera_rotation
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import unit_vector
from kinetrace.core.time_series import interpolate

# The error expected of each kind of evidence in one frame.
_PLACE, _SIZE, _SLIP, _SINK = 0.007, 0.04, 0.35, 0.02  # metres across the view, share of the distance, m/s, metres
_SURGE, _SURGE_IN_FLIGHT, _BOUNCE = 2.0, 0.7, 30.0  # m/s^2 of the centre of mass: along the floor, and up or down
_DEPTH_GAIN = 1.2  # a lifter is unsure of depth, and so makes steps along the line of sight this much too short
_WALKING = 0.4  # m/s
_OFF_THE_FLOOR = 0.12  # metres, past which a foot stands on something else


@dataclass(frozen=True, eq=False)
class CameraSpacePoses:
    """One person as one camera saw them, in that camera's axes.

    Attributes:
        poses: (T, J, 3) metres about the pelvis, with a guess for every joint.
        rays: (T, J, 3) unit vectors towards each joint's keypoint.
        weights: (T, J) 0 to 1 in those keypoints.
        visible: (T, J) False for unseen joints.
    """

    times: np.ndarray
    poses: np.ndarray
    rays: np.ndarray
    weights: np.ndarray
    visible: np.ndarray


class TrajectorySolver:
    """Solves for the (T, 3) pelvis in camera axes."""

    def __init__(self, sighted: CameraSpacePoses) -> None:
        self.sighted = sighted
        self.alone, sureness = solve_root_per_frame(sighted)
        self.sight = unit_vector(self.alone)
        along = self.sight[:, :, None] * self.sight[:, None]
        distance = np.linalg.norm(self.alone, axis=1)[:, None, None]
        self._seen = ((np.eye(3) - along) / _PLACE**2 + along / (_SIZE * distance) ** 2) * sureness[:, None, None]

    def solve(self, floor: GroundPlane, planted: np.ndarray | None = None) -> np.ndarray:
        """With (T, 4) planted points, those stay put, and lie on the floor if they are near it."""
        times, poses = self.sighted.times, self.sighted.poses
        terms = [(np.ones((len(times), 1)), self._seen, self.alone)]
        vertical = np.outer(floor.up, floor.up)
        if len(times) > 2:
            flying = np.zeros(len(times) - 2, bool) if planted is None else ~planted[1:-1].any(axis=1)
            surge = np.where(flying, _SURGE_IN_FLIGHT, _SURGE)[:, None, None]
            bends = difference_stencils(times, 2)
            steady = (np.eye(3) - vertical) / surge**2 + vertical / _BOUNCE**2
            terms.append((bends, steady, -apply_stencils(bends, centre_of_mass(poses))))
        roots = self._solve(terms)
        if planted is not None:
            roots = self._solve([*terms, *self._on_feet(roots, floor, planted)])
        return roots

    def footing(self, roots: np.ndarray, up: np.ndarray) -> foot_contacts.FootContacts:
        """Which feet are down, if the pelvis takes this path."""
        to_world = world_to_camera_rotation(up)
        positions = (roots[:, None] + self.sighted.poses) @ to_world
        return foot_contacts.detect_foot_contacts(
            positions, self.sighted.times, self.sighted.visible, self.sight @ to_world
        )

    def stride_against_size(self, roots: np.ndarray, planted: np.ndarray) -> tuple[float, float]:
        """How much further in depth the feet carried the body than this path goes, and the metres that show it."""
        times = self.sighted.times
        if len(times) < 2:
            return 1.0, 0.0
        carried, held = self._carried(planted)
        speed = foot_contacts.estimate_velocities(roots[:, None], times, 0.6)[1:, 0, 2]
        steps = np.diff(times) * held * np.sign(speed) * (np.abs(speed) > _WALKING)
        metres = float(speed @ steps)
        return (float(carried[:, 2] @ steps) / metres if metres else 1.0), metres

    def _carried(self, planted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (T - 1, 3) velocity at which planted feet carry the pelvis, and (T - 1,) whether any does."""
        times, sight = self.sighted.times, self.sight[1:]
        both = planted[1:] & planted[:-1] & (np.diff(times) < 0.25)[:, None]
        relative = apply_stencils(difference_stencils(times, 1), self.sighted.poses[:, foot_contacts.CONTACT_POINTS])
        carried = -(relative * both[..., None]).sum(axis=1) / np.maximum(both.sum(axis=1), 1)[:, None]
        return carried + (_DEPTH_GAIN - 1) * sight * (carried * sight).sum(axis=1, keepdims=True), both.any(axis=1)

    def _on_feet(self, roots: np.ndarray, floor: GroundPlane, planted: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        times, soles = self.sighted.times, self.sighted.poses[:, foot_contacts.CONTACT_POINTS]
        terms: list[tuple[np.ndarray, ...]] = []
        if len(times) > 1:
            carried, held = self._carried(planted)
            terms.append((difference_stencils(times, 1), held[:, None, None] * np.eye(3) / _SLIP**2, carried))
        if floor.camera_height is not None:
            heights = (roots[:, None] + soles) @ floor.up + floor.camera_height - SOLE_HEIGHT_M
            weights = planted * np.exp(-((heights / _OFF_THE_FLOOR) ** 2))
            sunk = (weights * heights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
            firmness = weights.max(axis=1)[:, None, None] * np.outer(floor.up, floor.up) / _SINK**2
            terms.append((np.ones((len(times), 1)), firmness, roots - sunk[:, None] * floor.up))
        return terms

    def _solve(self, terms: list) -> np.ndarray:
        """Each term is stencils, (N, 3, 3) information and (N, 3) targets."""
        chain = BandedLeastSquares(len(self.alone), 3, 2)
        for stencils, information, targets in terms:
            chain.add(stencils, information, information @ targets[..., None])
        return chain.solve()[..., 0]


def solve_root_per_frame(sighted: CameraSpacePoses) -> tuple[np.ndarray, np.ndarray]:
    """The (T, 3) pelvis that puts each frame's joints nearest their rays, and (T,) 0 to 1 for how much was seen."""
    found = apply_in_chunks(_nearest_rays, sighted.rays, sighted.poses, sighted.weights)
    roots, weight = found[:, :3], found[:, 3]
    usable = ((sighted.weights > 0).sum(axis=1) >= 3) & (roots[:, 2] > 0.2)
    if not usable.any():
        return np.tile([0.0, 0, 3], (len(roots), 1)), np.ones(len(roots))
    return interpolate(sighted.times, sighted.times[usable], roots[usable]), np.clip(usable * weight / 12, 1e-4, 1)


def _nearest_rays(rays: np.ndarray, poses: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """(T, 4) the pelvis, and the weight of the joints that agree with it."""
    across, weights = poses - rays * (poses * rays).sum(axis=-1, keepdims=True), trust
    for _ in range(3):
        stiffness = weights.sum(axis=1)[:, None, None] * np.eye(3) - (rays * weights[..., None]).swapaxes(1, 2) @ rays
        pull = (across * weights[..., None]).sum(axis=1)[..., None]
        roots = -np.linalg.solve(stiffness + 1e-9 * np.eye(3), pull)[..., 0]
        misses = across + roots[:, None] - rays * (rays @ roots[..., None])
        weights = trust / (1 + (misses**2).sum(axis=-1) / 0.06**2)
    return np.column_stack([roots, weights.sum(axis=1)])
