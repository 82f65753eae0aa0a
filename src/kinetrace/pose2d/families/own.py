"""A detector or a pose model that is a Python function, wrapped so that it runs as an ONNX file would."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core.custom_stages import OwnDetector, OwnModel
from kinetrace.core.options import NetworkOptions
from kinetrace.media.frame import Frame
from kinetrace.models.runtimes.interface import InputPreprocessing, NetworkRunner, NetworkSignature
from kinetrace.pose2d.families.full_image import FullImageModel, sort_by_score
from kinetrace.pose2d.families.model_file import METADATA_PREFIX, ModelFile
from kinetrace.pose2d.families.top_down import TopDownModel


class _FunctionRunner:
    sha256, batch, precision = "", 16, "f32"  # a function has no file to hash
    name: str


class _DetectorRunner(_FunctionRunner):
    def __init__(self, detector: OwnDetector) -> None:
        self._detector, self.name = detector, str(detector)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        return [self._detector.call(batch[0], -1, 5)[None]]


class FunctionDetector(FullImageModel):
    """It gets the whole image at its own size, and returns each person once."""

    def __init__(self, detector: OwnDetector) -> None:
        self.network = _DetectorRunner(detector)

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        return outputs[0][outputs[0][:, 4] >= min_score]

    def detect(self, frame: Frame, min_score: float) -> np.ndarray:
        return sort_by_score(self._infer(frame.rgb(frame.size), min_score))


class _PoseModelRunner(_FunctionRunner):
    def __init__(self, model: OwnModel) -> None:
        self._model, self.name = model, str(model)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        return [self._model.call(batch, len(batch), len(self._model.joints), 3)]


@dataclass(frozen=True, eq=False)
class _FunctionModelFile(ModelFile):
    model: OwnModel

    def load_network(
        self, outputs: list[int], default: InputPreprocessing, exact: bool = False, slow: bool = False
    ) -> NetworkRunner:
        return _PoseModelRunner(self.model)


class FunctionPoseModel(TopDownModel):
    """It gets crops, and returns x, y and confidence in their pixels."""

    def __init__(self, model: OwnModel, options: NetworkOptions) -> None:
        signature = NetworkSignature({}, {}, {f"{METADATA_PREFIX}joints": json.dumps(list(model.joints))})
        file = _FunctionModelFile(Path(str(model)), signature, model.size, False, options, model)
        super().__init__(file, len(model.joints), [0])

    def decode(self, outputs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        (keypoints,) = outputs
        return keypoints[..., :2], np.where(np.isfinite(keypoints).all(axis=-1), keypoints[..., 2], 0)

    def unflip(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        keypoints = outputs[0][:, self._mirror]
        keypoints[..., 0] = self.size[0] - 1 - keypoints[..., 0]
        return [keypoints]
