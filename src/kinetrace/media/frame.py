"""A decoded frame. It stays in its stored format, and only the requested crops are converted to upright RGB."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from kinetrace.core.api.values import short_repr
from kinetrace.core.keypoints import Keypoints
from kinetrace.media.color import ColorSpace

_MAX_REGION_PX = 768  # the longer side at which `keep_region` stores its region
MIRROR_TAG_NOTE = (
    "The file's tag mirrors the picture, as selfie cameras do, which exchanges left and right. "
    "If writing in it reads backwards, give --mirrored."
)


class Reorientation(NamedTuple):
    """A clockwise rotation by a multiple of 90 degrees and then a horizontal flip, after those of a file's own tags."""

    rotation: int = 0
    mirrored: bool = False

    @property
    def matrix(self) -> np.ndarray:
        """The (2, 2) matrix that maps a row vector (x, y) from the image's centre to the reoriented image."""
        return np.linalg.matrix_power([[0, 1], [-1, 0]], self.rotation // 90) * [-1 if self.mirrored else 1, 1]

    def apply(self, image: np.ndarray) -> np.ndarray:
        rotated = np.rot90(image, -self.rotation // 90)
        return np.ascontiguousarray(rotated[:, ::-1] if self.mirrored else rotated)

    @property
    def inverse(self) -> "Reorientation":
        return self if self.mirrored else Reorientation(-self.rotation % 360)

    def apply_to_size(self, size: tuple[int, int]) -> tuple[int, int]:
        return (size[1], size[0]) if self.rotation % 180 else size

    def apply_to_keypoints(self, track: Keypoints, size: tuple[int, int]) -> Keypoints:
        """`size` is that of the image before. In a mirror image, a pose model calls each left limb right."""
        joints = track.skeleton.mirror if self.mirrored else slice(None)
        points = (track.points[:, joints] - np.divide(size, 2)) @ self.matrix + np.divide(self.apply_to_size(size), 2)
        return replace(track, points=points, confidence=track.confidence[:, joints])


NO_REORIENTATION = Reorientation()


@dataclass(frozen=True, eq=False)
class Frame:
    """One image of a source. Coordinates are pixels of the upright image, with (0, 0) at its top left corner.

    Attributes:
        index: the frame's number in its source, from 0.
        time: real seconds from the start of the source.
        size: width and height of the upright image, in square pixels.
        planes: the pixels as stored: one (H, W, 3) RGB array, or Y', Cb and Cr planes, each at its own size.
        to_stored: (2, 3) affine transform from upright pixels to fractions of a plane's width and height.
        color: the planes' colour space, or None for RGB.
        letterboxed: whether the planes fill only the middle of the image, between black bars.
        starts_shot: whether the image has changed so much since the frame before that tracking must start afresh.
        changes_suddenly: whether it has changed far more than the frames before it did, as at a jump cut.
    """

    index: int
    time: float
    size: tuple[int, int]
    planes: tuple[np.ndarray, ...]
    to_stored: np.ndarray
    color: ColorSpace | None = None
    letterboxed: bool = False
    starts_shot: bool = False
    changes_suddenly: bool = False

    @classmethod
    def from_rgb(cls, rgb: np.ndarray, index: int = 0, time: float = 0.0) -> "Frame":
        height, width = rgb.shape[:2]
        return cls(index, time, (width, height), (rgb,), _identity_to_stored((width, height)))

    @property
    def nbytes(self) -> int:
        return sum(plane.nbytes for plane in self.planes)

    @property
    def is_plain_rgb(self) -> bool:
        """Whether the frame is a single RGB plane that holds the whole upright image."""
        full_size = self.color is None and self.planes[0].shape[1::-1] == self.size
        return full_size and bool((self.to_stored == _identity_to_stored(self.size)).all())

    def crop(
        self, to_image: np.ndarray, size: tuple[int, int], black_border: bool = False, smooth: bool = True
    ) -> np.ndarray:
        """Returns an affine crop as (height, width, 3) uint8 RGB.

        Args:
            to_image: (2, 3) affine transform from crop pixels to image pixels.
            black_border: whether to pad with black outside the image, instead of repeating its edge.
            smooth: whether to anti-alias when downscaling, which is slower.
        """
        to_stored, black_border = self._crop_to_stored(to_image), black_border or self.letterboxed
        luma_or_rgb = _warp_plane(self.planes[0], to_stored, size, 0 if black_border else None, smooth)
        if self.color is None:
            return luma_or_rgb
        # Video subsamples chroma by two, so chroma is cropped at half the resolution too.
        chroma_size = (size[0] + 1) // 2, (size[1] + 1) // 2
        to_stored[:, :2] *= np.divide(size, chroma_size)
        neutral_chroma = 1 << (self.color.bits - 1) if black_border else None
        chroma = (_warp_plane(plane, to_stored, chroma_size, neutral_chroma, smooth=False) for plane in self.planes[1:])
        return self.color.to_rgb([luma_or_rgb, *(cv2.resize(plane, size) for plane in chroma)])

    def keep_region(self, top_left: np.ndarray, bottom_right: np.ndarray) -> "Frame":
        """Returns a smaller copy that is grey outside the box with these (2,) top left and bottom right corners."""
        corner = np.clip(np.floor(top_left), 0, np.subtract(self.size, 1))
        extent = np.maximum(np.minimum(np.ceil(bottom_right), self.size) - corner, 1)
        step = max(1.0, extent.max() / _MAX_REGION_PX)
        width, height = np.ceil(extent / step).astype(int).tolist()
        region = self.crop(np.column_stack([np.eye(2) * step, corner]), (width, height))
        border = 8 + max(width, height) // 16  # crops repeat this border, so it must survive their downscaling
        plane = cv2.copyMakeBorder(region, border, border, border, border, cv2.BORDER_CONSTANT, value=(127,) * 3)
        to_stored = np.column_stack([np.eye(2) / step, border - corner / step]) / [[plane.shape[1]], [plane.shape[0]]]
        return Frame(self.index, self.time, self.size, (plane,), to_stored)

    def grey_crop(self, to_image: np.ndarray, size: tuple[int, int], smooth: bool = True) -> np.ndarray:
        """Returns an affine crop as (height, width) uint8 luma, in the stream's own range. See `crop`."""
        grey = _warp_plane(
            self.planes[0], self._crop_to_stored(to_image), size, 0 if self.letterboxed else None, smooth
        )
        if self.color is None:
            return cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY)
        return grey if self.color.bits == 8 else (grey >> (self.color.bits - 8)).astype(np.uint8)

    def _crop_to_stored(self, to_image: np.ndarray) -> np.ndarray:
        to_stored = self.to_stored[:, :2] @ to_image
        to_stored[:, 2] += self.to_stored[:, 2]
        return to_stored

    def rgb(self, size: tuple[int, int] | None = None, smooth: bool = True) -> np.ndarray:
        """Returns the whole upright image as (height, width, 3) uint8 RGB, resized if `size` is given."""
        width, height = size or self.size
        if not smooth and self.is_plain_rgb:
            # This matches, bit for bit, the preprocessing that detectors were published with.
            return cv2.resize(self.planes[0], (width, height))
        to_image = np.array([[self.size[0] / width, 0, 0], [0, self.size[1] / height, 0]])
        return self.crop(to_image, (width, height), smooth=smooth)

    __repr__ = short_repr


def _identity_to_stored(size: tuple[int, int]) -> np.ndarray:
    """Returns `Frame.to_stored` for an image that is stored whole and upright."""
    return np.array([[1 / size[0], 0, 0], [0, 1 / size[1], 0]])


def _warp_plane(
    plane: np.ndarray, to_stored: np.ndarray, size: tuple[int, int], border: int | None, smooth: bool = True
) -> np.ndarray:
    """Warps one plane. If `smooth`, the region in use is first halved repeatedly, to prevent aliasing."""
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
    # OpenCV's origin is the centre of the first pixel, in both the source and the destination.
    matrix = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
    mode = cv2.BORDER_REPLICATE if border is None else cv2.BORDER_CONSTANT
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, matrix, size, flags=flags, borderMode=mode, borderValue=(border or 0,) * 3)


def _enclosing_range(corner: float, along: float, down: float, length: int, step: int) -> tuple[int, int]:
    """Returns multiples of `step` within 0..length that enclose a crop along one axis of the plane."""
    low, high = corner + min(along, 0) + min(down, 0), corner + max(along, 0) + max(down, 0)
    cells = length // step
    first = min(max(math.floor(low / step) - 1, 0), cells - 1)
    return first * step, min(max(math.ceil(high / step) + 1, first + 1), cells) * step


@contextmanager
def single_threaded_opencv() -> Iterator[None]:
    """Turns off OpenCV's thread pool. For small crops on busy cores, waking it costs more time than it saves."""
    previous = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(previous)
