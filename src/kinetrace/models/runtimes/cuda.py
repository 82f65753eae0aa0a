"""Thread-safe inference on an NVIDIA GPU, with ONNX Runtime."""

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
_HINT = 'It needs an NVIDIA GPU and the `gpu` extra, without plain onnxruntime. Otherwise pass `device="cpu"`.'


def import_onnxruntime(provider: str = CUDA_PROVIDER) -> ModuleType:
    """Imports ONNX Runtime with telemetry disabled. Raises `InputError` if it lacks the provider."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    extras.require("gpu", '`device="cuda"`')
    import onnxruntime as ort

    ort.disable_telemetry_events()
    if provider not in ort.get_available_providers():
        raise InputError(f'`device="cuda"`: this onnxruntime has no CUDA. {_HINT}')
    return ort


class CudaNetwork:
    """A `NetworkRunner` on the GPU.

    Args:
        outputs: the names of the outputs to return, in order.
        exact: whether to disable TF32, which keeps only 10 mantissa bits in products.
    """

    def __init__(
        self,
        path: Path,
        outputs: tuple[str, ...],
        preprocessing: InputPreprocessing,
        exact: bool = False,
        provider: str = CUDA_PROVIDER,
    ) -> None:
        self.name, self.sha256 = path.name, network_sha256(path)
        self.path, self.input_size = path, preprocessing.size
        self.precision = "f32" if exact else "tf32"
        ort = import_onnxruntime(provider)
        settings = (
            {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": int(not exact)} if provider == CUDA_PROVIDER else {}
        )
        if provider == CUDA_PROVIDER:
            ort.preload_dlls()  # This finds the CUDA libraries that pip installed.
        try:
            self._session = ort.InferenceSession(path, providers=[(provider, settings)], enable_fallback=False)
        except Exception as error:  # ONNX Runtime's exceptions have no other common base class.
            raise InputError(f'`device="cuda"`: {path} could not be loaded ({error!s:.300}). {_HINT}') from error
        # If the driver or a library is missing, ONNX Runtime only warns and falls back to the CPU.
        if provider not in self._session.get_providers():
            raise InputError(f'`device="cuda"`: no GPU could be started. {_HINT}')
        self._outputs, self._preprocessing, self._lock = list(outputs), preprocessing, threading.Lock()
        self._input, *others = self._session.get_inputs()
        self._masks = {
            mask.name: np.ones(_static_shape(mask.shape), np.int64) for mask in others if mask.name == PIXEL_MASK_INPUT
        }
        self._fixed_batch = isinstance(self._input.shape[0], int)
        self.batch = self._input.shape[0] if self._fixed_batch else _DEFAULT_BATCH_SIZE

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        parts = [self._run(batch[start : start + self.batch]) for start in range(0, len(batch), self.batch)]
        return [np.concatenate(output, dtype=np.float32) for output in zip(*parts, strict=True)]

    def _run(self, images: np.ndarray) -> list[np.ndarray]:
        count, preprocessing = len(images), self._preprocessing
        # cuDNN makes a new plan for each shape, so batches are padded to a power of two.
        padded = self.batch if self._fixed_batch else 1 << (count - 1).bit_length()
        planes = np.zeros((padded, 3, *images.shape[1:3]), np.float32)
        for channel, (mean, std) in enumerate(zip(preprocessing.mean, preprocessing.std, strict=True)):
            plane = planes[:count, channel]
            np.subtract(images[..., 2 - channel if preprocessing.bgr else channel], np.float32(mean), out=plane)
            plane *= np.float32(1 / std)
        feed = {self._input.name: planes.astype(np.float16) if "float16" in self._input.type else planes}
        with self._lock:  # Other threads prepare their batches in the meantime.
            outputs = self._session.run(self._outputs, feed | self._masks)
        return [output[:count] for output in outputs]


def _static_shape(shape: list[int | str | None]) -> list[int]:
    return [length if isinstance(length, int) else 1 for length in shape]
