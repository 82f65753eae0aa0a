"""Random changes to what a crop holds, and to its pixels. Each is drawn from the generator that it is given."""

import cv2
import numpy as np

from kinetrace.core import geometry
from kinetrace.core.geometry import box_width_height
from kinetrace.core.skeleton import Skeleton
from kinetrace.train.pose2d.recipe import Augmentation

_LOWER_BODY_PARTS = ("hip", "pelvis", "knee", "ankle", "toe", "heel")
_HALF_BODY_MIN_JOINTS = 8  # a person with more labelled joints than this can be halved
_MIN_PART_FRACTION = 0.4  # of the person's box
_NO_ROTATION_PROBABILITY = 0.3  # share of crops
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])
_HUE_ROTATION = np.cross(np.eye(3), np.ones(3) / np.sqrt(3))  # times a small angle, a turn about the axis of greys


def random_body_box(
    box: np.ndarray, points: np.ndarray, skeleton: Skeleton, how: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """The (4,) box of a person with these (J, 2) joints: or sometimes of their upper or lower half, or of a part."""
    there, chance = np.isfinite(points).all(axis=1), rng.random()
    if there.sum() <= _HALF_BODY_MIN_JOINTS or chance >= how.half_body + how.part:
        return box
    if chance < how.half_body:
        lower = np.array([joint.endswith(_LOWER_BODY_PARTS) for joint in skeleton.joints])
        lower = lower if lower.any() else points[:, 1] > np.nanmedian(points[:, 1])
        chosen = points[there & (lower == (rng.random() < 0.3))]
    else:
        nearest = np.linalg.norm(points[there] - rng.choice(points[there]), axis=1).argsort()
        chosen = points[there][nearest[:4]]
    if len(chosen) < 3:
        return box
    around = geometry.box_around_keypoints(chosen)
    sides = np.maximum(box_width_height(around), _MIN_PART_FRACTION * box_width_height(box))
    return geometry.boxes_from_centres(np.array([around[:2] + around[2:]]) / 2, sides)[0]


def random_affine(
    box: np.ndarray, size: tuple[int, int], margin: float, how: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """(2, 3) from a picture's pixels to a crop's. Unchanged, it is the crop that `run` cuts. It may mirror."""
    sides = np.array(size, float)
    step = (box_width_height(box) / sides).max() * margin * (1 + how.scale * rng.triangular(-1, 0, 1))
    middle = (box[:2] + box[2:]) / 2 + how.shift * step * sides * rng.triangular(-1, 0, 1, 2)
    degrees = how.rotation * rng.uniform(-1, 1) * (rng.random() > _NO_ROTATION_PROBABILITY)
    matrix = cv2.getRotationMatrix2D(middle.tolist(), degrees, 1 / step)
    matrix[:, 2] += sides / 2 - middle
    if rng.random() < how.flip:
        matrix[0] = np.array([0, 0, size[0] - 1]) - matrix[0]
    return matrix


def augment_pixels(crop: np.ndarray, points: np.ndarray, how: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) RGB with joints at (N, 2) pixels, which keep their labels when they are covered."""
    if rng.random() < how.masking:
        _mask_joints(crop, points[((points >= 0) & (points < crop.shape[1::-1])).all(axis=1)], rng)
    if rng.random() < how.occluders:
        _occlude(crop, rng)
    return _jitter_colour(crop, how.colour, rng) if how.colour else crop


def _jitter_colour(crop: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    """Brightness, contrast, saturation and hue, as one matrix."""
    brightness, contrast, saturation, hue = most * rng.uniform(-1, 1, 4)
    mixing = (1 + saturation) * np.eye(3) - saturation * _LUMA_WEIGHTS + hue * _HUE_ROTATION
    offset = np.full(3, -contrast * (_LUMA_WEIGHTS @ cv2.mean(crop)[:3]))
    return cv2.transform(crop, (1 + brightness) * np.column_stack([(1 + contrast) * mixing, offset]))


def _occlude(crop: np.ndarray, rng: np.random.Generator) -> None:
    """Blobs and bars, mottled in colours from the crop."""
    height, width = crop.shape[:2]
    for _ in range(rng.integers(1, 3)):
        middle, sides = rng.uniform(0.15, 0.85, 2) * (width, height), rng.uniform(0.1, 0.45, 2) * min(width, height)
        sides *= (5, 0.25) if rng.random() < 0.3 else (1, 1)
        shape = np.zeros((height, width), np.uint8)
        cv2.ellipse(shape, (middle.tolist(), sides.tolist(), rng.uniform(0, 180)), (1,), cv2.FILLED)
        colours = crop[rng.integers(height, size=(6, 6)), rng.integers(width, size=(6, 6))]
        cv2.copyTo(cv2.resize(colours, (width, height)), shape, crop)


def _mask_joints(crop: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    """Covers a joint with background, or pastes it nearby as a decoy (Ke et al. 2018)."""
    size = np.array(crop.shape[1::-1])
    side = max(int(size.min()) // 7, 2)
    for joint in rng.permutation(points)[: rng.integers(1, 3)]:
        places = rng.uniform(0, size, (8, 2))
        background = places[np.linalg.norm(places[:, None] - points, axis=-1).min(axis=1).argmax()]
        turn = rng.uniform(0, 2 * np.pi)
        nearby = joint + 1.5 * side * np.array([np.cos(turn), np.sin(turn)])
        source, target = (background, joint) if rng.random() < 0.5 else (joint, nearby)
        (x, y), (to_x, to_y) = (np.clip(at - side / 2, 0, size - side).astype(int) for at in (source, target))
        crop[to_y : to_y + side, to_x : to_x + side] = crop[y : y + side, x : x + side].copy()
