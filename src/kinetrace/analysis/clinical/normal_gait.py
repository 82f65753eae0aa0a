"""The normal band: adults' level walking in CMU's motion capture, measured as any motion file is.

`python -m benchmarks.clinical.normal_gait DATA` remakes `normal_gait.json`.
"""

import functools
import json
from dataclasses import dataclass
from importlib import resources

import numpy as np

FILENAME = "normal_gait.json"


@dataclass(frozen=True, eq=False)
class NormalGait:
    """The mean and the standard deviation between people, with both sides together.

    Attributes:
        curves: (2, 101) degrees for those of `GAIT_ANGLES` that are in the sagittal plane.
        parameters: by the names of `GaitAnalysis.parameters`, with `side_` for either side.
    """

    curves: dict[str, np.ndarray]
    parameters: dict[str, tuple[float, float]]
    subjects: int
    cycles: int

    def parameter(self, name: str) -> tuple[float, float] | None:
        """The normal value of one of `GaitAnalysis.parameters`."""
        return self.parameters.get(name.replace("left_", "side_").replace("right_", "side_"))


@functools.cache
def normal_gait() -> NormalGait:
    data = json.loads((resources.files(__package__) / FILENAME).read_bytes())
    curves = {name: np.array(curve) for name, curve in data["curves"].items()}
    parameters = {name: (mean, sd) for name, (mean, sd) in data["parameters"].items()}
    return NormalGait(curves, parameters, data["subjects"], data["cycles"])
