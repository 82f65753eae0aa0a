"""Removes each CMU subject's constant offsets at the knees and ankles, as a laboratory's static trial would.

CMU's skeletons were fitted with no such trial. Many subjects' knees never extend beyond 15° of flexion, and their flat
feet point up or down. A lifter that learned those would read a straight knee, seen from the front, as bent.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from kinetrace.core.geometry import rotation_from_vector, unit_vector
from kinetrace.core.skeleton import BODY, SIDES, STANDARD_JOINT_OFFSETS
from kinetrace.evaluate.cmu import RATE, CmuClip

_STRAIGHT_PERCENTILE, _STRAIGHT_KNEE_RAD, _MAX_KNEE_OFFSET_RAD = 3, 0.03, 0.44
_OFFSET_FADES_BY_RAD = 1.6  # a misplaced knee centre changes the angle least when the knee is deeply flexed
_MAX_STANCE_SPEED_M_S, _MAX_STANCE_ANKLE_HEIGHT_M, _MIN_STANCE_FRAMES = 0.15, 0.04, 10  # height above the clip's lowest
_FLAT_FOOT_PITCH_RAD = np.arctan2(STANDARD_JOINT_OFFSETS["toe"][2], STANDARD_JOINT_OFFSETS["toe"][0])


def calibrate_subjects(clips: list[CmuClip]) -> list[CmuClip]:
    """Returns the clips with each subject's straightest knee straight, and their planted feet flat."""
    by_subject = defaultdict(list)
    for clip in clips:
        by_subject[clip.name.partition("_")[0]].append(clip)
    calibrated = []
    for subject_clips in by_subject.values():
        positions = np.concatenate([clip.positions for clip in subject_clips])
        for side in SIDES:
            hip, knee, ankle, toe, heel = BODY.indices(f"{side}_{p}" for p in ("hip", "knee", "ankle", "toe", "heel"))
            thigh, shank = positions[:, knee] - positions[:, hip], positions[:, ankle] - positions[:, knee]
            flexion = np.linalg.norm(unit_vector(thigh) - unit_vector(shank), axis=-1)
            offset = np.percentile(flexion, _STRAIGHT_PERCENTILE) - _STRAIGHT_KNEE_RAD
            positions[:, knee] += straightening_shift(thigh, shank, np.clip(offset, 0, _MAX_KNEE_OFFSET_RAD))
            stance = np.concatenate([_in_stance(clip.positions[:, [ankle, toe]]) for clip in subject_clips])
            if stance.sum() >= _MIN_STANCE_FRAMES:
                foot = positions[:, [toe, heel]] - positions[:, ankle, None]
                pitch = np.median(np.arcsin(unit_vector(foot[stance, 0])[:, 2]))
                lateral = unit_vector(np.cross(foot[:, 0], foot[:, 1]))
                rotations = rotation_from_vector(lateral * (pitch - _FLAT_FOOT_PITCH_RAD))
                positions[:, [toe, heel]] = positions[:, ankle, None] + foot @ rotations.swapaxes(1, 2)
        pieces = np.split(positions, np.cumsum([len(clip.positions) for clip in subject_clips])[:-1])
        calibrated += [replace(clip, positions=piece) for clip, piece in zip(subject_clips, pieces, strict=True)]
    return calibrated


def straightening_shift(upper: np.ndarray, lower: np.ndarray, radians: np.ndarray) -> np.ndarray:
    """The (..., 3) move of the joint between two bones that reduces a slight flexion by `radians`, at most to zero."""
    upper_length, lower_length = (np.sqrt((bone * bone) @ np.ones((3, 1), bone.dtype)) for bone in (upper, lower))
    difference = upper / upper_length - lower / lower_length
    flexion = np.sqrt((difference * difference) @ np.ones((3, 1), upper.dtype)) + 1e-6  # radians, for small angles
    reduction = radians * np.maximum(1 - flexion / _OFFSET_FADES_BY_RAD, 0)
    return -difference * np.minimum(reduction / flexion, 1) * (upper_length / 2)


def _in_stance(foot: np.ndarray) -> np.ndarray:
    """(T,) whether an ankle and toe, as (T, 2, 3) metres, rest on the floor."""
    speed = np.linalg.norm(np.diff(foot, axis=0, prepend=foot[:1] + 1), axis=-1).max(axis=1) * RATE
    return (speed < _MAX_STANCE_SPEED_M_S) & (foot[:, 0, 2] < foot[:, 0, 2].min() + _MAX_STANCE_ANKLE_HEIGHT_M)
