"""Thread-safe inference on the CPU with OpenVINO, and the cache of compiled networks."""

import contextlib
import functools
import hashlib
import json
import mmap
import queue
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from kinetrace.core.files import file_sha256, staging_folder
from kinetrace.models.pruning import PruningPlan
from kinetrace.models.runtimes.interface import (
    PIXEL_MASK_INPUT,
    InputPreprocessing,
    NetworkSignature,
    Shape,
    network_sha256,
)
from kinetrace.models.runtimes.openvino_import import core, ov
from kinetrace.models.store import cache_folder

_CACHE_VERSION = 4  # to be raised whenever the edits to a graph change
_WAIT_PER_LOAD = 2  # while a call waits for a copy, its core mostly has other work
_MAX_WAIT_S = 0.15  # for an idle copy; a first compilation takes far longer than loading the next copy will


@functools.cache
def native_precision() -> str:
    """Returns "bf16" if the CPU has instructions for it, and otherwise "f32"."""
    return "bf16" if "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"


class OpenVinoNetwork:
    """A network that is compiled on first use. Concurrent calls each use their own copy of it.

    Args:
        outputs: the names of the outputs to return, in order. Nodes that only other outputs need are removed.
        pixel_range: if given, the input is uint8, and 0 and 255 map to these two values.
        exact: whether to compute in f32 even if the CPU supports bf16.
        preprocessing: an alternative to `pixel_range`, for a network with a channels-first input.
        cores: the threads for each call. Use more than one only for a slow network that is not called concurrently.
        pruned_width: for a BlazePose landmark network, enables pruning and sets the input width in pixels.
        batch: with `preprocessing`, the fixed batch size of the file. Batching gains nothing on a CPU.
    """

    def __init__(
        self,
        path: Path,
        outputs: tuple[str, ...],
        pixel_range: tuple[float, float] | None = None,
        exact: bool = False,
        preprocessing: InputPreprocessing | None = None,
        cores: int = 1,
        pruned_width: int | None = None,
        batch: int = 1,
    ) -> None:
        self.name, self.sha256 = path.name, network_sha256(path)
        self._preprocessing, self._cores, self.batch = preprocessing, cores, batch
        self.precision = "f32" if exact else native_precision()
        self.path, self._outputs, self._pixel_range = path, outputs, pixel_range
        self._pruning = PruningPlan.for_network(self.sha256, pruned_width) if pruned_width else None
        self.input_size = preprocessing.size if preprocessing else None
        self._load_lock = threading.Lock()
        self._idle_requests: queue.LifoQueue[ov.InferRequest] = queue.LifoQueue()
        self._wait_budget_s: float | None = None  # None until the first copy is loaded
        self._blob: mmap.mmap | None = None

    @functools.cached_property
    def metadata(self) -> dict[str, str]:
        """The metadata of the ONNX file."""
        return read_signature(self.path, sha256=self.sha256).metadata

    @contextlib.contextmanager
    def run(self, batch: np.ndarray) -> Iterator[list[np.ndarray]]:
        """Runs inference, and yields output buffers that are valid only inside the `with` block."""
        request = self._take_request()
        batch = np.ascontiguousarray(batch)  # The tensor does not keep this memory alive, so a variable must.
        request.set_input_tensor(ov.Tensor(batch, shared_memory=True))
        yield list(request.infer(share_outputs=True).values())
        self._idle_requests.put(request)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        if self._preprocessing and len(batch) != self.batch:
            padded = np.resize(batch, (-(-len(batch) // self.batch), self.batch, *batch.shape[1:]))
            return [np.concatenate(output)[: len(batch)] for output in zip(*map(self, padded), strict=True)]
        with self.run(batch) as outputs:
            return [output.copy() for output in outputs]

    def preload(self) -> None:
        """Loads a first copy now, rather than on first use."""
        if self._wait_budget_s is None:
            self._add_request()

    def _take_request(self) -> ov.InferRequest:
        """Returns an idle copy. Another is loaded once calls have waited for longer than that takes."""
        while True:
            start, budget = time.monotonic(), self._wait_budget_s or 0.0
            try:
                request = self._idle_requests.get(timeout=budget)
            except queue.Empty:
                self._add_request()
            else:
                self._wait_budget_s = max(budget - (time.monotonic() - start), 0.0)
                return request

    def _add_request(self) -> None:
        with self._load_lock:
            if self._idle_requests.empty():
                start = time.monotonic()
                request = self._load().create_infer_request()
                self._wait_budget_s = min(_WAIT_PER_LOAD * (time.monotonic() - start), _MAX_WAIT_S)
                self._idle_requests.put(request)

    def _load(self) -> ov.CompiledModel:
        # With one stream, OpenVINO computes on the calling thread, whose CPU cache holds the input.
        config = {"NUM_STREAMS": "1", "INFERENCE_NUM_THREADS": str(self._cores), "ENABLE_CPU_PINNING": "NO"}
        config["INFERENCE_PRECISION_HINT"] = self.precision
        # OpenVINO's conversion to integer kernels silently miscomputes some quantised networks, so they run in floats.
        config["LP_TRANSFORMS_MODE"] = "NO"
        cpu = core().get_property("CPU", "FULL_DEVICE_NAME")
        input_format = self._preprocessing or self._pixel_range
        cache_file = _cache_path(".blob", self.sha256, self._outputs, input_format, self._pruning, config, cpu)
        # OpenVINO does not validate a compiled network, so each is saved with its checksum.
        checksum_file = cache_file.with_suffix(".sha256")
        with contextlib.suppress(OSError, RuntimeError):
            if self._blob is None and file_sha256(cache_file).encode() == checksum_file.read_bytes():
                with cache_file.open("rb") as file:
                    self._blob = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            if self._blob is not None:
                blob = ov.Tensor(np.frombuffer(self._blob, np.uint8), shared_memory=True)
                compiled = core().import_model(blob, "CPU", config)
                if hasattr(mmap, "MADV_DONTNEED"):  # Most weights have been repacked. The rest are paged in on use.
                    self._blob.madvise(mmap.MADV_DONTNEED)
                return compiled
        model = _read_model(self.path, self._outputs, self._pixel_range, self._pruning)
        if self._preprocessing:
            model = _add_preprocessing(self._preprocessing, model)
        compiled = core().compile_model(model, "CPU", config)
        # A read-only cache only costs time.
        with contextlib.suppress(OSError), staging_folder(cache_file.parent) as stage:
            (stage / cache_file.name).write_bytes(compiled.export_model().getbuffer())
            (stage / checksum_file.name).write_text(file_sha256(stage / cache_file.name))
        return compiled


def read_signature(path: Path, size: tuple[int, int] | None = None, sha256: str | None = None) -> NetworkSignature:
    """Returns a network's signature, cached on disk. `size` is the width and height for a dynamic input.

    Raises:
        RuntimeError: OpenVINO cannot read the file.
    """
    cache_file = _cache_path(".json", sha256 or network_sha256(path), size)
    with contextlib.suppress(OSError, ValueError):
        fields = json.loads(cache_file.read_bytes())
        shapes = {side: {name: tuple(shape) for name, shape in fields[side].items()} for side in ("inputs", "outputs")}
        return NetworkSignature(**fields | shapes)
    model = core().read_model(path)
    if model.inputs and len(_port_shape(model.inputs[0])) == 4:
        set_input_size(model, size)
    metadata = model.get_rt_info(["framework"]).astype(dict) if model.has_rt_info(["framework"]) else {}
    signature = NetworkSignature(
        {port.any_name: _port_shape(port) for port in model.inputs},
        {port.any_name: _port_shape(port) for port in model.outputs},
        {key: value.astype(str) for key, value in metadata.items()},
        any(node.get_type_name() in ("Softmax", "ScaledDotProductAttention") for node in model.get_ops()),
    )
    with contextlib.suppress(OSError), staging_folder(cache_file.parent) as stage:
        (stage / cache_file.name).write_text(json.dumps(asdict(signature)))
    return signature


def _cache_path(suffix: str, *key: object) -> Path:
    digest = hashlib.sha256(repr((*key, _CACHE_VERSION, ov.get_version())).encode()).hexdigest()
    return cache_folder() / "compiled" / f"{digest[:32]}{suffix}"


def _port_shape(port: ov.Output) -> Shape:
    shape = port.partial_shape
    return tuple(n.get_length() if n.is_static else None for n in shape) if shape.rank.is_static else ()


def set_input_size(model: ov.Model, size: tuple[int, int] | None) -> None:
    """Fixes the dynamic axes of the first input, since static shapes run faster."""
    width, height = size or (-1, -1)
    lengths = zip(_port_shape(model.inputs[0]), (1, 3, height, width), strict=True)
    model.reshape({0: [given or wanted for given, wanted in lengths]})


def _add_preprocessing(preprocessing: InputPreprocessing, model: ov.Model) -> ov.Model:
    """Returns a model that takes uint8 NHWC images, and outputs float32."""
    set_input_size(model, preprocessing.size)
    image, *others = model.get_parameters()
    for mask in (other for other in others if PIXEL_MASK_INPUT in other.output(0).get_names()):
        ones = np.ones([n or 1 for n in _port_shape(mask.output(0))])  # The network resizes it to the image.
        mask.output(0).replace(ov.opset13.constant(ones, mask.get_element_type()).output(0))
    steps = ov.preprocess.PrePostProcessor(ov.Model(model.get_results(), [image]))
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    conversion = steps.input().preprocess().convert_element_type(ov.Type.f32).convert_layout(ov.Layout("NCHW"))
    if preprocessing.bgr:
        conversion.reverse_channels()
    conversion.mean(list(preprocessing.mean)).scale(list(preprocessing.std))
    for output in range(len(model.outputs)):
        steps.output(output).tensor().set_element_type(ov.Type.f32)
    return steps.build()


def _read_model(
    path: Path, outputs: tuple[str, ...], pixel_range: tuple[float, float] | None, pruning: PruningPlan | None
) -> ov.Model:
    """Reads a model with only these outputs, and applies pruning and input scaling."""
    original = core().read_model(path)
    model = ov.Model([original.output(name).get_node() for name in outputs], original.get_parameters())
    if pruning:
        pruning.apply(model)
    if pixel_range is None:
        return model
    low, high = pixel_range
    steps, scale = ov.preprocess.PrePostProcessor(model), 255 / (high - low)
    steps.input().preprocess().mean(-low * scale).scale(scale)
    model, op = steps.build(), ov.opset13
    (image,) = model.get_parameters()
    pixels = op.parameter(image.shape, ov.Type.u8)
    # Flattening keeps OpenVINO from moving the conversion between two transpositions, which would then not cancel.
    values = op.convert(op.reshape(pixels, np.array([-1]), False), ov.Type.f32)
    image.output(0).replace(op.reshape(values, np.array(list(image.shape)), False).output(0))
    return ov.Model(model.get_results(), [pixels])
