"""Angles in the image plane, as a goniometer on the picture would read them. They use no 3D model."""

from collections.abc import Sequence

import numpy as np

from kinetrace.analysis.kinematics.filtering import frames_with_gaps_at, low_pass
from kinetrace.analysis.kinematics.signals import Signals, compute_in_windows
from kinetrace.body.uncertainty import ErrorModel
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.skeleton import SIDES, both_sides

# Each angle is between two segments, given by their (from, to) keypoints, which are parallel when it is 0.
_SEGMENT_PAIRS = {
    "hip_flexion": (("shoulder", "hip"), ("hip", "knee")),
    "knee_flexion": (("hip", "knee"), ("knee", "ankle")),
    "ankle_dorsiflexion": (("knee", "ankle"), ("heel", "toe")),
    "shoulder_elevation": (("shoulder", "hip"), ("shoulder", "elbow")),
    "elbow_flexion": (("shoulder", "elbow"), ("elbow", "wrist")),
}
_NEUTRAL_DEG = {"ankle_dorsiflexion": 90}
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

    def segment(starts: tuple[str, ...], ends: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """(T,) the vector between the means of two sets of keypoints as x + iy, and its direction's SD in degrees."""
        start, end = (np.mean([points.get(name, absent) for name in names], axis=0) for names in (starts, ends))
        fraction = np.abs(end - start) / extents
        fraction = np.where(fraction > _MIN_SEGMENT_FRACTION, fraction, np.nan)
        return np.where(
            np.isnan(fraction), np.nan, end - start
        ), ErrorModel.image_deg * _TYPICAL_BONE_FRACTION / fraction

    trunk, trunk_sd = segment(both_sides("hip"), both_sides("shoulder"))
    values = {"trunk_inclination_deg": np.angle(trunk * 1j, deg=True)}  # from the image's vertical, clockwise
    sd = {"trunk_inclination_deg": trunk_sd}
    for side in SIDES:
        for angle, pair in _SEGMENT_PAIRS.items():
            (first, first_sd), (second, second_sd) = (segment((f"{side}_{a}",), (f"{side}_{b}",)) for a, b in pair)
            between = np.abs(np.angle(second * first.conj(), deg=True))
            values[f"{side}_{angle}_deg"] = between - _NEUTRAL_DEG.get(angle, 0)
            sd[f"{side}_{angle}_deg"] = np.hypot(first_sd, second_sd)
    if cutoff_hz:
        frames = frames_with_gaps_at(cuts, keypoints)
        degrees = low_pass(np.column_stack([*values.values()]), frames, keypoints.times, cutoff_hz, 360)
        values = dict(zip(values, degrees.T, strict=True))
    return Signals(keypoints.frames, keypoints.times, values, sd)
