"""A tracklet: consecutive poses of one person, as arrays."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.pose2d import appearance
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.flow import average_along_flow


@dataclass(frozen=True, eq=False)
class Tracklet:
    """A run of frames in which a tracker stayed on one person.

    Attributes:
        rois: (T, 3) x, y and side in pixels of the ROI that frames the person.
        descriptors: (T, parts, 4) from `appearance.compute_descriptors`.
        second_pass: the same rows from another model, whose keypoints are the ones to report.
        points_3d: (T, J, 3) as in `Pose`, and NaN in frames filled by optical flow; None if the model is 2D.
        interpolated: (T,) as in `Pose`; None if no pose is.
    """

    keypoints: Keypoints
    rois: np.ndarray
    descriptors: np.ndarray
    second_pass: Keypoints | None = None
    points_3d: np.ndarray | None = None
    interpolated: np.ndarray | None = None

    @classmethod
    def from_poses(cls, poses: dict[int, Pose], times: dict[int, float]) -> "Tracklet":
        """From poses and seconds by frame number."""
        keypoints, ordered = keypoints_from_poses(poses, times), [poses[frame] for frame in sorted(poses)]
        colours = np.stack([pose.colours for pose in ordered])
        visibility = np.stack([pose.visibility for pose in ordered])
        descriptors = appearance.compute_descriptors(colours, visibility, keypoints.skeleton)
        rois, flags = np.array([pose.roi[:3] for pose in ordered]), np.array([pose.interpolated for pose in ordered])
        return cls(keypoints, rois, descriptors, None, stack_points_3d(poses), flags if flags.any() else None)

    @classmethod
    def join(cls, pieces: list["Tracklet"]) -> "Tracklet":
        """Concatenates pieces that follow one another."""
        second_passes = [piece.second_pass for piece in pieces if piece.second_pass]
        points_3d = [piece.points_3d for piece in pieces if piece.points_3d is not None]
        interpolated = np.concatenate([piece.interpolated_or_blank for piece in pieces])
        return cls(
            Keypoints.join([piece.keypoints for piece in pieces]),
            np.concatenate([piece.rois for piece in pieces]),
            np.concatenate([piece.descriptors for piece in pieces]),
            Keypoints.join(second_passes) if second_passes else None,
            np.concatenate(points_3d) if points_3d else None,
            interpolated if interpolated.any() else None,
        )

    @property
    def times(self) -> np.ndarray:
        return self.keypoints.times

    @property
    def interpolated_or_blank(self) -> np.ndarray:
        return np.zeros(len(self.rois), bool) if self.interpolated is None else self.interpolated

    def take(self, rows: slice) -> "Tracklet":
        second_pass = self.second_pass and self.second_pass.take(rows)
        optional = (None if array is None else array[rows] for array in (self.points_3d, self.interpolated))
        return Tracklet(self.keypoints.take(rows), self.rois[rows], self.descriptors[rows], second_pass, *optional)

    def distance_to(self, row: int, other: "Tracklet", other_row: int) -> float:
        """Returns the median keypoint motion to another's pose in ROI sides, with left and right either way round."""
        here, there = self.keypoints.points[row], other.keypoints.points[other_row]
        both_ways = (np.linalg.norm(here - points, axis=1) for points in (there, there[self.keypoints.skeleton.mirror]))
        medians = [float(np.nanmedian(distances)) for distances in both_ways if np.isfinite(distances).any()]
        return min(medians, default=np.inf) / float(self.rois[row, 2])

    def renumber(self, frames: np.ndarray, times: np.ndarray, first_frame: int) -> "Tracklet":
        """Moves it onto a timeline of these frame numbers and seconds, which starts at its own `first_frame`."""
        rows = self.keypoints.frames - first_frame
        keypoints = replace(self.keypoints, frames=frames[rows], times=times[rows])
        second_pass = self.second_pass and replace(self.second_pass, frames=frames[rows], times=times[rows])
        return replace(self, keypoints=keypoints, second_pass=second_pass)


def keypoints_from_poses(poses: dict[int, Pose], times: dict[int, float]) -> Keypoints:
    """Stacks poses, given with their seconds by frame number."""
    frames = sorted(poses)
    ordered = [poses[frame] for frame in frames]
    visibility = np.stack([pose.visibility for pose in ordered])
    points = np.where(visibility[..., None] > 0, average_along_flow(ordered), np.nan)
    scores = np.array([pose.score for pose in ordered], np.float32)
    # Visibility is near 1 for many misplaced keypoints, so the peaks limit it.
    confidence = np.minimum(
        visibility, ordered[0].confidence_scale.to_confidence(np.stack([pose.peaks for pose in ordered]))
    )
    seconds = np.array([times[frame] for frame in frames])
    return Keypoints(ordered[0].skeleton, np.array(frames), seconds, points, confidence, scores)


def stack_points_3d(poses: dict[int, Pose]) -> np.ndarray | None:
    """Returns (T, J, 3) in order of frame number, with NaN for poses without 3D; None if none has any."""
    ordered = [poses[frame] for frame in sorted(poses)]
    if all(pose.points_3d is None for pose in ordered):
        return None
    missing = np.full((len(ordered[0].skeleton), 3), np.nan)
    return np.stack([missing if pose.points_3d is None else pose.points_3d for pose in ordered])


def remove_jitter(keypoints: Keypoints, max_jitter: float) -> Keypoints:
    """Removes what alternates from frame to frame, with no lag. A path that is cubic over five frames is unchanged.

    `max_jitter` is a fraction of the body's extent. The correction fades out between once and twice that size.
    """
    if len(keypoints.frames) < 5 or not max_jitter:
        return keypoints
    points = keypoints.points.copy()
    jitter = np.nan_to_num(np.diff(points, 4, axis=0) / 16)
    periods = np.lib.stride_tricks.sliding_window_view(np.diff(keypoints.times), 4)
    evenly_spaced = np.ptp(periods, axis=1) < 0.1 * periods.mean(axis=1)
    size = np.linalg.norm(jitter, axis=-1) / (max_jitter * np.maximum(keypoints.extents[2:-2, None], 1))
    points[2:-2] -= jitter * (evenly_spaced[:, None] * np.clip(2 - size, 0, 1))[..., None]
    return replace(keypoints, points=points)
