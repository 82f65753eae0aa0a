"""Samples batches of augmented crops."""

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

_LETTERBOX_GREY = 114  # inference pads a whole image with this grey, but a person's crop with black


class CropSampler:
    """Crops single people, or whole images for a bottom-up network. Each source has an equal share of a batch.

    A batch has:
        images: (B, H, W, 3) uint8 RGB.
        points: (B, P, J, 2) crop pixels; 0 where the weight is 0. P is the largest number of people in a crop.
        weights: (B, P, J).
        sizes: (B, P) the longer side of each person's bounding box, in pixels.
        loss_mask: (B, H / 4, W / 4) 0 in the cells that unlabelled people cover, and 1 elsewhere.
    """

    def __init__(self, skeleton: Skeleton, sources: Sequence[list[AnnotatedImage]], recipe: Recipe) -> None:
        self._skeleton, self._recipe, self._patches = skeleton, recipe, PatchCache(recipe.size)
        self._sources = [
            samples if recipe.bottom_up else [person for sample in samples for person in sample.split_people()]
            for samples in sources
            if samples
        ]
        self._mirror, self._augmentation = skeleton.mirror, recipe.augmentation
        if not has_left_right_pairs(skeleton):
            self._augmentation = replace(self._augmentation, flip=0.0)

    def __len__(self) -> int:
        return sum(map(len, self._sources))

    def __call__(self, rng: np.random.Generator, count: int | None = None) -> Arrays:
        sources = (self._sources[n % len(self._sources)] for n in range(count or self._recipe.batch))
        return _collate(
            [self._crop(samples[rng.integers(len(samples))], self._augmentation, rng) for samples in sources]
        )

    def validation_batches(self, max_crops: int) -> list[Arrays]:
        """Returns batches without augmentation, with at most `max_crops` crops in total."""
        config, rng, batch = self._augmentation.only(()), np.random.default_rng(0), self._recipe.batch
        samples = [sample for samples in self._sources for sample in samples]
        crops = [self._crop(samples[n], config, rng) for n in rng.permutation(len(samples))[:max_crops]]
        return [_collate(crops[start : start + batch]) for start in range(0, len(crops), batch)]

    def _crop(self, sample: AnnotatedImage, config: Augmentation, rng: np.random.Generator) -> Arrays:
        recipe, box, weights = self._recipe, sample.roi, sample.weights
        if not recipe.bottom_up:
            box = augmentation.random_body_box(box, sample.points[0], self._skeleton, config, rng)
        to_crop = augmentation.random_affine(box, recipe.size, recipe.margin, config, rng)
        patch, to_patch = self._patches[sample]
        border = (_LETTERBOX_GREY * recipe.bottom_up,) * 3
        crop = cv2.warpAffine(patch, to_crop @ np.linalg.inv(to_patch), recipe.size, borderValue=border)
        points, area = sample.points @ to_crop[:, :2].T + to_crop[:, 2], np.linalg.det(to_crop[:, :2])
        if area < 0:  # the crop is mirrored
            points, weights = points[:, self._mirror], weights[:, self._mirror]
        loss_mask = np.ones((recipe.size[1] // STRIDE, recipe.size[0] // STRIDE), np.uint8)
        for ignored in sample.ignored if recipe.bottom_up else ():
            corners = ignored[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2) @ to_crop[:, :2].T + to_crop[:, 2]
            cv2.fillConvexPoly(loss_mask, np.round(corners / STRIDE).astype(np.int32), (0,))
        return {
            "images": augmentation.augment_pixels(crop, points[weights > 0], config, rng),
            "points": np.nan_to_num(points).astype(np.float32),
            "weights": weights.astype(np.float32),
            "sizes": (box_width_height(sample.boxes).max(axis=1) * abs(area) ** 0.5).astype(np.float32),
            "loss_mask": loss_mask,
        }


def _collate(crops: list[Arrays]) -> Arrays:
    batch = {}
    for name, first in crops[0].items():
        batch[name] = np.zeros((len(crops), max(len(crop[name]) for crop in crops), *first.shape[1:]), first.dtype)
        for row, crop in zip(batch[name], crops, strict=True):
            row[: len(crop[name])] = crop[name]
    return batch
