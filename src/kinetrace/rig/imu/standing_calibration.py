"""Calibrates IMUs with no camera, from a standing start and the movement that follows.

    segment to world = heading @ reading(t) @ mounting

A standing pose fixes each mounting, but nobody stands exactly as they are told, and the direction in which they face is
unknown. Both are therefore estimated, by least squares: the start is near a standing pose, knees and elbows stay hinges
that bend one way, and the other joints are mostly near neutral.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from kinetrace.core.geometry import nearest_rotation, rotation_from_vector, vector_from_rotation
from kinetrace.core.skeleton import SIDES

# For each kind of segment: the segment that it is attached to, and the standard deviations of its standing orientation,
# in degrees about the forward, left and up axes.
_SEGMENT_PRIORS = {
    "pelvis": ("", (2, 3, 4)),
    "thorax": ("pelvis", (2, 3, 5)),
    "head": ("thorax", (3, 5, 6)),
    "upper_arm": ("thorax", (5, 5, 30)),
    "forearm": ("upper_arm", (6, 8, 1)),
    "hand": ("forearm", (8, 10, 1)),
    "thigh": ("pelvis", (3, 3, 8)),
    "shank": ("thigh", (3, 3, 8)),
    "foot": ("shank", (2, 2, 10)),
}
# Degrees of abduction and of extension from the vertical. The arms' are medians over CMU's training subjects.
_HANGING_ARMS = {"upper_arm": (1, 5), "forearm": (6, -21), "hand": (6, -21), "shank": (0, 5)}
_RAISED_ARMS = {"upper_arm": (68, 7), "forearm": (87, -14), "hand": (87, -14), "shank": (0, 5)}
STANDING_POSES = {"arms hanging": _HANGING_ARMS, "arms out to the sides": _RAISED_ARMS}
# The usual spread of each joint's rotation about those axes, and the range of its rotation about the left axis.
_JOINT_PRIORS = {
    "thorax": ((12, 20, 15), (-50, 100)),
    "head": ((15, 25, 30), (-75, 70)),
    "upper_arm": ((45, 45, np.inf), (-180, 180)),
    "forearm": ((10, np.inf, np.inf), (-160, 0)),
    "hand": ((20, 20, np.inf), (-90, 90)),
    "thigh": ((12, np.inf, 15), (-160, 30)),
    "shank": ((5, np.inf, 8), (-3, 165)),
    "foot": ((10, 20, 10), (-50, 85)),
}
_ARM_PARTS = ("upper_arm", "forearm", "hand")
_LIMIT_SIGMA_RAD, _COMPASS_SIGMA_RAD, _MAX_ARM_ADDUCTION_RAD = np.radians([4.0, 4.0, 20.0])
_MAX_SAMPLES = 150
# Poses this far apart count as independent. The number is limited because no activity is typical of all movement.
_CORRELATION_TIME_S, _MAX_INDEPENDENT_POSES = 1.0, 20
_HEADING_GRID_RAD = np.radians(np.arange(0, 360, 10))
_TOLERANCE = 1e-3
_UP = np.array([0.0, 0, 1])


def parent_segment(segment: str) -> str:
    """The segment that this one is attached to; empty for the pelvis."""
    parent = _SEGMENT_PRIORS[_part(segment)][0]
    return parent if parent in ("", "pelvis", "thorax") else segment.replace(_part(segment), parent)


def _part(segment: str) -> str:
    side, _, part = segment.partition("_")
    return part if side in SIDES else segment


@dataclass(frozen=True, eq=False)
class StandingCalibration:
    """The calibration of S sensors. The wearer faces +X at the start.

    Attributes:
        pose: a key of `STANDING_POSES`.
        headings: (S,) radians about Z from each sensor's world frame to the capture's.
        mountings: (S, 3, 3) from segment to sensor.
        heading_evidence: the log of the likelihood ratio against the best fit that faces another way.
        compass_evidence: the same, for each pose, of a fit in which every sensor has its own heading against this one.
        misfits: (S,) radians: the root mean square of each joint's rotation off its hinge or beyond its range.
    """

    pose: str
    headings: np.ndarray
    mountings: np.ndarray
    heading_evidence: float
    compass_evidence: float
    misfits: np.ndarray

    def segment_rotations(self, readings: np.ndarray) -> np.ndarray:
        """(T, S, 3, 3) segment-to-world rotations from (T, S, 3, 3) readings."""
        return _apply_calibration(self.headings, readings, self.mountings)


def calibrate_standing(
    segments: list[str], start: np.ndarray, samples: np.ndarray, span_s: float
) -> StandingCalibration:
    """Takes the (S, 3, 3) readings of the standing start, and (N, S, 3, 3) more that are spread over `span_s`."""
    samples = samples[:: -(-len(samples) // _MAX_SAMPLES)]
    problems = [_StandingProblem(segments, pose, start, samples, span_s) for pose in STANDING_POSES]
    problem, best = min(((problem, problem.solve()) for problem in problems), key=lambda pair: pair[1].cost)
    rival_cost = min(problem.least_cost_at(best.x[0] + turn) for turn in np.radians([90, 180, 270]))
    evidence = rival_cost - best.cost, problem.compass_evidence(best.x)
    return StandingCalibration(problem.pose, *problem.unpack(best.x), *evidence, problem.misfits(best.x))


class _StandingProblem:
    """The unknowns are the common heading, and four corrections for each sensor, in standard deviations: one of its
    heading, and the rotation of its segment from the standing pose.
    """

    def __init__(self, segments: list[str], pose: str, start: np.ndarray, samples: np.ndarray, span_s: float) -> None:
        parts = [_part(segment) for segment in segments]
        self.pose, self._no_corrections = pose, np.zeros(4 * len(segments))
        self._start, self._samples = nearest_rotation(start), samples
        self._weight = np.sqrt(min(span_s / _CORRELATION_TIME_S, _MAX_INDEPENDENT_POSES) / len(samples))
        abduction, extension = np.radians([STANDING_POSES[pose].get(part, (0, 0)) for part in parts]).T[..., None]
        sides = np.array([-1 if segment.startswith("right") else 1 for segment in segments])
        abduction *= sides[:, None]
        self._standing = rotation_from_vector(abduction * [1, 0, 0]) @ rotation_from_vector(extension * [0, 1, 0])
        self._sigmas = np.radians([_SEGMENT_PRIORS[part][1] for part in parts])

        self._children = [index for index, segment in enumerate(segments) if parent_segment(segment) in segments]
        self._parents = [segments.index(parent_segment(segments[child])) for child in self._children]
        joint_parts = [parts[child] for child in self._children]
        self._spreads = np.radians([_JOINT_PRIORS[part][0] for part in joint_parts])
        self._lower, self._upper = np.radians([_JOINT_PRIORS[part][1] for part in joint_parts]).T
        self._abduction_signs = sides[self._children] * np.equal(joint_parts, "upper_arm")
        self._in_arm, self._is_hinge = np.isin(joint_parts, _ARM_PARTS), np.isin(joint_parts, ("forearm", "shank"))

    def solve(self) -> OptimizeResult:
        starts = [np.append(heading, self._no_corrections) for heading in _HEADING_GRID_RAD]
        start = min(starts, key=lambda unknowns: np.square(self.residuals(unknowns)).sum())
        return least_squares(self.residuals, start, ftol=_TOLERANCE)

    def least_cost_at(self, heading: float) -> float:
        """The cost at this common heading, after the best corrections."""
        fit = least_squares(lambda x: self.residuals(np.append(heading, x)), self._no_corrections, ftol=30 * _TOLERANCE)
        return float(fit.cost)

    def compass_evidence(self, unknowns: np.ndarray) -> float:
        """By how much the cost of a pose falls if the sensors' headings may differ freely, found one at a time."""

        def cost(candidate: np.ndarray) -> float:
            return float(np.square(self.residuals(candidate)[: -len(self._no_corrections)]).sum() / 2)

        best = unknowns
        for step in np.eye(len(unknowns))[1::4]:
            best = min((best + step * turn / _COMPASS_SIGMA_RAD for turn in _HEADING_GRID_RAD[::4]), key=cost)
        return (cost(unknowns) - cost(best)) / (self._weight**2 * len(self._samples))

    def unpack(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (S,) headings and (S, 3, 3) mountings."""
        corrections = unknowns[1:].reshape(-1, 4)
        headings = unknowns[0] + _COMPASS_SIGMA_RAD * corrections[:, 0]
        standing = self._standing @ rotation_from_vector(self._sigmas * corrections[:, 1:])
        return headings, (rotation_from_vector(headings[:, None] * _UP) @ self._start).swapaxes(1, 2) @ standing

    def residuals(self, unknowns: np.ndarray) -> np.ndarray:
        """Their squares give a Cauchy loss for the movement, and a Gaussian prior for the corrections."""
        angles = self._joint_angles(unknowns)
        errors = np.append(angles / self._spreads, self._beyond_range(angles) / _LIMIT_SIGMA_RAD)
        return np.append(self._weight * np.sign(errors) * np.sqrt(2 * np.log1p(errors**2 / 2)), unknowns[1:])

    def misfits(self, unknowns: np.ndarray) -> np.ndarray:
        angles, misfits = self._joint_angles(unknowns), np.zeros(len(self._start))
        squares = self._beyond_range(angles) ** 2 + self._is_hinge * angles[..., 0] ** 2
        misfits[self._children] = np.sqrt(squares.mean(axis=0))
        return misfits

    def _joint_angles(self, unknowns: np.ndarray) -> np.ndarray:
        """(N, joints, 3) radians. An arm's segments twist freely, so only their directions count."""
        headings, mountings = self.unpack(unknowns)
        world = _apply_calibration(headings, self._samples, mountings)
        local = world[:, self._parents].swapaxes(2, 3) @ world[:, self._children]
        angles, (forward, left, up) = np.zeros(local.shape[:3]), np.moveaxis(local[..., 2][:, self._in_arm], -1, 0)
        angles[:, ~self._in_arm] = vector_from_rotation(local[:, ~self._in_arm])
        angles[:, self._in_arm, 0] = -np.arcsin(left.clip(-1, 1))
        angles[:, self._in_arm, 1] = np.arctan2(forward, up)
        return angles

    def _beyond_range(self, angles: np.ndarray) -> np.ndarray:
        into_trunk = np.minimum(angles[..., 0] * self._abduction_signs + _MAX_ARM_ADDUCTION_RAD, 0)
        return angles[..., 1] - angles[..., 1].clip(self._lower, self._upper) + into_trunk


def _apply_calibration(headings: np.ndarray, readings: np.ndarray, mountings: np.ndarray) -> np.ndarray:
    return rotation_from_vector(headings[:, None] * _UP) @ readings @ mountings
