import numpy as np

from kinetrace.evaluate.estimates3d import MATCH_THRESHOLD_M, PoseEstimate3D, ReferenceFrame, mean_errors
from kinetrace.evaluate.metrics.aggregation import average_precision, finite_metrics
from kinetrace.evaluate.result import MetricValues
from kinetrace.evaluate.sets3d.dataset import Sequence3D


class VoxelPoseScorer:
    """VoxelPose's measures of everyone in the set's world, in which a false person costs too."""

    METHOD = (
        "absolute, as VoxelPose: each prediction, by score, claims its nearest labelled person if its MPJPE is under "
        "the millimetres in the name"
    )

    def __init__(self) -> None:
        self._matches: list[np.ndarray] = []  # rows of score, error in mm, and the labelled pose that is claimed
        self._label_count, self._next_label_id = 0, 0

    def add(self, people: list[Sequence3D], estimates: list[PoseEstimate3D]) -> None:
        """The people of one shot, and estimates in its camera's axes."""
        truths = [PoseEstimate3D(p.skeleton.joints, p.frames, p.positions, ReferenceFrame.ABSOLUTE) for p in people]
        frames = np.unique(np.concatenate([person.frames[person.counted] for person in people]))
        poses = [truth.at(frames) for truth in truths]
        for estimate in estimates:
            errors = np.array([mean_errors(estimate, frames, pose, truths[0].joints) for pose in poses])
            errors = 1000 * np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
            scores = np.ones(len(frames)) if estimate.scores is None else estimate.at(frames, estimate.scores)
            claimed = self._next_label_id + errors.argmin(axis=0) * len(frames) + np.arange(len(frames))
            claims = np.column_stack([scores, errors.min(axis=0), claimed])
            self._matches.append(claims[~np.isnan(estimate.at(frames)).all(axis=(1, 2))])
        self._label_count += sum(int(person.counted.sum()) for person in people)
        self._next_label_id += len(people) * len(frames)

    def metrics(self) -> MetricValues:
        if not self._matches:
            return {}
        claims = np.concatenate(self._matches)
        scores, errors, claimed = claims[np.argsort(-claims[:, 0], kind="stable")].T

        def hits(millimetres: float) -> np.ndarray:
            near = np.flatnonzero(errors < millimetres)
            return np.isin(np.arange(len(errors)), near[np.unique(claimed[near], return_index=True)[1]])

        found = hits(1000 * MATCH_THRESHOLD_M)
        figures = {f"ap{mm}": average_precision(scores, hits(mm), self._label_count) for mm in range(25, 151, 25)}
        error = errors[found].mean() if found.any() else np.nan
        return finite_metrics(figures | {"recall500": 100 * found.sum() / self._label_count, "mpjpe500_mm": error})
