"""Bundle adjustment of cameras, their clock offsets and the board's poses, on the detected corners."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import cross_matrix, rotation_from_vector
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.calibration.board.track import BoardTrack
from kinetrace.rig.calibration.bundle_adjustment import CameraPrior, ImageObservations, PriorTerms, bundle_adjust

MAX_JITTER_S = 0.05  # as of a webcam that drops frames
_MIN_JITTER_S = 0.002
_SHUTTER_SIGMA_S = 0.002  # between a corner's time and its frame's, from motion blur and a rolling shutter
_SPEED_SIGMA = 0.2  # the relative error of a corner's speed between frames
_DELAY_SIGMA_S = 0.2
_MAX_ROUNDS, _MAX_ITERATIONS = 4, 20
_CONVERGED_DELAY_S = 0.003
_DIVERGED_SIGMAS = 10.0
_MIN_COVERAGE_FOR_K2_K3 = (0.4, 0.7)  # how far towards the image's corner the board must go to determine each


@dataclass(frozen=True, eq=False)
class BoardPoses:
    """A `SceneStructure`: X_world = rotations @ X_board + centres, with (N, 3, 3) rotations and (N, 3) metres."""

    grid: CornerGrid
    rotations: np.ndarray
    centres: np.ndarray

    @classmethod
    def from_corners(cls, camera: Camera, grid: CornerGrid, corners: np.ndarray) -> Self:
        """Solves PnP on one camera's (N, J, 2) pixels. A pose is NaN where they do not determine it."""
        vectors, centres = np.full((2, len(corners), 3), np.nan)
        points = grid.points
        for row, xy in enumerate(camera.rays(camera.undistort(corners))[..., :2]):
            valid = ~np.isnan(xy[:, 0])
            if valid.sum() >= 4:
                found, vector, centre = cv2.solvePnP(points[valid], xy[valid], np.eye(3), None, flags=cv2.SOLVEPNP_IPPE)
                if found:
                    vectors[row], centres[row] = vector.ravel(), centre.ravel()
        return cls(grid, camera.rotation.T @ rotation_from_vector(vectors), camera.camera_to_world(centres))

    @property
    def known(self) -> np.ndarray:
        """(N,) whether each pose is finite."""
        return np.isfinite(self.points).all(axis=(1, 2))

    @property
    def points(self) -> np.ndarray:
        return self.grid.points @ self.rotations.swapaxes(1, 2) + self.centres[:, None]

    def seen_from_behind(self, cameras: Sequence[Camera]) -> np.ndarray:
        """(N, C) whether each camera faces the back of the board."""
        rays = self.centres[:, None] - np.array([camera.centre for camera in cameras])
        return np.einsum("ni,nci->nc", self.rotations[:, :, 2], rays) < 0

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rotations=self.rotations[rows], centres=self.centres[rows])

    def jacobian(self) -> np.ndarray:
        by_rotation = -cross_matrix(self.points - self.centres[:, None])
        return np.concatenate([by_rotation, np.broadcast_to(np.eye(3), by_rotation.shape)], axis=-1)

    def priors(self) -> PriorTerms:
        count = len(self.centres)
        return PriorTerms(np.zeros((count, 0)), np.zeros((count, 0, 6)), np.zeros((count, 0, 0)))

    def apply_step(self, local: np.ndarray, shared: np.ndarray) -> Self:
        rotations = rotation_from_vector(local[:, :3]) @ self.rotations
        return replace(self, rotations=rotations, centres=self.centres + local[:, 3:])


@dataclass(frozen=True, eq=False)
class BoardCamera:
    """One camera's board track, with the current estimates of the camera and its clock.

    Attributes:
        offset: seconds to add to the track's times to get the rig's clock.
        noise: the standard deviation of a corner along each axis, in pixels.
        jitter: the standard deviation of the time at which a frame was really taken, in seconds.
        distortion_freedom: from 0 to 1, the factor on the prior standard deviations of k2 and k3.
    """

    track: BoardTrack
    camera: Camera
    offset: float = 0.0
    noise: float = 0.5
    jitter: float = MAX_JITTER_S / 2
    distortion_freedom: float = 1.0

    def sees_board(self, times: np.ndarray) -> np.ndarray:
        """(N,) whether the board is detected at these times of the rig's clock."""
        return self.track.nearest(times - self.offset) >= 0

    def keyframe_times(self, max_count: int) -> np.ndarray:
        """Times on the rig's clock at which the board is in varied poses."""
        rows = self.track.select_keyframes(np.flatnonzero(self.track.detected), max_count)
        return self.track.times[rows] + self.offset


@dataclass(frozen=True, eq=False)
class BoardFit:
    """The result of `adjust_cameras`.

    Attributes:
        times: (N,) seconds on the rig's clock, at which the board has `poses`.
        errors: (N, C) the median reprojection error of the corners in pixels; NaN where the board was not detected.
        normalised_errors: (N, C) what remains of it after each frame's timing error, in standard deviations.
        timing_errors: (N, C) seconds.
        sigmas: as in `BundleResult`.
    """

    cameras: list[BoardCamera]
    times: np.ndarray
    poses: BoardPoses
    errors: np.ndarray
    normalised_errors: np.ndarray
    timing_errors: np.ndarray
    sigmas: dict[str, np.ndarray]

    @property
    def sides(self) -> np.ndarray:
        """(N, C) 1 where a camera sees the board's front, -1 where it sees its back, and 0 where it sees neither."""
        behind = self.poses.seen_from_behind([view.camera for view in self.cameras])
        return np.where(np.isnan(self.errors), 0, np.where(behind, -1, 1))

    @property
    def shared(self) -> np.ndarray:
        """(N,) whether two or more cameras see each pose."""
        return (~np.isnan(self.errors)).sum(axis=1) > 1


def adjust_cameras(
    views: Sequence[BoardCamera], grid: CornerGrid, times: np.ndarray, free_clocks: bool = False, thickness: float = 0
) -> BoardFit | None:
    """Adjusts the cameras to the board at these times. Returns None if the board has no pose at any of them.

    The first camera keeps its extrinsics and its clock. Each round interpolates the corners at the offsets that the
    previous round found, and weights them by the jitter that it found. `thickness` is the distance in metres from the
    board's front to the mirror image on its back.
    """
    for round_index in range(_MAX_ROUNDS):
        initial = _initialise(views, grid, times, thickness)
        if initial is None:
            return None
        has_pose, poses, observations = initial
        cameras, priors = [view.camera for view in views], [_prior(view, free_clocks) for view in views]
        result = bundle_adjust(cameras, poses, observations, priors, _MAX_ITERATIONS, list(map(_prior_mean, cameras)))
        timing_errors = result.timing_errors * observations.jitters
        detected = ~np.isnan(result.errors).all(axis=-1)
        shared = detected & (detected.sum(axis=1, keepdims=True) > 1)
        views = [
            replace(view, camera=camera, offset=view.offset - delay, jitter=_jitter(timing_errors[shared[:, n], n]))
            for n, (view, camera, delay) in enumerate(zip(views, result.cameras, result.delays.tolist(), strict=True))
        ]
        diverged = np.nanpercentile(result.errors * np.sqrt(observations.weights), 75) > _DIVERGED_SIGMAS
        if len(views) == 1 or (round_index and (diverged or np.abs(result.delays).max() < _CONVERGED_DELAY_S)):
            break
    assert isinstance(result.structure, BoardPoses) and observations.velocities is not None
    timing_px = timing_errors[..., None] * np.linalg.norm(observations.velocities, axis=-1)
    normalised = result.errors / np.sqrt(1 / np.maximum(observations.weights, 1e-9) + (_SPEED_SIGMA * timing_px) ** 2)
    errors, normalised = _median_over_corners(np.hypot(result.errors, timing_px)), _median_over_corners(normalised)
    return BoardFit(list(views), times[has_pose], result.structure, errors, normalised, timing_errors, result.sigmas)


def _initialise(
    views: Sequence[BoardCamera], grid: CornerGrid, times: np.ndarray, thickness: float
) -> tuple[np.ndarray, BoardPoses, ImageObservations] | None:
    """Which times have a board pose, those poses, and their observations.

    Each pose is the PnP solution of the camera with which the other cameras agree best.
    """
    samples = [view.track.at(times - view.offset) for view in views]
    pixels, velocities, interpolation_errors = (np.stack(arrays, axis=1) for arrays in zip(*samples, strict=True))
    candidates = [BoardPoses.from_corners(view.camera, grid, pixels[:, n]) for n, view in enumerate(views)]
    has_pose = np.any([candidate.known for candidate in candidates], axis=0)
    if not has_pose.any():
        return None

    def project(poses: BoardPoses) -> np.ndarray:
        return np.stack([view.camera.project(poses.points) for view in views], axis=1)

    def cost(poses: BoardPoses) -> np.ndarray:
        projected = np.nan_to_num(project(poses), nan=1e4)
        errors = np.linalg.norm(grid.reorder(pixels, projected) - projected, axis=-1)
        return np.where(poses.known, np.nansum(np.log1p(errors), axis=(1, 2)), np.inf)

    best = np.argmin([cost(candidate) for candidate in candidates], axis=0), np.arange(len(times))
    rotations, centres = np.array([c.rotations for c in candidates]), np.array([c.centres for c in candidates])
    poses = BoardPoses(grid, rotations[best], centres[best])
    order = grid.best_ordering(pixels, project(poses))
    pixels, velocities = (np.take_along_axis(values, order[..., None], axis=2) for values in (pixels, velocities))
    if thickness:  # Corners on the back are moved to where those of the front would be seen through the board.
        parallax = project(replace(poses, centres=poses.centres + thickness * poses.rotations[:, :, 2])) - project(
            poses
        )
        pixels = pixels - np.nan_to_num(parallax) * poses.seen_from_behind([v.camera for v in views])[..., None, None]
    noises, jitters = np.array([(view.noise, view.jitter) for view in views]).T
    variances = noises[:, None] ** 2 + np.take_along_axis(interpolation_errors, order, axis=2) ** 2
    variances += _SHUTTER_SIGMA_S**2 * (velocities**2).sum(axis=-1)
    weights = np.nan_to_num(1 / variances[has_pose])
    return has_pose, poses.take(has_pose), ImageObservations(pixels[has_pose], weights, velocities[has_pose], jitters)


def _jitter(timing_errors: np.ndarray) -> float:
    """A robust estimate from one camera's timing errors in seconds, at the times that it shares with another."""
    spread = 2 * np.median(np.abs(timing_errors - np.median(timing_errors))) if len(timing_errors) else 0
    return float(np.clip(spread, _MIN_JITTER_S, MAX_JITTER_S))


def _median_over_corners(errors: np.ndarray) -> np.ndarray:
    """(N, C) from (N, C, J); NaN where all are NaN."""
    medians, detected = np.full(errors.shape[:2], np.nan), ~np.isnan(errors).all(axis=-1)
    medians[detected] = np.nanmedian(errors[detected], axis=-1)
    return medians


def _prior(view: BoardCamera, free_clock: bool) -> CameraPrior:
    """The spread of ordinary lenses. Distortion terms that act only where the board never went are held tighter."""
    k2_scale, k3_scale = (
        view.distortion_freedom * (1 if view.track.coverage > needed else 0.1) + 1e-3
        for needed in _MIN_COVERAGE_FOR_K2_K3
    )
    return CameraPrior(
        focal=1,
        aspect=0.002,
        principal_point=0.015 * max(view.track.size),
        k1=0.2,
        k2=0.15 * k2_scale,
        tangential=0.002,
        k3=0.1 * k3_scale,
        delay=_DELAY_SIGMA_S if free_clock and view.track.timed else 0,
    )


def _prior_mean(camera: Camera) -> Camera:
    """Barrel distortion by k1 alone would fold the image back on itself. Real lenses have a k2 of about k1 squared."""
    return replace(Camera.assume(camera.size), distortion=np.array([0, min(camera.distortion[0], 0) ** 2, 0, 0, 0]))
