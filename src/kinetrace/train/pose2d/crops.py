"""Batches of augmented crops."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from kinetrace.core.geometry import box_width_height
from kinetrace.core.skeleton import Skeleton
from kinetrace.train.pose2d import augmentation
from kinetrace.train.pose2d.recipe import STRIDE, Augmentation, Recipe
from kinetrace.train.pose2d.samples import AnnotatedImage, PatchCache, has_left_right_pairs

Arrays = dict[str, np.ndarray]

_LETTERBOX_GREY = 114  # the grey with which `run` pads a whole picture; past the edge of a crop it is black


class CropSampler:
    """Of single people, or of whole pictures for a bottom-up network. Each source has an equal part in a batch.

    A batch has:
        pictures: (B, H, W, 3) uint8 RGB.
        points: (B, P, J, 2) pixels of the crop, 0 where the weight is. P is the most people in any.
        weights: (B, P, J).
        sizes: (B, P) pixels along the longer side of each person's box.
        counted: (B, H / 4, W / 4) whether a cell is clear of people who have no labels.
    """

    def __init__(self, skeleton: Skeleton, sources: Sequence[list[AnnotatedImage]], recipe: Recipe) -> None:
        self._skeleton, self._recipe, self._patches = skeleton, recipe, PatchCache(recipe.size)
        self._sources = [
            scenes if recipe.bottom_up else [person for scene in scenes for person in scene.split_people()]
            for scenes in sources
            if scenes
        ]
        self._mirror, self._augmentation = skeleton.mirror, recipe.augmentation
        if not has_left_right_pairs(skeleton):
            self._augmentation = replace(self._augmentation, flip=0.0)

    def __len__(self) -> int:
        return sum(map(len, self._sources))

    def __call__(self, rng: np.random.Generator, count: int | None = None) -> Arrays:
        sources = (self._sources[n % len(self._sources)] for n in range(count or self._recipe.batch))
        return _collate([self._crop(scenes[rng.integers(len(scenes))], self._augmentation, rng) for scenes in sources])

    def validation_batches(self, most: int) -> list[Arrays]:
        """Batches of up to so many crops in all, with no augmentation."""
        how, rng, batch = self._augmentation.only(()), np.random.default_rng(0), self._recipe.batch
        scenes = [scene for scenes in self._sources for scene in scenes]
        crops = [self._crop(scenes[n], how, rng) for n in rng.permutation(len(scenes))[:most]]
        return [_collate(crops[at : at + batch]) for at in range(0, len(crops), batch)]

    def _crop(self, scene: AnnotatedImage, how: Augmentation, rng: np.random.Generator) -> Arrays:
        recipe, box, weights = self._recipe, scene.roi, scene.weights
        if not recipe.bottom_up:
            box = augmentation.random_body_box(box, scene.points[0], self._skeleton, how, rng)
        to_crop = augmentation.random_affine(box, recipe.size, recipe.margin, how, rng)
        patch, to_patch = self._patches[scene]
        border = (_LETTERBOX_GREY * recipe.bottom_up,) * 3
        crop = cv2.warpAffine(patch, to_crop @ np.linalg.inv(to_patch), recipe.size, borderValue=border)
        points, area = scene.points @ to_crop[:, :2].T + to_crop[:, 2], np.linalg.det(to_crop[:, :2])
        if area < 0:
            points, weights = points[:, self._mirror], weights[:, self._mirror]
        counted = np.ones((recipe.size[1] // STRIDE, recipe.size[0] // STRIDE), np.uint8)
        for ignored in scene.ignored if recipe.bottom_up else ():
            corners = ignored[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2) @ to_crop[:, :2].T + to_crop[:, 2]
            cv2.fillConvexPoly(counted, np.round(corners / STRIDE).astype(np.int32), (0,))
        return {
            "pictures": augmentation.augment_pixels(crop, points[weights > 0], how, rng),
            "points": np.nan_to_num(points).astype(np.float32),
            "weights": weights.astype(np.float32),
            "sizes": (box_width_height(scene.boxes).max(axis=1) * abs(area) ** 0.5).astype(np.float32),
            "counted": counted,
        }


def _collate(crops: list[Arrays]) -> Arrays:
    batch = {}
    for name, first in crops[0].items():
        batch[name] = np.zeros((len(crops), max(len(crop[name]) for crop in crops), *first.shape[1:]), first.dtype)
        for row, crop in zip(batch[name], crops, strict=True):
            row[: len(crop[name])] = crop[name]
    return batch
