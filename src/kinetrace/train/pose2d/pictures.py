"""The pixels of scenes, decoded once if memory allows."""

import io
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from kinetrace.core.boxes import sides_of
from kinetrace.media.photos import FORMATS, read_photo
from kinetrace.train.pose2d.scenes import Scene

_KEPT_BYTES = 2**29  # in each process that draws
_REACH = 1.2  # from a frame's middle, in its longer side: as far as a turned and scaled crop goes
DETAIL = 1.5  # pixels that are kept for each of the network's, since crops also zoom in
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations


def size_of(file: Path) -> tuple[int, int] | None:
    """The upright width and height. None if this is no picture, or a damaged one."""
    pillow_heif.register_heif_opener()
    try:
        with Image.open(file, formats=FORMATS) as stored:
            # Pillow gives a TIFF's size upright already.
            sideways = stored.format != "TIFF" and stored.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
            size = (stored.height, stored.width) if sideways else stored.size
            if stored.format == "JPEG":
                stored.draft(None, (1, 1))  # an eighth of the size is enough to show damage
            stored.load()
            return size
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError, Image.DecompressionBombError):
        return None


class Patches:
    """The part of each scene's picture that crops can reach, no finer than a network of this size can use."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size, self._bytes = np.array(size), 0
        self._kept: dict[Scene, tuple[np.ndarray, np.ndarray]] = {}

    def __getitem__(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        """(H, W, 3) RGB, and the (3, 3) map to its pixels from the picture's."""
        if (found := self._kept.get(scene)) is None:
            found = self._cut(scene)
            if self._bytes < _KEPT_BYTES:  # scenes are drawn at random, so nothing is gained by swapping them
                self._kept[scene], self._bytes = found, self._bytes + found[0].nbytes
        return found

    def _cut(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        source = scene.picture
        rgb = read_photo(source) if isinstance(source, Path) else np.asarray(Image.open(io.BytesIO(source)))
        middle, size = (scene.frame[:2] + scene.frame[2:]) / 2, np.array(rgb.shape[1::-1])
        step = (sides_of(scene.frame) / self._size).max()
        reach = _REACH * step * self._size.max()
        low = np.clip(middle - reach, 0, size - 1).astype(int)
        high = np.clip(middle + reach + 1, low + 1, size).astype(int)
        kept = np.ceil((high - low) / max(step / DETAIL, 1)).astype(int)
        patch = cv2.resize(rgb[low[1] : high[1], low[0] : high[0]], kept.tolist(), interpolation=cv2.INTER_AREA)
        scale = kept / (high - low)
        return patch, np.vstack([np.column_stack([np.diag(scale), scale * (0.5 - low) - 0.5]), [0, 0, 1]])
