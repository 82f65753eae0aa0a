"""Recognises the legs or the trunk that a pose model invents for someone whom the edge of the image cuts off.

Models are trained on keypoints inside the image, and so they fold or shorten such parts until they fit.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.skeleton import LIMB_JOINTS, both_sides
from kinetrace.core.time_series import moving_average
from kinetrace.media.black_bars import edge_distance

_THIGH_PER_TRUNK = 0.8  # a standard body's thigh or shank, over the distance from the hips to the shoulders
_MIN_SEEN_THIGH = 0.75  # of that length, for a thigh with no visible shank
_MIN_EDGE_DISTANCE = 0.15  # of that length, likewise; invented knees gather at the edge
_MIN_KNEE_CONFIDENCE = 0.8  # likewise; a rail or an arm can be taken for a thigh
_MIN_SHOULDER_CONFIDENCE = 0.8  # of someone who bends over, where an upright trunk would leave the image
_RADIUS_S = 0.5  # over which the evidence is averaged, since an invented leg is convincing for a frame or two
_BELOW_KNEE = ("ankle", "heel", "toe")


def drop_truncated_legs(track: Keypoints, find_corners: Callable[[], np.ndarray]) -> Keypoints:
    """Where a straight leg would leave the image, keeps only the joints that are clearly seen, as when someone sits.

    `find_corners` returns the picture's (2, 2) corners, within any black bars. It is not called if the legs are seen.
    """
    skeleton = track.skeleton
    if not set(LIMB_JOINTS) <= set(skeleton.joints):
        return track
    shoulders, hips, knees, ankles = (
        skeleton.indices(both_sides(name)) for name in ("shoulder", "hip", "knee", "ankle")
    )
    points, confidence = track.points, track.confidence
    thigh = _THIGH_PER_TRUNK * (points[:, hips] - points[:, shoulders]).mean(axis=1)
    straight_knee, straight_ankle = (points[:, hips].mean(axis=1) + bones * thigh for bones in (1, 2))
    length = np.linalg.norm(thigh, axis=1, keepdims=True)

    def usually(flags: np.ndarray) -> np.ndarray:
        return moving_average(flags, track.times, _RADIUS_S) > 0.5

    seen = confidence >= CONFIDENCE_THRESHOLD
    whole_leg = usually(np.any(seen[:, knees] & seen[:, ankles], axis=1))
    if whole_leg.all():
        return track
    corners = find_corners()
    # With the hips out of the image too, there is no straight leg, and no leg can be seen.
    no_hips = np.isnan(points[:, hips, 0]).all(axis=1) & np.isfinite(points[:, shoulders, 0]).all(axis=1)
    no_room_for_ankles = (edge_distance(straight_ankle, corners) < 0) | no_hips
    if not no_room_for_ankles.any():
        return track
    no_room_for_knees = (edge_distance(straight_knee, corners) < _MIN_EDGE_DISTANCE * length[:, 0]) | no_hips
    # For a frame or two, the model may shrink the trunk as well, until the legs fit.
    no_room_for_knees |= usually(no_room_for_knees)
    no_room_for_ankles |= usually(no_room_for_ankles)
    long_enough = np.linalg.norm(points[:, knees] - points[:, hips], axis=-1) > _MIN_SEEN_THIGH * length
    clear_of_edge = edge_distance(points[:, knees], corners) > _MIN_EDGE_DISTANCE * length
    whole_thigh = usually(((confidence[:, knees] >= _MIN_KNEE_CONFIDENCE) & long_enough & clear_of_edge).any(axis=1))

    dropped = np.zeros(confidence.shape, bool)
    dropped[:, knees] = (no_room_for_knees & ~whole_leg & ~whole_thigh)[:, None]
    dropped[:, skeleton.present_indices(both_sides(*_BELOW_KNEE))] = (no_room_for_ankles & ~whole_leg)[:, None]
    return replace(track, points=np.where(dropped[..., None], np.nan, points), confidence=confidence * ~dropped)


def count_whole_poses(track: Keypoints) -> int:
    """Returns the number of poses, less those with a trunk that a model has squeezed under the top of the image."""
    if not set(LIMB_JOINTS) <= set(track.skeleton.joints):
        return len(track.frames)
    shoulders, hips, knees = (track.skeleton.indices(both_sides(name)) for name in ("shoulder", "hip", "knee"))
    hip_y, knee_y = (track.points[:, joints, 1].mean(axis=1) for joints in (hips, knees))
    no_room = hip_y - (knee_y - hip_y) / _THIGH_PER_TRUNK < 0
    unseen = track.confidence[:, shoulders].max(axis=1) < _MIN_SHOULDER_CONFIDENCE
    return int(np.count_nonzero(moving_average(no_room & unseen, track.times, _RADIUS_S) <= 0.5))
