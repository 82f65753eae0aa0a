"""Geometric and photometric augmentation of crops. All randomness comes from the generator that is passed in."""

import cv2
import numpy as np

from kinetrace.core.geometry import box_around_keypoints, box_centre, box_width_height, boxes_from_centres
from kinetrace.core.skeleton import Skeleton
from kinetrace.train.pose2d.recipe import Augmentation

_LOWER_BODY_PARTS = ("hip", "pelvis", "knee", "ankle", "toe", "heel")
_HALF_BODY_MIN_JOINTS = 8  # half-body augmentation needs more labelled joints than this
_MIN_PART_FRACTION = 0.4  # of the person's bounding box
_NO_ROTATION_PROBABILITY = 0.3
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])
_HUE_ROTATION = np.cross(np.eye(3), np.ones(3) / np.sqrt(3))  # times a small angle, a rotation about the grey axis


def random_body_box(
    box: np.ndarray, points: np.ndarray, skeleton: Skeleton, config: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """Returns a person's (4,) box, or sometimes that of half their body or of a few neighbouring (J, 2) joints."""
    labelled, chance = np.isfinite(points).all(axis=1), rng.random()
    if labelled.sum() <= _HALF_BODY_MIN_JOINTS or chance >= config.half_body + config.part:
        return box
    if chance < config.half_body:
        lower = np.array([joint.endswith(_LOWER_BODY_PARTS) for joint in skeleton.joints])
        lower = lower if lower.any() else points[:, 1] > np.nanmedian(points[:, 1])
        chosen = points[labelled & (lower == (rng.random() < 0.3))]
    else:
        nearest = np.linalg.norm(points[labelled] - rng.choice(points[labelled]), axis=1).argsort()
        chosen = points[labelled][nearest[:4]]
    if len(chosen) < 3:
        return box
    part_box = box_around_keypoints(chosen)
    sides = np.maximum(box_width_height(part_box), _MIN_PART_FRACTION * box_width_height(box))
    return boxes_from_centres(box_centre(part_box)[None], sides)[0]


def random_affine(
    box: np.ndarray, size: tuple[int, int], margin: float, config: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """Returns a (2, 3) transform from image to crop pixels, which may mirror.

    Without augmentation, it is the crop that inference uses.
    """
    sides = np.array(size, float)
    step = (box_width_height(box) / sides).max() * margin * (1 + config.scale * rng.triangular(-1, 0, 1))
    centre = box_centre(box) + config.shift * step * sides * rng.triangular(-1, 0, 1, 2)
    degrees = config.rotation * rng.uniform(-1, 1) * (rng.random() > _NO_ROTATION_PROBABILITY)
    matrix = cv2.getRotationMatrix2D(centre.tolist(), degrees, 1 / step)
    matrix[:, 2] += sides / 2 - centre
    if rng.random() < config.flip:
        matrix[0] = np.array([0, 0, size[0] - 1]) - matrix[0]
    return matrix


def augment_pixels(crop: np.ndarray, points: np.ndarray, config: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """Occludes and recolours an (H, W, 3) RGB crop with joints at (N, 2) pixels. Occluded joints keep their labels."""
    if rng.random() < config.masking:
        _mask_joints(crop, points[((points >= 0) & (points < crop.shape[1::-1])).all(axis=1)], rng)
    if rng.random() < config.occluders:
        _occlude(crop, rng)
    return _jitter_colour(crop, config.colour, rng) if config.colour else crop


def _jitter_colour(crop: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Changes brightness, contrast, saturation and hue with a single matrix."""
    brightness, contrast, saturation, hue = strength * rng.uniform(-1, 1, 4)
    mixing = (1 + saturation) * np.eye(3) - saturation * _LUMA_WEIGHTS + hue * _HUE_ROTATION
    offset = np.full(3, -contrast * (_LUMA_WEIGHTS @ cv2.mean(crop)[:3]))
    return cv2.transform(crop, (1 + brightness) * np.column_stack([(1 + contrast) * mixing, offset]))


def _occlude(crop: np.ndarray, rng: np.random.Generator) -> None:
    """Draws random ellipses and bars, textured with colours from the crop."""
    height, width = crop.shape[:2]
    for _ in range(rng.integers(1, 3)):
        centre, sides = rng.uniform(0.15, 0.85, 2) * (width, height), rng.uniform(0.1, 0.45, 2) * min(width, height)
        sides *= (5, 0.25) if rng.random() < 0.3 else (1, 1)
        shape = np.zeros((height, width), np.uint8)
        cv2.ellipse(shape, (centre.tolist(), sides.tolist(), rng.uniform(0, 180)), (1,), cv2.FILLED)
        colours = crop[rng.integers(height, size=(6, 6)), rng.integers(width, size=(6, 6))]
        cv2.copyTo(cv2.resize(colours, (width, height)), shape, crop)


def _mask_joints(crop: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    """Keypoint masking (Ke et al. 2018): covers a joint with background, or pastes a copy nearby as a distractor."""
    size = np.array(crop.shape[1::-1])
    side = max(int(size.min()) // 7, 2)
    for joint in rng.permutation(points)[: rng.integers(1, 3)]:
        candidates = rng.uniform(0, size, (8, 2))
        background = candidates[np.linalg.norm(candidates[:, None] - points, axis=-1).min(axis=1).argmax()]
        angle = rng.uniform(0, 2 * np.pi)
        nearby = joint + 1.5 * side * np.array([np.cos(angle), np.sin(angle)])
        source, target = (background, joint) if rng.random() < 0.5 else (joint, nearby)
        (x, y), (to_x, to_y) = (np.clip(centre - side / 2, 0, size - side).astype(int) for centre in (source, target))
        crop[to_y : to_y + side, to_x : to_x + side] = crop[y : y + side, x : x + side].copy()
