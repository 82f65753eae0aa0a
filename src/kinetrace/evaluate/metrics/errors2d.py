"""Basic error functions for 2D keypoints and bounding boxes, and a wrapper of COCO's evaluator."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kinetrace.core import extras, geometry
from kinetrace.core.geometry import xywh_to_xyxy
from kinetrace.core.skeleton import COCO_JOINTS, Skeleton

# OKS sigmas: the spread of each joint's labels, relative to sqrt(area). The last two are from CrowdPose.
_COCO_SIGMAS = (0.026, *np.repeat([0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], 2).tolist())
OKS_SIGMAS = dict(zip(COCO_JOINTS, _COCO_SIGMAS, strict=True)) | {"head_top": 0.079, "neck": 0.079}


def torso_diameters(truth: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Returns the (N,) distances in pixels from the left shoulder to the right hip of (N, J, 2) labels."""
    shoulder, hip = skeleton.indices(("left_shoulder", "right_hip"))
    return np.linalg.norm(truth[:, shoulder] - truth[:, hip], axis=-1)


def keypoint_distances(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Returns distances between (..., 2) points: NaN with no label, and infinity with no prediction."""
    distances = np.linalg.norm(predicted - truth, axis=-1)
    return np.where(np.isnan(distances) & ~np.isnan(truth).any(axis=-1), np.inf, distances)


def pck(predicted: np.ndarray, truth: np.ndarray, sizes: np.ndarray, threshold: float = 0.2) -> float:
    """Returns the fraction of (N, J, 2) labelled joints predicted within `threshold` times their (N,) `sizes`.

    NaN labels are skipped, and a NaN prediction is a miss.
    """
    distances = keypoint_distances(predicted, truth)
    return float((distances <= threshold * sizes[:, None])[~np.isnan(distances)].mean())


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the (A, B) IoU of (A, 4) and (B, 4) boxes, given as left, top, width and height."""
    return geometry.iou(xywh_to_xyxy(first)[:, None], xywh_to_xyxy(second))


def coco_summary(
    truth: Path | dict[str, Any],
    results: list[dict[str, Any]],
    kind: Literal["keypoints", "bbox"],
    joints: Sequence[str] = COCO_JOINTS,
) -> np.ndarray:
    """Runs COCO's evaluator, which needs the `eval` extra.

    Returns its 10 keypoint or 12 box statistics, each from 0 to 1, or -1 where no label is in that category.
    """
    extras.require("eval", "This evaluation")
    import faster_coco_eval as library

    with contextlib.redirect_stdout(io.StringIO()):
        labels = library.COCO(str(truth) if isinstance(truth, Path) else truth)
        predictions = labels.loadRes(results) if results else library.COCO({**labels.dataset, "annotations": []})
        evaluation = library.COCOeval_faster(
            labels, predictions, kind, kpt_oks_sigmas=[OKS_SIGMAS[joint] for joint in joints]
        )
        evaluation.run()
    return np.array(evaluation.stats)


def to_coco_keypoints(points: np.ndarray) -> list[float]:
    """Flattens (J, 2) points into COCO's list of x, y and visibility.

    COCO results cannot have missing joints, so those are put at the centroid, which leaves the bounding box unchanged.
    """
    present = ~np.isnan(points).any(axis=1, keepdims=True)
    filled = np.where(present, points, points.sum(axis=0, where=present) / max(present.sum(), 1))
    return np.column_stack([filled, np.ones(len(points))]).ravel().tolist()
