"""Metrics against known ground truth that `kinetrace eval` does not report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.geometry import nearest_rotation, vector_from_rotation
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import true_runs
from kinetrace.evaluate.metrics.errors2d import coco_summary, to_coco_keypoints


def keypoint_ap(annotations: Path, detections: Sequence[tuple[int, np.ndarray, float]]) -> float:
    """Returns COCO keypoint AP, from 0 to 1, of (image ID, (17, 2) pixels, score) detections."""
    results = [
        {"image_id": image, "category_id": 1, "score": float(score), "keypoints": to_coco_keypoints(points)}
        for image, points, score in detections
    ]
    return float(coco_summary(annotations, results, "keypoints")[0])


def camera_rotation_errors(estimated: Sequence[Camera], true: Sequence[Camera]) -> np.ndarray:
    """Returns the (C,) rotation errors in degrees, after aligning the two world frames."""
    estimated_rotations, true_rotations = (np.array([camera.rotation for camera in rig]) for rig in (estimated, true))
    alignment = nearest_rotation((estimated_rotations.swapaxes(1, 2) @ true_rotations).sum(axis=0))
    return np.degrees(
        np.linalg.norm(vector_from_rotation(estimated_rotations @ alignment @ true_rotations.swapaxes(1, 2)), axis=1)
    )


_MAX_CONTACT_SPEED_M_S, _MAX_CONTACT_HEIGHT_M = 0.25, 0.08  # m/s and m: a true contact is slower and lower


def distance_travelled(pelvis: np.ndarray, times: np.ndarray, every_s: float = 0.5) -> float:
    """Returns the horizontal length in metres of a (T, 3) path, sampled coarsely to ignore sway and jitter."""
    marks = np.linspace(times[0], times[-1], max(2, round((times[-1] - times[0]) / every_s) + 1))
    path = np.column_stack([np.interp(marks, times, pelvis[:, axis]) for axis in (0, 1)])
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())


def excess_foot_drift(estimated: np.ndarray, truth: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Returns, for each true heel or toe contact, how much further the estimate slides, in metres.

    Both motions are (T, J, 3) of `BODY`. A contact lasts at least 0.1 s, and its slide is the largest horizontal
    distance from its starting point.
    """
    excess = []
    for joint in BODY.indices(both_sides("heel", "toe")):
        speed = np.linalg.norm(np.gradient(truth[:, joint], times, axis=0), axis=1)
        in_contact = (speed < _MAX_CONTACT_SPEED_M_S) & (truth[:, joint, 2] < _MAX_CONTACT_HEIGHT_M)
        for run in true_runs(in_contact):
            if np.ptp(times[run]) >= 0.099:
                estimated_slide, true_slide = (
                    np.linalg.norm(p[run, joint, :2] - p[run.start, joint, :2], axis=1) for p in (estimated, truth)
                )
                excess.append(max(0.0, estimated_slide.max() - true_slide.max()))
    return np.array(excess)
