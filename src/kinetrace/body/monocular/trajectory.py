"""The path of the pelvis in front of one camera, from the body's size and place in the image and from foot contacts."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinetrace.body.ik.foot_contacts import (
    CONTACT_POINTS,
    FootContacts,
    detect_foot_contacts,
    estimate_velocities,
    sample_feet,
)
from kinetrace.body.ik.smoothing import BandedLeastSquares, apply_stencils, difference_stencils
from kinetrace.body.ik.support_surface import FootSamples, correct_depth_shortening
from kinetrace.body.model.shape import SOLE_HEIGHT_M, centre_of_mass
from kinetrace.body.monocular.ground_plane import GroundPlane, world_to_camera_rotation
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import unit_vector
from kinetrace.core.time_series import frame_period, interpolate, median

# The standard deviation of each term of the cost, in one frame.
_LATERAL_SIGMA_M = 0.007  # of the pelvis, across the line of sight
_DEPTH_SIGMA_FRACTION = 0.04  # of the pelvis along that line, as a fraction of its distance
_MEASURED_DEPTH_SIGMA_M = 0.012  # the same, from a depth sensor
_FOOT_SLIP_SIGMA_M_S, _FOOT_HEIGHT_SIGMA_M = 0.35, 0.02
# Of the centre of mass's acceleration: horizontally in contact, horizontally in flight, and vertically.
_CONTACT_SIGMA_M_S2, _FLIGHT_SIGMA_M_S2, _VERTICAL_SIGMA_M_S2 = 2.0, 0.7, 30.0

# A wrong pose gives a wrong distance. A frame keeps half its weight at this log ratio to the median of its neighbours.
_OUTLIER_DISTANCE_RATIO, _OUTLIER_RADIUS_S = 0.2, 0.5
_MIN_CONFIDENCE = 1e-4
_TRUSTED_KEYPOINT_WEIGHT = 0.25  # a confidence of 0.5, squared
_MIN_WALKING_SPEED_M_S = 0.4
_MAX_GROUND_DISTANCE_M = 0.12  # a planted foot that is further from the ground plane stands on something else

# One term of the cost: (N, M) stencils over consecutive frames, (N, 3, 3) information and (N, 3) targets.
_CostTerm = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class CameraSpacePoses:
    """One person's lifted poses and keypoint rays, in the axes of the camera, or the stabilised axes if it moves.

    Attributes:
        poses: (T, J, 3) metres about the pelvis, with an estimate for every joint.
        rays: (T, J, 3) unit vectors towards each joint's keypoint.
        weights: (T, J) of those keypoints, from 0 to 1.
        visible: (T, J) False for unseen joints.
        origins: (T, 3) metres, where the rays start if the camera moves.
        root_ranges: (T,) metres from there to the pelvis, if a depth sensor measured them; NaN where it did not.
    """

    times: np.ndarray
    poses: np.ndarray
    rays: np.ndarray
    weights: np.ndarray
    visible: np.ndarray
    origins: np.ndarray | None = None
    root_ranges: np.ndarray | None = None


class TrajectorySolver:
    """Solves for the (T, 3) path of the pelvis in camera axes, by least squares over the whole track.

    Attributes:
        view_direction: (T, 3) unit vectors from the camera to the pelvis.
    """

    def __init__(self, track: CameraSpacePoses) -> None:
        self.track = track
        self._per_frame_roots, confidence = solve_root_per_frame(track)
        self.view_direction = unit_vector(self._per_frame_roots)
        along = self.view_direction[:, :, None] * self.view_direction[:, None]
        # The frame's own distance cannot set its weight, or one that is wrongly near would outweigh all the others.
        distance = np.linalg.norm(self._per_frame_roots, axis=1)
        radius = min(max(round(_OUTLIER_RADIUS_S / frame_period(track.times)), 2), len(distance) // 2)
        windows = (
            sliding_window_view(np.pad(distance, radius, "reflect"), 2 * radius + 1) if radius else distance[:, None]
        )
        usual = apply_in_chunks(lambda chunk: median(chunk.T), windows)
        depth_sigma = _DEPTH_SIGMA_FRACTION * usual[:, None, None]
        if track.root_ranges is not None:
            measured = ~np.isnan(track.root_ranges)
            distance[measured], depth_sigma[measured] = track.root_ranges[measured], _MEASURED_DEPTH_SIGMA_M
            self._per_frame_roots = self.view_direction * distance[:, None]
        information = (np.eye(3) - along) / _LATERAL_SIGMA_M**2 + along / depth_sigma**2
        confidence = confidence / (1 + (np.log(distance / usual) / _OUTLIER_DISTANCE_RATIO) ** 4)
        information *= np.maximum(confidence, _MIN_CONFIDENCE)[:, None, None]
        self._per_frame_information = information
        if track.origins is not None:
            self._per_frame_roots = self._per_frame_roots + track.origins

    def solve(self, ground: GroundPlane, contacts: FootContacts | None = None) -> np.ndarray:
        """The (T, 3) path. Planted points stay still or move with a belt, and on the ground if they are near it."""
        times, poses, planted = self.track.times, self.track.poses, contacts.planted if contacts else None
        terms = [(np.ones((len(times), 1)), self._per_frame_information, self._per_frame_roots)]
        vertical = np.outer(ground.up, ground.up)
        if len(times) > 2:
            airborne = np.zeros(len(times) - 2, bool) if planted is None else ~planted[1:-1].any(axis=1)
            sigma = np.where(airborne, _FLIGHT_SIGMA_M_S2, _CONTACT_SIGMA_M_S2)[:, None, None]
            acceleration = difference_stencils(times, 2)
            information = (np.eye(3) - vertical) / sigma**2 + vertical / _VERTICAL_SIGMA_M_S2**2
            terms.append((acceleration, information, -apply_stencils(acceleration, centre_of_mass(poses))))
        roots = self._minimize(terms)
        if contacts is not None:
            roots = self._minimize([*terms, *self._contact_terms(roots, ground, contacts)])
        return roots

    def solve_with_contacts(self, ground: GroundPlane) -> tuple[np.ndarray, FootContacts]:
        """The (T, 3) path and the contacts, in camera axes. Each depends on the other, so they are found in turn."""
        roots, to_camera = self.solve(ground), world_to_camera_rotation(ground.up)
        for _ in range(2 if len(roots) > 1 else 1):
            contacts = self._detect_contacts(roots, to_camera)
            roots = self.solve(ground, contacts)
        return roots, contacts

    def stride_depth_ratio(self, roots: np.ndarray, contacts: FootContacts) -> tuple[float, float]:
        """The depth covered by the strides over that covered by the path `roots`, and the latter in metres."""
        times = self.track.times
        if len(times) < 2:
            return 1.0, 0.0
        velocity, in_contact = self._velocity_from_contacts(contacts)
        speed = estimate_velocities(roots[:, None], times, 0.6)[1:, 0, 2]
        signed_periods = np.diff(times) * in_contact * np.sign(speed) * (np.abs(speed) > _MIN_WALKING_SPEED_M_S)
        distance = float(speed @ signed_periods)
        return (float(velocity[:, 2] @ signed_periods) / distance if distance else 1.0), distance

    def observe_feet(self, roots: np.ndarray, to_camera: np.ndarray) -> FootSamples:
        """The feet in the axes that (3, 3) `to_camera` starts from, each point moved onto its keypoint's ray.

        The lifter shortens a foot's sweep by about a tenth, and the speed of a belt would inherit that.
        """
        track = self.track
        positions = roots[:, None] + track.poses
        points, rays = positions[:, CONTACT_POINTS], track.rays[:, CONTACT_POINTS]
        points = points if track.origins is None else points - track.origins[:, None]
        across = points - rays * (points * rays).sum(axis=-1, keepdims=True)
        trust = np.minimum(track.weights[:, CONTACT_POINTS, None] / _TRUSTED_KEYPOINT_WEIGHT, 1)
        positions[:, CONTACT_POINTS] -= trust * across
        return sample_feet(positions @ to_camera, track.times, track.visible, self.view_direction @ to_camera)

    def _detect_contacts(self, roots: np.ndarray, to_camera: np.ndarray) -> FootContacts:
        track, feet = self.track, self.observe_feet(roots, to_camera)
        positions = (roots[:, None] + track.poses) @ to_camera
        contacts = detect_foot_contacts(positions, track.times, track.visible, feet.view_direction, feet)
        return contacts.rotated(to_camera.T)

    def _velocity_from_contacts(self, contacts: FootContacts) -> tuple[np.ndarray, np.ndarray]:
        """The (T - 1, 3) velocity of the pelvis if planted points do not slide, and (T - 1,) whether any is planted."""
        times, planted = self.track.times, contacts.planted
        held = planted[1:] & planted[:-1] & (np.diff(times) < 0.25)[:, None]
        relative = apply_stencils(difference_stencils(times, 1), self.track.poses[:, CONTACT_POINTS])
        velocity = -(relative * held[..., None]).sum(axis=1) / np.maximum(held.sum(axis=1), 1)[:, None]
        belt = 0 if contacts.belt_velocity is None else contacts.belt_velocity[1:]
        return correct_depth_shortening(velocity, self.view_direction[1:]) + belt, held.any(axis=1)

    def _contact_terms(self, roots: np.ndarray, ground: GroundPlane, contacts: FootContacts) -> list[_CostTerm]:
        times, contact_points = self.track.times, self.track.poses[:, CONTACT_POINTS]
        terms: list[_CostTerm] = []
        if len(times) > 1:
            velocity, in_contact = self._velocity_from_contacts(contacts)
            information = in_contact[:, None, None] * np.eye(3) / _FOOT_SLIP_SIGMA_M_S**2
            terms.append((difference_stencils(times, 1), information, velocity))
        if ground.camera_height is not None:
            heights = (roots[:, None] + contact_points) @ ground.up + ground.camera_height - SOLE_HEIGHT_M
            weights = contacts.planted * np.exp(-((heights / _MAX_GROUND_DISTANCE_M) ** 2))
            mean_height = (weights * heights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
            information = weights.max(axis=1)[:, None, None] * np.outer(ground.up, ground.up) / _FOOT_HEIGHT_SIGMA_M**2
            terms.append((np.ones((len(times), 1)), information, roots - mean_height[:, None] * ground.up))
        return terms

    def _minimize(self, terms: list[_CostTerm]) -> np.ndarray:
        problem = BandedLeastSquares(len(self.track.times), size=3, bandwidth=2)
        for stencils, information, targets in terms:
            problem.add(stencils, information, information @ targets[..., None])
        return problem.solve()[..., 0]


def solve_root_per_frame(track: CameraSpacePoses) -> tuple[np.ndarray, np.ndarray]:
    """The (T, 3) pelvis that puts each frame's joints nearest to their rays, and a (T,) confidence from 0 to 1."""
    solutions = apply_in_chunks(_fit_translation, track.rays, track.poses, track.weights)
    roots, inlier_weight = solutions[:, :3], solutions[:, 3]
    in_front = np.einsum("td,tjd,tj->t", roots, track.rays, track.weights) > 0.2 * track.weights.sum(axis=1)
    usable = ((track.weights > 0).sum(axis=1) >= 3) & in_front
    if not usable.any():
        return np.tile([0.0, 0, 3], (len(roots), 1)), np.ones(len(roots))
    return interpolate(track.times, track.times[usable], roots[usable]), np.clip(
        usable * inlier_weight / 12, _MIN_CONFIDENCE, 1
    )


def _fit_translation(rays: np.ndarray, poses: np.ndarray, keypoint_weights: np.ndarray) -> np.ndarray:
    """(T, 4) the pelvis, by iteratively reweighted least squares, and the sum of the final weights."""
    across, weights = poses - rays * np.einsum("tjd,tjd->tj", poses, rays)[..., None], keypoint_weights
    for _ in range(3):
        hessian = weights.sum(axis=1)[:, None, None] * np.eye(3) - (rays * weights[..., None]).swapaxes(1, 2) @ rays
        gradient = (weights[:, None] @ across).swapaxes(1, 2)
        roots = -np.linalg.solve(hessian + 1e-9 * np.eye(3), gradient)[..., 0]
        residuals = across + roots[:, None] - rays * (rays @ roots[..., None])
        weights = keypoint_weights / (1 + np.einsum("tjd,tjd->tj", residuals, residuals) / 0.06**2)
    return np.column_stack([roots, weights.sum(axis=1)])
