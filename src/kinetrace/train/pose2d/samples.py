"""Pictures with the people in them, as training takes them.

The pixels of scenes, decoded once if memory allows.

The skeleton that a set of labels defines.
"""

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

from kinetrace.core.geometry import box_width_height
from kinetrace.core.skeleton import Skeleton, skeleton_from_joints
from kinetrace.media.images import IMAGE_FORMATS, read_image


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    """Pixels count from 0 at the middle of the first. Boxes are left, top, right and bottom.

    Attributes:
        image: its file, or the bytes of a JPEG.
        roi: (4,) the box that a crop is to hold.
        points: (P, J, 2); NaN where a joint is not labelled.
        weights: (P, J) how much each counts, 0 to 1.
        boxes: (P, 4).
        ignored: (K, 4) boxes of crowds, and of people whose joints are not labelled.
    """

    image: Path | bytes
    roi: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    boxes: np.ndarray
    ignored: np.ndarray

    def split_people(self) -> list["AnnotatedImage"]:
        """Each person by themselves, framed by their box."""
        return [
            replace(self, roi=box, points=points[None], weights=weights[None], boxes=box[None])
            for box, points, weights in zip(self.boxes, self.points, self.weights, strict=True)
        ]


_PATCH_CACHE_BYTES = 2**29  # in each process that draws
_PATCH_RADIUS = 1.2  # from a frame's middle, in its longer side: as far as a turned and scaled crop goes
OVERSAMPLING = 1.5  # pixels that are kept for each of the network's, since crops also zoom in
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)  # EXIF orientations


def read_image_size(file: Path) -> tuple[int, int] | None:
    """The upright width and height. None if this is no picture, or a damaged one."""
    pillow_heif.register_heif_opener()
    try:
        with Image.open(file, formats=IMAGE_FORMATS) as stored:
            # Pillow gives a TIFF's size upright already.
            sideways = (
                stored.format != "TIFF" and stored.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS_ORIENTATIONS
            )
            size = (stored.height, stored.width) if sideways else stored.size
            if stored.format == "JPEG":
                stored.draft(None, (1, 1))  # an eighth of the size is enough to show damage
            stored.load()
            return size
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError, Image.DecompressionBombError):
        return None


class PatchCache:
    """The part of each scene's picture that crops can reach, no finer than a network of this size can use."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size, self._bytes = np.array(size), 0
        self._cache: dict[AnnotatedImage, tuple[np.ndarray, np.ndarray]] = {}

    def __getitem__(self, scene: AnnotatedImage) -> tuple[np.ndarray, np.ndarray]:
        """(H, W, 3) RGB, and the (3, 3) map to its pixels from the picture's."""
        if (found := self._cache.get(scene)) is None:
            found = self._load_patch(scene)
            if self._bytes < _PATCH_CACHE_BYTES:  # scenes are drawn at random, so nothing is gained by swapping them
                self._cache[scene], self._bytes = found, self._bytes + found[0].nbytes
        return found

    def _load_patch(self, scene: AnnotatedImage) -> tuple[np.ndarray, np.ndarray]:
        source = scene.image
        rgb = read_image(source) if isinstance(source, Path) else np.asarray(Image.open(io.BytesIO(source)))
        middle, size = (scene.roi[:2] + scene.roi[2:]) / 2, np.array(rgb.shape[1::-1])
        step = (box_width_height(scene.roi) / self._size).max()
        reach = _PATCH_RADIUS * step * self._size.max()
        low = np.clip(middle - reach, 0, size - 1).astype(int)
        high = np.clip(middle + reach + 1, low + 1, size).astype(int)
        kept = np.ceil((high - low) / max(step / OVERSAMPLING, 1)).astype(int)
        patch = cv2.resize(rgb[low[1] : high[1], low[0] : high[0]], kept.tolist(), interpolation=cv2.INTER_AREA)
        scale = kept / (high - low)
        return patch, np.vstack([np.column_stack([np.diag(scale), scale * (0.5 - low) - 0.5]), [0, 0, 1]])


_MAX_DISTANCE_SAMPLES = 2000  # from whom the usual distances between joints are taken


def has_left_right_pairs(skeleton: Skeleton) -> bool:
    """If not, a flip might put labels on the wrong side."""
    return skeleton.mirror != sorted(skeleton.mirror)


def connected_skeleton(joints: tuple[str, ...], bones: Sequence[tuple[str, str]], points: np.ndarray) -> Skeleton:
    """With these bones, or else the usual ones; parts that they leave apart are joined where they lie nearest.

    `points` are (N, J, 2) labels, with NaN for missing joints.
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
    apart = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=-1)
    return float(np.nanmean(apart)) if np.isfinite(apart).any() else np.inf
