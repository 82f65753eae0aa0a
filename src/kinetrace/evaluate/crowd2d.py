"""Measures of everyone in a picture or a clip, in which a false person costs too."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import cv2
import numpy as np

from kinetrace.evaluate.metrics2d import SIGMAS, as_triples, coco_summary, distances, overlaps
from kinetrace.evaluate.poses2d import NOBODY, Poses
from kinetrace.evaluate.result import Figures, Table, average_precision, known
from kinetrace.evaluate.sets2d import aic
from kinetrace.evaluate.sets2d.labelled import LabelledSet, Role
from kinetrace.evaluate.tracking import Frame, closest_pairs, tracking_counts, tracking_figures

_OKS = "COCO's, by OKS against the label's area, of each picture's best 20"
_TALLEST = "the same for the tallest labelled person, and the tallest box of at least half the best score"
_METHODS = {
    "oks": {"ap": f"{_OKS}; mean over 0.5 to 0.95", "ar": "the recall of the same"},
    "aic": {"ap": "AI Challenger's: each label's best OKS against its box's area, over the larger number of people"},
    "posetrack": {
        "ap": "PoseTrack's, of each joint within half the head's size; mean of the joints",
        "mota": "of each joint within half the head's size; mean of the joints",
    },
    "mot": {"mota": "of boxes that overlap by half", "idf1": "of the same, with one identity for each throughout"}
    | dict.fromkeys(("misses", "false_positives", "switches"), "counted for mota"),
    "box": {"box_ap": "COCO's, of people's boxes; mean over overlaps of 0.5 to 0.95", "tallest_box_ap": _TALLEST}
    | {f"{kind}_ar": f"the recall of {kind}_ap" for kind in ("box", "tallest_box")},
}
_VARIANTS = {  # of an AP or an AR
    "50": "at 0.5 alone",
    "75": "at 0.75 alone",
    "_medium": "of labels from 32 to 96 px square",
    "_large": "of labels over 96 px square",
}
_OKS_FIGURES = {"ap": 0, "ap50": 1, "ap75": 2, "ap_medium": 3, "ap_large": 4, "ar": 5, "ar50": 6, "ar75": 7}
_BOX_FIGURES = {"box_ap": 0, "box_ap50": 1, "box_ar": 8}
_AIC_SIGMAS = (
    *(0.01388152, 0.01515228, 0.01057665, 0.01417709, 0.01497891, 0.01402144, 0.03909642),
    *(0.03686941, 0.01981803, 0.03843971, 0.03412318, 0.02415081, 0.01291456, 0.01236173),
)
_NONE = np.zeros(0, int)


def methods(protocol: str | None) -> dict[str, str]:
    """Of every measure here that a set with this protocol may get."""
    main = _METHODS.get(protocol or "", {}) | _METHODS["box"]
    return main | {name + end: f"{name}, {how}" for name in main for end, how in _VARIANTS.items()}


def oks_figures(labelled: LabelledSet, found: Poses) -> Figures:
    """Of the joints whose scatter is known."""
    joints = tuple(joint for joint in found.joints if joint in SIGMAS)
    if not joints:
        return {}
    labels, found = labelled.labels.on(joints), found.on(joints)
    triples = np.nan_to_num(np.dstack([labels.points, 2 * labels.confidence])).reshape(len(labels), -1).tolist()
    counts = (labels.confidence.sum(axis=1) * ~labelled.having(Role.UNPOSED)).astype(int).tolist()
    truth = [{"keypoints": values, "num_keypoints": count} for values, count in zip(triples, counts, strict=True)]
    results: list[dict[str, Any]] = [{"keypoints": as_triples(points)} for points in found.points]
    if not np.isnan(found.boxes).any():  # COCO then takes a prediction's area from its box
        results = [entry | {"bbox": box} for entry, box in zip(results, found.boxes.tolist(), strict=True)]
    return _coco_figures(labelled, truth, found, results, "keypoints", _OKS_FIGURES)


def box_figures(labelled: LabelledSet, found: Poses) -> Figures:
    """With everyone, and with the tallest-person rule of Nguyen et al. (2022)."""

    def figures(labelled: LabelledSet, found: Poses) -> Figures:
        results = [{"bbox": box} for box in found.any_boxes.tolist()]
        return _coco_figures(labelled, [{}] * len(labelled.labels), found, results, "bbox", _BOX_FIGURES)

    people = labelled.take(labelled.having(Role.PERSON, Role.UNPOSED))
    best = np.full(len(labelled.pictures), -np.inf)
    np.maximum.at(best, found.pictures, found.scores)
    sure = found.take(found.scores >= np.minimum(best, best / 2)[found.pictures])
    tallest = figures(people.take(_tallest(people.labels)), sure.take(_tallest(sure)))
    return figures(labelled, found) | {f"tallest_{name}": value for name, value in tallest.items()}


def aic_figures(labelled: LabelledSet, found: Poses) -> Figures:
    assert labelled.areas is not None
    truth, seen, best, people = labelled.labels.on(found.joints).points, found.seen, [np.zeros(0)], 0
    spread = 2 * (2 * np.array([_AIC_SIGMAS[aic.JOINTS.index(joint)] for joint in found.joints])) ** 2
    for _, rows, theirs in _in_each_picture(labelled, found):
        apart = distances(seen[theirs], truth[rows, None])
        likeness = np.exp(-(apart**2) / spread / (labelled.areas[rows, None, None] + 1))
        oks = np.nansum(likeness, axis=-1) / (~np.isnan(apart)).sum(axis=-1).clip(1)
        best.append(oks.max(axis=1, initial=0))
        people += max(len(rows), len(theirs))
    shares = (np.concatenate(best)[:, None] > np.linspace(0.5, 0.95, 10)).sum(axis=0) / people
    return known({"ap": 100 * shares.mean(), "ap50": 100 * shares[0], "ap75": 100 * shares[5]})


def mot_figures(labelled: LabelledSet, found: Poses) -> Figures:
    if (found.tracks == NOBODY).any():
        return {}
    labels, boxes, clips = labelled.labels, found.any_boxes, defaultdict[str, list[Frame]](list)
    for picture, rows, theirs in _in_each_picture(labelled, found):
        apart = _box_distances(labels.boxes[rows], boxes[theirs])
        clips[labelled.pictures[picture].clip].append((labels.tracks[rows], found.tracks[theirs], apart))
    return tracking_figures(sum(map(tracking_counts, clips.values()), Counter[str]()))


def without_distractors(labelled: LabelledSet, found: Poses) -> tuple[LabelledSet, Poses]:
    """MOTChallenge's first step: boxes that are not scored go, and so do predictions of reflections and the like."""
    distractors, kept, boxes = labelled.having(Role.DISTRACTOR), np.ones(len(found), bool), found.any_boxes
    for _, rows, theirs in _in_each_picture(labelled, found):
        if distractors[rows].any():
            for row, column in closest_pairs(_box_distances(labelled.labels.boxes[rows], boxes[theirs])):
                kept[theirs[column]] = not distractors[rows[row]]
    return labelled.take(labelled.having(Role.PERSON)), found.take(kept)


def posetrack_table(labelled: LabelledSet, found: Poses) -> Table:
    """Each joint's AP, and its tracking if the predictions have identities."""
    assert labelled.heads is not None
    labels, found = (_outside_ignored(labelled, poses) for poses in (labelled.labels.on(found.joints), found))
    truth, seen, hits = labels.seen, found.seen, np.zeros(found.confidence.shape, bool)
    clips = defaultdict[str, list[tuple[np.ndarray, np.ndarray, np.ndarray]]](list)
    for picture, rows, theirs in _in_each_picture(labelled, found):
        apart = distances(seen[theirs], truth[rows, None]) / np.maximum(labelled.heads[rows, None, None], 1e-9)
        near = apart <= 0.5
        clips[labelled.pictures[picture].clip].append((rows, theirs, np.where(near, apart, np.nan)))
        if near.any():  # each prediction offers itself to its best label, and each label takes its best offer
            share = near.sum(axis=-1) / (labels.confidence[rows] > 0).sum(axis=1, keepdims=True).clip(1)
            offers = share * (np.arange(len(rows))[:, None] == share.argmax(axis=0))
            for row in np.flatnonzero(offers.any(axis=1)):
                hits[theirs[offers[row].argmax()]] = near[row, offers[row].argmax()]
    table = {}
    for index, joint in enumerate(found.joints):
        there, given, counts = labels.confidence[:, index] > 0, found.confidence[:, index] > 0, Counter[str]()
        for frames in clips.values() if (found.tracks != NOBODY).all() else ():
            counts += tracking_counts(
                (labels.tracks[r[there[r]]], found.tracks[t[given[t]]], apart[there[r]][:, given[t], index])
                for r, t, apart in frames[:-1]  # the makers' evaluator leaves out each clip's last labelled frame
            )
        precision = average_precision(found.confidence[given, index], hits[given, index], there.sum())
        tracking = {name: value for name, value in tracking_figures(counts).items() if name in ("mota", "idf1")}
        table[joint] = known({"ap": precision} | tracking)
    return table


def _in_each_picture(labelled: LabelledSet, found: Poses) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """In order, each picture with a label or a prediction, and the rows of each."""
    labels, predictions = labelled.labels.by_picture(), found.by_picture()
    for picture in sorted(labels.keys() | predictions.keys()):
        yield picture, labels.get(picture, _NONE), predictions.get(picture, _NONE)


def _coco_figures(
    labelled: LabelledSet,
    truth: list[dict[str, Any]],
    found: Poses,
    results: list[dict[str, Any]],
    kind: Literal["keypoints", "bbox"],
    wanted: dict[str, int],
) -> Figures:
    """`truth` and `results` have what is particular to the kind, for each label and prediction."""
    labels, boxes, crowds = labelled.labels, labelled.labels.any_boxes, labelled.having(Role.CROWD).astype(int)
    areas = boxes[:, 2:].prod(axis=1) if labelled.areas is None else labelled.areas
    # COCO breaks ties of score by the order of the pictures' IDs.
    pictures = sorted({*labels.pictures.tolist(), *found.pictures.tolist()}, key=lambda p: labelled.pictures[p].id)
    ids = {picture: number for number, picture in enumerate(pictures, start=1)}
    rows = zip(truth, labels.pictures.tolist(), boxes.tolist(), areas.tolist(), crowds.tolist(), strict=True)
    annotations = [
        entry | {"id": number, "image_id": ids[picture], "category_id": 1, "bbox": box, "area": area, "iscrowd": crowd}
        for number, (entry, picture, box, area, crowd) in enumerate(rows, start=1)
    ]
    results = [
        entry | {"image_id": ids[picture], "category_id": 1, "score": score}
        for entry, picture, score in zip(results, found.pictures.tolist(), found.scores.tolist(), strict=True)
    ]
    document = {"images": [{"id": n} for n in ids.values()], "categories": [{"id": 1, "name": "person"}]}
    joints = [joint for joint in found.joints if joint in SIGMAS]
    summary = coco_summary(document | {"annotations": annotations}, results, kind, joints)
    return {name: 100 * float(summary[at]) for name, at in wanted.items() if summary[at] >= 0}


def _tallest(poses: Poses) -> np.ndarray:
    """The row of each picture's tallest box."""
    order = np.argsort(-poses.any_boxes[:, 3], kind="stable")
    return order[np.unique(poses.pictures[order], return_index=True)[1]]


def _box_distances(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    apart = 1 - overlaps(labels, predictions)
    return np.where(apart <= 0.5, apart, np.nan)


def _outside_ignored(labelled: LabelledSet, poses: Poses) -> Poses:
    confidence = poses.confidence.copy()
    for picture, rows in poses.by_picture().items():
        for region in labelled.pictures[picture].ignored:
            for row, joint in np.argwhere(confidence[rows] > 0):
                if cv2.pointPolygonTest(region, poses.points[rows[row], joint].tolist(), False) > 0:
                    confidence[rows[row], joint] = 0
    return replace(poses, confidence=confidence)
