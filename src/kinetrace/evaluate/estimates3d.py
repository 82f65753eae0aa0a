"""Predicted 3D poses, and their matching to the labelled people of a multi-person video."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.evaluate.joints import select_joints
from kinetrace.evaluate.metrics.errors3d import joint_errors
from kinetrace.evaluate.sets3d.dataset import Sequence3D, to_camera_frame

_MATCHED_JOINTS = ("thorax", *LIMB_JOINTS)
_MATCH_THRESHOLD_PX, MATCH_THRESHOLD_M = 40, 0.5  # The thresholds of MuPoTS and VoxelPose.
MATCHING_NOTE = (
    "In each frame, each labelled person is matched to the unassigned prediction with the most joints within "
    f"{_MATCH_THRESHOLD_PX} px or, in world coordinates, to the nearest one within {MATCH_THRESHOLD_M} m."
)


class ReferenceFrame(IntEnum):
    """The coordinate frame of a prediction. Each value also allows the metrics of the lower ones."""

    ARBITRARY = 0  # Unrelated to the camera, so only the shape can be scored.
    ROOT_RELATIVE = 1  # Aligned with the camera's axes, at an unknown distance.
    ABSOLUTE = 2


@dataclass(frozen=True, eq=False)
class PoseEstimate3D:
    """The predicted poses of one person, or of one slot in a per-frame list of people.

    Attributes:
        frames: (T,) ascending video frame numbers.
        positions: (T, J, 3) metres; NaN where there is no prediction.
        pixels: (T, J, 2) keypoints, used to match people to labels.
        scores: (T,) detection scores, for ranking.
    """

    joints: tuple[str, ...]
    frames: np.ndarray
    positions: np.ndarray
    reference: ReferenceFrame
    pixels: np.ndarray | None = None
    scores: np.ndarray | None = None

    def at(self, frames: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Returns the positions, or other per-frame `values`, at these frames; NaN where there is no prediction."""
        values = self.positions if values is None else values
        if np.array_equal(frames, self.frames):
            return values.astype(float)
        _, wanted, rows = np.intersect1d(frames, self.frames, assume_unique=True, return_indices=True)
        result = np.full((len(frames), *values.shape[1:]), np.nan)
        result[wanted] = values[rows]
        return result

    def to_camera(self, camera: Camera) -> "PoseEstimate3D":
        """Transforms the positions from world to camera coordinates."""
        return replace(self, positions=to_camera_frame(camera, self.positions))


def match_people(people: list[Sequence3D], estimates: list[PoseEstimate3D]) -> list[PoseEstimate3D | None]:
    """Builds an estimate for each labelled person of one video, by the rule in `MATCHING_NOTE`."""
    if not estimates:
        return [None] * len(people)
    assigned, matches = [np.zeros(len(estimate.frames), bool) for estimate in estimates], list[PoseEstimate3D | None]()
    for person in people:
        frames, truth, pixels = person.frames, person.positions, person.pixels
        similarity = np.array([_similarity(estimate, person, truth, pixels) for estimate in estimates])
        similarity *= [
            ~np.isin(frames, candidate.frames[used]) for candidate, used in zip(estimates, assigned, strict=True)
        ]
        best = np.where(similarity.max(axis=0) > 0, similarity.argmax(axis=0), -1)
        positions = np.full((len(frames), len(estimates[0].joints), 3), np.nan)
        for index in np.unique(best[best >= 0]):
            estimate, chosen = estimates[index], best == index
            positions[chosen] = estimate.at(frames[chosen])
            assigned[index] |= np.isin(estimate.frames, frames[chosen])
        matches.append(
            PoseEstimate3D(estimates[0].joints, frames, positions, min(candidate.reference for candidate in estimates))
        )
    return matches


def _similarity(estimate: PoseEstimate3D, person: Sequence3D, truth: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Returns the (T,) similarity of an estimate to a labelled person; 0 where they cannot match."""
    if estimate.pixels is None:
        return np.fmax(MATCH_THRESHOLD_M - mean_errors(estimate, person.frames, truth, person.skeleton.joints), 0)
    predicted = select_joints(estimate.at(person.frames, estimate.pixels), estimate.joints, _MATCHED_JOINTS)
    offsets = np.abs(predicted - select_joints(pixels, person.skeleton.joints, _MATCHED_JOINTS))
    return (offsets < _MATCH_THRESHOLD_PX).all(axis=-1).sum(axis=-1)


def mean_errors(estimate: PoseEstimate3D, frames: np.ndarray, truth: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
    """Returns the (T,) MPJPE in metres; NaN in frames with no ground truth or no prediction.

    A joint that is not predicted counts as the matching threshold.
    """
    shared = [joint for joint in joints if joint in estimate.joints]
    predicted = select_joints(estimate.at(frames), estimate.joints, shared)
    expected = select_joints(truth, joints, shared)
    errors, labelled = joint_errors(predicted, expected), ~np.isnan(expected[..., 0])
    counts = np.where(np.isnan(errors).all(axis=1), np.nan, labelled.sum(axis=1))
    return np.nan_to_num(errors, nan=MATCH_THRESHOLD_M).sum(axis=1, where=labelled) / counts
