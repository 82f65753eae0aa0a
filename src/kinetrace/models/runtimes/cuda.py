"""Runs a network on an NVIDIA GPU with onnxruntime, from any number of threads."""

import os
import threading
from pathlib import Path
from types import ModuleType

import numpy as np

from kinetrace.core import extras
from kinetrace.core.errors import InputError
from kinetrace.models.runtimes.interface import PIXEL_MASK_INPUT, InputPreprocessing, network_sha256

CUDA_PROVIDER = "CUDAExecutionProvider"
_DEFAULT_BATCH_SIZE = 32
_HINT = "It needs an NVIDIA GPU and the extra `gpu`, without plain onnxruntime beside it. Or use --device cpu."


def import_onnxruntime(provider: str = CUDA_PROVIDER) -> ModuleType:
    """Raises InputError unless it is installed with this provider."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    extras.require("gpu", "--device cuda")
    import onnxruntime as ort

    ort.disable_telemetry_events()
    if provider not in ort.get_available_providers():
        raise InputError(f"--device cuda: this onnxruntime has no CUDA. {_HINT}")
    return ort


class CudaNetwork:
    """A `Runner`. `outputs` are names, in the order wanted; `exact` forbids TF32, which keeps 10 bits of a product."""

    def __init__(
        self,
        path: Path,
        outputs: tuple[str, ...],
        pixels: InputPreprocessing,
        exact: bool = False,
        provider: str = CUDA_PROVIDER,
    ) -> None:
        self.name, self.sha256 = path.name, network_sha256(path)
        self.precision = "f32" if exact else "tf32"
        ort = import_onnxruntime(provider)
        settings = (
            {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": int(not exact)} if provider == CUDA_PROVIDER else {}
        )
        if provider == CUDA_PROVIDER:
            ort.preload_dlls()  # finds CUDA's libraries where pip put them
        try:
            self._session = ort.InferenceSession(path, providers=[(provider, settings)], enable_fallback=False)
        except Exception as error:  # its own errors share no other base
            raise InputError(f"--device cuda: {path} does not start ({error!s:.300}). {_HINT}") from error
        # If the driver or a library is missing, onnxruntime only warns, and goes on with the CPU.
        if provider not in self._session.get_providers():
            raise InputError(f"--device cuda: no GPU could be started. {_HINT}")
        self._outputs, self._preprocessing, self._lock = list(outputs), pixels, threading.Lock()
        self._input, *others = self._session.get_inputs()
        self._masks = {
            mask.name: np.ones(_static_shape(mask.shape), np.int64) for mask in others if mask.name == PIXEL_MASK_INPUT
        }
        self._fixed_batch = isinstance(self._input.shape[0], int)
        self.batch = self._input.shape[0] if self._fixed_batch else _DEFAULT_BATCH_SIZE

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        parts = [self._run(batch[at : at + self.batch]) for at in range(0, len(batch), self.batch)]
        return [np.concatenate(output, dtype=np.float32) for output in zip(*parts, strict=True)]

    def _run(self, pictures: np.ndarray) -> list[np.ndarray]:
        count, pixels = len(pictures), self._preprocessing
        # Each new shape costs cuDNN a plan, so only powers of two are sent.
        padded = self.batch if self._fixed_batch else 1 << (count - 1).bit_length()
        planes = np.zeros((padded, 3, *pictures.shape[1:3]), np.float32)
        for channel, (mean, std) in enumerate(zip(pixels.mean, pixels.std, strict=True)):
            plane = planes[:count, channel]
            np.subtract(pictures[..., 2 - channel if pixels.bgr else channel], np.float32(mean), out=plane)
            plane *= np.float32(1 / std)
        feed = {self._input.name: planes.astype(np.float16) if "float16" in self._input.type else planes}
        with self._lock:  # other threads meanwhile prepare the next batch
            outputs = self._session.run(self._outputs, feed | self._masks)
        return [output[:count] for output in outputs]


def _static_shape(shape: list[int | str | None]) -> list[int]:
    return [length if isinstance(length, int) else 1 for length in shape]
