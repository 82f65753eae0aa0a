"""Metrics of each labelled person's keypoints: PCK and its variants, PCP, and pixel error."""

import numpy as np

from kinetrace.core.skeleton import SIDES, Skeleton, both_sides
from kinetrace.evaluate.joints import chain_indices, select_joints
from kinetrace.evaluate.metrics.aggregation import MetricAccumulator, percent_within
from kinetrace.evaluate.metrics.errors2d import keypoint_distances, pairwise_iou, torso_diameters
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.sets2d.dataset import Dataset2D, LabelRole

MATCHING_NOTE = (
    "For PCK, PCP and pixel error, each labelled person is matched to the prediction that overlaps them most."
)
# For each normaliser, the metric's name and its threshold in per cent.
_PCK_VARIANTS = {"torso": ("pck_torso", 20), "box": ("pck_box", 20), "head": ("pckh", 50)}
_NORMALISER_DESCRIPTIONS = {
    "torso": "the torso, from left shoulder to right hip",
    "box": "the longer side of the person's box",
    "head": "the head size, which is 0.6 of the diagonal of the head box",
}
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
_PCP_PARTS = [*([f"{side}_{end}" for end in limb] for limb in _LIMBS for side in SIDES), ["neck", "head_top"]]
_PCP_PARTS += [["hips", "neck"]]


def describe_metrics(dataset: Dataset2D) -> dict[str, str]:
    """Returns a description of each metric, starting with the dataset's published PCK."""
    published, threshold = _PCK_VARIANTS[dataset.normaliser]
    order = dict.fromkeys([dataset.normaliser, *_PCK_VARIANTS])
    pcks = {
        _PCK_VARIANTS[size][0]: f"within {_PCK_VARIANTS[size][1] / 100} of {_NORMALISER_DESCRIPTIONS[size]}"
        for size in order
    }
    return pcks | {
        "pck_torso": f"{pcks['pck_torso']}; also known as PDJ",
        "auc": f"the mean of {published} from 0 to {threshold / 100}, in steps of 0.01",
        "pcp": "of limbs have both ends within half their length; listed under the distal joint",
        "pcp_loose": "the same, for the mean of the two ends",
        "error_px": "with no alignment; a missing joint costs the diagonal of the person's box",
        "coverage": "of the labelled joints have a prediction",
    }


def match_predictions(dataset: Dataset2D, predictions: PoseTable) -> np.ndarray:
    """Returns the (N, J, 2) prediction for each label, or NaN. Both tables must have the same joints."""
    chosen, assigned = np.full(len(dataset.labels), NO_ID), np.flatnonzero(predictions.label_rows != NO_ID)
    if len(assigned):
        chosen[predictions.label_rows[assigned]] = assigned
    else:
        rows_by_image, extents, true_extents = predictions.rows_by_image(), predictions.extents, dataset.labels.extents
        prominence = predictions.scores * extents[:, 2:].max(axis=1)
        for image, rows in dataset.labels.rows_by_image().items():
            if (candidates := rows_by_image.get(image)) is None:
                continue
            if dataset.single_person:
                chosen[rows] = candidates[prominence[candidates].argmax()]
            else:
                overlap = pairwise_iou(_pad_boxes(true_extents[rows]), _pad_boxes(extents[candidates]))
                chosen[rows] = np.where(overlap.max(axis=1) > 0, candidates[overlap.argmax(axis=1)], NO_ID)
    return np.concatenate([predictions.visible_points, np.full((1, len(predictions.joints), 2), np.nan)])[chosen]


def accumulate_metrics(dataset: Dataset2D, matched: np.ndarray, joints: tuple[str, ...]) -> MetricAccumulator:
    """Scores (N, J, 2) matched predictions of `joints`. The normalisers use all labelled joints."""
    labels = dataset.labels
    truth, sides = select_joints(labels.points, labels.joints, joints), labels.boxes_or_extents[:, 2:]
    torso_joints = ("left_shoulder", "right_hip")
    torsos = torso_diameters(select_joints(labels.points, labels.joints, torso_joints), Skeleton(torso_joints))
    sizes = {"torso": torsos, "box": sides.max(axis=1), "head": dataset.head_sizes}
    distances, values = keypoint_distances(matched, truth), {}
    for normaliser, (metric, threshold) in _PCK_VARIANTS.items():
        if (size := sizes[normaliser]) is not None:
            relative = distances / np.where(size > 0, size, np.nan)[:, None]
            values[metric] = percent_within(relative, np.array([threshold / 100]), inclusive=True)
            if normaliser == dataset.normaliser:
                values["auc"] = percent_within(relative, np.arange(threshold + 1) / 100, inclusive=True)
    values["pcp"], values["pcp_loose"] = _correct_parts(matched, truth, joints)
    values["error_px"] = np.where(np.isinf(distances), np.linalg.norm(sides, axis=1, keepdims=True), distances)
    values["coverage"] = np.where(np.isnan(distances), np.nan, 100.0 * np.isfinite(distances))
    return MetricAccumulator.from_values(values, dataset.has_role(LabelRole.PERSON, LabelRole.BOX_ONLY))


def _correct_parts(matched: np.ndarray, truth: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
    """Returns (2, N, J) strict and loose PCP in per cent, stored under each limb's distal joint."""
    matched, truth = (
        np.hstack([points, select_joints(points, joints, both_sides("hip")).mean(axis=1, keepdims=True)])
        for points in (matched, truth)
    )
    parts = chain_indices(_PCP_PARTS, (*joints, "hips"), 2)
    lengths = np.linalg.norm(truth[:, parts[:, 0]] - truth[:, parts[:, 1]], axis=-1)
    ends, correct = keypoint_distances(matched, truth)[:, parts], np.full((2, len(truth), len(joints)), np.nan)
    for rule, errors in zip(correct, (ends.max(axis=-1), ends.mean(axis=-1)), strict=True):
        rule[:, parts[:, 1]] = np.where(np.isnan(lengths), np.nan, 100.0 * (errors <= lengths / 2))
    return correct


def _pad_boxes(boxes: np.ndarray) -> np.ndarray:
    """Adds a pixel on each side, so that collinear keypoints or a single one still have an area."""
    return boxes + np.array([-1, -1, 2, 2])
