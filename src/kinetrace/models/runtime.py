"""Runs a network on the CPU with OpenVINO, from any number of threads."""

import contextlib
import functools
import hashlib
import mmap
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.files import sha256_of, staged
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
    """Compiled when first called. A call takes one core, and calls at the same time each take a copy.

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
        self._loading = threading.Lock()
        self._idle: list[ov.InferRequest] = []
        self._blob: mmap.mmap | None = None

    @contextlib.contextmanager
    def run(self, batch: np.ndarray) -> Iterator[list[np.ndarray]]:
        """Yields the outputs, which are overwritten once the block ends."""
        try:
            request = self._idle.pop()
        except IndexError:
            with self._loading:
                request = self._load().create_infer_request()
        batch = np.ascontiguousarray(batch)  # named, because the tensor does not keep its memory alive
        request.set_input_tensor(ov.Tensor(batch, shared_memory=True))
        request.infer(share_outputs=True)
        yield [request.get_output_tensor(index).data for index in range(len(self._outputs))]
        self._idle.append(request)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        with self.run(batch) as outputs:
            return [output.copy() for output in outputs]

    def _load(self) -> ov.CompiledModel:
        # With one stream OpenVINO computes on the caller's thread, whose cache holds the input.
        config = {"NUM_STREAMS": "1", "INFERENCE_NUM_THREADS": "1", "ENABLE_CPU_PINNING": "NO"}
        config["INFERENCE_PRECISION_HINT"] = "f32" if self._exact else native_precision()
        cpu = _core().get_property("CPU", "FULL_DEVICE_NAME")
        key = repr((self.sha256, self._outputs, self._pixel_range, config, cpu, ov.get_version()))
        saved = cache_folder() / "compiled" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.blob"
        with contextlib.suppress(OSError, RuntimeError):
            # OpenVINO trusts a compiled network blindly, so each is saved with its hash.
            if self._blob is None and sha256_of(saved).encode() == saved.with_suffix(".sha256").read_bytes():
                with saved.open("rb") as file:
                    self._blob = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            if self._blob is not None:
                blob = ov.Tensor(np.frombuffer(self._blob, np.uint8), shared_memory=True)
                compiled = _core().import_model(blob, "CPU", config)
                if hasattr(mmap, "MADV_DONTNEED"):  # most weights are now repacked; the rest are read back when used
                    self._blob.madvise(mmap.MADV_DONTNEED)
                return compiled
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
