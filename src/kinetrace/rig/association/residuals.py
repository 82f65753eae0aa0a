"""How far the views' rays are from the people that they show."""

from collections.abc import Sequence

import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.rig.association.cross_view import PoseGroups
from kinetrace.rig.association.detections import MAIN, RayDetections
from kinetrace.rig.triangulation import INLIER_THRESHOLD_STATURES, mirror_indices, triangulate_rays
from kinetrace.rig.view import CameraView

_LIMBS = len(LIMB_JOINTS)


def residuals(
    detections: RayDetections, groups: PoseGroups, trusted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (G, J, 3) limb joints by (G, C) trusted views, and two (G, J, C) measures of each confident ray's miss.

    The first is the distance. The second is in statures, and as if the point were the true one: a point lies too
    near the rays that made it, and too far from others along a direction that those hardly fix.
    """
    origins, (rays, weights) = detections.origins, detections.of(groups.members, len(MAIN))
    found = triangulate_rays(
        origins, rays, weights * trusted[:, None], INLIER_THRESHOLD_STATURES * groups.statures, MAIN
    )
    straight, crossed = (found.nearest[:, joints, None] - origins for joints in (slice(None), mirror_indices(MAIN)))
    straight, crossed = (arms - rays * (arms * rays).sum(axis=-1, keepdims=True) for arms in (straight, crossed))
    swapped = found.swapped | (~trusted[:, None] & ((crossed**2).sum(axis=-1) < (straight**2).sum(axis=-1) / 4))
    offsets = np.where(confident(weights)[..., None], np.where(swapped[..., None], crossed, straight), np.nan)
    offsets, rays, used = offsets[:, :_LIMBS], rays[:, :_LIMBS], (weights > 0)[:, :_LIMBS] & trusted[:, None]
    misses, count = np.linalg.norm(offsets, axis=-1), np.maximum(used.sum(axis=-1, keepdims=True), 2)
    surprises = misses * np.sqrt(count / (count - 1.5))
    across = np.eye(3) - rays[..., None] * rays[..., None, :]
    doubts = np.linalg.inv((across * used[..., None, None]).sum(axis=2) + 1e-6 * np.eye(3))
    outside = np.nonzero(~used & ~np.isnan(misses))
    spreads = np.eye(3) + across[outside] @ doubts[outside[:2]] @ across[outside]
    surprises[outside] = np.sqrt(
        (offsets[outside] * np.linalg.solve(spreads, offsets[outside][..., None])[..., 0]).sum(-1)
    )
    return found.nearest[:, :_LIMBS], misses, surprises / groups.statures[:, None, None]


def spread(count: int, most: int) -> np.ndarray:
    """At most so many indices, evenly among `count`."""
    return np.unique(np.linspace(0, count - 1, most).astype(int))


def in_picture(sights: Sequence[CameraView], points: np.ndarray) -> np.ndarray:
    """(N, C) whether each camera has (N, 3) points in its picture."""
    shares = np.stack([sight.camera.project(points) / sight.camera.size for sight in sights], axis=1)
    return np.abs(shares - 0.5).max(axis=-1) < 0.5


def confident(weights: np.ndarray) -> np.ndarray:
    return weights >= CONFIDENCE_THRESHOLD**2
