"""Computes every 2D metric that a dataset's labels and the predictions allow."""

from dataclasses import replace

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.evaluate.joints import missing_joint_notes
from kinetrace.evaluate.metrics import multi_person2d, single_person2d
from kinetrace.evaluate.metrics.errors2d import OKS_SIGMAS
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.result import Evaluation, MetricTable, MetricValues
from kinetrace.evaluate.sets2d.dataset import Dataset2D, LabelRole

_JOINT_SYNONYMS = {"crown": "head_top", "upper_neck": "neck"}
_PROTOCOL_METRICS = {"oks": multi_person2d.oks_metrics, "aic": multi_person2d.aic_metrics}


def score_2d(
    dataset: Dataset2D, predictions: PoseTable, detections: PoseTable | None, split: str, measured: str
) -> Evaluation:
    """Scores predicted poses on a dataset.

    Args:
        detections: the bounding boxes to score, if not those of the poses.
        measured: a description of the model or results, for the report.
    """
    wanted = tuple(joint for joint in dataset.labels.joints if joint not in dataset.unscored_joints)
    renamed = {
        name: synonym
        for name, synonym in _JOINT_SYNONYMS.items()
        if name not in wanted and synonym not in predictions.joints
    }
    predictions = replace(predictions, joints=tuple(renamed.get(joint, joint) for joint in predictions.joints))
    joints = tuple(joint for joint in wanted if joint in predictions.joints or not len(predictions))
    preassigned = bool((predictions.label_rows != NO_ID).any())
    box_predictions = None
    if dataset.boxes_complete and not preassigned:
        box_predictions = predictions if detections is None else detections
    if not joints and box_predictions is None:
        raise InputError(f"{measured}: it has none of the joints of {dataset.title}: {', '.join(wanted)}.")
    notes = [*dataset.notes, *_notes(dataset, predictions, box_predictions, wanted, joints)]
    if dataset.protocol == "mot":
        people, predictions = multi_person2d.remove_distractors(dataset, predictions.fill_boxes())
        box_predictions = (
            predictions
            if detections is None
            else multi_person2d.remove_distractors(dataset, detections.fill_boxes())[1]
        )
        dataset = people
    elif box_predictions is not None:
        box_predictions = box_predictions.fill_boxes()
    predictions = predictions.with_joints(joints) if joints else predictions
    matched = single_person2d.match_predictions(dataset, predictions) if joints else None

    def score_images(image_mask: np.ndarray) -> tuple[MetricValues, MetricTable]:
        """Scores the images that the mask selects."""
        rows, poses = image_mask[dataset.labels.image_indices], predictions.take(image_mask[predictions.image_indices])
        boxes = None if box_predictions is None else box_predictions.take(image_mask[box_predictions.image_indices])
        return _compute_metrics(dataset.take(rows), poses, boxes, None if matched is None else matched[rows])

    actions = np.array([image.action for image in dataset.images])
    metrics, per_joint = score_images(np.ones(len(actions), bool))
    names = sorted(set(actions[dataset.labels.image_indices].tolist()) - {""})
    methods = multi_person2d.describe_metrics(dataset.protocol) | single_person2d.describe_metrics(dataset)
    matched_by_labels = joints and not (preassigned or dataset.single_person)
    return Evaluation(
        dataset=dataset.title,
        split=split,
        measured=measured,
        size={"pictures": len(actions), "people": int(dataset.has_role(LabelRole.PERSON).sum())},
        joints=joints,
        metrics=metrics,
        methods={name: text for name, text in methods.items() if name in metrics},
        ground_truth=(single_person2d.MATCHING_NOTE,) if matched_by_labels else (),
        per_joint=per_joint,
        per_action={name: score_images(actions == name)[0] for name in names},
        notes=tuple(notes),
    )


def _compute_metrics(
    dataset: Dataset2D, predictions: PoseTable, box_predictions: PoseTable | None, matched: np.ndarray | None
) -> tuple[MetricValues, MetricTable]:
    """Returns the overall and per-joint metrics, starting with the dataset's published metric.

    `matched` is the (N, J, 2) prediction for each label, or None if there are no joints to score.
    """
    metrics = multi_person2d.mot_metrics(dataset, predictions) if dataset.protocol == "mot" else {}
    table = MetricTable()
    if matched is not None:
        if dataset.protocol in _PROTOCOL_METRICS:
            metrics = _PROTOCOL_METRICS[dataset.protocol](dataset, predictions)
        if dataset.protocol == "posetrack":
            table = multi_person2d.posetrack_metrics(dataset, predictions)
            names = dict.fromkeys(name for row in table.values() for name in row)
            metrics = {name: float(np.mean([row[name] for row in table.values() if name in row])) for name in names}
        accumulator = single_person2d.accumulate_metrics(dataset, matched, predictions.joints)
        order = single_person2d.describe_metrics(dataset)

        def ordered(means: MetricValues) -> MetricValues:
            return {name: means[name] for name in order if name in means}

        metrics |= ordered(accumulator.means())
        table = {
            joint: table.get(joint, {}) | ordered(row)
            for joint, row in accumulator.per_joint(predictions.joints).items()
        }
    return metrics | ({} if box_predictions is None else multi_person2d.box_metrics(dataset, box_predictions)), table


def _notes(
    dataset: Dataset2D,
    predictions: PoseTable,
    box_predictions: PoseTable | None,
    wanted: tuple[str, ...],
    joints: tuple[str, ...],
) -> list[str]:
    notes = missing_joint_notes(wanted, joints) if joints else []
    if dataset.protocol == "oks" and (omitted := [joint for joint in joints if joint not in OKS_SIGMAS]):
        notes.append(f"AP and AR omit the joints that have no published OKS sigma: {', '.join(omitted)}.")
    if not len(predictions):
        notes.append("There are no predictions, so every labelled person counts as missed.")
    if dataset.single_person and joints and (np.bincount(predictions.image_indices) > 1).any():
        notes.append("Where an image has several predictions, the one with the greatest size times score is used.")
    if (
        box_predictions is not None
        and np.isnan((predictions if dataset.protocol == "mot" else box_predictions).boxes).any()
    ):
        notes.append(
            "The poses have no bounding boxes, so each was given one with a small margin around its keypoints."
        )
    if dataset.protocol in ("mot", "posetrack") and (predictions.track_ids == NO_ID).any():
        notes.append("The predictions have no track IDs, so tracking is not measured.")
    return notes
