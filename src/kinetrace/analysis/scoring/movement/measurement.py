"""What the movement rubric knows of one performer: each bone's direction, and how uncertain that is."""

from dataclasses import dataclass, replace

import numpy as np

from kinetrace.analysis.scoring.bones import (
    BONE_NAMES,
    BONE_PARTS,
    MIRROR_ORDER,
    BoneDirections,
    angular_deviation,
    hidden_bones,
)
from kinetrace.core.capture import Person
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, SIDES, TORSO_JOINTS, both_sides
from kinetrace.core.time_series import frame_period, nearest_rows, true_runs

# A bone's SD where the capture gives none: in a motion file, and in a live session or an older capture of a video.
MOTION_FILE_SD_DEG, VIDEO_SD_DEG = 2.5, 7.0
# Skeletons place the head anywhere from the base of the skull to the crown, which changes its direction by this SD.
_HEAD_DEFINITION_SD_DEG = 6.0
_HEAD_BONES = np.isin(BONE_NAMES, ("neck", "head"))
_MIN_HIDDEN_SD_DEG = 15.0  # Of a hidden limb.
_DOUBT_MARGIN_S = 0.3  # A limb is tracked poorly from this long before it counts as hidden, until as long after.
_MIN_TIME_SD_S = 0.01  # Of the time alignment. At low frame rates it is a third of a frame.
_SPEED_WINDOW_S = 0.1
_MIN_LOST_S = 0.2  # Interpolation across a shorter gap is trusted.
# One camera takes an error in depth or in the ground's slope for a change of height: up to this fraction of the travel.
_MONOCULAR_HEIGHT_DRIFT = 0.2

_LEG_BONES = np.char.endswith(BONE_PARTS, "leg")
_SIDE_ON_WIDTH = 0.4  # Of the shoulders, in trunk lengths. From the front it is about 0.7.
_MAX_CONFUSED_FRACTION = 1 / 3  # Of the frames. More than this is a performance on the other leg.

# For each bone, the joint angle whose SD describes it.
_ANGLE_OF_BONE = dict.fromkeys(("lower_back", "upper_back"), "trunk_flexion")
_ANGLE_OF_BONE |= dict.fromkeys(("neck", "head"), "neck_flexion")
for _side in SIDES:
    _ANGLE_OF_BONE |= {
        f"{_side}_collarbone": "pelvis_rotation",
        f"{_side}_upper_arm": f"{_side}_shoulder_elevation",
        f"{_side}_forearm": f"{_side}_elbow_flexion",
        f"{_side}_hip": "pelvis_rotation",
        f"{_side}_thigh": f"{_side}_hip_flexion",
        f"{_side}_shin": f"{_side}_knee_flexion",
    }
# A joint angle has the errors of two bones. The pelvis's rotation has those of one line across the body.
_BONES_IN_ANGLE = [1 if _ANGLE_OF_BONE[bone] == "pelvis_rotation" else 2 for bone in BONE_NAMES]


@dataclass(frozen=True, eq=False)
class BoneSamples:
    """One performer's bones at N times.

    Attributes:
        directions: (N, 16, 3) unit vectors; zero where unseen.
        sd: (N, 16) degrees, including how far a moving bone turns within the uncertainty of the time alignment.
        heights: (N,) of the hips, in thigh lengths; NaN if unknown.
        height_drift: (N, 2) a path whose distance between two frames is the error that travel adds to their rise.
        hidden: (N, 16) whether the bone is occluded, so that its direction is inferred.
        side_on: (N,) whether the only camera sees the body from the side.
    """

    directions: np.ndarray
    sd: np.ndarray
    heights: np.ndarray
    height_drift: np.ndarray
    hidden: np.ndarray
    side_on: np.ndarray


@dataclass(frozen=True, eq=False)
class BoneMeasurement:
    """A motion's bones, with the trunk and head defined alike for every source of motion.

    Attributes:
        sd: (T, 16) the SD of each bone's direction in degrees, with a row for each row of `motion`.
        side_on: (T,) as in `BoneSamples`.
        monocular: whether the motion is from one camera.
    """

    motion: Motion
    bones: BoneDirections
    sd: np.ndarray
    side_on: np.ndarray
    monocular: bool = False

    @classmethod
    def from_motion(cls, motion: Motion, sd: float = MOTION_FILE_SD_DEG) -> "BoneMeasurement":
        bones, rows = BoneDirections.from_motion(_with_standard_spine(motion)), len(motion.times)
        return cls(motion, bones, np.full((rows, len(BONE_NAMES)), sd), np.zeros(rows, bool))

    @classmethod
    def from_person(cls, person: Person) -> "BoneMeasurement":
        """Takes the SDs from the person's joint angles, where those have them."""
        views, angles = [keypoints for keypoints in person.views if len(keypoints.frames)], person.angles
        result = cls.from_motion(person.motion, VIDEO_SD_DEG if views else MOTION_FILE_SD_DEG)
        if angles is not None and angles.sd is not None:
            columns = [angles.names.index(_ANGLE_OF_BONE[bone]) for bone in BONE_NAMES]
            sd = angles.sd[:, columns] / np.sqrt(_BONES_IN_ANGLE)
            result = replace(result, sd=np.where(np.isnan(sd), result.sd, sd))
        if len(views) == 1:
            side_on = _is_side_on(views[0])[nearest_rows(person.motion.times, views[0].times)]
            result = replace(result, side_on=side_on, monocular=True)
        return result

    def at(self, times: np.ndarray, mirrored: bool = False) -> BoneSamples:
        bones, order = (self.bones.mirror(), MIRROR_ORDER) if mirrored else (self.bones, slice(None))
        rows, doubtful = nearest_rows(times, self.motion.times), hidden_bones(self.motion, times, _DOUBT_MARGIN_S)
        sd = np.hypot(np.maximum(self.sd[rows], _MIN_HIDDEN_SD_DEG * doubtful), _HEAD_DEFINITION_SD_DEG * _HEAD_BONES)
        before, after = (bones.at(times + sign * _SPEED_WINDOW_S / 2) for sign in (-1, 1))
        speeds = np.nan_to_num(angular_deviation(before, after)) / _SPEED_WINDOW_S
        time_sd = max(frame_period(self.motion.times) / 3, _MIN_TIME_SD_S)
        hidden = hidden_bones(self.motion, times)[:, order]
        hips = np.stack([np.interp(times, self.motion.times, axis) for axis in _hip_path(self.motion).T], axis=1)
        drift = hips[:, :2] * _MONOCULAR_HEIGHT_DRIFT * self.monocular
        sd = np.hypot(sd[:, order], speeds * time_sd)
        lost = _is_lost(self.motion)[rows]
        directions, heights = bones.at(times) * ~lost[:, None, None], np.where(lost, np.nan, hips[:, 2])
        return BoneSamples(directions, sd, heights, drift, hidden, self.side_on[rows])


def match_legs(attempt: BoneSamples, reference: BoneSamples) -> tuple[BoneSamples, np.ndarray]:
    """Exchanges the reference's legs where a tracker may have confused them, and the other labels clearly fit.

    One camera can confuse the legs when it sees them from the side, or when one hides the other.

    Returns:
        The reference, and (N,) where its legs were exchanged.
    """
    order = np.where(_LEG_BONES, MIRROR_ORDER, np.arange(len(BONE_NAMES)))
    plain, crossed = (
        angular_deviation(attempt.directions, directions)[:, _LEG_BONES].mean(axis=1)
        for directions in (reference.directions, reference.directions[:, order])
    )
    ambiguous = attempt.side_on | reference.side_on | (attempt.hidden | reference.hidden)[:, _LEG_BONES].any(axis=1)
    exchanged = ambiguous & (plain > 2 * crossed)
    if exchanged.mean() > _MAX_CONFUSED_FRACTION:
        return reference, np.zeros_like(exchanged)
    rows, columns = np.arange(len(plain))[:, None], np.where(exchanged[:, None], order, np.arange(len(order)))
    fields = {name: getattr(reference, name)[rows, columns] for name in ("directions", "sd", "hidden")}
    return replace(reference, **fields), exchanged


def _is_lost(motion: Motion) -> np.ndarray:
    """(T,) whether the whole body is interpolated across a gap in tracking that is long enough to hide a movement.

    A longer stretch of filled joints is no gap: it is estimated from one camera of several.
    """
    lost = ~(motion.states == State.MEASURED).any(axis=1)
    if motion.sensed is not None:
        lost &= ~motion.sensed.any(axis=1)
    for run in true_runs(lost.copy()):
        lost[run] = _MIN_LOST_S < np.ptp(motion.times[run]) < MAX_FILLED_GAP_S
    return lost


def _hip_path(motion: Motion) -> np.ndarray:
    """(T, 3) in thigh lengths. It is unknown if the camera moves, or no thigh is seen."""
    hips, knees = (motion.positions[:, BODY.indices(both_sides(joint))] for joint in ("hip", "knee"))
    thighs = np.linalg.norm(hips - knees, axis=-1)
    if motion.origin != "world" or not (thighs > 0).any():
        return np.full((len(hips), 3), np.nan)
    return hips.mean(axis=1) / np.median(thighs[thighs > 0])


def _is_side_on(keypoints: Keypoints) -> np.ndarray:
    """(T,) whether the shoulders look narrow in the image, relative to the trunk's length."""
    if not set(TORSO_JOINTS) <= set(keypoints.skeleton.joints):
        return np.zeros(len(keypoints.frames), bool)
    shoulders, hips = (keypoints.points[:, keypoints.skeleton.indices(both_sides(j))] for j in ("shoulder", "hip"))
    width = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=-1)
    return width < _SIDE_ON_WIDTH * np.linalg.norm((shoulders - hips).mean(axis=1), axis=-1)


def _with_standard_spine(motion: Motion) -> Motion:
    """Puts the spine's joints on straight lines from the hips' midpoint through the shoulders' to the head.

    Marker sets, animation rigs and video each place those joints differently, by tens of degrees, whatever the pose.
    """
    positions = motion.positions.copy()
    hips, shoulders = (positions[:, BODY.indices(both_sides(joint))].mean(axis=1) for joint in ("hip", "shoulder"))
    head = positions[:, BODY.index("head")]
    standard = np.stack([hips, (hips + shoulders) / 2, shoulders, (shoulders + head) / 2], axis=1)
    joints = BODY.indices(("pelvis", "spine", "thorax", "neck"))
    positions[:, joints] = np.where(np.isnan(standard), positions[:, joints], standard)
    return replace(motion, positions=positions)
