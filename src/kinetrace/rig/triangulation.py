"""Robust multi-view triangulation of plain arrays, in any world frame and any unit of length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import SWAP_GROUPS, Skeleton, both_sides, other_side

INLIER_THRESHOLD_STATURES = 0.06  # a ray that passes farther than this from its joint is an outlier
_BATCH_ROWS = 512


@dataclass(frozen=True, eq=False)
class Triangulation:
    """Triangulated points and their residuals.

    The joint axis has left/right swaps corrected: entry j of a swapped view is that view's keypoint for the mirror
    joint of j.

    Attributes:
        nearest: (N, J, 3) the best point for each joint, even without inliers; NaN if no two rays intersect.
        misses: (N, J, C) the distance from that point to each ray, in world units; NaN if either is missing.
        agreed: (N, J, C) the inlier rays. A point has either none, or two or more.
        swapped: (N, J, C) where a view had left and right swapped.
    """

    nearest: np.ndarray
    misses: np.ndarray
    agreed: np.ndarray
    swapped: np.ndarray

    @property
    def points(self) -> np.ndarray:
        """(N, J, 3), NaN where fewer than two views are inliers."""
        return np.where(self.agreed.any(axis=-1, keepdims=True), self.nearest, np.nan)


def triangulate(
    cameras: Sequence[Camera],
    pixels: np.ndarray,
    weights: np.ndarray,
    tolerance: float | np.ndarray,
    skeleton: Skeleton | None = None,
) -> Triangulation:
    """Triangulates each point from its inlier views.

    Args:
        cameras: C calibrated cameras.
        pixels: (N, J, C, 2) with lens distortion; NaN where missing.
        weights: (N, J, C) from 0 to 1.
        tolerance: the largest distance from an inlier ray to its point, in world units, as a scalar or (N,).
            For people, use `INLIER_THRESHOLD_STATURES` times their height.
        skeleton: the joints' names. If given, left/right swaps in single views are corrected.
    """
    rays = np.stack([backproject(camera, pixels[:, :, view]) for view, camera in enumerate(cameras)], axis=2)
    return triangulate_rays(np.array([camera.centre for camera in cameras]), rays, weights, tolerance, skeleton)


def backproject(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """(..., 3) unit rays in the world frame through (..., 2) distorted pixels."""
    rays = camera.world_rays(camera.undistort(pixels.reshape(-1, 2)))
    return unit_vector(rays).reshape(*pixels.shape[:-1], 3)


def triangulate_rays(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    tolerance: float | np.ndarray,
    skeleton: Skeleton | None = None,
    priors: np.ndarray | None = None,
) -> Triangulation:
    """Like `triangulate`, for (N, J, C, 3) unit rays that start at (C, 3) origins.

    `priors` are (N, J, 3) expected points, or NaN. They influence the choice of inliers, not the fit to the inliers.
    """
    from kinetrace.rig.triangulation_kernels import triangulate_batch  # numba is slow to import

    count, joints, views = weights.shape
    points, distances, swapped = np.empty((count, joints, 3)), np.empty(weights.shape), np.zeros(weights.shape, bool)
    tolerances, inliers = np.full(count, tolerance, float), np.empty(weights.shape, bool)
    swap_tables = _swap_tables(skeleton or Skeleton(tuple(map(str, range(joints)))))
    for rows in (slice(start, start + _BATCH_ROWS) for start in range(0, count, _BATCH_ROWS)):
        # The arrays are copied to one dtype and layout, so that a single compiled version serves every call.
        triangulate_batch(
            np.array(origins, float, order="C"),
            np.array(rays[rows], float, order="C"),
            np.array(np.where(np.isnan(rays[rows, ..., 0]), 0, weights[rows]), float, order="C"),
            np.full(points[rows].shape, np.nan if priors is None else priors[rows], float),
            tolerances[rows],
            *swap_tables,
            points[rows],
            distances[rows],
            swapped[rows],
            np.empty(views),
            np.empty(views, np.int64),
        )
        squared = (distances[rows] / tolerances[rows, None, None]) ** 2
        # A point lies midway between two rays, so they need a stricter threshold, or they could be twice as far apart.
        near = squared < np.where((squared < 1).sum(axis=-1, keepdims=True) > 2, 1, 0.5)
        inliers[rows] = near & (near.sum(axis=-1, keepdims=True) > 1)
    return Triangulation(points, distances, inliers, swapped)


def mirror_indices(skeleton: Skeleton) -> np.ndarray:
    """(J,) the index of the joint with which each joint can be swapped, or its own index if there is none."""
    return _swap_tables(skeleton)[0]


def swap_groups(skeleton: Skeleton) -> list[list[int]]:
    """The groups of joints whose left and right are swapped together, such as the legs."""
    available = set(skeleton.joints)
    names = [both_sides(*evidence, *followers) for evidence, followers in SWAP_GROUPS]
    groups = [skeleton.indices(j for j in group if {j, other_side(j)} <= available) for group in names]
    return [group for group in groups if group]


@cache
def _swap_tables(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each joint's mirror index, the joints sorted by swap group, and each group's start in that order."""
    groups, mirror = swap_groups(skeleton), np.arange(len(skeleton), dtype=np.int64)
    for group in groups:
        mirror[group] = skeleton.indices(other_side(skeleton.joints[joint]) for joint in group)
    groups += [[joint] for joint, opposite in enumerate(mirror.tolist()) if joint == opposite]
    return mirror, np.concatenate(groups, dtype=np.int64), np.cumsum([0, *map(len, groups)], dtype=np.int64)
