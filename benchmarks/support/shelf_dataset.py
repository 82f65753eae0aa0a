"""The Shelf dataset (Belagiannis et al., CVPR 2014) in the layout of 4D Association: five cameras, four people."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from kinetrace.body.model.shape import face_points
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.skeleton import BODY, Skeleton
from kinetrace.evaluate.metrics.errors3d import joint_errors

RATE = 25.0
SCORED_ACTORS = (0, 1, 2)
_LIMB_JOINTS = (
    *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
    *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
)
PARTS = np.array([(0, 1), (1, 2), (3, 4), (4, 5), (6, 7), (7, 8), (9, 10), (10, 11), (12, 13), (12, 14)])
_JOINT_COUNT = 15
_HEAD_TOP_FORWARD_M, _HEAD_TOP_UP_M = 0.125, 0.145  # From the bottom of the head, as in 4D Association.
_UP = np.array([0.0, 0, 1])


def read_cameras(folder: Path) -> dict[str, Camera]:
    """Returns the cameras by the names of their keypoint folders. The world is in metres, with Z up."""
    cameras = {}
    for name, entry in json.loads((folder / "calibration.json").read_bytes()).items():
        pose, matrix = np.reshape(entry["RT"], (3, 4)), np.reshape(entry["K"], (3, 3))
        cameras[name] = Camera(tuple(entry["imgSize"]), matrix, np.zeros(5), pose[:, :3], pose[:, 3], assumed=False)
    return cameras


def read_truth(folder: Path) -> dict[int, np.ndarray]:
    """Returns each actor's (T, 15, 3) joints in metres; NaN in frames that are not annotated."""
    numbers = iter((folder / "gt.txt").read_text(encoding="ascii").split())
    joints, frames = int(next(numbers)), int(next(numbers))
    actors: dict[int, np.ndarray] = {}
    for frame in range(frames):
        for _ in range(int(next(numbers))):
            actor = actors.setdefault(int(next(numbers)), np.full((frames, joints, 3), np.nan))
            actor[frame] = np.fromiter(numbers, float, 4 * joints).reshape(4, joints)[:3].T
    return actors


def to_shelf_joints(skeleton: Skeleton, positions: np.ndarray) -> np.ndarray:
    """Converts (T, J, 3) metres to Shelf's 15 joints. `BODY` has no ears, so they are placed on its head."""
    joints = dict(zip(skeleton.joints, positions.swapaxes(0, 1), strict=True))
    joints |= face_points(joints) if skeleton == BODY else {}
    shoulders, hips, ears = (
        (joints[f"left_{part}"] + joints[f"right_{part}"]) / 2 for part in ("shoulder", "hip", "ear")
    )
    facing = unit_vector(np.cross(joints["left_shoulder"] - joints["right_shoulder"], shoulders - hips))
    chin = (shoulders + ears) / 2
    return np.stack(
        [
            *(joints[name] for name in _LIMB_JOINTS),
            chin,
            chin + _HEAD_TOP_FORWARD_M * facing + _HEAD_TOP_UP_M * _UP,
            hips,
        ],
        1,
    )


def match_actors(
    people: Sequence[tuple[np.ndarray, np.ndarray]], truth: Mapping[int, np.ndarray]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Returns, for each actor, the (N, 15, 3) nearest estimates and the corresponding annotations.

    Each estimated person is a pair of (T,) frames and (T, 15, 3) metres.
    """
    estimates = np.full((len(people) + 1, len(next(iter(truth.values()))), _JOINT_COUNT, 3), np.nan)
    for estimate, (frames, positions) in zip(estimates, people, strict=False):
        estimate[frames] = positions
    pairs = {}
    for actor, annotations in truth.items():
        frames = np.flatnonzero(~np.isnan(annotations[:, 0, 0]))
        nearest = np.fmin(joint_errors(estimates[:, frames], annotations[frames]), 1.0).mean(axis=-1).argmin(axis=0)
        pairs[actor] = estimates[nearest, frames], annotations[frames]
    return pairs


def pcp(pairs: Mapping[int, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Returns the percentage of correct parts for each of the three scored actors. PCP3D is their mean."""
    return np.array([100 * correct_parts(*pairs[actor], PARTS).mean() for actor in SCORED_ACTORS])


def correct_parts(predicted: np.ndarray, truth: np.ndarray, limbs: np.ndarray) -> np.ndarray:
    """Returns a (T, L) mask of the (L, 2) limbs whose mean endpoint error is under half their true length.

    A limb with a NaN joint is incorrect. The mean of the mask is PCP3D.
    """
    lengths = np.linalg.norm(truth[..., limbs[:, 0], :] - truth[..., limbs[:, 1], :], axis=-1)
    return joint_errors(predicted, truth)[..., limbs].mean(axis=-1) < lengths / 2
