"""Training samples: annotated images, a cache of their pixels, and the skeleton that their labels define."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image
from scipy.cluster.hierarchy import DisjointSet

from kinetrace.core.geometry import box_centre, box_width_height
from kinetrace.core.skeleton import Skeleton, skeleton_from_joints
from kinetrace.media.frame import Frame
from kinetrace.media.images import IMAGE_FORMATS, read_image
from kinetrace.train.pose2d.recipe import Recipe

_PATCH_CACHE_BYTES = 2**29  # in each data loader process
_PATCH_RADIUS = 1.2  # times the ROI's longer side: the reach of a rotated and scaled crop from its centre
OVERSAMPLING = 1.5  # cached pixels per network input pixel, because augmentation also zooms in
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)  # EXIF values
_MAX_DISTANCE_SAMPLES = 2000  # people used to estimate the mean distances between joints


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    """An image and the P people in it. The pixel origin is the centre of the first pixel, and boxes are xyxy.

    Attributes:
        image: its file, or the bytes of a JPEG.
        roi: (4,) the box that a crop should contain.
        points: (P, J, 2) keypoints; NaN where a joint is not labelled.
        weights: (P, J) each keypoint's weight in the loss, from 0 to 1.
        boxes: (P, 4) bounding boxes.
        ignored: (K, 4) boxes of crowds, and of people whose joints are not labelled.
    """

    image: Path | bytes
    roi: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    boxes: np.ndarray
    ignored: np.ndarray

    def split_people(self) -> list["AnnotatedImage"]:
        """Returns one sample for each person, with their bounding box as its ROI."""
        return [
            replace(self, roi=box, points=points[None], weights=weights[None], boxes=box[None])
            for box, points, weights in zip(self.boxes, self.points, self.weights, strict=True)
        ]


def annotate_frame(
    frame: Frame, points: np.ndarray, weights: np.ndarray, boxes: np.ndarray, used: np.ndarray, recipe: Recipe
) -> AnnotatedImage:
    """Stores a video's frame as JPEG, at no more resolution than the network can use.

    The arrays have a row for each person, in the frame's pixels. Those who are not `used` become ignored boxes.
    """
    rois = np.array([[0.0, 0.0, *frame.size]]) if recipe.bottom_up else boxes[used]
    factor = min(OVERSAMPLING / (box_width_height(rois) / recipe.size).max(axis=1).min(), 1)
    size, jpeg = (max(round(factor * frame.size[0]), 1), max(round(factor * frame.size[1]), 1)), io.BytesIO()
    Image.fromarray(frame.rgb(size)).save(jpeg, "JPEG", quality=92)
    scale = np.divide(size, frame.size)
    boxes, roi = boxes * np.tile(scale, 2), np.array([0.0, 0.0, *frame.size]) * np.tile(scale, 2)
    return AnnotatedImage(jpeg.getvalue(), roi, points[used] * scale - 0.5, weights[used], boxes[used], boxes[~used])


def read_image_size(file: Path) -> tuple[int, int] | None:
    """Returns the upright width and height, or None if the file is damaged or is not an image."""
    pillow_heif.register_heif_opener()
    try:
        with Image.open(file, formats=IMAGE_FORMATS) as stored:
            # Pillow gives a TIFF's size upright already.
            sideways = (
                stored.format != "TIFF" and stored.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS_ORIENTATIONS
            )
            size = (stored.height, stored.width) if sideways else stored.size
            if stored.format == "JPEG":
                stored.draft(None, (1, 1))  # decoding at an eighth of the size is enough to detect damage
            stored.load()
            return size
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError, Image.DecompressionBombError):
        return None


class PatchCache:
    """Caches the part of each image that crops can reach, at no more resolution than the network can use."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size, self._bytes = np.array(size), 0
        self._cache: dict[AnnotatedImage, tuple[np.ndarray, np.ndarray]] = {}

    def __getitem__(self, sample: AnnotatedImage) -> tuple[np.ndarray, np.ndarray]:
        """Returns the (H, W, 3) RGB patch, and the (3, 3) transform from image pixels to patch pixels."""
        if (entry := self._cache.get(sample)) is None:
            entry = self._load_patch(sample)
            if self._bytes < _PATCH_CACHE_BYTES:  # access is random, so eviction would gain nothing
                self._cache[sample], self._bytes = entry, self._bytes + entry[0].nbytes
        return entry

    def _load_patch(self, sample: AnnotatedImage) -> tuple[np.ndarray, np.ndarray]:
        source = sample.image
        rgb = read_image(source) if isinstance(source, Path) else np.asarray(Image.open(io.BytesIO(source)))
        centre, size = box_centre(sample.roi), np.array(rgb.shape[1::-1])
        step = (box_width_height(sample.roi) / self._size).max()
        radius = _PATCH_RADIUS * step * self._size.max()
        low = np.clip(centre - radius, 0, size - 1).astype(int)
        high = np.clip(centre + radius + 1, low + 1, size).astype(int)
        patch_size = np.ceil((high - low) / max(step / OVERSAMPLING, 1)).astype(int)
        patch = cv2.resize(rgb[low[1] : high[1], low[0] : high[0]], patch_size.tolist(), interpolation=cv2.INTER_AREA)
        scale = patch_size / (high - low)
        return patch, np.vstack([np.column_stack([np.diag(scale), scale * (0.5 - low) - 0.5]), [0, 0, 1]])


def has_left_right_pairs(skeleton: Skeleton) -> bool:
    """Without named pairs, a horizontal flip could put labels on the wrong side."""
    return skeleton.mirror != sorted(skeleton.mirror)


def connected_skeleton(joints: tuple[str, ...], bones: Sequence[tuple[str, str]], points: np.ndarray) -> Skeleton:
    """Makes a connected skeleton from these bones, or from the standard bones if there are none.

    Disconnected parts are joined by their nearest joints in the (N, J, 2) labels `points`, which are NaN if missing.
    """
    bones, parts = list(bones or skeleton_from_joints(joints).bones), DisjointSet(joints)
    for bone in bones:
        parts.merge(*bone)
    pairs = [pair for pair in combinations(range(len(joints)), 2) if not parts.connected(*(joints[n] for n in pair))]
    for a, b in sorted(pairs, key=lambda pair: _mean_distance(points[:_MAX_DISTANCE_SAMPLES, pair])):
        if parts.merge(joints[a], joints[b]):
            bones.append((joints[a], joints[b]))
    return Skeleton(joints, tuple(bones))


def _mean_distance(ends: np.ndarray) -> float:
    distances = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=-1)
    return float(np.nanmean(distances)) if np.isfinite(distances).any() else np.inf
