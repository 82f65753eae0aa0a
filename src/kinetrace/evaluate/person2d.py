"""Measures of each labelled person by themselves: PCK and its kin, PCP, and pixel error."""

import numpy as np

from kinetrace.core.skeleton import SIDES, Skeleton, both_sides
from kinetrace.evaluate.joints import chains_among, picked
from kinetrace.evaluate.metrics2d import distances, overlaps, torso_diameters
from kinetrace.evaluate.poses2d import NOBODY, Poses
from kinetrace.evaluate.result import Tally, share_within
from kinetrace.evaluate.sets2d.labelled import LabelledSet, Role

MATCHING = "For PCK, PCP and pixel error, each labelled person takes the prediction whose joints overlap theirs most."
_PCKS = {"torso": ("pck_torso", 20), "box": ("pck_box", 20), "head": ("pckh", 50)}  # hundredths of the normaliser
_SIZES = {
    "torso": "the torso, from left shoulder to right hip",
    "box": "the longer side of the person's box",
    "head": "the head's size, which is 0.6 of its box's diagonal",
}
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
_PARTS = [*([f"{side}_{end}" for end in limb] for limb in _LIMBS for side in SIDES), ["neck", "head_top"]]
_PARTS += [["hips", "neck"]]


def methods(labelled: LabelledSet) -> dict[str, str]:
    """The set's own PCK comes first."""
    first, order = labelled.normaliser, dict.fromkeys([labelled.normaliser, *_PCKS])
    pcks = {_PCKS[size][0]: f"within {_PCKS[size][1] / 100} of {_SIZES[size]}" for size in order}
    return pcks | {
        "pck_torso": f"{pcks['pck_torso']}; this is PDJ too",
        "auc": f"the mean of {_PCKS[first][0]} from 0 to {_PCKS[first][1] / 100}, in steps of 0.01",
        "pcp": "of limbs have both ends within half their length; listed at the far joint",
        "pcp_loose": "the same, for the mean of the two ends",
        "error_px": "with no alignment; a missing joint costs the diagonal of the person's box",
        "coverage": "of the labelled joints have a prediction",
    }


def answers_to(labelled: LabelledSet, found: Poses) -> np.ndarray:
    """(N, J, 2) the prediction for each label; NaN if there is none. Both have the same joints."""
    chosen, answering = np.full(len(labelled.labels), NOBODY), np.flatnonzero(found.answers != NOBODY)
    if len(answering):
        chosen[found.answers[answering]] = answering
    else:
        predicted, extents, true_extents = found.by_picture(), found.extents, labelled.labels.extents
        prominence = found.scores * extents[:, 2:].max(axis=1)
        for picture, rows in labelled.labels.by_picture().items():
            if (theirs := predicted.get(picture)) is None:
                continue
            if labelled.alone:
                chosen[rows] = theirs[prominence[theirs].argmax()]
            else:
                overlap = overlaps(_padded(true_extents[rows]), _padded(extents[theirs]))
                chosen[rows] = np.where(overlap.max(axis=1) > 0, theirs[overlap.argmax(axis=1)], NOBODY)
    return np.concatenate([found.seen, np.full((1, len(found.joints), 2), np.nan)])[chosen]


def tally_of(labelled: LabelledSet, answers: np.ndarray, joints: tuple[str, ...]) -> Tally:
    """`answers` has these joints. Sizes come from all that are labelled."""
    labels = labelled.labels
    truth, sides = picked(labels.points, labels.joints, joints), labels.any_boxes[:, 2:]
    corners = ("left_shoulder", "right_hip")
    torsos = torso_diameters(picked(labels.points, labels.joints, corners), Skeleton(corners))
    sizes = {"torso": torsos, "box": sides.max(axis=1), "head": labelled.heads}
    apart, values = distances(answers, truth), {}
    for normaliser, (metric, most) in _PCKS.items():
        if (size := sizes[normaliser]) is not None:
            relative = apart / np.where(size > 0, size, np.nan)[:, None]
            values[metric] = share_within(relative, np.array([most / 100]), inclusive=True)
            if normaliser == labelled.normaliser:
                values["auc"] = share_within(relative, np.arange(most + 1) / 100, inclusive=True)
    values["pcp"], values["pcp_loose"] = _correct_parts(answers, truth, joints)
    values["error_px"] = np.where(np.isinf(apart), np.linalg.norm(sides, axis=1, keepdims=True), apart)
    values["coverage"] = np.where(np.isnan(apart), np.nan, 100.0 * np.isfinite(apart))
    return Tally.of(values, labelled.having(Role.PERSON, Role.UNPOSED))


def _correct_parts(answers: np.ndarray, truth: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
    """(2, N, J) strict and loose, at each limb's far joint."""
    answers, truth = (
        np.hstack([points, picked(points, joints, both_sides("hip")).mean(axis=1, keepdims=True)])
        for points in (answers, truth)
    )
    parts = chains_among(_PARTS, (*joints, "hips"), 2)
    lengths = np.linalg.norm(truth[:, parts[:, 0]] - truth[:, parts[:, 1]], axis=-1)
    ends, correct = distances(answers, truth)[:, parts], np.full((2, len(truth), len(joints)), np.nan)
    for rule, off in zip(correct, (ends.max(axis=-1), ends.mean(axis=-1)), strict=True):
        rule[:, parts[:, 1]] = np.where(np.isnan(lengths), np.nan, 100.0 * (off <= lengths / 2))
    return correct


def _padded(boxes: np.ndarray) -> np.ndarray:
    """So that joints in a line, or one alone, still have an area."""
    return boxes + np.array([-1, -1, 2, 2])
