"""Bottom-up keypoint grouping, on ideal maps made from real labels and on a real network's candidates."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core.skeleton import Skeleton
from kinetrace.pose2d import grouping
from kinetrace.train.pose2d.recipe import STRIDE, named
from kinetrace.train.pose2d.samples import AnnotatedImage

_SHELF_LIMBS = list(
    zip(
        (1, 9, 10, 8, 8, 12, 13, 1, 2, 3, 2, 1, 5, 6, 5, 1, 0, 0, 15, 16, 14, 19, 14, 11, 22, 11),
        (8, 10, 11, 9, 12, 13, 14, 2, 3, 4, 17, 5, 6, 7, 18, 0, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24),
        strict=True,
    )
)
_SHELF_SIZE, _BODY_JOINT_COUNT = (1031, 775), 15  # The first 15 joints of BODY_25 exclude the face and feet.
_MATCH_THRESHOLD_PX = 10


def ideal(data: Path) -> Iterator[str]:
    """Reports how many people are grouped correctly: all labelled joints within one cell, and no other joint."""
    from kinetrace.train.pose2d.labels import read_labels

    skeleton, scenes = read_labels(data / "images2d" / "coco", split="val")
    correct = np.hstack([_correctly_grouped(skeleton, scene) for scene in scenes])
    for method, method_correct in zip(("part affinity fields", "associative embedding"), correct, strict=True):
        yield f"{method}: {method_correct.mean():.1%} of {len(method_correct)} people grouped correctly"


def _correctly_grouped(skeleton: Skeleton, scene: AnnotatedImage) -> np.ndarray:
    """Returns a (2, P) mask for both methods, using the training targets at a quarter of the image size."""
    import torch

    from kinetrace.train.pose2d.supervision.bottom_up import PafSupervision

    size = tuple(int(32 * np.ceil(side / 32)) for side in scene.roi[2:])
    targets = PafSupervision(skeleton, replace(named(target="paf"), size=size))
    batch = {
        "points": torch.tensor(np.nan_to_num(scene.points[None])).float(),
        "weights": torch.tensor(scene.weights[None]),
    }
    maps, fields = targets.heatmaps(batch)[0].numpy(), targets.fields(batch)[0].flatten(0, 1).numpy()
    owners = (targets.target_heatmaps(batch["points"][0]) * batch["weights"][0, ..., None, None]).argmax(dim=0).numpy()
    correct = []
    for people in (
        grouping.decode_affinity_fields(maps, fields, grouping.skeleton_limbs(skeleton)),
        grouping.decode_tags(maps, 3.0 * owners),
    ):
        predicted, true = people[None, ..., :2], scene.points[:, None] / STRIDE
        matched = (np.linalg.norm(predicted - true, axis=-1) <= 1) | (np.isnan(predicted) & np.isnan(true))[..., 0]
        correct.append(matched.all(axis=-1).any(axis=-1))
    return np.array(correct)


def shelf(data: Path) -> Iterator[str]:
    """Groups OpenPose's candidates by their affinities, and compares with another OpenPose run on the same frames."""
    folder, counts, seconds, frames, people_count = data / "multiview" / "shelf", [], 0.0, 0, 0
    for camera in range(5):
        files = sorted((folder / "kps_opn" / str(camera)).iterdir(), key=lambda file: int(file.name.split("_")[1]))
        for file, (candidates, scores) in zip(
            files, _read_detections(folder / "detection" / f"{camera}.txt"), strict=True
        ):
            start = time.process_time()
            people = grouping.group_by_affinity(candidates, _SHELF_LIMBS, scores)[:, :_BODY_JOINT_COUNT]
            seconds, frames = seconds + time.process_time() - start, frames + 1
            people_count += np.count_nonzero(np.isfinite(people[..., 0]).sum(axis=1) > _BODY_JOINT_COUNT / 2)
            for person in json.loads(file.read_bytes())["people"]:
                reference = np.reshape(person["pose_keypoints_2d"], (-1, 3))[:_BODY_JOINT_COUNT]
                if np.count_nonzero(reference[:, 2]) > _BODY_JOINT_COUNT / 2:
                    # Only the joints that both runs detected can test the grouping.
                    near = [
                        np.hypot(*(joint_candidates[:, :2] - joint[:2]).T) < _MATCH_THRESHOLD_PX
                        for joint_candidates, joint in zip(candidates, reference, strict=False)
                    ]
                    both = np.array([matches.any() for matches in near]) & (reference[:, 2] > 0)
                    same = np.linalg.norm(people[:, both, :2] - reference[both, :2], axis=-1) < _MATCH_THRESHOLD_PX
                    counts.append((same.sum(axis=1).max(initial=0), both.sum()))
    grouped, expected = np.array(counts).T
    yield f"{people_count} people with most of their joints, in {1000 * seconds / frames:.2f} ms a frame"
    together = grouped.sum() / expected.sum()
    yield f"of OpenPose's {len(counts)}, {np.mean(grouped == expected):.1%} are complete, with {together:.1%} of joints"


def _read_detections(path: Path) -> Iterator[tuple[list[np.ndarray], list[np.ndarray]]]:
    numbers = iter(path.read_text(encoding="ascii").split())

    def table(rows: int, columns: int) -> np.ndarray:
        return np.fromiter(numbers, float, rows * columns).reshape(rows, columns)

    for _ in range(int(table(1, 2)[0, 1])):
        candidates = [table(3, int(next(numbers))).T * [*_SHELF_SIZE, 1] for _ in range(25)]
        yield candidates, [table(len(candidates[a]), len(candidates[b])) for a, b in _SHELF_LIMBS]
