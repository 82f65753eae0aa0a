"""Where a person's hands and face should be in each frame, and how large, from the body's keypoints."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.parts.skeletons import HAND_LENGTH_M
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.core.time_series import moving_sum

FACE_HEIGHT_M = 0.18  # from the chin to the hairline
# Between keypoints, for an adult of the standard height.
_BONE_LENGTHS_M = {("left_shoulder", "right_shoulder"): 0.32} | {
    (f"{side}_{start}", f"{side}_{end}"): length
    for side in SIDES
    for start, end, length in (
        ("shoulder", "elbow", 0.28),
        ("elbow", "wrist", 0.25),
        ("shoulder", "hip", 0.5),
        ("hip", "knee", 0.4),
        ("knee", "ankle", 0.4),
    )
}
_KNUCKLES_M = 0.085  # from the wrist
_SCALE_RADIUS_S = 0.5
_NOSE_BRIDGE = 28  # of the face's 68 landmarks


@dataclass(frozen=True, eq=False)
class ExpectedPart:
    """One hand or face in each row of a person's keypoints. Values are NaN where the body does not show them.

    Attributes:
        side: "left" or "right" for a hand, and "" for a face.
        anchors: (T, 2) pixels of the wrist, or of the middle of the face.
        centres: (T, 2) pixels around which to search.
        angles: (T,) radians by which to rotate the searched crop, so that the part is about upright in it.
        sizes: (T,) pixels: the length of the hand or the height of the face, if it were not foreshortened.
    """

    side: str
    frames: np.ndarray
    times: np.ndarray
    anchors: np.ndarray
    centres: np.ndarray
    angles: np.ndarray
    sizes: np.ndarray

    def offsets(self, points: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
        """(...) in sizes, how far the part's (..., J, 2) keypoints are from where the body has it in these rows."""
        anchors = points[..., 0, :] if self.side else points[..., _NOSE_BRIDGE, :]
        return np.linalg.norm(anchors - self.anchors[rows], axis=-1) / self.sizes[rows]


def expect_hand(body: Keypoints, side: str, min_confidence: float) -> ExpectedPart:
    wrist = _mean_of(body, (f"{side}_wrist",), min_confidence)
    forearm = wrist - _mean_of(body, (f"{side}_elbow",), 0)
    to_knuckles = _mean_of(body, (f"{side}_index", f"{side}_pinky"), 0) - wrist
    to_knuckles = np.nan_to_num(np.where(np.isnan(to_knuckles), forearm / 3, to_knuckles))
    # A hand that is held out to the camera is larger than the body's scale says.
    scale = np.fmax(_pixels_per_metre(body), np.linalg.norm(to_knuckles, axis=1) / _KNUCKLES_M)
    return ExpectedPart(
        side, body.frames, body.times, wrist, wrist + to_knuckles, _angles_of_up(to_knuckles), scale * HAND_LENGTH_M
    )


def expect_face(body: Keypoints, min_confidence: float) -> ExpectedPart:
    centres = _mean_of(body, ("nose", *both_sides("eye")), min_confidence)
    up = _mean_of(body, both_sides("eye", "ear"), 0) - _mean_of(body, both_sides("shoulder"), 0)
    sizes = _pixels_per_metre(body) * FACE_HEIGHT_M
    return ExpectedPart("", body.frames, body.times, centres, centres, np.nan_to_num(_angles_of_up(up)), sizes)


def _angles_of_up(directions: np.ndarray) -> np.ndarray:
    return np.arctan2(directions[:, 0], -directions[:, 1])


def _mean_of(body: Keypoints, joints: tuple[str, ...], min_confidence: float) -> np.ndarray:
    """(T, 2) the mean of those of the joints that are in the image and confident enough; NaN if none is."""
    columns = body.skeleton.present_indices(joints)
    points = body.points[:, columns].astype(float)
    usable = ~np.isnan(points[..., :1]) & (body.confidence[:, columns, None] >= min_confidence)
    return np.where(usable, points, 0).sum(axis=1) / np.where(usable.any(axis=1), usable.sum(axis=1), np.nan)


def _pixels_per_metre(body: Keypoints) -> np.ndarray:
    """(T,) from the least foreshortened bones, for a person of the standard height. A child's parts scale alike."""
    ratios = [
        np.linalg.norm(_mean_of(body, (start,), 0) - _mean_of(body, (end,), 0), axis=1) / length
        for (start, end), length in _BONE_LENGTHS_M.items()
    ]
    ranked = np.sort(np.nan_to_num(ratios), axis=0)
    scale = np.where(ranked[-2] > 0, ranked[-2], ranked[-1])  # the largest may come from a misplaced keypoint
    total, count = (moving_sum(values, body.times, _SCALE_RADIUS_S) for values in (scale, scale > 0))
    return total / np.where(count > 0, count, np.nan)
