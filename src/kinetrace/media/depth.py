"""Reads depth images, samples them at keypoints, and shades them so that a 2D model can find people in them.

A depth image has one 16-bit channel of millimetres along the optical axis, with 0 where nothing was measured.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.files import combined_sha256, file_sha256
from kinetrace.core.options import Progress, no_progress
from kinetrace.media.frame import NO_REORIENTATION, Reorientation
from kinetrace.media.images import ImageSequence, decode_image, list_images

if TYPE_CHECKING:
    from PIL import Image

_MAX_SHADED_PX = 512  # the longer side; sensors resolve no more, and larger files are upsampled
_SMOOTHING_FRACTION, _SMOOTHING_DEPTH_M = (
    1 / 213,
    0.06,
)  # the bilateral filter's sigmas: of the longer side, and in depth
_TOWARDS_LIGHT = (-0.5, 0.85)  # down the image and towards the camera: the light is above the camera
_AMBIENT_GREY = 40


def read_depth(path: Path) -> np.ndarray:
    """Reads (H, W) float32 metres, with NaN where nothing was measured."""

    def to_metres(image: "Image.Image") -> np.ndarray:
        if image.mode[0] != "I":
            raise InputError(
                f"{path}: this is not a depth image. `depth` needs one 16-bit channel of millimetres, as PNG or TIFF."
            )
        millimetres = np.asarray(image)
        # Some sensors write the largest value, and not 0, where they measured nothing.
        return np.where((millimetres > 0) & (millimetres < 0xFFFF), millimetres.astype(np.float32) / 1000, np.nan)

    return decode_image(path, to_metres)[0]


class DepthFrames:
    """One depth image, or a folder with one for each frame of a source. Files are read when they are needed."""

    def __init__(self, path: Path, reorientation: Reorientation = NO_REORIENTATION) -> None:
        self.path, self._reorientation = path, reorientation
        self._paths = list_images(path) if path.is_dir() else [path]
        if not self._paths:
            raise InputError(f"{path}: there is no depth image in this folder.")
        height, width = reorientation.apply(read_depth(self._paths[0])).shape
        self.size = width, height

    def __len__(self) -> int:
        return len(self._paths)

    def sha256(self) -> str:
        """The same as that of the images as a source."""
        return combined_sha256(self._paths) if self.path.is_dir() else file_sha256(self.path)

    def read(self, index: int) -> np.ndarray:
        depth = self._reorientation.apply(read_depth(self._paths[index]))
        if depth.shape[::-1] != self.size:
            raise InputError(f"{self._paths[index]}: its size differs from that of {self._paths[0].name}.")
        return depth

    def sample(
        self, requests: Sequence[tuple[np.ndarray, np.ndarray]], progress: Progress = no_progress
    ) -> list[np.ndarray]:
        """The (T, ...) metres at each request's points, or NaN. Each file is read once.

        A request is (T,) frame numbers and (T, ..., 2) points, as fractions of the image's width and height.
        """
        results = [np.full(points.shape[:-1], np.nan, np.float32) for _, points in requests]
        wanted = defaultdict(list)
        for request, (frames, _) in enumerate(requests):
            for row, frame in enumerate(frames.tolist()):
                wanted[frame].append((request, row))
        for done, frame in enumerate(sorted(wanted)):
            progress("Reading depth", done, len(wanted))
            depth = self.read(frame)
            for request, row in wanted[frame]:
                points = requests[request][1][row]
                inside = ((points >= 0) & (points < 1)).all(axis=-1)
                x, y = (points[inside] * self.size).astype(int).T
                results[request][row][inside] = depth[y, x]
        return results


def shade_depth(depth: np.ndarray) -> np.ndarray:
    """(H, W) uint8 grey: the surface in (H, W) metres as a matt one, lit from above the camera.

    The grey of a pixel depends only on its neighbours, so a person looks the same at any distance and before any wall.
    """
    size, scale = depth.shape[::-1], min(_MAX_SHADED_PX / max(depth.shape), 1)
    small_size = max(round(size[0] * scale), 2), max(round(size[1] * scale), 2)
    small = cv2.resize(depth, small_size, interpolation=cv2.INTER_NEAREST_EXACT)
    # What was not measured becomes a far wall, except for pinholes, which take the depth around them.
    missing = np.isnan(small)
    small[missing] = small.max(initial=0, where=~missing) + 1
    small = np.where(missing, cv2.medianBlur(small, 3), small)
    small = cv2.bilateralFilter(small, -1, _SMOOTHING_DEPTH_M, _SMOOTHING_FRACTION * max(small_size))
    # A pixel is about this wide at its depth, for the field of view of any common sensor.
    slope_down, slope_across = np.gradient(small) / (small / max(small_size))
    down, towards = _TOWARDS_LIGHT
    lit = (towards + down * slope_down) / np.sqrt(1 + slope_down**2 + slope_across**2)
    return cv2.resize((_AMBIENT_GREY + (255 - _AMBIENT_GREY) * lit).clip(0, 255).astype(np.uint8), size)


class ShadedDepth(ImageSequence):
    """Depth images as a source of frames, for a recording that has no colour."""

    def _read_file(self, path: Path) -> tuple[np.ndarray, object]:
        return cv2.cvtColor(shade_depth(read_depth(path)), cv2.COLOR_GRAY2RGB), None
