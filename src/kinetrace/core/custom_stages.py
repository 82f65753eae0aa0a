"""A stage of the user's own: a function of NumPy arrays, which is called from one thread at a time."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import COCO_JOINTS, H36M


@dataclass(frozen=True, eq=False)
class CustomStage:
    function: Callable[[np.ndarray], ArrayLike]
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    def __str__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def call(self, given: np.ndarray, *shape: int) -> np.ndarray:
        """The function's, checked against a shape in which -1 is any length. It may write over its own copy."""
        with self._lock:
            answer = np.array(self.function(given.copy()), np.float32)
        if not answer.size and shape[0] == -1:
            return answer.reshape(0, *shape[1:])
        if answer.ndim != len(shape) or any(want not in (-1, got) for want, got in zip(shape, answer.shape)):  # noqa: B905
            wanted = str(shape).replace("-1", "N")
            raise InputError(f"{self}: given {given.shape}, it answered {answer.shape}. It must give {wanted}.")
        return answer


@dataclass(frozen=True, eq=False)
class OwnDetector(CustomStage):
    """From an (H, W, 3) uint8 RGB picture to (N, 5) left, top, right and bottom in its pixels, and a score to 1."""


@dataclass(frozen=True, eq=False)
class OwnModel(CustomStage):
    """From (N, H, W, 3) uint8 RGB crops of one person each, to (N, J, 3) x and y in their pixels, and a confidence.

    Attributes:
        joints: the J names. Twins start with `left_` and `right_`.
        size: a crop's width and height.
    """

    joints: Sequence[str] = COCO_JOINTS
    size: tuple[int, int] = (192, 256)


@dataclass(frozen=True, eq=False)
class OwnLifter(CustomStage):
    """From (N, behind + T + ahead, J, 2) float32 points to (N, T, K, 3) metres in the camera's axes, for any N and T.

    As in VideoPose3D, the points are about the picture's middle, with its width from -1 to 1 and y down.

    Attributes:
        inputs, outputs: the J and the K names.
        rate: the frames a second that it was trained at.
        behind, ahead: the frames that it reads before and after the one that it answers for.
    """

    inputs: Sequence[str] = H36M.joints
    outputs: Sequence[str] = H36M.joints
    rate: float = 50.0
    behind: int = 0
    ahead: int = 0

    def __post_init__(self) -> None:
        if not self.rate > 0 or min(self.behind, self.ahead) < 0:
            raise InputError(f"{self}: `rate` is above 0, and `behind` and `ahead` are frames from 0.")


_WRAPPER_BY_ARGUMENT = {"detector": OwnDetector, "model": OwnModel, "lifter": OwnLifter}


def is_custom_stage(option: str, value: object) -> bool:
    """Raises InputError for a function or a wrapper that this option cannot take as it is."""
    kind = _WRAPPER_BY_ARGUMENT.get(option)
    if kind and not isinstance(value, kind) and (callable(value) or isinstance(value, CustomStage)):
        raise InputError(f"`{option}` is a file, or a function wrapped as kinetrace.{kind.__name__}(function).")
    return isinstance(value, CustomStage)
