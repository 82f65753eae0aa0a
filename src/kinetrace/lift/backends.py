"""Runs a lifter's network over a track of any length and rate.

A lifter that is a Python object.
"""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError, ModelError
from kinetrace.core.options import usable_cores
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import frame_period, interpolate
from kinetrace.lift.features import SCALE_WINDOW_FRAMES, encode, interleave_xy, mirror_points, resample_track
from kinetrace.lift.spec import LifterSpec
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork

_CHUNK_FRAMES = 512  # frames in one call of the network, which bounds its memory


class LifterBackend(ABC):
    spec: LifterSpec
    name: str
    sha256: str

    @abstractmethod
    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        """One output, as the card says. It is called from several threads."""

    def predict_track(self, points: np.ndarray, confidence: np.ndarray, times: np.ndarray, flip: bool) -> np.ndarray:
        """(T, K, 3) metres from (T, J) complex points of the card's inputs, and their confidence.

        Slow video is interpolated up to the network's rate. Fast video is dealt into several streams at that rate,
        so that every frame is lifted and no detail is lost. `flip` takes the mean of a plain and a mirrored pass.
        """
        if len(times) == 1 or self.spec.behind + self.spec.ahead == 0:
            return self._predict(points, confidence, flip)
        period = max(frame_period(times), (times[-1] - times[0]) / (8 * len(times)))
        period /= max(1, round(period * self.spec.rate))
        streams = max(1, round(1 / (period * self.spec.rate)))
        length = -(-(round((times[-1] - times[0]) / period) + 1) // streams)
        grid = times[0] + period * np.arange(length * streams)

        points, confidence = resample_track(points, confidence, times, grid)
        joints = [self._predict(points[first::streams], confidence[first::streams], flip) for first in range(streams)]
        return interpolate(times, grid, np.stack(joints, axis=1).reshape(len(grid), -1, 3))

    def predict_latest(self, points: np.ndarray, confidence: np.ndarray, times: np.ndarray, flip: bool) -> np.ndarray:
        """(K, 3): `at_any_rate` for the last row alone, at a cost that does not grow with the track."""
        steps = min(int((times[-1] - times[0]) * self.spec.rate + 1e-6), self.spec.behind + SCALE_WINDOW_FRAMES)
        grid = times[-1] + np.arange(-steps, 1) / self.spec.rate
        return self._predict(*resample_track(points, confidence, times, grid), flip, first=steps)[0]

    def _predict(self, points: np.ndarray, confidence: np.ndarray, flip: bool, first: int = 0) -> np.ndarray:
        card, length = self.spec, len(points)
        passes = [(points, confidence)]
        if flip:
            passes.append((mirror_points(points, card.inputs), confidence[:, card.inputs.mirror]))
        features = self._features(*map(np.stack, zip(*passes, strict=True)))
        reach = _CHUNK_FRAMES + card.behind + card.ahead
        chunks = [features[:, at : at + reach] for at in range(first, length, _CHUNK_FRAMES)]
        with ThreadPoolExecutor(usable_cores(), "lift") as pool:
            answers = pool.map(self, chunks) if len(chunks) > 1 else map(self, chunks)
            joints = np.concatenate([outputs[0] for outputs in answers], axis=1)
        return (joints[0] + joints[1][:, card.outputs.mirror] * [-1, 1, 1]) / 2 if flip else joints[0]

    def _features(self, points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """(N, behind + T + ahead, F) from (N, T, J)."""
        card = self.spec
        margins = ((0, 0), (card.behind, card.ahead), (0, 0))
        if card.encoding == "picture":
            return np.pad(interleave_xy(points), margins, mode="edge")
        # As in training, nothing is seen beyond a clip's ends, and a photo is held for the whole window.
        features = encode(points, confidence, causal=not card.ahead)
        return np.pad(features, margins, "edge") if points.shape[1] == 1 else np.pad(features, margins)


class OnnxLifterBackend(OpenVinoNetwork, LifterBackend):
    """A file that `kinetrace train lifter` wrote."""

    def __init__(self, path: Path) -> None:
        try:
            super().__init__(path, ("joints",), exact=True)
            self.spec = LifterSpec.from_metadata(self.metadata)
            blank = np.zeros((1, 1, len(self.spec.inputs)))
            (probe,) = self(self._features(blank.astype(complex), blank))
            probe.reshape(len(self.spec.outputs), 3)
        except (OSError, RuntimeError, KeyError, TypeError, ValueError, InputError, ModelError) as error:
            raise InputError(f"{path}: this is not a lifter. Give a file from `kinetrace train lifter`.") from error


# Where people are in Human3.6M's pictures, how large, and where it has the midline's joints. See `LifterSpec`.
_MIDDLE, _SIZE = (0.0, -0.09), 0.2
_RISES = (("pelvis", 0.0), ("spine", 0.52), ("thorax", 1.13), ("neck", 1.24), ("head", 1.46))


class PythonLifterBackend(LifterBackend):
    def __init__(self, own: OwnLifter) -> None:
        self._own, self.name, self.sha256 = own, str(own), ""  # an object has no file to hash
        joints = Skeleton(tuple(own.inputs)), Skeleton(tuple(own.outputs))
        self.spec = LifterSpec("picture", *joints, own.rate, own.behind, own.ahead, _MIDDLE, _SIZE, _RISES)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        count, length = batch.shape[:2]
        shape = count, length - self.spec.behind - self.spec.ahead, len(self.spec.outputs), 3
        return [self._own.call(batch.reshape(count, length, -1, 2), *shape)]
