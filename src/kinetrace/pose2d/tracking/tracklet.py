"""A stretch of frames in which one crop stayed on somebody."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.pose2d import appearance
from kinetrace.pose2d.pose import Pose


@dataclass(frozen=True, eq=False)
class Tracklet:
    """Attributes:
    places: (T, 3) x, y and side of the crop that frames the person, pixels.
    looks: (T, parts, 4) from `clothing.describe`.
    reread: the same rows from another model, where that is to have the last word on the joints.
    """

    keypoints: Keypoints
    places: np.ndarray
    looks: np.ndarray
    reread: Keypoints | None = None

    @classmethod
    def from_poses(cls, poses: dict[int, Pose], times: dict[int, float]) -> "Tracklet":
        """From poses and times by frame number."""
        keypoints, ordered = keypoints_from_poses(poses, times), [poses[frame] for frame in sorted(poses)]
        colours, visibility = (
            np.stack([pose.colours for pose in ordered]),
            np.stack([pose.visibility for pose in ordered]),
        )
        looks = appearance.compute_descriptors(colours, visibility, keypoints.skeleton)
        return cls(keypoints, np.array([pose.roi[:3] for pose in ordered]), looks)

    @property
    def times(self) -> np.ndarray:
        return self.keypoints.times

    def take(self, rows: slice) -> "Tracklet":
        reread = self.reread and self.reread.take(rows)
        return Tracklet(self.keypoints.take(rows), self.places[rows], self.looks[rows], reread)

    def on_timeline(self, frames: np.ndarray, times: np.ndarray, first: int) -> "Tracklet":
        """With these frame numbers and times, in which its frame `first` comes first."""
        rows = self.keypoints.frames - first
        keypoints = replace(self.keypoints, frames=frames[rows], times=times[rows])
        reread = self.reread and replace(self.reread, frames=frames[rows], times=times[rows])
        return replace(self, keypoints=keypoints, reread=reread)

    @classmethod
    def join(cls, pieces: list["Tracklet"]) -> "Tracklet":
        """Of pieces that follow one another."""
        rereads = [piece.reread for piece in pieces if piece.reread]
        return cls(
            Keypoints.join([piece.keypoints for piece in pieces]),
            np.concatenate([piece.places for piece in pieces]),
            np.concatenate([piece.looks for piece in pieces]),
            Keypoints.join(rereads) if rereads else None,
        )


def keypoints_from_poses(poses: dict[int, Pose], times: dict[int, float]) -> Keypoints:
    """From poses and times by frame number."""
    frames = sorted(poses)
    ordered = [poses[frame] for frame in frames]
    visibility = np.stack([pose.visibility for pose in ordered])
    points = np.where(visibility[..., None] > 0, np.stack([pose.points for pose in ordered]), np.nan)
    scores = np.array([pose.score for pose in ordered], np.float32)
    # Visibility is near 1 on many a misplaced joint. On LSP, half are right at a peak of 0.4, and 95 % from 0.7.
    sureness = np.clip((np.stack([pose.peaks for pose in ordered]) - 0.1) / 0.6, 0.01, 1)
    at, skeleton = np.array([times[frame] for frame in frames]), ordered[0].skeleton
    return Keypoints(skeleton, np.array(frames), at, points, np.minimum(visibility, sureness), scores)
