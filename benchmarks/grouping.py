"""Bottom-up grouping: of ideal maps made from real labels, and of a real network's joint candidates."""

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
_SHELF_SIZE, _BODY_JOINT_COUNT = (1031, 775), 15  # the first joints of BODY_25, without the face and the feet
_MATCH_THRESHOLD_PX = 10


def ideal(data: Path) -> Iterator[str]:
    """Someone is whole if one person has each of their labelled joints within a cell, and no other joint."""
    from kinetrace.train.pose2d.labels import read_labels

    skeleton, scenes = read_labels(data / "images2d" / "coco", split="val")
    whole = np.hstack([_correctly_grouped(skeleton, scene) for scene in scenes])
    for method, own in zip(("part affinity fields", "associative embedding"), whole, strict=True):
        yield f"{method}: {own.mean():.1%} of {len(own)} people whole"


def _correctly_grouped(skeleton: Skeleton, scene: AnnotatedImage) -> np.ndarray:
    """(2, P) by each method, from training's own targets at a quarter of the picture's size."""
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
    whole = []
    for people in (
        grouping.decode_affinity_fields(maps, fields, grouping.skeleton_limbs(skeleton)),
        grouping.decode_tags(maps, 3.0 * owners),
    ):
        found, true = people[None, ..., :2], scene.points[:, None] / STRIDE
        right = (np.linalg.norm(found - true, axis=-1) <= 1) | (np.isnan(found) & np.isnan(true))[..., 0]
        whole.append(right.all(axis=-1).any(axis=-1))
    return np.array(whole)


def shelf(data: Path) -> Iterator[str]:
    """OpenPose's candidates and affinities, against the people of a separate run of OpenPose on the same frames."""
    folder, shares, seconds, frames, ours = data / "multiview" / "shelf", [], 0.0, 0, 0
    for camera in range(5):
        files = sorted((folder / "kps_opn" / str(camera)).iterdir(), key=lambda file: int(file.name.split("_")[1]))
        for file, (candidates, scores) in zip(
            files, _read_detections(folder / "detection" / f"{camera}.txt"), strict=True
        ):
            start = time.process_time()
            people = grouping.group_by_affinity(candidates, _SHELF_LIMBS, scores)[:, :_BODY_JOINT_COUNT]
            seconds, frames = seconds + time.process_time() - start, frames + 1
            ours += np.count_nonzero(np.isfinite(people[..., 0]).sum(axis=1) > _BODY_JOINT_COUNT / 2)
            for person in json.loads(file.read_bytes())["people"]:
                theirs = np.reshape(person["pose_keypoints_2d"], (-1, 3))[:_BODY_JOINT_COUNT]
                if np.count_nonzero(theirs[:, 2]) > _BODY_JOINT_COUNT / 2:
                    # Only joints that both runs detected say anything of the grouping.
                    near = [
                        np.hypot(*(own[:, :2] - at[:2]).T) < _MATCH_THRESHOLD_PX
                        for own, at in zip(candidates, theirs, strict=False)
                    ]
                    both = np.array([one.any() for one in near]) & (theirs[:, 2] > 0)
                    same = np.linalg.norm(people[:, both, :2] - theirs[both, :2], axis=-1) < _MATCH_THRESHOLD_PX
                    shares.append((same.sum(axis=1).max(initial=0), both.sum()))
    kept, wanted = np.array(shares).T
    yield f"{ours} people with most of their joints, in {1000 * seconds / frames:.2f} ms a frame"
    together = kept.sum() / wanted.sum()
    yield f"of OpenPose's {len(shares)}, {np.mean(kept == wanted):.1%} are whole, and {together:.1%} of joints together"


def _read_detections(path: Path) -> Iterator[tuple[list[np.ndarray], list[np.ndarray]]]:
    numbers = iter(path.read_text(encoding="ascii").split())

    def table(rows: int, columns: int) -> np.ndarray:
        return np.fromiter(numbers, float, rows * columns).reshape(rows, columns)

    for _ in range(int(table(1, 2)[0, 1])):
        candidates = [table(3, int(next(numbers))).T * [*_SHELF_SIZE, 1] for _ in range(25)]
        yield candidates, [table(len(candidates[a]), len(candidates[b])) for a, b in _SHELF_LIMBS]
