"""The inputs and outputs of a network, independent of the device that runs it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from kinetrace.core.files import cached_sha256

Shape = tuple[int | None, ...]  # None marks a dynamic axis.
PIXEL_MASK_INPUT = "pixel_mask"  # DETR's second input, which marks the pixels that are not padding.


@dataclass(frozen=True)
class NetworkSignature:
    """A network's input and output shapes by name, in file order, for a batch of one.

    Attributes:
        metadata: the metadata of the ONNX file.
        attention: whether it contains a softmax, which distinguishes a transformer from a convolutional network.
    """

    inputs: dict[str, Shape]
    outputs: dict[str, Shape]
    metadata: dict[str, str]
    attention: bool = False

    def __str__(self) -> str:
        def listed(shapes: dict[str, Shape]) -> str:
            sized = (f"{name} ({', '.join(str(n or '?') for n in shape)})" for name, shape in shapes.items())
            return ", ".join(sized) or "nothing"

        return f"takes {listed(self.inputs)} and gives {listed(self.outputs)}"


@dataclass(frozen=True)
class InputPreprocessing:
    """How (N, H, W, 3) uint8 RGB images are converted to a network's (N, 3, H, W) input.

    Attributes:
        size: the width and height; None if each image may have its own.
        mean, std: the input is (pixel - mean) / std, for pixels from 0 to 255, in the network's channel order.
    """

    size: tuple[int, int] | None
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    std: tuple[float, ...] = (1.0, 1.0, 1.0)
    bgr: bool = False


class NetworkRunner(Protocol):
    """A thread-safe network that takes uint8 RGB images. `batch` is its preferred batch size."""

    name: str
    sha256: str
    batch: int
    precision: str

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]: ...


def network_sha256(path: Path) -> str:
    """Returns the checksum of a network, reading each version of its files only once.

    PyTorch may store the weights in a second file. That counts too, since two training runs can share the first.
    """
    weight_files = (path.with_name(f"{path.name}{separator}data") for separator in "._")
    digests = [cached_sha256(path), *(cached_sha256(file) for file in weight_files if file.is_file())]
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
