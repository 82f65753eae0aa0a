"""Reprojection errors of the tracked people, and the rejection of ghost people and bad cameras by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.rig.association.config import AssociationConfig
from kinetrace.rig.association.cross_view import PoseGroups, assign_greedily, pose_centres, pose_costs
from kinetrace.rig.association.detections import COMMON_JOINT_COUNT, COMMON_SKELETON, RayDetections, row_medians
from kinetrace.rig.association.tracking import Track3D
from kinetrace.rig.triangulation import INLIER_THRESHOLD_STATURES, mirror_indices, triangulate_rays
from kinetrace.rig.view import CameraView

_LIMB_COUNT = len(LIMB_JOINTS)  # errors are measured on these, the first joints of `COMMON_SKELETON`
_GHOST_SAMPLE_FRAMES, _CAMERA_SAMPLE_FRAMES = 30, 120
_UNRELATED_STATURES = 3.0  # beyond this residual, a detection is no nearer to one person than to another
_ERROR_PERCENTILE = 75  # above the median, because an unsynchronised camera is right about joints that do not move


def remove_ghosts(
    views: Sequence[CameraView],
    detections: RayDetections,
    tracks: list[Track3D],
    usable: np.ndarray,
    config: AssociationConfig,
) -> list[Track3D]:
    """Removes tracks that fit much worse than the best one, as when two views' different bystanders are paired.

    The test is stricter for a track that another of the (C,) usable views should show and does not.
    """
    samples = [track.groups.take(_sample_evenly(len(track.frames), _GHOST_SAMPLE_FRAMES)) for track in tracks]
    errors = np.array([row_medians(_residuals(detections, s, s.members >= 0)[2].ravel()) for s in samples])
    confirmed = np.array([np.mean((s.members >= 0).sum(axis=1) > 2) for s in samples]) >= config.min_confirmed_fraction
    # Two nearby cameras agree better than a whole rig does, so a track from two views sets a less strict reference.
    floors = np.where(confirmed, config.min_reference_error, 2 * config.min_reference_error)
    reference = np.fmin.reduce(np.maximum(errors, floors), initial=np.inf)
    main = max(tracks, key=lambda track: np.count_nonzero(track.groups.members >= 0), default=None)
    people = []
    for track, sample, error, is_confirmed in zip(tracks, samples, errors, confirmed, strict=True):
        missing = _in_image(views, pose_centres(sample.poses)) & usable & (sample.members < 0)
        if missing.any(axis=1).mean() > 0.5 and not is_confirmed:
            max_error = reference * config.ghost_error_ratio_if_missed
        else:
            max_error = max(reference * config.ghost_error_ratio, config.min_ghost_error)
        if error <= max_error or (config.keep_main_person and is_confirmed and track is main):
            people.append(track)
    return people


@dataclass(frozen=True, eq=False)
class ReprojectionSample:
    """The people in a sample of frames, each with every view's nearest detection, whether or not it fits.

    Attributes:
        groups: the tracks' groups, plus the nearest unused detection of each other view that should show the person.
        matched: (G, C) which of those detections were associated in the first place.
        people: (G,) the index of each group's track.
        unmatched_counts: (C,) confident keypoints in frames with no person, of 2D tracks that match at other times.
    """

    detections: RayDetections
    groups: PoseGroups
    matched: np.ndarray
    people: np.ndarray
    unmatched_counts: np.ndarray

    @classmethod
    def from_tracks(
        cls, views: Sequence[CameraView], detections: RayDetections, tracks: list[Track3D], config: AssociationConfig
    ) -> "ReprojectionSample":
        groups = PoseGroups.join([track.groups for track in tracks])
        frames = np.concatenate([track.frames for track in tracks])
        unused = np.ones(len(detections.frames), bool)
        unused[groups.members[groups.members >= 0]] = False
        ever_matched = np.isin(detections.track_ids, detections.track_ids[~unused])
        occupied_frames = np.unique(detections.frames[ever_matched])
        sampled_frames = occupied_frames[_sample_evenly(len(occupied_frames), _CAMERA_SAMPLE_FRAMES)]
        sampled = np.isin(frames, sampled_frames)
        groups, frames, unmatched_counts = groups.take(sampled), frames[sampled], np.zeros(len(views))
        matched, missing = groups.members >= 0, _in_image(views, pose_centres(groups.poses)) & (groups.members < 0)
        lenient = replace(config, max_joint_residual=_UNRELATED_STATURES)
        for frame in sampled_frames:
            rows = np.arange(*np.searchsorted(detections.frames, [frame, frame + 1]))
            rows, present = rows[unused[rows]], np.flatnonzero(frames == frame)
            if len(rows) and missing[present].any():
                costs = pose_costs(detections, rows, groups.poses[present], groups.statures[present], lenient)[0]
                costs = np.where(missing[present][:, detections.views[rows]], costs, np.inf)
                nearest = assign_greedily(detections, rows, costs, np.inf)
                groups.members[present] = np.maximum(groups.members[present], nearest)
            elif not len(present) and len(set(detections.views[rows].tolist())) > 1:
                rows = rows[ever_matched[rows]]
                counts = _is_confident(detections.weights[rows, :_LIMB_COUNT]).sum(axis=1)
                np.add.at(unmatched_counts, detections.views[rows], counts)
        people = np.repeat(np.arange(len(tracks)), [len(track.frames) for track in tracks])[sampled]
        return cls(detections, groups, matched, people, unmatched_counts)

    def camera_errors(self, views: Sequence[CameraView]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each camera's (C,) median error in pixels, median error in world units, and inlier ratio."""
        points, distances, normalised = _residuals(self.detections, self.groups, self.matched)
        depths = np.stack([view.camera.world_to_camera(points)[..., 2] for view in views], axis=-1)
        pixels = distances / np.maximum(np.abs(depths), 1e-12) * [view.camera.matrix[0, 0] for view in views]
        counts = np.count_nonzero(~np.isnan(distances), axis=(0, 1)) + self.unmatched_counts
        inlier_ratios = (normalised < INLIER_THRESHOLD_STATURES).sum(axis=(0, 1)) / np.maximum(counts, 1)
        return _median_by_view(pixels), _median_by_view(distances), inlier_ratios

    def find_bad_camera(self, views: Sequence[CameraView], usable: np.ndarray, config: AssociationConfig) -> int | None:
        """The view, among the (C,) usable ones, without which the rest agree and which is far from their result."""
        indices = np.arange(len(usable))
        active = np.flatnonzero(usable & np.isin(indices, self.detections.views))
        if len(active) < 3:
            return None
        inlier_ratios, trials = self.camera_errors(views)[2], []
        suspects = active[np.argsort(inlier_ratios[active], kind="stable")].tolist()
        min_ratio = config.bad_camera_inlier_ratio * np.median(inlier_ratios[suspects[1:]])
        max_error = 2 * INLIER_THRESHOLD_STATURES
        for view in suspects[: config.max_suspect_cameras]:
            others = (self.groups.members >= 0) & usable & (indices != view)
            residuals = _residuals(self.detections, self.groups, others)[2]
            rest = residuals[others[:, None] & ~np.isnan(residuals)]
            if len(rest) and (rest_error := np.percentile(rest, _ERROR_PERCENTILE)) < max_error:
                threshold = max(config.bad_camera_error, config.bad_camera_error_ratio * rest_error)
                is_bad = self._best_person_error(residuals[..., view]) > threshold or inlier_ratios[view] < min_ratio
                trials.append((np.minimum(rest, max_error).mean(), view, is_bad))
        # Only the best trial counts: among three cameras with one bad, a good one is also far from the other two.
        if trials and min(trials)[2]:
            return min(trials)[1]
        return suspects[0] if inlier_ratios[suspects[0]] < min_ratio else None

    def _best_person_error(self, residuals: np.ndarray) -> float:
        """One view's least error over the people whom it often shows. A bad camera is wrong about all of them."""
        by_person = [residuals[(self.people == n)[:, None] & ~np.isnan(residuals)] for n in np.unique(self.people)]
        max_count = max(map(len, by_person), default=0)
        frequent = (values for values in by_person if 2 * len(values) > max_count)
        return min((float(np.percentile(values, _ERROR_PERCENTILE)) for values in frequent), default=0.0)


def _residuals(
    detections: RayDetections, groups: PoseGroups, trusted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Triangulates the limb joints from the (G, C) trusted views, and measures every confident ray against them.

    Returns the (G, J, 3) joints, the (G, J, C) distances to the rays in world units, and the same distances
    studentised and in statures. Studentising allows for the joint's own error: it lies too near the rays that gave it,
    and too far from other rays along a direction that the former hardly constrain.
    """
    origins, (rays, weights) = detections.origins, detections.gather(groups.members, COMMON_JOINT_COUNT)
    thresholds = INLIER_THRESHOLD_STATURES * groups.statures
    result = triangulate_rays(origins, rays, weights * trusted[:, None], thresholds, COMMON_SKELETON)
    mirror = mirror_indices(COMMON_SKELETON)
    to_joints = (result.nearest[:, joints, None] - origins for joints in (slice(None), mirror))
    direct, mirrored = (vectors - rays * (vectors * rays).sum(axis=-1, keepdims=True) for vectors in to_joints)
    swapped = result.swapped | (~trusted[:, None] & ((mirrored**2).sum(axis=-1) < (direct**2).sum(axis=-1) / 4))
    offsets = np.where(_is_confident(weights)[..., None], np.where(swapped[..., None], mirrored, direct), np.nan)
    offsets, rays = offsets[:, :_LIMB_COUNT], rays[:, :_LIMB_COUNT]
    used = (weights > 0)[:, :_LIMB_COUNT] & trusted[:, None]
    distances, count = np.linalg.norm(offsets, axis=-1), np.maximum(used.sum(axis=-1, keepdims=True), 2)
    studentised = distances * np.sqrt(count / (count - 1.5))
    projectors = np.eye(3) - rays[..., None] * rays[..., None, :]
    joint_covariances = np.linalg.inv((projectors * used[..., None, None]).sum(axis=2) + 1e-6 * np.eye(3))
    held_out = np.nonzero(~used & ~np.isnan(distances))
    covariances = np.eye(3) + projectors[held_out] @ joint_covariances[held_out[:2]] @ projectors[held_out]
    whitened = np.linalg.solve(covariances, offsets[held_out][..., None])[..., 0]
    studentised[held_out] = np.sqrt((offsets[held_out] * whitened).sum(-1))
    return result.nearest[:, :_LIMB_COUNT], distances, studentised / groups.statures[:, None, None]


def _sample_evenly(count: int, max_count: int) -> np.ndarray:
    """At most `max_count` evenly spaced indices below `count`."""
    return np.unique(np.linspace(0, count - 1, max_count).astype(int))


def _in_image(views: Sequence[CameraView], points: np.ndarray) -> np.ndarray:
    """(N, C) whether (N, 3) world points project inside each view's image."""
    normalised = np.stack([view.camera.project(points) / view.camera.size for view in views], axis=1)
    return np.abs(normalised - 0.5).max(axis=-1) < 0.5


def _is_confident(weights: np.ndarray) -> np.ndarray:
    return weights >= CONFIDENCE_THRESHOLD**2


def _median_by_view(values: np.ndarray) -> np.ndarray:
    views = values.shape[-1]
    return row_medians(values.reshape(-1, views).T) if values.size else np.full(views, np.nan)
