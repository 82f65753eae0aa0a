"""One picture, kept as it was decoded. Only the parts that are asked for become upright RGB.

OpenCV's own threads.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np

from kinetrace.media.color import ColorSpace

_MAX_REGION_PX = 768  # along the longer side of a part that is kept alone


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates are pixels of the upright picture, with (0, 0) at its top left corner.

    Attributes:
        index: the frame's number in its source, from 0.
        time: real seconds from the start of the source.
        size: width and height of the upright picture, in square pixels.
        planes: one (H, W, 3) RGB array, or Y', Cb and Cr, each at its own size; as stored.
        to_stored: (2, 3) from upright pixels to fractions of a plane's width and height.
        color: None for RGB.
        letterboxed: the planes fill only the middle of the picture, and the rest is black.
    """

    index: int
    time: float
    size: tuple[int, int]
    planes: tuple[np.ndarray, ...]
    to_stored: np.ndarray
    color: ColorSpace | None = None
    letterboxed: bool = False

    @classmethod
    def from_rgb(cls, rgb: np.ndarray, index: int = 0, time: float = 0.0) -> "Frame":
        height, width = rgb.shape[:2]
        return cls(index, time, (width, height), (rgb,), _identity_to_stored((width, height)))

    @property
    def nbytes(self) -> int:
        return sum(plane.nbytes for plane in self.planes)

    @property
    def is_plain_rgb(self) -> bool:
        """Whether its one plane is the whole upright picture."""
        whole = self.color is None and self.planes[0].shape[1::-1] == self.size
        return whole and bool((self.to_stored == _identity_to_stored(self.size)).all())

    def crop(
        self, to_image: np.ndarray, size: tuple[int, int], black_border: bool = False, smooth: bool = True
    ) -> np.ndarray:
        """(height, width, 3) uint8 RGB. `to_image` is the (2, 3) map from crop pixels to the picture's.

        Past the picture's edge, the edge repeats or the crop is black. Unless `smooth`, it is quicker and may alias.
        """
        to_stored, black_border = self._crop_to_stored(to_image), black_border or self.letterboxed
        first = _warp_plane(self.planes[0], to_stored, size, 0 if black_border else None, smooth)
        if self.color is None:
            return first
        # Video keeps colour at half the resolution of brightness, and so does a crop.
        half = (size[0] + 1) // 2, (size[1] + 1) // 2
        to_stored[:, :2] *= np.divide(size, half)
        grey = 1 << (self.color.bits - 1) if black_border else None
        chroma = (_warp_plane(plane, to_stored, half, grey, smooth=False) for plane in self.planes[1:])
        return self.color.to_rgb([first, *(cv2.resize(plane, size) for plane in chroma)])

    def keep_region(self, low: np.ndarray, high: np.ndarray) -> "Frame":
        """The same frame, with all that is not between these (2,) corners grey."""
        corner = np.clip(np.floor(low), 0, np.subtract(self.size, 1))
        span = np.maximum(np.minimum(np.ceil(high), self.size) - corner, 1)
        step = max(1.0, span.max() / _MAX_REGION_PX)
        width, height = np.ceil(span / step).astype(int).tolist()
        part = self.crop(np.column_stack([np.eye(2) * step, corner]), (width, height))
        rim = 8 + max(width, height) // 16  # crops repeat it, and it must outlast their halving
        plane = cv2.copyMakeBorder(part, rim, rim, rim, rim, cv2.BORDER_CONSTANT, value=(127,) * 3)
        to_stored = np.column_stack([np.eye(2) / step, rim - corner / step]) / [[plane.shape[1]], [plane.shape[0]]]
        return Frame(self.index, self.time, self.size, (plane,), to_stored)

    def grey_crop(self, to_image: np.ndarray, size: tuple[int, int], smooth: bool = True) -> np.ndarray:
        """(height, width) uint8 brightness, on the stream's own scale. Unless `smooth`, it is quicker and may alias."""
        grey = _warp_plane(
            self.planes[0], self._crop_to_stored(to_image), size, 0 if self.letterboxed else None, smooth
        )
        if self.color is None:
            return cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY)
        return grey if self.color.bits == 8 else (grey >> (self.color.bits - 8)).astype(np.uint8)

    def _crop_to_stored(self, to_picture: np.ndarray) -> np.ndarray:
        to_stored = self.to_stored[:, :2] @ to_picture
        to_stored[:, 2] += self.to_stored[:, 2]
        return to_stored

    def rgb(self, size: tuple[int, int] | None = None, smooth: bool = True) -> np.ndarray:
        """The whole upright picture as (height, width, 3) uint8, at its own size or another."""
        width, height = size or self.size
        if not smooth and self.is_plain_rgb:
            return cv2.resize(self.planes[0], (width, height))  # to the last bit as detectors' makers shrink a photo
        to_picture = np.array([[self.size[0] / width, 0, 0], [0, self.size[1] / height, 0]])
        return self.crop(to_picture, (width, height), smooth=smooth)


def _identity_to_stored(size: tuple[int, int]) -> np.ndarray:
    """The `to_stored` of a picture that is stored whole and upright."""
    return np.array([[1 / size[0], 0, 0], [0, 1 / size[1], 0]])


def _warp_plane(
    plane: np.ndarray, to_stored: np.ndarray, size: tuple[int, int], border: int | None, smooth: bool = True
) -> np.ndarray:
    """Warps one plane. If `smooth`, the part in use is first halved as often as fits, so that it does not alias."""
    height, width = plane.shape[:2]
    (a, b, x), (c, d, y) = (to_stored * [[width], [height]]).tolist()
    if size == (width, height) and np.allclose((a, b, x, c, d, y), (1, 0, 0, 0, 1, 0), rtol=0):
        return plane.copy()
    step = 1 << max(0, int(math.log2(min(math.hypot(a, b), math.hypot(c, d)) + 1e-6)))
    if smooth and 1 < step <= min(width, height) // 4:
        left, right = _enclosing_range(x, a * size[0], b * size[1], width, step)
        top, bottom = _enclosing_range(y, c * size[0], d * size[1], height, step)
        plane = plane[top:bottom, left:right]
        for _ in range(step.bit_length() - 1):
            plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        a, b, x, c, d, y = (value / step for value in (a, b, x - left, c, d, y - top))
    # OpenCV counts from the centre of the first pixel, on both sides.
    matrix = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
    mode = cv2.BORDER_REPLICATE if border is None else cv2.BORDER_CONSTANT
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, matrix, size, flags=flags, borderMode=mode, borderValue=(border or 0,) * 3)


def _enclosing_range(corner: float, along: float, down: float, length: int, step: int) -> tuple[int, int]:
    """Multiples of `step` within 0..length that enclose a crop along one axis of the plane."""
    low, high = corner + min(along, 0) + min(down, 0), corner + max(along, 0) + max(down, 0)
    cells = length // step
    first = min(max(math.floor(low / step) - 1, 0), cells - 1)
    return first * step, min(max(math.ceil(high / step) + 1, first + 1), cells) * step


@contextmanager
def single_threaded_opencv() -> Iterator[None]:
    """For small crops, while every core has work: waking its threads would cost more than they save."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)
