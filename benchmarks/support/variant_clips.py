"""Makes variants of real clips: the same footage resized, re-encoded, mirrored, letterboxed, trimmed or retimed.

`derive_clip` writes any edit of a clip, and `make_variant` writes the standard ones. Each file is made once, under
build/benchmarks/variants, and is found again by its name: delete it after changing how it is made.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers.environments import WORK
from kinetrace.core.files import staging_folder
from kinetrace.media.encode.mp4 import encode_h264, open_output, rgb_to_yuv
from kinetrace.media.source import open_source

ImageEdit = Callable[[np.ndarray, int], np.ndarray]  # of an (H, W, 3) RGB image and its frame number in the new clip

_FOLDER = WORK / "variants"
_DEFAULT_CRF = 20


@dataclass(frozen=True)
class Variant:
    """A change to a clip that should leave its results unchanged, apart from the sides if it is mirrored.

    Attributes:
        scale: of the image's width and height.
        crf: H.264's constant rate factor; a larger one loses more detail.
        letterboxed: adds black bars, as when a portrait clip is edited into a landscape video, or the reverse.
        trimmed_frames: the number of frames removed from the start.
        rate_ratio: the new frame rate over the original's. As in FFmpeg, each new frame copies the nearest old one.
    """

    name: str
    scale: float = 1.0
    crf: int = _DEFAULT_CRF
    mirrored: bool = False
    letterboxed: bool = False
    trimmed_frames: int = 0
    rate_ratio: float = 1.0

    def source_frames(self, frames: range) -> np.ndarray:
        """(T,) which of these frames of the original each frame of the variant shows."""
        kept = np.array(frames[self.trimmed_frames :])
        rows = np.arange(0, len(kept) - 0.5, 1 / self.rate_ratio)
        return kept[np.floor(rows + 0.5 - 1e-6).astype(int)]

    def edit(self, image: np.ndarray, _: int) -> np.ndarray:
        if self.scale != 1:
            image = cv2.resize(image, None, fx=self.scale, fy=self.scale, interpolation=cv2.INTER_AREA)
        if self.letterboxed:
            columns, rows = self._bars(image.shape[1::-1])
            image = cv2.copyMakeBorder(image, rows, rows, columns, columns, cv2.BORDER_CONSTANT)
        return image[:, ::-1] if self.mirrored else image

    def to_original(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Maps (..., 2) pixels of the variant to those of the original, whose image has this width and height."""
        points = (points - self._bars(np.round(np.multiply(size, self.scale)))) / self.scale
        return points * [-1, 1] + [size[0], 0] if self.mirrored else points

    def _bars(self, size: Sequence[int]) -> tuple[int, int]:
        """The width of each side bar, and the height of the top and bottom bars."""
        width, height = size
        return (0, 0) if not self.letterboxed else (0, height // 3) if width > height else (width // 2, 0)


VARIANTS = (
    Variant("resized", scale=0.6),
    Variant("re-encoded", crf=28),
    Variant("mirrored", mirrored=True),
    Variant("letterboxed", letterboxed=True),
    Variant("trimmed", trimmed_frames=3),
    Variant("retimed", rate_ratio=0.8),
)


def make_variant(original: Path, variant: Variant, frames: range, rate: float) -> Path:
    """Returns the variant of these frames of a clip that has `rate` frames/s."""
    name = f"{frames.start}-{frames.stop}-{variant.name}"
    shown = variant.source_frames(frames)
    return derive_clip(original, name, variant.edit, shown, rate * variant.rate_ratio, variant.crf)


def derive_clip(
    original: Path,
    name: str,
    edit: ImageEdit | None = None,
    frames: np.ndarray | None = None,
    rate: float | None = None,
    crf: int = _DEFAULT_CRF,
) -> Path:
    """Returns an H.264 copy of a clip, with evenly spaced frames.

    Args:
        name: tells this copy from the clip's other copies.
        edit: changes each image. The results must all have one size.
        frames: (T,) the original's frames to show, in order and possibly repeated. The default is all.
        rate: frames/s. The default is the original's.
    """
    path = _FOLDER / f"{original.parent.name}-{original.stem}-{name}.mp4"
    if not path.exists():
        period = 1 / (rate or open_source(original).rate)
        images = (edit(image, n) if edit else image for n, image in enumerate(_read_images(original, frames)))
        timed = ((n * period, _with_even_sides(image)) for n, image in enumerate(images))
        _FOLDER.mkdir(parents=True, exist_ok=True)
        with staging_folder(_FOLDER) as stage, open_output(stage / path.name) as file:
            for packet in encode_h264(file, rgb_to_yuv(timed), {"crf": str(crf), "preset": "veryfast"}):
                file.mux(packet)
    return path


def _read_images(original: Path, frames: np.ndarray | None) -> Iterator[np.ndarray]:
    copies = itertools.repeat(1) if frames is None else np.bincount(frames).tolist()
    for count, frame in zip(copies, open_source(original).frames(), strict=False):
        if count:
            yield from itertools.repeat(frame.rgb(), count)


def _with_even_sides(image: np.ndarray) -> np.ndarray:
    """H.264 with 4:2:0 chroma needs even sides."""
    return np.ascontiguousarray(image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2])
