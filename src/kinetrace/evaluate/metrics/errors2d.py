"""Accuracy of 2D keypoints and boxes."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kinetrace.core import extras, geometry
from kinetrace.core.geometry import xywh_to_xyxy
from kinetrace.core.skeleton import COCO_JOINTS, Skeleton

# How far people's labels of a joint scatter, in the square root of a body's area. The last two are CrowdPose's.
_COCO_SIGMAS = (0.026, *np.repeat([0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], 2).tolist())
OKS_SIGMAS = dict(zip(COCO_JOINTS, _COCO_SIGMAS, strict=True)) | {"head_top": 0.079, "neck": 0.079}


def torso_diameters(truth: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(N,) pixels from the left shoulder to the right hip of (N, J, 2) labels."""
    shoulder, hip = skeleton.indices(("left_shoulder", "right_hip"))
    return np.linalg.norm(truth[:, shoulder] - truth[:, hip], axis=-1)


def keypoint_distances(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(...) between (..., 2) points: NaN where there is no truth, and infinite where there is no prediction."""
    apart = np.linalg.norm(predicted - truth, axis=-1)
    return np.where(np.isnan(apart) & ~np.isnan(truth).any(axis=-1), np.inf, apart)


def pck(predicted: np.ndarray, truth: np.ndarray, sizes: np.ndarray, threshold: float = 0.2) -> float:
    """The share of (N, J, 2) labelled joints within `threshold` of their (N,) sizes.

    NaN truth is skipped, and a NaN prediction is a miss.
    """
    apart = keypoint_distances(predicted, truth)
    return float((apart <= threshold * sizes[:, None])[~np.isnan(apart)].mean())


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(A, B) intersection over union of (A, 4) and (B, 4) boxes: left, top, width, height."""
    return geometry.iou(xywh_to_xyxy(first)[:, None], xywh_to_xyxy(second))


def coco_summary(
    truth: Path | dict[str, Any],
    results: list[dict[str, Any]],
    kind: Literal["keypoints", "bbox"],
    joints: Sequence[str] = COCO_JOINTS,
) -> np.ndarray:
    """The 10 or 12 figures that COCO's evaluator prints, 0 to 1, or -1 with no such labels. Needs the `eval` extra."""
    extras.require("eval", "This evaluation")
    import faster_coco_eval as library

    with contextlib.redirect_stdout(io.StringIO()):
        labels = library.COCO(str(truth) if isinstance(truth, Path) else truth)
        found = labels.loadRes(results) if results else library.COCO({**labels.dataset, "annotations": []})
        evaluation = library.COCOeval_faster(
            labels, found, kind, kpt_oks_sigmas=[OKS_SIGMAS[joint] for joint in joints]
        )
        evaluation.run()
    return np.array(evaluation.stats)


def to_coco_keypoints(points: np.ndarray) -> list[float]:
    """COCO's results have no missing joint, so one is put amid the others, where it leaves their box alone."""
    there = ~np.isnan(points).any(axis=1, keepdims=True)
    known = np.where(there, points, points.sum(axis=0, where=there) / max(there.sum(), 1))
    return np.column_stack([known, np.ones(len(points))]).ravel().tolist()
