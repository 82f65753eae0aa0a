"""Runs a network on the CPU with OpenVINO, from any number of threads."""

import contextlib
import functools
import hashlib
import json
import mmap
import threading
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


@functools.cache
def native_precision() -> str:
    """bf16 where the CPU has instructions for it, else f32."""
    return "bf16" if "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"


class OpenVinoNetwork:
    """Compiled when first called. A call takes one core, and calls at the same time each take a copy.

    Args:
        outputs: names of the outputs to keep, in order; what only the others need is never computed.
        pixel_range: if given, the input is uint8, and 0 and 255 stand for these two values.
        exact: compute in f32 even where bf16 is native.
        pixels: in place of `pixel_range`, for a network that takes its channels first.
        cores: for one call, of a network so slow that it is called alone.
        trimmed_to: for a BlazePose landmark network, the pixels across its input.
        batch: with `pixels`, how many pictures the file insists on at once. More than one gains nothing on a CPU.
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
        self._path, self._outputs, self._pixel_range = path, outputs, pixel_range
        self._pruning = PruningPlan.for_network(self.sha256, pruned_width) if pruned_width else None
        self._load_lock = threading.Lock()
        self._idle_requests: list[ov.InferRequest] = []
        self._blob: mmap.mmap | None = None

    @functools.cached_property
    def metadata(self) -> dict[str, str]:
        """An ONNX file's own."""
        return read_signature(self._path, sha256=self.sha256).metadata

    @contextlib.contextmanager
    def run(self, batch: np.ndarray) -> Iterator[list[np.ndarray]]:
        """Yields the outputs, which are overwritten once the block ends."""
        try:
            request = self._idle_requests.pop()
        except IndexError:
            with self._load_lock:
                request = self._load().create_infer_request()
        batch = np.ascontiguousarray(batch)  # named, because the tensor does not keep its memory alive
        request.set_input_tensor(ov.Tensor(batch, shared_memory=True))
        request.infer(share_outputs=True)
        yield [request.get_output_tensor(index).data for index in range(len(self._outputs))]
        self._idle_requests.append(request)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        if self._preprocessing and len(batch) != self.batch:
            filled = np.resize(batch, (-(-len(batch) // self.batch), self.batch, *batch.shape[1:]))
            return [np.concatenate(output)[: len(batch)] for output in zip(*map(self, filled), strict=True)]
        with self.run(batch) as outputs:
            return [output.copy() for output in outputs]

    def _load(self) -> ov.CompiledModel:
        # With one stream OpenVINO computes on the caller's thread, whose cache holds the input.
        config = {"NUM_STREAMS": "1", "INFERENCE_NUM_THREADS": str(self._cores), "ENABLE_CPU_PINNING": "NO"}
        config["INFERENCE_PRECISION_HINT"] = self.precision
        cpu = core().get_property("CPU", "FULL_DEVICE_NAME")
        pixels = self._preprocessing or self._pixel_range
        saved = _cache_path(".blob", self.sha256, self._outputs, pixels, self._pruning, config, cpu)
        with contextlib.suppress(OSError, RuntimeError):
            # OpenVINO trusts a compiled network blindly, so each is saved with its hash.
            if self._blob is None and file_sha256(saved).encode() == saved.with_suffix(".sha256").read_bytes():
                with saved.open("rb") as file:
                    self._blob = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            if self._blob is not None:
                blob = ov.Tensor(np.frombuffer(self._blob, np.uint8), shared_memory=True)
                compiled = core().import_model(blob, "CPU", config)
                if hasattr(mmap, "MADV_DONTNEED"):  # most weights are now repacked; the rest are read back when used
                    self._blob.madvise(mmap.MADV_DONTNEED)
                return compiled
        model = _read_model(self._path, self._outputs, self._pixel_range, self._pruning)
        compiled = core().compile_model(
            _add_preprocessing(self._preprocessing, model) if self._preprocessing else model, "CPU", config
        )
        with contextlib.suppress(OSError), staging_folder(saved.parent) as stage:  # a read-only home only costs time
            (stage / saved.name).write_bytes(compiled.export_model().getbuffer())
            (stage / saved.name).with_suffix(".sha256").write_text(file_sha256(stage / saved.name))
        return compiled


def read_signature(path: Path, size: tuple[int, int] | None = None, sha256: str | None = None) -> NetworkSignature:
    """Read once, and then from the cache. `size` is a width and a height, for a network that takes any.

    Raises:
        RuntimeError: OpenVINO cannot read the file.
    """
    saved = _cache_path(".json", sha256 or network_sha256(path), size)
    with contextlib.suppress(OSError, ValueError):
        fields = json.loads(saved.read_bytes())
        shapes = {side: {name: tuple(shape) for name, shape in fields[side].items()} for side in ("inputs", "outputs")}
        return NetworkSignature(**fields | shapes)
    model = core().read_model(path)
    if model.inputs and len(_port_shape(model.inputs[0])) == 4:
        _set_input_size(model, size)
    noted = model.get_rt_info(["framework"]).astype(dict) if model.has_rt_info(["framework"]) else {}
    layout = NetworkSignature(
        {port.any_name: _port_shape(port) for port in model.inputs},
        {port.any_name: _port_shape(port) for port in model.outputs},
        {key: value.astype(str) for key, value in noted.items()},
        any(node.get_type_name() in ("Softmax", "ScaledDotProductAttention") for node in model.get_ops()),
    )
    with contextlib.suppress(OSError), staging_folder(saved.parent) as stage:
        (stage / saved.name).write_text(json.dumps(asdict(layout)))
    return layout


def _cache_path(suffix: str, *key: object) -> Path:
    digest = hashlib.sha256(repr((*key, ov.get_version())).encode()).hexdigest()
    return cache_folder() / "compiled" / f"{digest[:32]}{suffix}"


def _port_shape(port: ov.Output) -> Shape:
    shape = port.partial_shape
    return tuple(n.get_length() if n.is_static else None for n in shape) if shape.rank.is_static else ()


def _set_input_size(model: ov.Model, size: tuple[int, int] | None) -> None:
    """Gives the first input's open lengths their values, since a network of fixed shapes is quicker."""
    width, height = size or (-1, -1)
    lengths = zip(_port_shape(model.inputs[0]), (1, 3, height, width), strict=True)
    model.reshape({0: [given or wanted for given, wanted in lengths]})


def _add_preprocessing(pixels: InputPreprocessing, model: ov.Model) -> ov.Model:
    _set_input_size(model, pixels.size)
    picture, *others = model.get_parameters()
    for mask in (other for other in others if PIXEL_MASK_INPUT in other.output(0).get_names()):
        ones = np.ones([n or 1 for n in _port_shape(mask.output(0))])  # the network stretches it to the picture
        mask.output(0).replace(ov.opset13.constant(ones, mask.get_element_type()).output(0))
    steps = ov.preprocess.PrePostProcessor(ov.Model(model.get_results(), [picture]))
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    preparing = steps.input().preprocess().convert_element_type(ov.Type.f32).convert_layout(ov.Layout("NCHW"))
    if pixels.bgr:
        preparing.reverse_channels()
    preparing.mean(list(pixels.mean)).scale(list(pixels.std))
    for output in range(len(model.outputs)):
        steps.output(output).tensor().set_element_type(ov.Type.f32)
    return steps.build()


def _read_model(
    path: Path, outputs: tuple[str, ...], pixel_range: tuple[float, float] | None, trim: PruningPlan | None
) -> ov.Model:
    whole = core().read_model(path)
    model = ov.Model([whole.output(name).get_node() for name in outputs], whole.get_parameters())
    if trim:
        trim.apply(model)
    if pixel_range is None:
        return model
    low, high = pixel_range
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8)
    scale = 255 / (high - low)
    steps.input().preprocess().convert_element_type(ov.Type.f32).mean(-low * scale).scale(scale)
    return steps.build()
