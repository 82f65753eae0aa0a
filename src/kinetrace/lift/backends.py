"""Runs a lifter's network, which is an ONNX file or a Python object, over a track of any length and frame rate."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from kinetrace.core.arrays import equal_part_size
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError, ModelError
from kinetrace.core.options import usable_cores
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import frame_period, interpolate
from kinetrace.lift.features import (
    NO_CONTEXT,
    SCALE_WINDOW_FRAMES,
    TrackContext,
    encode,
    interleave_xy,
    mirror_points,
    resample_track,
)
from kinetrace.lift.spec import LifterSpec
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork

_CHUNK_FRAMES = 512  # in one call of the network, which bounds its memory
_WARM_COPIES = 2  # one for each chunk of a clip of half a minute
# The values of `LifterSpec.middle`, `size` and `rises` for Human3.6M.
_H36M_CENTRE, _H36M_SPREAD = (0.0, -0.09), 0.2
_H36M_MIDLINE_FRACTIONS = (("pelvis", 0.0), ("spine", 0.52), ("thorax", 1.13), ("neck", 1.24), ("head", 1.46))


class LifterBackend(ABC):
    """A network with its `spec`. Subclasses implement only the forward pass."""

    spec: LifterSpec
    name: str
    sha256: str

    @abstractmethod
    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        """Returns one output, as `spec` describes it. It is called from several threads."""

    def predict_track(
        self,
        points: np.ndarray,
        confidence: np.ndarray,
        times: np.ndarray,
        flip: bool,
        context: TrackContext = NO_CONTEXT,
    ) -> np.ndarray:
        """(T, K, 3) metres from (T, J) complex points of `spec.inputs` and their confidence, at any frame rate.

        Slow video is interpolated up to the network's rate. Fast video is split into interleaved streams at that rate,
        so that every frame is lifted and no detail is lost. `flip` averages a plain and a mirrored pass.
        """
        if len(times) == 1 or self.spec.behind + self.spec.ahead == 0:
            return self._predict(points, confidence, flip, context)
        period = max(frame_period(times), (times[-1] - times[0]) / (8 * len(times)))
        period /= max(1, round(period * self.spec.rate))
        streams = max(1, round(1 / (period * self.spec.rate)))
        length = -(-(round((times[-1] - times[0]) / period) + 1) // streams)
        grid = times[0] + period * np.arange(length * streams)

        points, confidence = resample_track(points, confidence, times, grid)
        joints = [
            self._predict(points[first::streams], confidence[first::streams], flip, context) for first in range(streams)
        ]
        return interpolate(times, grid, np.stack(joints, axis=1).reshape(len(grid), -1, 3))

    def predict_latest(
        self,
        points: np.ndarray,
        confidence: np.ndarray,
        times: np.ndarray,
        flip: bool,
        context: TrackContext = NO_CONTEXT,
    ) -> np.ndarray:
        """(K, 3) the last row of `predict_track`, at a cost that does not grow with the track."""
        steps = min(int((times[-1] - times[0]) * self.spec.rate + 1e-6), self.spec.behind + SCALE_WINDOW_FRAMES)
        grid = times[-1] + np.arange(-steps, 1) / self.spec.rate
        return self._predict(*resample_track(points, confidence, times, grid), flip, context, first=steps)[0]

    def _predict(
        self, points: np.ndarray, confidence: np.ndarray, flip: bool, context: TrackContext, first: int = 0
    ) -> np.ndarray:
        """Predicts the rows from `first` on, for points that are at the network's rate."""
        spec, length = self.spec, len(points)
        passes = [(points, confidence)]
        if flip:
            passes.append((mirror_points(points, spec.inputs), confidence[:, spec.inputs.mirror]))
        all_points, all_confidence = zip(*passes, strict=True)
        features = self._features(np.stack(all_points), np.stack(all_confidence), context)
        joints = self._predict_static(features) if length == 1 else self._predict_rows(features, first)
        return (joints[0] + joints[1][:, spec.outputs.mirror] * [-1, 1, 1]) / 2 if flip else joints[0]

    def _features(self, points: np.ndarray, confidence: np.ndarray, context: TrackContext) -> np.ndarray:
        """(N, T, F) features from (N, T, J) points."""
        spec = self.spec
        if spec.encoding == "picture":
            return interleave_xy(points)
        return encode(points, confidence, not spec.ahead, context if spec.context else None)

    def _predict_rows(self, features: np.ndarray, first: int) -> np.ndarray:
        """(N, T - first, K, 3) metres from (N, T, F) features."""
        spec, count = self.spec, features.shape[1] - first
        # As in training, every joint of a body is missing beyond the ends of a clip.
        padding = ((0, 0), (spec.behind, spec.ahead), (0, 0))
        padded = np.pad(features, padding, "edge") if spec.encoding == "picture" else np.pad(features, padding)
        size = equal_part_size(count, _CHUNK_FRAMES)  # equal chunks keep the cores equally busy
        width = size + spec.behind + spec.ahead
        chunks = [padded[:, start : start + width] for start in range(first, first + count, size)]
        with ThreadPoolExecutor(usable_cores(), "lift") as pool:
            results = pool.map(self, chunks) if len(chunks) > 1 else map(self, chunks)
            return np.concatenate([outputs[0] for outputs in results], axis=1)

    def _predict_static(self, features: np.ndarray) -> np.ndarray:
        """(N, 1, K, 3) metres from a photo's (N, 1, F) features. As in training, they fill the whole window."""
        return self(features.repeat(self.spec.behind + 1 + self.spec.ahead, axis=1))[0]


class OnnxLifterBackend(OpenVinoNetwork, LifterBackend):
    """An ONNX file from `kinetrace train lifter`. To `validate` it, it is compiled and run once."""

    def __init__(self, path: Path, validate: bool = True) -> None:
        try:
            super().__init__(path, ("joints",), exact=True)
            self.spec = LifterSpec.from_metadata(self.metadata)
            if validate:
                blank = np.zeros((1, len(self.spec.inputs)))
                probe = self._predict(blank.astype(complex), blank, flip=False, context=NO_CONTEXT)
                probe.reshape(len(self.spec.outputs), 3)
        except (OSError, RuntimeError, KeyError, TypeError, ValueError, InputError, ModelError) as error:
            raise InputError(f"{path}: this is not a lifter. Give a file from `kinetrace train lifter`.") from error

    def warm_up(self) -> None:
        """Loads the copies of the network that a clip's first chunks use. Call it on another thread, to save time."""
        blank = np.zeros((2, 2, len(self.spec.inputs)))
        features = self._features(blank.astype(complex), blank, NO_CONTEXT)
        batch = np.pad(features, ((0, 0), (self.spec.behind, self.spec.ahead), (0, 0)))
        with ExitStack() as in_use:
            for _ in range(min(usable_cores(), _WARM_COPIES)):
                in_use.enter_context(self.run(batch))


class PythonLifterBackend(LifterBackend):
    """A user's `OwnLifter`, which is assumed to have been trained on Human3.6M."""

    def __init__(self, lifter: OwnLifter) -> None:
        self._lifter, self.name, self.sha256 = lifter, str(lifter), ""  # an object has no file to hash
        self.spec = LifterSpec(
            "picture",
            Skeleton(tuple(lifter.inputs)),
            Skeleton(tuple(lifter.outputs)),
            lifter.rate,
            lifter.behind,
            lifter.ahead,
            _H36M_CENTRE,
            _H36M_SPREAD,
            _H36M_MIDLINE_FRACTIONS,
        )

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        count, length = batch.shape[:2]
        shape = count, length - self.spec.behind - self.spec.ahead, len(self.spec.outputs), 3
        return [self._lifter.call(batch.reshape(count, length, -1, 2), *shape)]
