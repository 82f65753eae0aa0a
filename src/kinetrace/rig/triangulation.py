"""Robust triangulation of plain arrays, in any axes and any unit of length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import Skeleton, both_sides, other_side
from kinetrace.lift.swaps import SWAP_GROUPS

INLIER_THRESHOLD_STATURES = 0.06  # statures between a joint and a ray, beyond which the ray is an outlier
_CHUNK = 512  # rows


@dataclass(frozen=True, eq=False)
class Triangulation:
    """The joint axis is as it was put right: entry j of a swapped view is what that view gave for j's twin.

    Attributes:
        nearest: (N, J, 3) the best point for each joint, agreed or not; NaN if no two rays cross.
        misses: (N, J, C) world units from that point to each ray; NaN if either is missing.
        agreed: (N, J, C) the rays, two or more, that meet at the point.
        swapped: (N, J, C) where a view had left and right the wrong way round.
    """

    nearest: np.ndarray
    misses: np.ndarray
    agreed: np.ndarray
    swapped: np.ndarray

    @property
    def points(self) -> np.ndarray:
        """(N, J, 3), NaN where fewer than two views agree."""
        return np.where(self.agreed.any(axis=-1, keepdims=True), self.nearest, np.nan)


def triangulate(
    cameras: Sequence[Camera],
    pixels: np.ndarray,
    weights: np.ndarray,
    tolerance: float | np.ndarray,
    skeleton: Skeleton | None = None,
) -> Triangulation:
    """Each point from the views that agree on it.

    Args:
        pixels: (N, J, C, 2), distortion included; NaN where missing.
        weights: (N, J, C) 0 to 1.
        tolerance: world units, for all rows or (N,), by which a ray may miss; for people, `INLIER_THRESHOLD_STATURES` statures.
        skeleton: names the joints, if left and right are to be put right.
    """
    rays = np.stack([backproject(camera, pixels[:, :, view]) for view, camera in enumerate(cameras)], axis=2)
    return triangulate_rays(np.array([camera.centre for camera in cameras]), rays, weights, tolerance, skeleton)


def backproject(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """(..., 3) unit vectors in the world through (..., 2) pixels of the picture."""
    rays = camera.world_rays(camera.undistort(pixels.reshape(-1, 2)))
    return unit_vector(rays).reshape(*pixels.shape[:-1], 3)


def triangulate_rays(
    origins: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    tolerance: float | np.ndarray,
    skeleton: Skeleton | None = None,
    guesses: np.ndarray | None = None,
) -> Triangulation:
    """As `triangulate`, from (N, J, C, 3) unit rays that start at (C, 3) origins.

    (N, J, 3) guesses, NaN where there is none, only settle which views to believe.
    """
    from kinetrace.rig import triangulation_kernels  # numba is slow to import

    count, joints, views = weights.shape
    points, misses, swapped = np.empty((count, joints, 3)), np.empty(weights.shape), np.zeros(weights.shape, bool)
    tolerances, agreed = np.full(count, tolerance, float), np.empty(weights.shape, bool)
    parts = _parts(skeleton or Skeleton(tuple(map(str, range(joints)))))
    for rows in (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)):
        # Fresh arrays of one type and layout, so that one compiled version serves every call.
        triangulation_kernels.triangulate_batch(
            np.array(origins, float, order="C"),
            np.array(rays[rows], float, order="C"),
            np.array(np.where(np.isnan(rays[rows, ..., 0]), 0, weights[rows]), float, order="C"),
            np.full(points[rows].shape, np.nan if guesses is None else guesses[rows], float),
            tolerances[rows],
            *parts,
            points[rows],
            misses[rows],
            swapped[rows],
            np.empty(views),
            np.empty(views, np.int64),
        )
        shares = (misses[rows] / tolerances[rows, None, None]) ** 2
        # A point lies the closer to its rays the fewer they are: two would otherwise agree at twice the tolerance.
        near = shares < np.where((shares < 1).sum(axis=-1, keepdims=True) > 2, 1, 0.5)
        agreed[rows] = near & (near.sum(axis=-1, keepdims=True) > 1)
    return Triangulation(points, misses, agreed, swapped)


def mirror_indices(skeleton: Skeleton) -> np.ndarray:
    """(J,) each joint's mirror image, or the joint itself if the skeleton has none."""
    return _parts(skeleton)[0]


def swap_groups(skeleton: Skeleton) -> list[list[int]]:
    """The joints that change sides together."""
    have = set(skeleton.joints)
    names = [both_sides(*evidence, *followers) for evidence, followers in SWAP_GROUPS]
    parts = [skeleton.indices(j for j in part if {j, other_side(j)} <= have) for part in names]
    return [part for part in parts if part]


@cache
def _parts(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each joint's twin; the joints in order of their part; and where each part starts in that order."""
    parts, mirror = swap_groups(skeleton), np.arange(len(skeleton), dtype=np.int64)
    for part in parts:
        mirror[part] = skeleton.indices(other_side(skeleton.joints[joint]) for joint in part)
    parts += [[joint] for joint, twin in enumerate(mirror.tolist()) if joint == twin]
    return mirror, np.concatenate(parts, dtype=np.int64), np.cumsum([0, *map(len, parts)], dtype=np.int64)
