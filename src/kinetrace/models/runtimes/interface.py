"""What a network takes and gives, whichever device runs it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from kinetrace.core.files import cached_sha256, combined_sha256

Shape = tuple[int | None, ...]  # None for a length that varies
PIXEL_MASK_INPUT = "pixel_mask"  # DETR's second input, which says where a picture is not padding


@dataclass(frozen=True)
class NetworkSignature:
    """Shapes by name, in the file's order, for a batch of one.

    Attributes:
        metadata: the ONNX file's own.
        attention: whether there is a softmax inside, which tells a transformer from a convolutional network.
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
    """How (N, H, W, 3) uint8 RGB becomes a network's (N, 3, H, W) input.

    Attributes:
        size: width and height; None if each picture may have its own.
        mean: taken from levels of 0 to 255, which are then divided by `std`; both in the network's channel order.
    """

    size: tuple[int, int] | None
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    std: tuple[float, ...] = (1.0, 1.0, 1.0)
    bgr: bool = False


class NetworkRunner(Protocol):
    """A network that takes `InputPreprocessing`, from any number of threads. `batch` is how many it likes to get at once."""

    name: str
    sha256: str
    batch: int
    precision: str

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]: ...


def network_sha256(path: Path) -> str:
    """PyTorch may keep the weights in a second file, and then two trainings share the first."""
    files = [path, *(beside for mark in "._" if (beside := path.with_name(f"{path.name}{mark}data")).is_file())]
    return cached_sha256(path) if len(files) == 1 else combined_sha256(files)
