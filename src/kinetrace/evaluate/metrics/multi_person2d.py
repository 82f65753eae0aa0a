"""Multi-person 2D metrics, which also penalise false positives: keypoint AP, box AP and tracking."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import cv2
import numpy as np

from kinetrace.evaluate.metrics.aggregation import average_precision, finite_metrics
from kinetrace.evaluate.metrics.errors2d import (
    OKS_SIGMAS,
    coco_summary,
    keypoint_distances,
    pairwise_iou,
    to_coco_keypoints,
)
from kinetrace.evaluate.metrics.tracking import FrameDistances, match_closest, tracking_counts, tracking_metrics
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.result import MetricTable, MetricValues
from kinetrace.evaluate.sets2d import aic
from kinetrace.evaluate.sets2d.dataset import Dataset2D, LabelRole

_OKS_METHOD = "COCO keypoint AP, by OKS with the labelled area, for the top 20 predictions of each image"
_TALLEST_METHOD = "box AP of the tallest labelled person, against the tallest box with at least half the top score"
_METHODS = {
    "oks": {"ap": f"{_OKS_METHOD}; mean over 0.5 to 0.95", "ar": "the corresponding average recall"},
    "aic": {"ap": "AI Challenger AP: each label's best OKS by box area, divided by the larger count of people"},
    "posetrack": {
        "ap": "PoseTrack AP of each joint, within half the head size; mean over the joints",
        "mota": "of each joint, within half the head size; mean over the joints",
    },
    "mot": {
        "mota": "of boxes matched at an IoU of 0.5",
        "idf1": "of the same boxes, with identities matched once for each clip",
    }
    | dict.fromkeys(("misses", "false_positives", "switches"), "counted for mota"),
    "box": {
        "box_ap": "COCO box AP for people; mean over IoU thresholds of 0.5 to 0.95",
        "tallest_box_ap": _TALLEST_METHOD,
    }
    | {f"{kind}_ar": f"the recall of {kind}_ap" for kind in ("box", "tallest_box")},
}
_VARIANTS = {  # Suffixes of the names of AP and AR.
    "50": "at the threshold 0.5",
    "75": "at the threshold 0.75",
    "_medium": "of labels from 32 to 96 px square",
    "_large": "of labels over 96 px square",
}
_OKS_STAT_INDICES = {"ap": 0, "ap50": 1, "ap75": 2, "ap_medium": 3, "ap_large": 4, "ar": 5, "ar50": 6, "ar75": 7}
_BOX_STAT_INDICES = {"box_ap": 0, "box_ap50": 1, "box_ar": 8}
_AIC_SIGMAS = (
    *(0.01388152, 0.01515228, 0.01057665, 0.01417709, 0.01497891, 0.01402144, 0.03909642),
    *(0.03686941, 0.01981803, 0.03843971, 0.03412318, 0.02415081, 0.01291456, 0.01236173),
)
_NO_ROWS = np.zeros(0, int)


def describe_metrics(protocol: str | None) -> dict[str, str]:
    """Returns a description of every metric here that a dataset with this protocol can have."""
    main = _METHODS.get(protocol or "", {}) | _METHODS["box"]
    return main | {
        name + suffix: f"{name}, {description}" for name in main for suffix, description in _VARIANTS.items()
    }


def oks_metrics(dataset: Dataset2D, predictions: PoseTable) -> MetricValues:
    """Computes COCO keypoint AP and AR, on the joints that have a published OKS sigma."""
    joints = tuple(joint for joint in predictions.joints if joint in OKS_SIGMAS)
    if not joints:
        return {}
    labels, predictions = dataset.labels.with_joints(joints), predictions.with_joints(joints)
    triples = np.nan_to_num(np.dstack([labels.points, 2 * labels.confidence])).reshape(len(labels), -1).tolist()
    counts = (labels.confidence.sum(axis=1) * ~dataset.has_role(LabelRole.BOX_ONLY)).astype(int).tolist()
    truth = [{"keypoints": values, "num_keypoints": count} for values, count in zip(triples, counts, strict=True)]
    results: list[dict[str, Any]] = [{"keypoints": to_coco_keypoints(points)} for points in predictions.points]
    if not np.isnan(predictions.boxes).any():  # COCO's evaluator then takes a prediction's area from its box.
        results = [entry | {"bbox": box} for entry, box in zip(results, predictions.boxes.tolist(), strict=True)]
    return _coco_metrics(dataset, truth, predictions, results, "keypoints", _OKS_STAT_INDICES)


def box_metrics(dataset: Dataset2D, predictions: PoseTable) -> MetricValues:
    """Computes box AP for everyone, and under the tallest-person rule of Nguyen et al. (2022)."""

    def compute(dataset: Dataset2D, predictions: PoseTable) -> MetricValues:
        results = [{"bbox": box} for box in predictions.boxes_or_extents.tolist()]
        return _coco_metrics(dataset, [{}] * len(dataset.labels), predictions, results, "bbox", _BOX_STAT_INDICES)

    people = dataset.take(dataset.has_role(LabelRole.PERSON, LabelRole.BOX_ONLY))
    best = np.full(len(dataset.images), -np.inf)
    np.maximum.at(best, predictions.image_indices, predictions.scores)
    confident = predictions.take(predictions.scores >= np.minimum(best, best / 2)[predictions.image_indices])
    tallest = compute(people.take(_tallest_rows(people.labels)), confident.take(_tallest_rows(confident)))
    return compute(dataset, predictions) | {f"tallest_{name}": value for name, value in tallest.items()}


def aic_metrics(dataset: Dataset2D, predictions: PoseTable) -> MetricValues:
    """Computes AI Challenger's keypoint AP."""
    assert dataset.areas is not None
    truth = dataset.labels.with_joints(predictions.joints).points
    predicted = predictions.visible_points
    best = [np.zeros(0)]
    people = 0
    variances = 2 * (2 * np.array([_AIC_SIGMAS[aic.JOINTS.index(joint)] for joint in predictions.joints])) ** 2
    for _, rows, predicted_rows in _rows_by_image(dataset, predictions):
        distances = keypoint_distances(predicted[predicted_rows], truth[rows, None])
        similarity = np.exp(-(distances**2) / variances / (dataset.areas[rows, None, None] + 1))
        oks = np.nansum(similarity, axis=-1) / (~np.isnan(distances)).sum(axis=-1).clip(1)
        best.append(oks.max(axis=1, initial=0))
        people += max(len(rows), len(predicted_rows))
    fractions = (np.concatenate(best)[:, None] > np.linspace(0.5, 0.95, 10)).sum(axis=0) / people
    return finite_metrics({"ap": 100 * fractions.mean(), "ap50": 100 * fractions[0], "ap75": 100 * fractions[5]})


def mot_metrics(dataset: Dataset2D, predictions: PoseTable) -> MetricValues:
    """Computes MOTA and IDF1 of bounding boxes. The result is empty if a prediction has no track ID."""
    if (predictions.track_ids == NO_ID).any():
        return {}
    labels, boxes, clips = dataset.labels, predictions.boxes_or_extents, defaultdict[str, list[FrameDistances]](list)
    for image, rows, predicted_rows in _rows_by_image(dataset, predictions):
        distances = _iou_distances(labels.boxes[rows], boxes[predicted_rows])
        clips[dataset.images[image].clip].append(
            (labels.track_ids[rows], predictions.track_ids[predicted_rows], distances)
        )
    return tracking_metrics(sum(map(tracking_counts, clips.values()), Counter[str]()))


def remove_distractors(dataset: Dataset2D, predictions: PoseTable) -> tuple[Dataset2D, PoseTable]:
    """Applies MOTChallenge's preprocessing: drops ignored labels, and predictions of distractors."""
    distractors = dataset.has_role(LabelRole.DISTRACTOR)
    keep = np.ones(len(predictions), bool)
    boxes = predictions.boxes_or_extents
    for _, rows, predicted_rows in _rows_by_image(dataset, predictions):
        if distractors[rows].any():
            for row, column in match_closest(_iou_distances(dataset.labels.boxes[rows], boxes[predicted_rows])):
                keep[predicted_rows[column]] = not distractors[rows[row]]
    return dataset.take(dataset.has_role(LabelRole.PERSON)), predictions.take(keep)


def posetrack_metrics(dataset: Dataset2D, predictions: PoseTable) -> MetricTable:
    """Computes each joint's AP, and its MOTA and IDF1 if the predictions have track IDs."""
    assert dataset.head_sizes is not None
    labels, predictions = (
        _mask_ignored_regions(dataset, poses) for poses in (dataset.labels.with_joints(predictions.joints), predictions)
    )
    truth = labels.visible_points
    predicted = predictions.visible_points
    hits = np.zeros(predictions.confidence.shape, bool)
    clips = defaultdict[str, list[tuple[np.ndarray, np.ndarray, np.ndarray]]](list)
    for image, rows, predicted_rows in _rows_by_image(dataset, predictions):
        head_sizes = np.maximum(dataset.head_sizes[rows, None, None], 1e-9)
        distances = keypoint_distances(predicted[predicted_rows], truth[rows, None]) / head_sizes
        near = distances <= 0.5
        clips[dataset.images[image].clip].append((rows, predicted_rows, np.where(near, distances, np.nan)))
        if near.any():  # Each prediction proposes to its best label, and each label accepts its best proposal.
            fraction = near.sum(axis=-1) / (labels.confidence[rows] > 0).sum(axis=1, keepdims=True).clip(1)
            proposals = fraction * (np.arange(len(rows))[:, None] == fraction.argmax(axis=0))
            for row in np.flatnonzero(proposals.any(axis=1)):
                hits[predicted_rows[proposals[row].argmax()]] = near[row, proposals[row].argmax()]
    tracked_clips = list(clips.values()) if (predictions.track_ids != NO_ID).all() else []
    table = {}
    for index, joint in enumerate(predictions.joints):
        is_labelled, is_predicted = labels.confidence[:, index] > 0, predictions.confidence[:, index] > 0
        counts = Counter[str]()
        for frames in tracked_clips:
            joint_frames = []
            # The official evaluator omits each clip's last labelled frame.
            for rows, predicted_rows, distances in frames[:-1]:
                has_label, has_prediction = is_labelled[rows], is_predicted[predicted_rows]
                ids = labels.track_ids[rows[has_label]], predictions.track_ids[predicted_rows[has_prediction]]
                joint_frames.append((*ids, distances[has_label][:, has_prediction, index]))
            counts += tracking_counts(joint_frames)
        scores = predictions.confidence[is_predicted, index]
        precision = average_precision(scores, hits[is_predicted, index], is_labelled.sum())
        tracking = {name: value for name, value in tracking_metrics(counts).items() if name in ("mota", "idf1")}
        table[joint] = finite_metrics({"ap": precision} | tracking)
    return table


def _rows_by_image(dataset: Dataset2D, predictions: PoseTable) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yields, in order, each image that has a label or a prediction, with its rows in both tables."""
    label_rows, prediction_rows = dataset.labels.rows_by_image(), predictions.rows_by_image()
    for image in sorted(label_rows.keys() | prediction_rows.keys()):
        yield image, label_rows.get(image, _NO_ROWS), prediction_rows.get(image, _NO_ROWS)


def _coco_metrics(
    dataset: Dataset2D,
    truth: list[dict[str, Any]],
    predictions: PoseTable,
    results: list[dict[str, Any]],
    kind: Literal["keypoints", "bbox"],
    wanted: dict[str, int],
) -> MetricValues:
    """Runs COCO's evaluator. `truth` and `results` hold each row's fields that are specific to `kind`."""
    labels = dataset.labels
    boxes = dataset.labels.boxes_or_extents
    crowds = dataset.has_role(LabelRole.CROWD).astype(int)
    areas = boxes[:, 2:].prod(axis=1) if dataset.areas is None else dataset.areas
    # COCO's evaluator breaks ties of score by the order of the image IDs.
    images = sorted(
        {*labels.image_indices.tolist(), *predictions.image_indices.tolist()},
        key=lambda index: dataset.images[index].id,
    )
    ids = {image: number for number, image in enumerate(images, start=1)}
    rows = zip(truth, labels.image_indices.tolist(), boxes.tolist(), areas.tolist(), crowds.tolist(), strict=True)
    annotations = [
        entry | {"id": number, "image_id": ids[image], "category_id": 1, "bbox": box, "area": area, "iscrowd": crowd}
        for number, (entry, image, box, area, crowd) in enumerate(rows, start=1)
    ]
    results = [
        entry | {"image_id": ids[image], "category_id": 1, "score": score}
        for entry, image, score in zip(
            results, predictions.image_indices.tolist(), predictions.scores.tolist(), strict=True
        )
    ]
    document = {"images": [{"id": n} for n in ids.values()], "categories": [{"id": 1, "name": "person"}]}
    joints = [joint for joint in predictions.joints if joint in OKS_SIGMAS]
    summary = coco_summary(document | {"annotations": annotations}, results, kind, joints)
    return {name: 100 * float(summary[index]) for name, index in wanted.items() if summary[index] >= 0}


def _tallest_rows(poses: PoseTable) -> np.ndarray:
    """Returns the row of the tallest bounding box in each image."""
    order = np.argsort(-poses.boxes_or_extents[:, 3], kind="stable")
    return order[np.unique(poses.image_indices[order], return_index=True)[1]]


def _iou_distances(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Returns 1 - IoU for each pair of boxes, or NaN where the IoU is under 0.5."""
    distances = 1 - pairwise_iou(labels, predictions)
    return np.where(distances <= 0.5, distances, np.nan)


def _mask_ignored_regions(dataset: Dataset2D, poses: PoseTable) -> PoseTable:
    """Sets the confidence to 0 for keypoints inside their image's ignored regions."""
    confidence = poses.confidence.copy()
    for image, rows in poses.rows_by_image().items():
        for region in dataset.images[image].ignored_regions:
            for row, joint in np.argwhere(confidence[rows] > 0):
                if cv2.pointPolygonTest(region, poses.points[rows[row], joint].tolist(), False) > 0:
                    confidence[rows[row], joint] = 0
    return replace(poses, confidence=confidence)
