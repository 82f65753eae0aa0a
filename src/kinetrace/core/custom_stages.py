"""Wrappers that let a user's function of NumPy arrays serve as the detector, the pose model or the lifter."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import COCO_JOINTS, H36M


@dataclass(frozen=True, eq=False)
class CustomStage:
    """A user's function. It is called from one thread at a time, so it need not be thread-safe."""

    function: Callable[[np.ndarray], ArrayLike]
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    def __str__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def call(self, inputs: np.ndarray, *shape: int) -> np.ndarray:
        """Calls the function on a copy of `inputs`, and checks its output against `shape`, where -1 is any length."""
        with self._lock:
            output = np.array(self.function(inputs.copy()), np.float32)
        if not output.size and shape[0] == -1:
            return output.reshape(0, *shape[1:])
        if output.ndim != len(shape) or any(length not in (-1, actual) for length, actual in zip(shape, output.shape)):  # noqa: B905
            expected = str(shape).replace("-1", "N")
            raise InputError(
                f"{self}: it returned shape {output.shape} for input {inputs.shape}. It must return {expected}."
            )
        return output


@dataclass(frozen=True, eq=False)
class OwnDetector(CustomStage):
    """A person detector: maps an (H, W, 3) uint8 RGB image to (N, 5) xyxy boxes in pixels, with scores up to 1."""


@dataclass(frozen=True, eq=False)
class OwnModel(CustomStage):
    """A top-down pose model: maps (N, H, W, 3) uint8 RGB crops to (N, J, 3) x and y in crop pixels, and confidence.

    Attributes:
        joints: the J joint names. Paired joints start with `left_` and `right_`.
        size: a crop's width and height.
    """

    joints: Sequence[str] = COCO_JOINTS
    size: tuple[int, int] = (192, 256)


@dataclass(frozen=True, eq=False)
class OwnLifter(CustomStage):
    """A lifter: maps (N, behind + T + ahead, J, 2) float32 keypoints to (N, T, K, 3) metres in camera coordinates.

    It must accept any N and T. Keypoints are normalised as in VideoPose3D: the origin is the image's centre, x runs
    from -1 to 1 across its width, and y points down.

    Attributes:
        inputs, outputs: the J input and K output joint names.
        rate: the frame rate at which it was trained.
        behind, ahead: the frames of context that it needs before and after each output frame.
    """

    inputs: Sequence[str] = H36M.joints
    outputs: Sequence[str] = H36M.joints
    rate: float = 50.0
    behind: int = 0
    ahead: int = 0

    def __post_init__(self) -> None:
        if not self.rate > 0 or min(self.behind, self.ahead) < 0:
            raise InputError(f"{self}: `rate` must be positive, and `behind` and `ahead` must not be negative.")


_WRAPPER_BY_ARGUMENT = {"detector": OwnDetector, "model": OwnModel, "lifter": OwnLifter}


def is_custom_stage(argument: str, value: object) -> bool:
    """Returns whether the value is a wrapped function. Raises InputError for a bare function or the wrong wrapper."""
    wrapper = _WRAPPER_BY_ARGUMENT.get(argument)
    if wrapper and not isinstance(value, wrapper) and (callable(value) or isinstance(value, CustomStage)):
        raise InputError(
            f"`{argument}` must be a file, or a function wrapped as kinetrace.{wrapper.__name__}(function)."
        )
    return isinstance(value, CustomStage)
