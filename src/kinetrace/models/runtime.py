"""Runs a network on the CPU with OpenVINO, from any number of threads."""

import contextlib
import functools
import hashlib
import sys
import threading
from pathlib import Path

import numpy as np

from kinetrace.core.files import sha256_of, staged
from kinetrace.core.options import usable_cores
from kinetrace.models.store import cache_folder

# Importing openvino imports its model converter, which sends a usage event. A None entry makes that
# one import fail, which openvino allows for; the entry then goes, so a caller can still use the converter.
_CONVERTER = "openvino.tools.ovc"
_blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

if _blocked:
    del sys.modules[_CONVERTER]


@functools.cache
def _core() -> ov.Core:
    return ov.Core()


def native_precision() -> str:
    """bf16 where the CPU has instructions for it, else f32."""
    return "bf16" if "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"


class Network:
    """Compiled at its first call. Each calling thread runs it on one core, which beats sharing a call among cores.

    Args:
        outputs: names of the outputs to keep, in order; what only the others need is never computed.
        pixel_range: if given, the input is uint8, and 0 and 255 stand for these two values.
        exact: compute in f32 even where bf16 is native.
    """

    def __init__(
        self,
        path: Path,
        outputs: tuple[str, ...],
        pixel_range: tuple[float, float] | None = None,
        exact: bool = False,
    ) -> None:
        self.name, self.sha256 = path.name, sha256_of(path)
        self._path, self._outputs, self._pixel_range, self._exact = path, outputs, pixel_range, exact
        self._compiled: ov.CompiledModel | None = None
        self._loading, self._local = threading.Lock(), threading.local()

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        """The outputs, which this thread's next call overwrites."""
        if not hasattr(self._local, "request"):
            with self._loading:
                self._compiled = self._compiled or self._load()
            self._local.request = self._compiled.create_infer_request()
        request = self._local.request
        batch = np.ascontiguousarray(batch)  # named, because the tensor does not keep its memory alive
        request.set_input_tensor(ov.Tensor(batch, shared_memory=True))
        request.infer(share_outputs=True)
        return [request.get_output_tensor(index).data for index in range(len(self._outputs))]

    def _load(self) -> ov.CompiledModel:
        config = {
            "INFERENCE_PRECISION_HINT": "f32" if self._exact else native_precision(),
            "NUM_STREAMS": str(usable_cores()),
            "INFERENCE_NUM_THREADS": str(usable_cores()),
            "ENABLE_CPU_PINNING": "NO",
        }
        cpu = _core().get_property("CPU", "FULL_DEVICE_NAME")
        key = repr((self.sha256, self._outputs, self._pixel_range, config, cpu, ov.get_version()))
        saved = cache_folder() / "compiled" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.blob"
        with contextlib.suppress(OSError, RuntimeError):
            # OpenVINO trusts a compiled network blindly, so each is saved with its hash.
            if sha256_of(saved) == saved.with_suffix(".sha256").read_text():
                return _core().import_model(ov.tensor_from_file(saved), "CPU", config)
        compiled = _core().compile_model(_prepare(self._path, self._outputs, self._pixel_range), "CPU", config)
        with contextlib.suppress(OSError), staged(saved.parent) as stage:  # a read-only home only costs time
            (stage / saved.name).write_bytes(compiled.export_model().getbuffer())
            (stage / saved.name).with_suffix(".sha256").write_text(sha256_of(stage / saved.name))
        return compiled


def _prepare(path: Path, outputs: tuple[str, ...], pixel_range: tuple[float, float] | None) -> ov.Model:
    whole = _core().read_model(path)
    model = ov.Model([whole.output(name).get_node() for name in outputs], whole.get_parameters())
    if pixel_range is None:
        return model
    low, high = pixel_range
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8)
    scale = 255 / (high - low)
    steps.input().preprocess().convert_element_type(ov.Type.f32).mean(-low * scale).scale(scale)
    return steps.build()
