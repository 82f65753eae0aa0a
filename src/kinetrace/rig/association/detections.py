"""The 2D poses of all views as rays in the world frame, resampled to the reference view's frame times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.geometry import unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, SIDES, Skeleton, both_sides
from kinetrace.core.time_series import frame_period
from kinetrace.rig.association.config import AssociationConfig
from kinetrace.rig.triangulation import backproject
from kinetrace.rig.view import CameraView

# Association uses only these joints, which every 2D model has.
COMMON_SKELETON = Skeleton((*LIMB_JOINTS, "nose", *both_sides("ear")))
COMMON_JOINT_COUNT = len(COMMON_SKELETON)
MIN_JOINTS = 4  # of those, in a detection
_SAME_TIME_FRAMES = 0.05  # times that are closer than this need no interpolation
_FORESHORTENING = 0.87  # a low estimate of the median bone's apparent length, so that statures err on the tall side

_LIMBS = ("shoulder elbow", "elbow wrist", "shoulder hip", "hip knee", "knee ankle")
_BONE_NAMES = [[f"{side}_{end}" for end in limb.split()] for limb in _LIMBS for side in SIDES]
_BONE_NAMES.append(list(both_sides("shoulder")))
_STANDING_POSE = positions_from_bones(BODY, standard_offsets(1.0))
BONES = np.array([COMMON_SKELETON.indices(bone) for bone in _BONE_NAMES])
BONE_STATURES = np.array([np.linalg.norm(np.subtract(*_STANDING_POSE[BODY.indices(bone)])) for bone in _BONE_NAMES])


@dataclass(frozen=True, eq=False)
class RayDetections:
    """N detected poses, sorted by frame and then by view.

    Attributes:
        skeleton: the joints of all views, starting with those of `COMMON_SKELETON`.
        times: (T,) the reference view's frame times in seconds.
        origins: (C, 3) the camera centres.
        reidentified: (C,) whether the view's 2D tracks were linked by appearance.
        frames: (N,) indices into `times`.
        views: (N,) indices into `origins`.
        track_ids: (N,) each detection's 2D track, numbered consecutively over all views.
        rays: (N, J, 3) unit vectors in the world frame; 0 where missing.
        weights: (N, J) squared confidence; 0 where missing.
        angular_heights: (N,) the person's stature divided by their distance from the camera.
    """

    skeleton: Skeleton
    times: np.ndarray
    origins: np.ndarray
    reidentified: np.ndarray
    frames: np.ndarray
    views: np.ndarray
    track_ids: np.ndarray
    rays: np.ndarray
    weights: np.ndarray
    angular_heights: np.ndarray

    def gather(self, members: np.ndarray, joint_count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """(M, J, C, 3) rays and (M, J, C) weights of (M, C) detection indices, in which -1 means none."""
        weights = self.weights[members, :joint_count] * (members >= 0)[..., None]
        return self.rays[members, :joint_count].swapaxes(1, 2), weights.swapaxes(1, 2)


def collect_detections(views: Sequence[CameraView], config: AssociationConfig) -> RayDetections:
    """Back-projects the 2D tracks of calibrated, synchronised views. The first view is the reference."""
    names = (joint for view in views for track in view.tracks for joint in track.skeleton.joints)
    skeleton = Skeleton(tuple(dict.fromkeys((*COMMON_SKELETON.joints, *names))))
    times, periods = views[0].times + views[0].offset, [frame_period(view.times) for view in views]
    no_indices, no_rays = np.empty(0, int), np.empty((0, len(skeleton), 3), np.float32)
    parts = [(no_indices, no_indices, no_indices, no_rays, no_rays[..., 0], np.empty(0))]
    for track_id, (n, track) in enumerate((n, track) for n, view in enumerate(views) for track in view.tracks):
        if len(track.frames):
            frames, rays, weights, heights = _resample_track(views[n], track, periods[n], skeleton, times, config)
            parts.append((frames, np.full(len(frames), n), np.full(len(frames), track_id), rays, weights, heights))
    order = np.argsort(np.concatenate([part[0] for part in parts]), kind="stable")
    columns = (np.concatenate(column)[order] for column in zip(*parts, strict=True))
    origins, reidentified = np.array([view.camera.centre for view in views]), np.array([v.reidentified for v in views])
    return RayDetections(skeleton, times, origins, reidentified, *columns)


def _resample_track(
    view: CameraView, track: Keypoints, period: float, skeleton: Skeleton, times: np.ndarray, config: AssociationConfig
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The indices of the `times` on or between consecutive frames of the track, with rays, weights and heights."""
    weights = np.zeros((len(track.frames), len(skeleton)), np.float32)
    rays = np.zeros((*weights.shape, 3), np.float32)
    track_rays, columns = backproject(view.camera, track.points), skeleton.indices(track.skeleton.joints)
    usable = (track.confidence >= config.min_confidence) & ~np.isnan(track_rays[..., 0])
    rays[:, columns], weights[:, columns] = np.where(usable[..., None], track_rays, 0), usable * track.confidence**2
    heights = _angular_heights(rays, weights)

    track_times, last = track.times + view.offset, len(track.frames) - 1
    tolerance = _SAME_TIME_FRAMES * period
    frames = np.arange(*np.searchsorted(times, [track_times[0] - tolerance, track_times[-1] + tolerance]))
    before = np.clip(np.searchsorted(track_times, times[frames] + tolerance, "right") - 1, 0, last)
    after = np.where(times[frames] - track_times[before] <= tolerance, before, np.minimum(before + 1, last))
    gaps, view_rows = track_times[after] - track_times[before], np.searchsorted(view.frames, track.frames)
    consecutive = (view_rows[after] - view_rows[before] <= 1) & (gaps <= config.max_interpolation_gap_frames * period)
    frames, before, after, gaps = (values[consecutive] for values in (frames, before, after, gaps))

    fraction = (times[frames] - track_times[before]) / np.where(gaps > 0, gaps, np.inf)
    nearer = np.where(fraction > 0.5, after, before)
    resampled, weights, heights, between = rays[nearer], weights[nearer], heights[nearer], np.flatnonzero(gaps > 0)
    first, second = rays[before[between]], rays[after[between]]
    both = first.any(axis=-1, keepdims=True) & second.any(axis=-1, keepdims=True)  # a missing keypoint's ray is 0
    interpolated = unit_vector(first + fraction[between, None, None] * (second - first))
    resampled[between] = np.where(both, interpolated, resampled[between])
    valid = (np.count_nonzero(weights[:, :COMMON_JOINT_COUNT], axis=1) >= MIN_JOINTS) & (heights > 0)
    return frames[valid], resampled[valid], weights[valid], heights[valid]


def _angular_heights(rays: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(T,) the radians that the person would subtend if standing; 0 if no bone is visible."""
    visible = (weights[:, BONES] > 0).all(axis=-1)
    ratios = np.linalg.norm(rays[:, BONES[:, 0]] - rays[:, BONES[:, 1]], axis=-1) / BONE_STATURES
    return np.nan_to_num(row_medians(np.where(visible, ratios, np.nan))) / _FORESHORTENING


def row_medians(values: np.ndarray) -> np.ndarray:
    """Medians along the last axis, ignoring NaN. `np.nanmedian` is slow on short rows, and warns of empty ones."""
    ordered, counts = np.sort(values).reshape(-1, values.shape[-1]), np.count_nonzero(values == values, axis=-1).ravel()
    rows = np.arange(len(ordered))
    return ((ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2).reshape(values.shape[:-1])
