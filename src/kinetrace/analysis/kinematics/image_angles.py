"""Angles in the image plane, as a goniometer on the picture would read them. They use no 3D model."""

from collections.abc import Sequence

import numpy as np

from kinetrace.analysis.kinematics.filtering import frames_with_gaps_at, low_pass
from kinetrace.analysis.kinematics.signals import Signals, compute_in_windows
from kinetrace.body.uncertainty import ErrorModel
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.skeleton import SIDES

# Each angle is between two segments, given by their (from, to) keypoints, which are parallel when it is 0.
_SEGMENT_PAIRS = {
    "hip_flexion": (("shoulder", "hip"), ("hip", "knee")),
    "knee_flexion": (("hip", "knee"), ("knee", "ankle")),
    "ankle_dorsiflexion": (("knee", "ankle"), ("heel", "toe")),
    "shoulder_elevation": (("shoulder", "hip"), ("shoulder", "elbow")),
    "elbow_flexion": (("shoulder", "elbow"), ("elbow", "wrist")),
}
_NEUTRAL_DEG = {"ankle_dorsiflexion": 90}
_NEUTRAL_OF_PAIR_DEG = np.array([[_NEUTRAL_DEG.get(angle, 0)] for _ in SIDES for angle in _SEGMENT_PAIRS])
_NAMES = ("trunk_inclination_deg", *(f"{side}_{angle}_deg" for side in SIDES for angle in _SEGMENT_PAIRS))
# The S segments: the trunk, and then the two of each other angle.
_SEGMENTS = [("mid_hip", "mid_shoulder")]
_SEGMENTS += [(f"{side}_{a}", f"{side}_{b}") for side in SIDES for pair in _SEGMENT_PAIRS.values() for a, b in pair]
# The error model gives the SD of a bone's direction in the image. That of a shorter segment is larger.
_TYPICAL_BONE_FRACTION = 0.24  # of the body's extent in the image
_MIN_SEGMENT_FRACTION = 0.04  # A segment shorter than this points at the camera, and has no direction.


def compute_image_angles(keypoints: Keypoints, cutoff_hz: float | None, cuts: Sequence[float] = ()) -> Signals:
    """An angle is NaN unless all its keypoints are confident. Its SD does not cover the error of projection."""
    return compute_in_windows(lambda rows: _measure(keypoints.take(rows), cutoff_hz, cuts), keypoints)


def _measure(keypoints: Keypoints, cutoff_hz: float | None, cuts: Sequence[float]) -> Signals:
    count = len(keypoints.frames)
    confident = np.where(keypoints.confidence[..., None] >= CONFIDENCE_THRESHOLD, keypoints.points, np.nan)
    points = dict(zip(keypoints.skeleton.joints, (confident[..., 0] + 1j * confident[..., 1]).T, strict=True))
    extents, absent = np.maximum(keypoints.extents, 1), np.full(count, np.nan)

    for part in ("hip", "shoulder"):
        points[f"mid_{part}"] = (points.get(f"left_{part}", absent) + points.get(f"right_{part}", absent)) / 2

    # (S, T) each segment's vector as x + iy, and its direction's SD in degrees.
    vectors = np.array([points.get(end, absent) - points.get(start, absent) for start, end in _SEGMENTS])
    fractions = np.abs(vectors) / extents
    fractions = np.where(fractions > _MIN_SEGMENT_FRACTION, fractions, np.nan)
    vectors = np.where(np.isnan(fractions), np.nan, vectors)
    direction_sd = ErrorModel.image_deg * _TYPICAL_BONE_FRACTION / fractions

    inclination = np.angle(vectors[0] * 1j, deg=True)  # from the image's vertical, clockwise
    between = np.abs(np.angle(vectors[2::2] * vectors[1::2].conj(), deg=True)) - _NEUTRAL_OF_PAIR_DEG
    values = dict(zip(_NAMES, [inclination, *between], strict=True))
    sd = dict(zip(_NAMES, [direction_sd[0], *np.hypot(direction_sd[1::2], direction_sd[2::2])], strict=True))
    if cutoff_hz:
        frames = frames_with_gaps_at(cuts, keypoints)
        degrees = low_pass(np.column_stack([*values.values()]), frames, keypoints.times, cutoff_hz, 360)
        values = dict(zip(values, degrees.T, strict=True))
    return Signals(keypoints.frames, keypoints.times, values, sd)
