"""Measures of everyone in a picture or a clip, in which a false person costs too."""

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

_OKS_METHOD = "COCO's, by OKS against the label's area, of each picture's best 20"
_TALLEST_METHOD = "the same for the tallest labelled person, and the tallest box of at least half the best score"
_METHODS = {
    "oks": {"ap": f"{_OKS_METHOD}; mean over 0.5 to 0.95", "ar": "the recall of the same"},
    "aic": {"ap": "AI Challenger's: each label's best OKS against its box's area, over the larger number of people"},
    "posetrack": {
        "ap": "PoseTrack's, of each joint within half the head's size; mean of the joints",
        "mota": "of each joint within half the head's size; mean of the joints",
    },
    "mot": {"mota": "of boxes that overlap by half", "idf1": "of the same, with one identity for each throughout"}
    | dict.fromkeys(("misses", "false_positives", "switches"), "counted for mota"),
    "box": {"box_ap": "COCO's, of people's boxes; mean over overlaps of 0.5 to 0.95", "tallest_box_ap": _TALLEST_METHOD}
    | {f"{kind}_ar": f"the recall of {kind}_ap" for kind in ("box", "tallest_box")},
}
_VARIANTS = {  # of an AP or an AR
    "50": "at 0.5 alone",
    "75": "at 0.75 alone",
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
    """Of every measure here that a set with this protocol may get."""
    main = _METHODS.get(protocol or "", {}) | _METHODS["box"]
    return main | {name + end: f"{name}, {how}" for name in main for end, how in _VARIANTS.items()}


def oks_metrics(labelled: Dataset2D, found: PoseTable) -> MetricValues:
    """Of the joints whose scatter is known."""
    joints = tuple(joint for joint in found.joints if joint in OKS_SIGMAS)
    if not joints:
        return {}
    labels, found = labelled.labels.with_joints(joints), found.with_joints(joints)
    triples = np.nan_to_num(np.dstack([labels.points, 2 * labels.confidence])).reshape(len(labels), -1).tolist()
    counts = (labels.confidence.sum(axis=1) * ~labelled.has_role(LabelRole.BOX_ONLY)).astype(int).tolist()
    truth = [{"keypoints": values, "num_keypoints": count} for values, count in zip(triples, counts, strict=True)]
    results: list[dict[str, Any]] = [{"keypoints": to_coco_keypoints(points)} for points in found.points]
    if not np.isnan(found.boxes).any():  # COCO then takes a prediction's area from its box
        results = [entry | {"bbox": box} for entry, box in zip(results, found.boxes.tolist(), strict=True)]
    return _coco_metrics(labelled, truth, found, results, "keypoints", _OKS_STAT_INDICES)


def box_metrics(labelled: Dataset2D, found: PoseTable) -> MetricValues:
    """With everyone, and with the tallest-person rule of Nguyen et al. (2022)."""

    def figures(labelled: Dataset2D, found: PoseTable) -> MetricValues:
        results = [{"bbox": box} for box in found.boxes_or_extents.tolist()]
        return _coco_metrics(labelled, [{}] * len(labelled.labels), found, results, "bbox", _BOX_STAT_INDICES)

    people = labelled.take(labelled.has_role(LabelRole.PERSON, LabelRole.BOX_ONLY))
    best = np.full(len(labelled.images), -np.inf)
    np.maximum.at(best, found.image_indices, found.scores)
    sure = found.take(found.scores >= np.minimum(best, best / 2)[found.image_indices])
    tallest = figures(people.take(_tallest_rows(people.labels)), sure.take(_tallest_rows(sure)))
    return figures(labelled, found) | {f"tallest_{name}": value for name, value in tallest.items()}


def aic_metrics(labelled: Dataset2D, found: PoseTable) -> MetricValues:
    assert labelled.areas is not None
    truth, seen, best, people = labelled.labels.with_joints(found.joints).points, found.visible_points, [np.zeros(0)], 0
    spread = 2 * (2 * np.array([_AIC_SIGMAS[aic.JOINTS.index(joint)] for joint in found.joints])) ** 2
    for _, rows, theirs in _rows_by_image(labelled, found):
        apart = keypoint_distances(seen[theirs], truth[rows, None])
        likeness = np.exp(-(apart**2) / spread / (labelled.areas[rows, None, None] + 1))
        oks = np.nansum(likeness, axis=-1) / (~np.isnan(apart)).sum(axis=-1).clip(1)
        best.append(oks.max(axis=1, initial=0))
        people += max(len(rows), len(theirs))
    shares = (np.concatenate(best)[:, None] > np.linspace(0.5, 0.95, 10)).sum(axis=0) / people
    return finite_metrics({"ap": 100 * shares.mean(), "ap50": 100 * shares[0], "ap75": 100 * shares[5]})


def mot_metrics(labelled: Dataset2D, found: PoseTable) -> MetricValues:
    if (found.track_ids == NO_ID).any():
        return {}
    labels, boxes, clips = labelled.labels, found.boxes_or_extents, defaultdict[str, list[FrameDistances]](list)
    for picture, rows, theirs in _rows_by_image(labelled, found):
        apart = _iou_distances(labels.boxes[rows], boxes[theirs])
        clips[labelled.images[picture].clip].append((labels.track_ids[rows], found.track_ids[theirs], apart))
    return tracking_metrics(sum(map(tracking_counts, clips.values()), Counter[str]()))


def remove_distractors(labelled: Dataset2D, found: PoseTable) -> tuple[Dataset2D, PoseTable]:
    """MOTChallenge's first step: boxes that are not scored go, and so do predictions of reflections and the like."""
    distractors, kept, boxes = (
        labelled.has_role(LabelRole.DISTRACTOR),
        np.ones(len(found), bool),
        found.boxes_or_extents,
    )
    for _, rows, theirs in _rows_by_image(labelled, found):
        if distractors[rows].any():
            for row, column in match_closest(_iou_distances(labelled.labels.boxes[rows], boxes[theirs])):
                kept[theirs[column]] = not distractors[rows[row]]
    return labelled.take(labelled.has_role(LabelRole.PERSON)), found.take(kept)


def posetrack_metrics(labelled: Dataset2D, found: PoseTable) -> MetricTable:
    """Each joint's AP, and its tracking if the predictions have identities."""
    assert labelled.head_sizes is not None
    labels, found = (
        _mask_ignored_regions(labelled, poses) for poses in (labelled.labels.with_joints(found.joints), found)
    )
    truth, seen, hits = labels.visible_points, found.visible_points, np.zeros(found.confidence.shape, bool)
    clips = defaultdict[str, list[tuple[np.ndarray, np.ndarray, np.ndarray]]](list)
    for picture, rows, theirs in _rows_by_image(labelled, found):
        apart = keypoint_distances(seen[theirs], truth[rows, None]) / np.maximum(
            labelled.head_sizes[rows, None, None], 1e-9
        )
        near = apart <= 0.5
        clips[labelled.images[picture].clip].append((rows, theirs, np.where(near, apart, np.nan)))
        if near.any():  # each prediction offers itself to its best label, and each label takes its best offer
            share = near.sum(axis=-1) / (labels.confidence[rows] > 0).sum(axis=1, keepdims=True).clip(1)
            offers = share * (np.arange(len(rows))[:, None] == share.argmax(axis=0))
            for row in np.flatnonzero(offers.any(axis=1)):
                hits[theirs[offers[row].argmax()]] = near[row, offers[row].argmax()]
    table = {}
    for index, joint in enumerate(found.joints):
        there, given, counts = labels.confidence[:, index] > 0, found.confidence[:, index] > 0, Counter[str]()
        for frames in clips.values() if (found.track_ids != NO_ID).all() else ():
            counts += tracking_counts(
                (labels.track_ids[r[there[r]]], found.track_ids[t[given[t]]], apart[there[r]][:, given[t], index])
                for r, t, apart in frames[:-1]  # the makers' evaluator leaves out each clip's last labelled frame
            )
        precision = average_precision(found.confidence[given, index], hits[given, index], there.sum())
        tracking = {name: value for name, value in tracking_metrics(counts).items() if name in ("mota", "idf1")}
        table[joint] = finite_metrics({"ap": precision} | tracking)
    return table


def _rows_by_image(labelled: Dataset2D, found: PoseTable) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """In order, each picture with a label or a prediction, and the rows of each."""
    labels, predictions = labelled.labels.rows_by_image(), found.rows_by_image()
    for picture in sorted(labels.keys() | predictions.keys()):
        yield picture, labels.get(picture, _NO_ROWS), predictions.get(picture, _NO_ROWS)


def _coco_metrics(
    labelled: Dataset2D,
    truth: list[dict[str, Any]],
    found: PoseTable,
    results: list[dict[str, Any]],
    kind: Literal["keypoints", "bbox"],
    wanted: dict[str, int],
) -> MetricValues:
    """`truth` and `results` have what is particular to the kind, for each label and prediction."""
    labels, boxes, crowds = (
        labelled.labels,
        labelled.labels.boxes_or_extents,
        labelled.has_role(LabelRole.CROWD).astype(int),
    )
    areas = boxes[:, 2:].prod(axis=1) if labelled.areas is None else labelled.areas
    # COCO breaks ties of score by the order of the pictures' IDs.
    pictures = sorted(
        {*labels.image_indices.tolist(), *found.image_indices.tolist()}, key=lambda p: labelled.images[p].id
    )
    ids = {picture: number for number, picture in enumerate(pictures, start=1)}
    rows = zip(truth, labels.image_indices.tolist(), boxes.tolist(), areas.tolist(), crowds.tolist(), strict=True)
    annotations = [
        entry | {"id": number, "image_id": ids[picture], "category_id": 1, "bbox": box, "area": area, "iscrowd": crowd}
        for number, (entry, picture, box, area, crowd) in enumerate(rows, start=1)
    ]
    results = [
        entry | {"image_id": ids[picture], "category_id": 1, "score": score}
        for entry, picture, score in zip(results, found.image_indices.tolist(), found.scores.tolist(), strict=True)
    ]
    document = {"images": [{"id": n} for n in ids.values()], "categories": [{"id": 1, "name": "person"}]}
    joints = [joint for joint in found.joints if joint in OKS_SIGMAS]
    summary = coco_summary(document | {"annotations": annotations}, results, kind, joints)
    return {name: 100 * float(summary[at]) for name, at in wanted.items() if summary[at] >= 0}


def _tallest_rows(poses: PoseTable) -> np.ndarray:
    """The row of each picture's tallest box."""
    order = np.argsort(-poses.boxes_or_extents[:, 3], kind="stable")
    return order[np.unique(poses.image_indices[order], return_index=True)[1]]


def _iou_distances(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    apart = 1 - pairwise_iou(labels, predictions)
    return np.where(apart <= 0.5, apart, np.nan)


def _mask_ignored_regions(labelled: Dataset2D, poses: PoseTable) -> PoseTable:
    confidence = poses.confidence.copy()
    for picture, rows in poses.rows_by_image().items():
        for region in labelled.images[picture].ignored_regions:
            for row, joint in np.argwhere(confidence[rows] > 0):
                if cv2.pointPolygonTest(region, poses.points[rows[row], joint].tolist(), False) > 0:
                    confidence[rows[row], joint] = 0
    return replace(poses, confidence=confidence)
