"""How the cameras say that each segment was turned, and how sure they are about each axis."""

from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit, BodyPose
from kinetrace.body.ik.observations import NormalEquations
from kinetrace.body.model.swing_twist import decompose_swing_twist, long_axis
from kinetrace.core.geometry import (
    cross_matrix,
    rotation_from_quaternion,
    rotation_from_vector,
    unit_vector,
    unroll_quaternions,
)
from kinetrace.core.sensors import SEGMENTS
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate, is_covered, nearest_rows

SAMPLE_RATE_HZ = 15.0  # rows a second
CORRELATED_SAMPLES = 0.7 * SAMPLE_RATE_HZ  # rows for which errors hold, so that they say little more than one does
SEGMENT_NAMES = tuple(SEGMENTS)
LONG_AXES = [long_axis(joint) for joint in SEGMENTS.values()]
# (B, 2) two axes of each segment, the better seen first.
REFERENCE_AXES = np.array(
    [(1, 2) if joint in ("pelvis", "thorax") else (long_axis(joint), 1) for joint in SEGMENTS.values()]
)
# The joints that each segment carries or ends at; then one that its hinge keeps in a plane, which shows its twist.
_SHOWN_BY = {
    "pelvis": ("left_hip right_hip spine", ""),
    "thorax": ("left_shoulder right_shoulder spine", ""),
    "head": ("thorax head", ""),
    "upper_arm": ("*shoulder *elbow", "*wrist"),
    "forearm": ("*elbow *wrist", ""),
    "hand": ("*wrist *hand", ""),
    "thigh": ("*hip *knee", "*ankle"),
    "shank": ("*knee *ankle", "*hip"),
    "foot": ("*ankle *heel *toe", ""),
}
_UNSEEN_M, _UNSEEN_TURN = 0.4, 1.5  # metres and radians of error in what nothing shows
_REACH = 4.0  # times the keypoints' noise
_SENSOR = np.radians(4.0)  # a sound one's error about each axis
_DEPTH = np.radians(20.0)  # of a lifted limb, towards the camera. The lifter can be wrong in one way for a whole take
_NOMINAL = np.radians(6.0)  # a limb that is seen better than this counts no more for it


@dataclass(frozen=True, eq=False)
class SegmentOrientations:
    """Attributes:
    times: (T,) seconds on the capture's clock, at `SAMPLE_RATE_HZ`.
    rotations: (T, B, 3, 3) from each of `SEGMENT_NAMES` to the world.
    covariances: (T, B, 3, 3) covariance of the turn that would put each right, in radians about its own axes.
    visible: (T,) whether the person was in view.
    monocular: whether there is only one camera, so that depth is the lifter's guess.
    """

    times: np.ndarray
    rotations: np.ndarray
    covariances: np.ndarray
    visible: np.ndarray
    monocular: bool = False

    @classmethod
    def from_fit(cls, seen: BodyFit, pose: BodyPose | None = None) -> "SegmentOrientations":
        """By the keypoints that agree with a pose, which is the cameras' own unless one is given."""
        positions, quaternions = pose or (seen.all_positions, seen.skeleton[1])
        motion, segments = seen.motion, BODY.indices(SEGMENTS.values())
        times = motion.times[0] + np.arange(int(np.ptp(motion.times) * SAMPLE_RATE_HZ + 1e-6) + 1) / SAMPLE_RATE_HZ
        rotations = rotation_from_quaternion(
            interpolate(times, motion.times, unroll_quaternions(quaternions[:, segments]))
        )
        rows = nearest_rows(times, motion.times)
        views = seen.reweight_views(positions, _REACH * seen.keypoint_noise_m)
        doubts = np.empty(rotations.shape, np.float32)
        for part in (slice(start, start + 1024) for start in range(0, len(times), 1024)):
            pulls = NormalEquations(positions[rows[part]], rotations[part])
            seen.prior.linearize(pulls, rows[part])
            for view in views:
                view.linearize(pulls, rows[part])
            pulls.position_hessian += np.eye(3) / _UNSEEN_M**2
            for at, name in enumerate(SEGMENT_NAMES):
                doubts[part, at], turns = _held(name, pulls, rotations[part, at])
                if pose:
                    rotations[part, at] = rotations[part, at] @ rotation_from_vector(turns)
            if len(views) == 1:
                doubts[part] += _in_depth(positions[rows[part], 0] - views[0].camera.centre, rotations[part])
        return cls(times, rotations, doubts, is_covered(times, motion.frames, motion.times), len(views) == 1)

    def take(self, rows: slice) -> "SegmentOrientations":
        return SegmentOrientations(
            self.times[rows], self.rotations[rows], self.covariances[rows], self.visible[rows], self.monocular
        )

    def information(self, segment: int) -> np.ndarray:
        """(T, 3, 3) the inverse covariance of a sound sensor's `orientation_residuals`."""
        return np.linalg.inv(self.covariances[:, segment] + _SENSOR**2 * np.eye(3))

    def reference_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the `REFERENCE_AXES` point, as (T, B, 2, 3), and (T, B, 2) from 0 to 1 for how well each is seen."""
        segments = np.arange(len(SEGMENT_NAMES))[:, None]
        variances = np.diagonal(self.covariances, axis1=2, axis2=3)
        across = (variances.sum(axis=-1, keepdims=True) - variances[:, segments, REFERENCE_AXES]) / 2
        weights = self.visible[:, None, None] / (1 + across / _NOMINAL**2)
        return self.rotations.swapaxes(2, 3)[:, segments, REFERENCE_AXES], weights


def orientation_residuals(ours: np.ndarray, theirs: np.ndarray, segment: int) -> np.ndarray:
    """The (..., 3) swing and twist from our (..., 3, 3) rotations of a segment to the cameras', in their axes."""
    swings, twists = decompose_swing_twist(ours, theirs, LONG_AXES[segment])
    misses = np.einsum("...i,...ij->...j", swings, theirs)
    misses[..., LONG_AXES[segment]] = twists
    return misses


def _in_depth(rays: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """(T, B, 3, 3) covariance of the turn that moves each segment's far end along (T, 3) rays."""
    axes = unit_vector(np.cross(np.einsum("ti,tbij->tbj", rays, rotations), np.eye(3)[LONG_AXES]))
    return _DEPTH**2 * axes[..., None] * axes[..., None, :]


def _held(name: str, pulls: NormalEquations, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (T, 3, 3) covariance and the (T, 3) turn of a lone segment that gave way to the pulls on its joints."""
    side, _, part = name.partition("_") if "_" in name else ("", "", name)
    carried, hinged = (BODY.indices(joints.replace("*", f"{side}_").split()) for joints in _SHOWN_BY[part])
    held, forces = pulls.position_hessian[:, carried + hinged], pulls.position_rhs[:, carried + hinged, :, None]
    if hinged:
        hinge = rotations[..., 1:2]
        give = np.linalg.solve(held[:, -1], hinge).swapaxes(1, 2)
        held[:, -1] = hinge @ hinge.swapaxes(1, 2) / (give @ hinge)
        forces[:, -1] = hinge * (give @ forces[:, -1]) / (give @ hinge)
    levers = -cross_matrix(pulls.positions[:, carried + hinged] - pulls.positions[:, carried[:1]]) @ rotations[:, None]
    coupling = (held @ levers).sum(axis=1)
    shifted = np.linalg.solve(held.sum(axis=1), coupling).swapaxes(1, 2)
    information = (levers.swapaxes(2, 3) @ held @ levers).sum(axis=1) - shifted @ coupling
    doubts = np.linalg.inv(information + np.eye(3) / _UNSEEN_TURN**2)
    return doubts, (doubts @ ((levers.swapaxes(2, 3) @ forces).sum(axis=1) - shifted @ forces.sum(axis=1)))[..., 0]
