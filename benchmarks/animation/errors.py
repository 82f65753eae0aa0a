"""Compares a retargeted character, as it is in the file, with the person's motion."""

import numpy as np

from kinetrace.core.geometry import unit_vector
from kinetrace.core.time_series import true_runs

_LIMBS = (("Arm", "ForeArm"), ("ForeArm", "Hand"), ("UpLeg", "Leg"), ("Leg", "Foot"))
LIMB_JOINTS = {"Arm": "shoulder", "ForeArm": "elbow", "Hand": "wrist", "UpLeg": "hip", "Leg": "knee", "Foot": "ankle"}
_MAX_PLANTED_SPEED_M_S = 0.05


def limb_errors_deg(path_of, motion):
    """(8, T) angles between the limbs of the person and of a character, whose bones have the (T, 3) `path_of`."""
    errors = []
    for side in ("Left", "Right"):
        for start, end in _LIMBS:
            ours = np.subtract(*(_joint(motion, f"{side.lower()}_{LIMB_JOINTS[bone]}") for bone in (end, start)))
            cosines = np.sum(unit_vector(ours) * unit_vector(path_of(side + end) - path_of(side + start)), axis=1)
            errors.append(np.degrees(np.arccos(cosines.clip(-1, 1))))
    return np.array(errors)


def planted_drifts_m(sole_paths, motion):
    """For each span in which the person's heel or toe is in contact and still, how far the character's moves in it.

    `sole_paths` has the (T, 3) left heel, left toe, right heel and right toe. The drift is the greatest distance
    between any two positions of a span.
    """
    drifts = []
    for index, (path, joint) in enumerate(zip(sole_paths, SOLE_JOINTS, strict=True)):
        speeds = np.linalg.norm(np.diff(_joint(motion, joint), axis=0), axis=1) / np.diff(motion.times)
        contact = motion.contacts[:, index // 2]
        for run in true_runs((speeds < _MAX_PLANTED_SPEED_M_S) & contact[1:] & contact[:-1]):
            span = path[run.start : run.stop + 1]
            drifts.append(np.linalg.norm(span - span[:, None], axis=-1).max())
    return np.array(drifts)


SOLE_JOINTS = ("left_heel", "left_toe", "right_heel", "right_toe")


def _joint(motion, name):
    return motion.positions[:, motion.skeleton.index(name)][:, [1, 2, 0]]
