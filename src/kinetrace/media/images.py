"""Reads still images, singly or as a sequence of frames."""

import math
import struct
import warnings
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinetrace.core import limits
from kinetrace.core.capture import SourceKind
from kinetrace.core.errors import InputError
from kinetrace.core.files import cached_sha256, combined_sha256, natural_sort_key
from kinetrace.media.frame import MIRROR_TAG_NOTE, NO_REORIENTATION, Frame, Reorientation

if TYPE_CHECKING:
    from PIL import Image


IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".heic", ".heif", ".hif", ".avif", ".webp", ".bmp"}
IMAGE_SUFFIXES |= {".tif", ".tiff", ".ppm", ".pgm"}
IMAGE_FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "BMP", "TIFF", "PPM")
_ORIENTATION_TAG = 274
_EXIF_TRANSPOSES: dict[object, str] = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
_EXIF_TRANSPOSES |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}
_MIRRORING_ORIENTATIONS = (2, 4, 5, 7)


def read_image(path: Path) -> np.ndarray:
    """Reads an image as (H, W, 3) uint8 RGB, rotated upright by its EXIF orientation."""
    return _read_with_orientation(path)[0]


def _read_with_orientation(path: Path) -> tuple[np.ndarray, object]:
    """Also returns the value of the EXIF orientation that was applied."""
    return decode_image(path, _to_rgb)


def _to_rgb(image: "Image.Image") -> np.ndarray:
    from PIL import Image

    if image.mode[0] in "IF":  # Pillow would clip high-bit-depth greyscale instead of scaling it
        image = Image.fromarray(_to_uint8(np.asarray(image)))
    return np.asarray(image.convert("RGB"))


def decode_image(path: Path, convert: Callable[["Image.Image"], np.ndarray]) -> tuple[np.ndarray, object]:
    """Returns what `convert` makes of the upright image, and the value of the EXIF orientation that was applied."""
    import pillow_heif  # imported lazily, so that opening a video stays fast
    from PIL import Image

    pillow_heif.register_heif_opener()
    # Pillow warns at its own limit and refuses at twice that, which a 200-megapixel phone exceeds.
    Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, limits.PIXELS.maximum)
    try:
        # Given a path, Pillow memory-maps a greyscale TIFF, with the wrong width if it has a rotation tag.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            image: Image.Image = Image.open(file, formats=IMAGE_FORMATS)
            limits.require_image_size(image.size, path)
            image.load()  # this rotates a TIFF and removes its orientation tag
            # `exif_transpose` also rewrites all the other tags, and fails if any has the wrong type.
            if transpose := _EXIF_TRANSPOSES.get(orientation := _exif_orientation(image)):
                image = image.transpose(Image.Transpose[transpose])
            return convert(image), orientation
    except Image.UnidentifiedImageError as error:  # its message would name the file object
        raise InputError(f"{path}: this image cannot be decoded (unknown format). Export it as JPEG.") from error
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: this image cannot be decoded ({error}). Copy or export it again.") from error


def _exif_orientation(image: "Image.Image") -> object:
    try:
        return image.getexif().get(_ORIENTATION_TAG)
    except (SyntaxError, ValueError, struct.error):  # as in image viewers, corrupt tags mean no rotation
        return None


def _to_uint8(grey: np.ndarray) -> np.ndarray:
    """Scales greyscale to 8 bits by its brightest pixel.

    Cameras store 10, 12 or 14 bits in a 16-bit file without saying so, and floats have no fixed range.
    """
    grey = np.nan_to_num(grey, posinf=0).clip(min=0)
    if grey.dtype.kind == "f":
        return np.rint(grey * (255 / max(float(grey.max()), 1))).astype(np.uint8)
    bits = 2 * math.ceil(int(grey.max()).bit_length() / 2)
    return (grey >> max(bits - 8, 0)).astype(np.uint8)


def list_images(folder: Path) -> list[Path]:
    """Lists the images directly inside a folder, in natural order: 2 before 10."""
    paths = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")]
    return sorted(paths, key=lambda path: natural_sort_key(path.name))


class ImageSequence:
    """One image, or a folder of images taken at `fps`, with the same interface as `Video`."""

    slowdown = 1.0

    def __init__(
        self,
        path: Path,
        fps: float | None = None,
        start: float = 0,
        end: float = math.inf,
        reorientation: Reorientation = NO_REORIENTATION,
    ) -> None:
        self.path, self.rate, self.start, self.end, self.reorientation = path, fps or 1.0, start, end, reorientation
        self.kind: SourceKind = "sequence" if path.is_dir() else "photo"
        self.notes: list[str] = []
        self._paths = list_images(path) if path.is_dir() else [path]
        if not self._paths:
            raise InputError(f"{path}: there is no photo in this folder.")
        self.indices = [i for i in range(len(self._paths)) if self.kind == "photo" or start <= i / self.rate < end]
        if not self.indices:
            raise InputError(
                f"{path}: there is no frame between `start` and `end`; "
                f"the sequence is {len(self._paths) / self.rate:.2f} s long."
            )
        limits.require_length(len(self.indices), len(self.indices) / self.rate, path)
        self.expected_frames: int | None = len(self.indices)
        first, orientation = self._read_file(self._paths[self.indices[0]])
        if orientation in _MIRRORING_ORIENTATIONS and not reorientation.mirrored:
            self.notes.append(MIRROR_TAG_NOTE)
        self._first = reorientation.apply(first)
        self.size = (self._first.shape[1], self._first.shape[0])

    def sha256(self) -> str:
        if self.kind == "photo":
            return cached_sha256(self.path)
        return combined_sha256(self._paths)

    def frames(self) -> Generator[Frame]:
        return (self._frame(index) for index in self.indices)

    def between(self, start: float, end: float, first_index: int | None = None) -> "ImageSequence":
        return type(self)(self.path, self.rate, start, end, self.reorientation)

    def media_times(self, indices: Sequence[int]) -> np.ndarray:
        return np.array(indices) / self.rate

    def real_times(self, indices: np.ndarray, media_times: np.ndarray) -> np.ndarray:
        return media_times

    def read_range(self, first: int, stop: int) -> list[Frame]:
        return [self._frame(index) for index in range(first, stop)]

    def read_indices(self, indices: list[int]) -> Generator[Frame]:
        return (self._frame(index) for index in indices)

    def _read_file(self, path: Path) -> tuple[np.ndarray, object]:
        return _read_with_orientation(path)

    def _frame(self, index: int) -> Frame:
        rgb = (
            self._first
            if index == self.indices[0]
            else self.reorientation.apply(self._read_file(self._paths[index])[0])
        )
        frame = Frame.from_rgb(rgb, index, index / self.rate)
        if frame.size != self.size:
            raise InputError(
                f"{self._paths[index]}: it is {frame.size[0]} x {frame.size[1]} pixels, but the sequence began at "
                f"{self.size[0]} x {self.size[1]}. Leave out `fps` to process the photos separately."
            )
        return frame
