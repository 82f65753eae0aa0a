"""Predictions in 3D, and whom in a crowd each is a prediction of."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.evaluate.joints import select_joints
from kinetrace.evaluate.metrics.errors3d import joint_errors
from kinetrace.evaluate.sets3d.dataset import Sequence3D, to_camera_frame

_MATCHED_JOINTS = ("thorax", *LIMB_JOINTS)
_MATCH_THRESHOLD_PX, MATCH_THRESHOLD_M = 40, 0.5  # MuPoTS's and VoxelPose's
MATCHING_NOTE = (
    f"In each frame, each labelled person takes the free prediction with the most joints within {_MATCH_THRESHOLD_PX} px, "
    f"or, of predictions in the set's world, the nearest within {MATCH_THRESHOLD_M} m."
)


class ReferenceFrame(IntEnum):
    """How much is known of where a pose is. Each allows the measures of those before it."""

    ARBITRARY = 0  # in axes of its own
    ROOT_RELATIVE = 1  # in the camera's axes, at no known distance
    ABSOLUTE = 2


@dataclass(frozen=True, eq=False)
class PoseEstimate3D:
    """One person, or one slot of a list of people.

    Attributes:
        frames: (T,) of the video, rising.
        positions: (T, J, 3) metres; NaN where there is no prediction.
        pixels: (T, J, 2), to tell people apart by.
        scores: (T,) for ranking.
    """

    joints: tuple[str, ...]
    frames: np.ndarray
    positions: np.ndarray
    reference: ReferenceFrame
    pixels: np.ndarray | None = None
    scores: np.ndarray | None = None

    def at(self, frames: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Its positions, or other values of its rows, in these frames; NaN where it has no row."""
        values = self.positions if values is None else values
        if np.array_equal(frames, self.frames):
            return values.astype(float)
        _, wanted, rows = np.intersect1d(frames, self.frames, assume_unique=True, return_indices=True)
        result = np.full((len(frames), *values.shape[1:]), np.nan)
        result[wanted] = values[rows]
        return result

    def to_camera(self, camera: Camera) -> "PoseEstimate3D":
        """From the camera's world to its axes."""
        return replace(self, positions=to_camera_frame(camera, self.positions))


def match_people(people: list[Sequence3D], estimates: list[PoseEstimate3D]) -> list[PoseEstimate3D | None]:
    """For each labelled person of one shot, the rows that `MATCHING_NOTE` gives them."""
    if not estimates:
        return [None] * len(people)
    taken, answers = [np.zeros(len(estimate.frames), bool) for estimate in estimates], list[PoseEstimate3D | None]()
    for person in people:
        frames, truth, pixels = person.frames, person.positions, person.pixels
        likeness = np.array([_similarity(estimate, person, truth, pixels) for estimate in estimates])
        likeness *= [~np.isin(frames, e.frames[used]) for e, used in zip(estimates, taken, strict=True)]
        best = np.where(likeness.max(axis=0) > 0, likeness.argmax(axis=0), -1)
        positions = np.full((len(frames), len(estimates[0].joints), 3), np.nan)
        for number in np.unique(best[best >= 0]):
            estimate, chosen = estimates[number], best == number
            positions[chosen] = estimate.at(frames[chosen])
            taken[number] |= np.isin(estimate.frames, frames[chosen])
        answers.append(PoseEstimate3D(estimates[0].joints, frames, positions, min(e.reference for e in estimates)))
    return answers


def _similarity(estimate: PoseEstimate3D, person: Sequence3D, truth: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(T,) 0 where it cannot be this person."""
    if estimate.pixels is None:
        return np.fmax(MATCH_THRESHOLD_M - mean_errors(estimate, person.frames, truth, person.skeleton.joints), 0)
    ours = select_joints(estimate.at(person.frames, estimate.pixels), estimate.joints, _MATCHED_JOINTS)
    off = np.abs(ours - select_joints(pixels, person.skeleton.joints, _MATCHED_JOINTS))
    return (off < _MATCH_THRESHOLD_PX).all(axis=-1).sum(axis=-1)


def mean_errors(estimate: PoseEstimate3D, frames: np.ndarray, truth: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
    """(T,) metres, in which a joint left out is as bad as can be matched; NaN with no truth or no prediction."""
    shared = [joint for joint in joints if joint in estimate.joints]
    ours, true = select_joints(estimate.at(frames), estimate.joints, shared), select_joints(truth, joints, shared)
    errors, labelled = joint_errors(ours, true), ~np.isnan(true[..., 0])
    counts = np.where(np.isnan(errors).all(axis=1), np.nan, labelled.sum(axis=1))
    return np.nan_to_num(errors, nan=MATCH_THRESHOLD_M).sum(axis=1, where=labelled) / counts
