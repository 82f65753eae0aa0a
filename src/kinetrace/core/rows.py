"""Values that have a row for each of some frames."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from kinetrace.core.arrays import require_timeline
from kinetrace.core.skeleton import Skeleton


@dataclass(frozen=True, eq=False)  # arrays have no single truth value
class Rows:
    """Attributes:
    frames: (T,) frame numbers in the source, rising, perhaps with gaps.
    times: (T,) seconds.
    """

    skeleton: Skeleton
    frames: np.ndarray
    times: np.ndarray

    PER_FRAME: ClassVar[tuple[str, ...]] = ()  # a subclass's fields whose first axis is T

    def __post_init__(self) -> None:
        require_timeline(self.frames, self.times)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self._row_fields()})

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """The rows of parts that share a skeleton and no frame, in order of time."""
        order = np.argsort(np.concatenate([part.frames for part in parts]))
        names = parts[0]._row_fields()
        arrays: dict[str, Any] = {n: np.concatenate([getattr(part, n) for part in parts])[order] for n in names}
        return replace(parts[0], **arrays)

    def _row_fields(self) -> list[str]:
        return [name for name in ("frames", "times", *self.PER_FRAME) if getattr(self, name) is not None]
