"""Takes images and videos that the caller holds in memory, with the same interface as those in files."""

import copy
import hashlib
import math
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import cv2
import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.media.frame import NO_REORIENTATION, Frame, Reorientation
from kinetrace.media.images import ImageSequence

ARRAY_SOURCE = "frames in memory"  # stands for the file's name in a view
_MAX_RAW_BYTES = 10**9  # of an iterator's frames; the rest are compressed
_JPEG_SETTINGS = cv2.IMWRITE_JPEG_QUALITY, 97, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
_HASHED_FRAMES, _HASHED_PIXELS_ALONG_SIDE = 32, 128  # hashing every pixel would take as long as tracking


@runtime_checkable
class ArrayLike(Protocol):
    """A NumPy array, or what converts to one, such as a tensor."""

    def __array__(self) -> np.ndarray: ...


@runtime_checkable
class PillowImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


Image = ArrayLike | PillowImage
Images = Image | Iterable[Image]


class _Images(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def as_rgb(image: Any, name: str) -> np.ndarray:
    """(H, W, 3) uint8 from an RGB, RGBA or grey array, or a Pillow image. `name` is the argument's, for the error."""
    try:
        array = np.asarray(image.convert("RGB") if hasattr(image, "getbands") else image)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.ndim < 2:
        raise InputError(f"{name} must be an (H, W, 3) uint8 RGB array; got {type(image).__name__}.")
    if array.dtype != np.uint8 or not array.size or array.shape[2:] not in ((), (1,), (3,), (4,)):
        advice = " Scale it to 0-255, and convert it with astype." * (array.dtype != np.uint8)
        advice += " Put the channels last." * (array.ndim == 3 and array.shape[0] == 3 and array.shape[2] > 4)
        raise InputError(
            f"{name} must be an (H, W, 3) uint8 RGB array; got shape {array.shape} of {array.dtype}.{advice}"
        )
    limits.require_image_size((array.shape[1], array.shape[0]), name)
    array = np.atleast_3d(array)
    return np.ascontiguousarray(array.repeat(3, axis=2) if array.shape[2] == 1 else array[..., :3])


def is_single_image(source: object) -> bool:
    return hasattr(source, "getbands") or (hasattr(source, "shape") and len(source.shape) < 4)


def require_same_size(size: tuple[int, int], first: tuple[int, int], name: str) -> None:
    if size != first:
        raise InputError(f"{name} is {size[0]} x {size[1]} pixels, but the first frame was {first[0]} x {first[1]}.")


class ArraySequence(ImageSequence):
    """One image, or frames taken at `fps`. Tracking goes back to earlier frames, so an iterator is stored first."""

    def __init__(
        self,
        source: Any,
        fps: float | None = None,
        start: float = 0,
        end: float = math.inf,
        reorientation: Reorientation = NO_REORIENTATION,
        argument: str = "source",
    ) -> None:
        self.path, self.rate, self.notes, self._argument = Path(ARRAY_SOURCE), fps or 1.0, [], f"`{argument}`"
        self.kind = "photo" if is_single_image(source) else "sequence"
        self.images: _Images
        if self.kind == "photo" or not isinstance(source, Iterable):
            self.images, start, end = [as_rgb(source, self._argument)], 0, math.inf
        else:
            if isinstance(source, list | tuple) and source:  # a list of paths is a likelier mistake than a missing rate
                as_rgb(source[0], f"Frame 0 of {self._argument}")
            if fps is None:
                raise InputError(f"`fps` is needed, because {self._argument} is a sequence of frames with no times.")
            if not isinstance(source, np.ndarray | Sequence | FrameSpool):
                source = FrameSpool(
                    islice(source, None if math.isinf(end) else math.ceil(end * fps)), fps, self._argument
                )
            self.images = source
        if not len(self.images):
            raise InputError(f"{self._argument} has no frames. An iterator can be used only once.")
        limits.require_length(len(self.images), len(self.images) / self.rate, self._argument)
        self._select(start, end, reorientation)

    def _select(self, start: float, end: float, reorientation: Reorientation) -> None:
        self.start, self.end, self.reorientation = start, end, reorientation
        times = np.arange(len(self.images)) / self.rate
        self.indices = np.flatnonzero((start <= times) & (times < end)).tolist()
        if not self.indices:
            raise InputError(f"There is no frame between `start` and `end`; the frames end at {times[-1]:.2f} s.")
        self.expected_frames = len(self.indices)
        height, width = self._read(self.indices[0]).shape[:2]
        self.size = width, height

    def sha256(self) -> str:
        """A hash of a grid of pixels in evenly spaced frames."""
        digest = hashlib.sha256(str(len(self.indices)).encode())
        for index in self.indices[:: math.ceil(len(self.indices) / _HASHED_FRAMES)]:
            image = as_rgb(self.images[index], f"Frame {index} of {self._argument}")
            step = max(1, max(image.shape) // _HASHED_PIXELS_ALONG_SIDE)
            digest.update(image[::step, ::step].tobytes())
        return digest.hexdigest()

    def between(self, start: float, end: float, first_index: int | None = None) -> "ArraySequence":
        return self._copy(start, end, self.reorientation)

    def reoriented(self, reorientation: Reorientation) -> "ArraySequence":
        return self._copy(self.start, self.end, reorientation)

    def _copy(self, start: float, end: float, reorientation: Reorientation) -> "ArraySequence":
        other = copy.copy(self)
        other._select(start, end, reorientation)
        return other

    def _read(self, index: int) -> np.ndarray:
        return self.reorientation.apply(as_rgb(self.images[index], f"Frame {index} of {self._argument}"))

    def _frame(self, index: int) -> Frame:
        frame = Frame.from_rgb(self._read(index), index, index / self.rate)
        require_same_size(frame.size, self.size, f"Frame {index} of {self._argument}")
        return frame


class FrameSpool:
    """An iterator's frames, in a temporary file that has no name and goes when this object does.

    Each frame is written as it comes, so memory does not grow, and the iterator may reuse its buffer.
    """

    def __init__(self, images: Iterable[Any], rate: float, argument: str) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._offsets = threading.Lock(), [0]
        self._shape: tuple[int, ...] = ()
        for index, image in enumerate(images):
            rgb = as_rgb(image, name := f"Frame {index} of {argument}")
            self._shape = self._shape or rgb.shape
            require_same_size((rgb.shape[1], rgb.shape[0]), (self._shape[1], self._shape[0]), name)
            limits.require_length(index, index / rate, argument)
            try:
                self._file.write((rgb if self._is_raw(index) else cv2.imencode(".jpg", rgb, _JPEG_SETTINGS)[1]).data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"The frames of {argument} cannot be stored in the temporary folder ({error.strerror}). "
                    "Give a video file, or set `end`."
                ) from error
            self._offsets.append(self._file.tell())

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Any:
        with self._lock:
            self._file.seek(self._offsets[index])
            data = np.frombuffer(self._file.read(self._offsets[index + 1] - self._offsets[index]), np.uint8)
        return data.reshape(self._shape) if self._is_raw(index) else cv2.imdecode(data, cv2.IMREAD_COLOR)

    def _is_raw(self, index: int) -> bool:
        return self._offsets[index] < _MAX_RAW_BYTES
