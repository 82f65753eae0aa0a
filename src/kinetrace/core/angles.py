"""One person's joint angles."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.arrays import require_shape


@dataclass(frozen=True, eq=False)
class Angles:
    """Attributes:
    names: A names, such as `left_knee_flexion`.
    degrees: (T, A), a row for each row of the motion; NaN where it was not seen or cannot be.
    """

    names: tuple[str, ...]
    degrees: np.ndarray

    def __post_init__(self) -> None:
        require_shape("degrees", self.degrees, len(self.degrees), len(self.names))

    def __getitem__(self, name: str) -> np.ndarray:
        """(T,) degrees."""
        if name not in self.names:
            raise KeyError(f"no angle named {name!r}; there are {', '.join(self.names)}")
        return self.degrees[:, self.names.index(name)]
