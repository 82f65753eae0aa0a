"""Accuracy of 2D keypoints."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import Skeleton


def torso_diameters(truth: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(N,) pixels from the left shoulder to the right hip of (N, J, 2) labels."""
    shoulder, hip = skeleton.indices(("left_shoulder", "right_hip"))
    return np.linalg.norm(truth[:, shoulder] - truth[:, hip], axis=-1)


def pck(predicted: np.ndarray, truth: np.ndarray, sizes: np.ndarray, threshold: float = 0.2) -> float:
    """The share of (N, J, 2) labelled joints within `threshold` of their (N,) sizes.

    NaN truth is skipped, and a NaN prediction is a miss.
    """
    hits = np.linalg.norm(predicted - truth, axis=-1) <= threshold * sizes[:, None]
    return float(hits[~np.isnan(truth).any(axis=-1)].mean())


def keypoint_ap(annotations: Path, detections: Sequence[tuple[int, np.ndarray, float]]) -> float:
    """COCO's AP, 0 to 1, of (image ID, (17, 2) pixels, score) detections. Needs the `eval` extra."""
    from faster_coco_eval import COCO, COCOeval_faster

    results = [
        {"image_id": image, "category_id": 1, "score": float(score), "keypoints": _triples(points)}
        for image, points, score in detections
    ]
    if not results:
        return 0.0
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(annotations))
        evaluation = COCOeval_faster(truth, truth.loadRes(results), "keypoints")
        evaluation.run()
    return float(evaluation.stats[0])


def _triples(points: np.ndarray) -> list[float]:
    """The format has no missing joint, so one is put amid the others, where it leaves their box alone."""
    known = np.where(np.isnan(points), np.nanmean(points, axis=0), points)
    return np.column_stack([known, np.ones(len(points))]).ravel().tolist()
