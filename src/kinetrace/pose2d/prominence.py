"""Which of several people is the subject of a recording: the largest for longest, unless they hardly move."""

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.core.time_series import interpolate_gaps, moving_average

_JITTER_RADIUS_S, _POSTURE_RADIUS_S = 0.1, 1.0
_MOVING_JOINTS = 4  # the most active, since an exercise may move only the arms or only the legs
# In units of `measure_activity`. A cardboard figure has 0.004, standing 0.01 to 0.02, and exercise over 0.045.
_STILL_ACTIVITY, _FULL_ACTIVITY = 0.02, 0.045
STILL_WEIGHT = 1 / 6  # so that someone who holds a pose still outranks a distant or brief passer-by


def measure_prominence(track: Keypoints) -> float:
    """Returns the height of the bounding box in pixels, summed over frames, and weighted by how much the limbs move."""
    return _activity_weight(measure_activity(track)) * float(track.box_heights.sum())


def _activity_weight(activity: float) -> float:
    return float(np.interp(activity, (_STILL_ACTIVITY, _FULL_ACTIVITY), (STILL_WEIGHT, 1)))


class RunningProminence:
    """An estimate of `measure_prominence` for a track that is still growing, at a cost that does not grow with it."""

    def __init__(self) -> None:
        self.frames, self._heights, self._activity = 0, 0.0, 0.0
        self._recent: list[Keypoints] = []

    def add(self, rows: Keypoints) -> None:
        recent = Keypoints.join([*self._recent, rows])
        self._recent = [recent.take(recent.times > recent.times[-1] - 2 * _POSTURE_RADIUS_S)]
        self.frames += len(rows.frames)
        self._heights += float(rows.box_heights.sum())
        self._activity += measure_activity(recent) * len(rows.frames)

    def mean(self, active_frames: float = 0) -> float:
        """Returns the prominence for each frame, if this many frames of brisk movement were added to the track."""
        activity = (self._activity + 2 * _FULL_ACTIVITY * active_frames) / max(self.frames + active_frames, 1)
        return _activity_weight(activity) * self._heights / max(self.frames, 1)


def is_moving(track: Keypoints) -> bool:
    """Returns whether the limbs move by more than keypoints drift on something that only resembles them."""
    return measure_activity(track) > _FULL_ACTIVITY


def measure_activity(track: Keypoints) -> float:
    """Returns how far the limbs are from their mean of the seconds around, as a fraction of the body's extent.

    They are measured from the body's centre, so a moving camera adds nothing.
    """
    points = track.points[:, track.skeleton.present_indices(LIMB_JOINTS) or slice(None)]
    points = interpolate_gaps(points, track.times) if len(points) > 1 else points[:0]
    if not (points := points[:, np.isfinite(points).all(axis=(0, 2))]).size:
        return 0.0
    points -= points.mean(axis=1, keepdims=True)
    fast, slow = (moving_average(points, track.times, radius) for radius in (_JITTER_RADIUS_S, _POSTURE_RADIUS_S))
    distances = np.sort(np.linalg.norm(fast - slow, axis=2), axis=1)[:, -_MOVING_JOINTS:]
    return float(distances.mean() / max(np.median(track.extents), 1e-9))


def describe_subject(track: Keypoints, size: tuple[int, int]) -> str:
    """Returns where and when a person is first seen, by which a user can tell them from the others."""
    row = int(np.isfinite(track.points).any(axis=(1, 2)).argmax())
    third = int(np.clip(3 * np.nanmean(track.points[row, :, 0]) / size[0], 0, 2))
    return f"{('on the left', 'in the middle', 'on the right')[third]} of the picture at {track.times[row]:.1f} s"
