"""A detector or a pose model that is a Python object, with all that a file of its kind gets."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.custom_stages import OwnDetector, OwnModel
from kinetrace.core.options import NetworkOptions
from kinetrace.media.frame import Frame
from kinetrace.models.runtimes.interface import InputPreprocessing, NetworkRunner, NetworkSignature
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.families.model_file import METADATA_PREFIX, ModelFile
from kinetrace.pose2d.families.top_down import TopDownModel


def adopted(own: OwnDetector | OwnModel, choices: NetworkOptions) -> TopDownModel | FullImageModel:
    return FunctionDetector(own) if isinstance(own, OwnDetector) else FunctionPoseModel(own, choices)


class _FunctionRunner:
    sha256, batch, precision = "", 16, "f32"  # an object has no file to hash

    def __init__(self, own: OwnDetector | OwnModel) -> None:
        self._own, self.name = own, str(own)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        if isinstance(self._own, OwnModel):
            return [self._own.call(batch, len(batch), len(self._own.joints), 3)]
        return [self._own.call(batch[0], -1, 5)[None]]


class FunctionDetector(FullImageModel):
    def __init__(self, own: OwnDetector) -> None:
        self.network = _FunctionRunner(own)

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        return outputs[0][outputs[0][:, 4] >= least]

    def detect(self, frame: Frame, least: float) -> np.ndarray:
        """It gets the whole picture, and gives each person once."""
        rows = self._rows_of(frame.rgb(frame.size), least)
        return rows[np.argsort(-rows[:, 4], kind="stable")]


@dataclass(frozen=True, eq=False)
class _FunctionModelFile(ModelFile):
    own: OwnModel

    def network(
        self, outputs: list[int], usual: InputPreprocessing, exact: bool = False, slow: bool = False
    ) -> NetworkRunner:
        return _FunctionRunner(self.own)


class FunctionPoseModel(TopDownModel):
    def __init__(self, own: OwnModel, choices: NetworkOptions) -> None:
        layout = NetworkSignature({}, {}, {f"{METADATA_PREFIX}joints": json.dumps(list(own.joints))})
        super().__init__(
            _FunctionModelFile(Path(str(own)), layout, own.size, False, choices, own), len(own.joints), [0]
        )

    def decoded(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        (joints,) = outputs
        return joints[..., :2], np.where(np.isfinite(joints).all(axis=-1), joints[..., 2], 0)

    def unmirrored(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        joints = outputs[0][:, self._mirror]
        joints[..., 0] = self.size[0] - 1 - joints[..., 0]
        return [joints]
