"""VoxelPose's metrics for multi-person 3D pose estimation (Tu et al., 2020)."""

import numpy as np

from kinetrace.evaluate.estimates3d import MATCH_THRESHOLD_M, PoseEstimate3D, ReferenceFrame, mean_errors
from kinetrace.evaluate.metrics.aggregation import average_precision, finite_metrics
from kinetrace.evaluate.result import MetricValues
from kinetrace.evaluate.sets3d.dataset import Sequence3D


class VoxelPoseScorer:
    """Accumulates AP, recall and MPJPE in world coordinates. False positives lower the AP."""

    METHOD = (
        "absolute, as in VoxelPose: in order of score, each prediction is matched to the nearest labelled person "
        "if its MPJPE is under the threshold in the metric's name, in mm"
    )

    def __init__(self) -> None:
        self._matches: list[np.ndarray] = []  # Rows of score, error in mm, and ID of the nearest labelled pose.
        self._label_count, self._next_label_id = 0, 0

    def add(self, people: list[Sequence3D], estimates: list[PoseEstimate3D]) -> None:
        """Adds the labelled people of one video, and estimates in its camera's coordinates."""
        truths = [
            PoseEstimate3D(person.skeleton.joints, person.frames, person.positions, ReferenceFrame.ABSOLUTE)
            for person in people
        ]
        frames = np.unique(np.concatenate([person.frames[person.counted] for person in people]))
        poses = [truth.at(frames) for truth in truths]
        for estimate in estimates:
            errors = np.array([mean_errors(estimate, frames, pose, truths[0].joints) for pose in poses])
            errors = 1000 * np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
            scores = np.ones(len(frames)) if estimate.scores is None else estimate.at(frames, estimate.scores)
            label_ids = self._next_label_id + errors.argmin(axis=0) * len(frames) + np.arange(len(frames))
            matches = np.column_stack([scores, errors.min(axis=0), label_ids])
            self._matches.append(matches[~np.isnan(estimate.at(frames)).all(axis=(1, 2))])
        self._label_count += sum(int(person.counted.sum()) for person in people)
        self._next_label_id += len(people) * len(frames)

    def metrics(self) -> MetricValues:
        if not self._matches:
            return {}
        matches = np.concatenate(self._matches)
        scores, errors, label_ids = matches[np.argsort(-matches[:, 0], kind="stable")].T

        def hits(millimetres: float) -> np.ndarray:
            within = np.flatnonzero(errors < millimetres)
            return np.isin(np.arange(len(errors)), within[np.unique(label_ids[within], return_index=True)[1]])

        recalled = hits(1000 * MATCH_THRESHOLD_M)
        metrics = {f"ap{mm}": average_precision(scores, hits(mm), self._label_count) for mm in range(25, 151, 25)}
        error = errors[recalled].mean() if recalled.any() else np.nan
        return finite_metrics(metrics | {"recall500": 100 * recalled.sum() / self._label_count, "mpjpe500_mm": error})
