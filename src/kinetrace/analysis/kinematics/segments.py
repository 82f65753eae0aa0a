"""The centre of mass, the segments' inclinations, hip-shoulder separation and frontal knee alignment.

All come from the joint centres alone. docs/reference/outputs.md gives their signs.
"""

import numpy as np

from kinetrace.analysis.kinematics.signals import Signals, compute_in_windows
from kinetrace.body.model.shape import centre_of_mass
from kinetrace.core.geometry import cross_product, unit_vector, vector_length
from kinetrace.core.motion import Angles, Motion
from kinetrace.core.skeleton import BODY, SIDES

_UP = np.array([0.0, 0, 1])
_MIN_LEVEL_FRACTION = 0.3  # Hips that are stacked more steeply than this, as when lying on one side, give no heading.
# These are light or lie close to their parent, which stands in for them in the centre of mass while they are unseen.
_MINOR_JOINTS = ("neck", "head", "wrist", "hand", "toe", "heel")
# Each quantity takes the SD of a joint angle that depends on the same bones about the same axis, times a factor for
# the number of bones that it depends on.
_SD_SOURCES = {
    "trunk_inclination": ("pelvis_tilt", 1.0),
    "trunk_forward_lean": ("pelvis_tilt", 1.0),
    "trunk_side_lean": ("trunk_bend", 1.0),
    "hip_shoulder_separation": ("trunk_rotation", 1.0),
    "thigh_inclination": ("knee_flexion", 0.5**0.5),
    "shank_inclination": ("knee_flexion", 0.5**0.5),
    "foot_inclination": ("ankle_dorsiflexion", 1.0),
    "upper_arm_inclination": ("shoulder_elevation", 1.0),
    "forearm_inclination": ("elbow_flexion", 0.5**0.5),
    "knee_valgus": ("hip_adduction", 2**0.5),
}


def whole_body_centre(motion: Motion) -> np.ndarray:
    """(T, 3) metres: the centre of mass. It is NaN unless the trunk, the upper arms and the legs are all known."""
    positions = motion.positions.copy()
    for joint in np.flatnonzero(np.isnan(positions).any(axis=(0, 2))).tolist():
        if BODY.joints[joint].endswith(_MINOR_JOINTS):
            parent = BODY.parents[joint]
            positions[:, joint] = np.where(np.isnan(positions[:, joint]), positions[:, parent], positions[:, joint])
    return centre_of_mass(positions)


def compute_segments(motion: Motion, angles: Angles | None) -> Signals:
    return compute_in_windows(lambda rows: _measure(motion.take(rows), angles.take(rows) if angles else None), motion)


def _measure(motion: Motion, angles: Angles | None) -> Signals:
    points = dict(zip(BODY.joints, motion.positions.swapaxes(0, 1), strict=True))
    hip_line, shoulder_line = (points[f"left_{part}"] - points[f"right_{part}"] for part in ("hip", "shoulder"))
    trunk = (points["left_shoulder"] + points["right_shoulder"] - points["left_hip"] - points["right_hip"]) / 2
    level = unit_vector(hip_line) * [1, 1, 0]
    left = np.where(vector_length(level)[..., None] > _MIN_LEVEL_FRACTION, unit_vector(level), np.nan)
    forward = cross_product(left, _UP)

    degrees = {
        "trunk_inclination": _from_vertical(trunk),
        "trunk_forward_lean": _angle(_dot(trunk, forward), trunk[:, 2]),
        "trunk_side_lean": _angle(-_dot(trunk, left), np.hypot(_dot(trunk, forward), trunk[:, 2])),
        "hip_shoulder_separation": _twist(hip_line, shoulder_line, unit_vector(trunk)),
    }
    for side, medial in zip(SIDES, (-unit_vector(hip_line), unit_vector(hip_line)), strict=True):
        hip, knee, ankle, heel, toe, shoulder, elbow, wrist = (
            points[f"{side}_{part}"] for part in ("hip", "knee", "ankle", "heel", "toe", "shoulder", "elbow", "wrist")
        )
        degrees |= {
            f"{side}_thigh_inclination": _angle(_dot(knee - hip, forward), (hip - knee)[:, 2]),
            f"{side}_shank_inclination": _angle(_dot(ankle - knee, forward), (knee - ankle)[:, 2]),
            f"{side}_foot_inclination": 90 - _from_vertical(toe - heel),
            f"{side}_upper_arm_inclination": _from_vertical(shoulder - elbow),
            f"{side}_forearm_inclination": _from_vertical(elbow - wrist),
            f"{side}_knee_valgus": _knee_valgus(hip, knee, ankle, medial),
        }
    centre = {f"centre_of_mass_{axis}_m": path for axis, path in zip("xyz", whole_body_centre(motion).T, strict=True)}
    values = centre | {f"{name}_deg": value for name, value in degrees.items()}
    return Signals(motion.frames, motion.times, values, _standard_deviations(degrees, angles))


def _knee_valgus(hip: np.ndarray, knee: np.ndarray, ankle: np.ndarray, medial: np.ndarray) -> np.ndarray:
    """(T,) degrees by which the thigh and the shank together bend inwards from the line from hip to ankle.

    For a straight leg this is the frontal plane projection angle. Unlike that angle, it does not grow without bound as
    a squat foreshortens the thigh.
    """
    leg = unit_vector(ankle - hip)
    offset = _dot(knee - hip, unit_vector(medial - leg * _dot(medial, leg)[:, None]))
    lengths = np.linalg.norm([knee - hip, ankle - knee], axis=-1)
    return np.degrees(np.arcsin(np.clip(offset / np.maximum(lengths, 1e-9), -1, 1))).sum(axis=0)


def _twist(first: np.ndarray, second: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """(T,) degrees from one (T, 3) line to another, about a unit axis."""
    return _angle(
        _dot(cross_product(first, second), axis), _dot(first, second) - _dot(first, axis) * _dot(second, axis)
    )


def _standard_deviations(degrees: dict[str, np.ndarray], angles: Angles | None) -> dict[str, np.ndarray]:
    if angles is None or angles.sd is None:
        return {}
    result = {}
    for name, value in degrees.items():
        prefix = next((f"{side}_" for side in SIDES if name.startswith(side)), "")
        source, factor = _SD_SOURCES[name.removeprefix(prefix)]
        result[f"{name}_deg"] = np.where(
            np.isnan(value), np.nan, factor * angles.sd[:, angles.names.index(prefix + source)]
        )
    return result


def _from_vertical(vectors: np.ndarray) -> np.ndarray:
    return _angle(np.hypot(vectors[:, 0], vectors[:, 1]), vectors[:, 2])


def _angle(opposite: np.ndarray, adjacent: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(opposite, adjacent))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ti,ti->t", first, second)
