"""Measures of each labelled person by themselves: PCK and its kin, PCP, and pixel error."""

import numpy as np

from kinetrace.core.skeleton import SIDES, Skeleton, both_sides
from kinetrace.evaluate.joints import chain_indices, select_joints
from kinetrace.evaluate.metrics.aggregation import MetricAccumulator, percent_within
from kinetrace.evaluate.metrics.errors2d import keypoint_distances, pairwise_iou, torso_diameters
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.sets2d.dataset import Dataset2D, LabelRole

MATCHING_NOTE = (
    "For PCK, PCP and pixel error, each labelled person takes the prediction whose joints overlap theirs most."
)
_PCK_VARIANTS = {
    "torso": ("pck_torso", 20),
    "box": ("pck_box", 20),
    "head": ("pckh", 50),
}  # hundredths of the normaliser
_NORMALISER_DESCRIPTIONS = {
    "torso": "the torso, from left shoulder to right hip",
    "box": "the longer side of the person's box",
    "head": "the head's size, which is 0.6 of its box's diagonal",
}
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
_PCP_PARTS = [*([f"{side}_{end}" for end in limb] for limb in _LIMBS for side in SIDES), ["neck", "head_top"]]
_PCP_PARTS += [["hips", "neck"]]


def describe_metrics(labelled: Dataset2D) -> dict[str, str]:
    """The set's own PCK comes first."""
    first, order = labelled.normaliser, dict.fromkeys([labelled.normaliser, *_PCK_VARIANTS])
    pcks = {
        _PCK_VARIANTS[size][0]: f"within {_PCK_VARIANTS[size][1] / 100} of {_NORMALISER_DESCRIPTIONS[size]}"
        for size in order
    }
    return pcks | {
        "pck_torso": f"{pcks['pck_torso']}; this is PDJ too",
        "auc": f"the mean of {_PCK_VARIANTS[first][0]} from 0 to {_PCK_VARIANTS[first][1] / 100}, in steps of 0.01",
        "pcp": "of limbs have both ends within half their length; listed at the far joint",
        "pcp_loose": "the same, for the mean of the two ends",
        "error_px": "with no alignment; a missing joint costs the diagonal of the person's box",
        "coverage": "of the labelled joints have a prediction",
    }


def match_predictions(labelled: Dataset2D, found: PoseTable) -> np.ndarray:
    """(N, J, 2) the prediction for each label; NaN if there is none. Both have the same joints."""
    chosen, answering = np.full(len(labelled.labels), NO_ID), np.flatnonzero(found.label_rows != NO_ID)
    if len(answering):
        chosen[found.label_rows[answering]] = answering
    else:
        predicted, extents, true_extents = found.rows_by_image(), found.extents, labelled.labels.extents
        prominence = found.scores * extents[:, 2:].max(axis=1)
        for picture, rows in labelled.labels.rows_by_image().items():
            if (theirs := predicted.get(picture)) is None:
                continue
            if labelled.single_person:
                chosen[rows] = theirs[prominence[theirs].argmax()]
            else:
                overlap = pairwise_iou(_pad_boxes(true_extents[rows]), _pad_boxes(extents[theirs]))
                chosen[rows] = np.where(overlap.max(axis=1) > 0, theirs[overlap.argmax(axis=1)], NO_ID)
    return np.concatenate([found.visible_points, np.full((1, len(found.joints), 2), np.nan)])[chosen]


def accumulate_metrics(labelled: Dataset2D, answers: np.ndarray, joints: tuple[str, ...]) -> MetricAccumulator:
    """`answers` has these joints. Sizes come from all that are labelled."""
    labels = labelled.labels
    truth, sides = select_joints(labels.points, labels.joints, joints), labels.boxes_or_extents[:, 2:]
    corners = ("left_shoulder", "right_hip")
    torsos = torso_diameters(select_joints(labels.points, labels.joints, corners), Skeleton(corners))
    sizes = {"torso": torsos, "box": sides.max(axis=1), "head": labelled.head_sizes}
    apart, values = keypoint_distances(answers, truth), {}
    for normaliser, (metric, most) in _PCK_VARIANTS.items():
        if (size := sizes[normaliser]) is not None:
            relative = apart / np.where(size > 0, size, np.nan)[:, None]
            values[metric] = percent_within(relative, np.array([most / 100]), inclusive=True)
            if normaliser == labelled.normaliser:
                values["auc"] = percent_within(relative, np.arange(most + 1) / 100, inclusive=True)
    values["pcp"], values["pcp_loose"] = _correct_parts(answers, truth, joints)
    values["error_px"] = np.where(np.isinf(apart), np.linalg.norm(sides, axis=1, keepdims=True), apart)
    values["coverage"] = np.where(np.isnan(apart), np.nan, 100.0 * np.isfinite(apart))
    return MetricAccumulator.from_values(values, labelled.has_role(LabelRole.PERSON, LabelRole.BOX_ONLY))


def _correct_parts(answers: np.ndarray, truth: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
    """(2, N, J) strict and loose, at each limb's far joint."""
    answers, truth = (
        np.hstack([points, select_joints(points, joints, both_sides("hip")).mean(axis=1, keepdims=True)])
        for points in (answers, truth)
    )
    parts = chain_indices(_PCP_PARTS, (*joints, "hips"), 2)
    lengths = np.linalg.norm(truth[:, parts[:, 0]] - truth[:, parts[:, 1]], axis=-1)
    ends, correct = keypoint_distances(answers, truth)[:, parts], np.full((2, len(truth), len(joints)), np.nan)
    for rule, off in zip(correct, (ends.max(axis=-1), ends.mean(axis=-1)), strict=True):
        rule[:, parts[:, 1]] = np.where(np.isnan(lengths), np.nan, 100.0 * (off <= lengths / 2))
    return correct


def _pad_boxes(boxes: np.ndarray) -> np.ndarray:
    """So that joints in a line, or one alone, still have an area."""
    return boxes + np.array([-1, -1, 2, 2])
