"""Takes work out of BlazePose's landmark networks before they are compiled."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinetrace.models.runtimes.openvino_import import ov

# By a network's sha256, two masks for each of its `prunable_blocks`. `python -m benchmarks.idle_channels` writes it.
IDLE_CHANNELS_FILE = Path(__file__).with_name("idle_channels.json")
LANDMARK_OUTPUTS = ("Identity", "Identity_1", "Identity_3")  # landmarks, presence, heatmaps; no segmentation
_INPUT_SIZE_PX, _HEAD_MAP_SIZE = (
    256,
    8,
)  # the pixels along a side of the input, and the cells of the map that the head reads
_SIMD_CHANNELS = 16  # a processor's vectors hold this many channels, and a part of one costs as much as the whole


@dataclass(frozen=True)
class PruningPlan:
    """
    Attributes:
        width: of the input, a multiple of 64.
        idle_masks: for each block in hexadecimal, the channels that get no input, and those that give no output.
    """

    width: int
    idle_masks: tuple[tuple[str, str], ...]

    @classmethod
    def for_network(cls, sha256: str, width: int) -> "PruningPlan":
        return cls(width, tuple((unfed, silent) for unfed, silent in _load_idle_channels().get(sha256, ())))

    def apply(self, model: ov.Model) -> None:
        for block, masks in zip(list(prunable_blocks(model)), self.idle_masks, strict=bool(self.idle_masks)):
            _drop_channels(block, *(np.unpackbits(np.frombuffer(bytes.fromhex(mask), np.uint8)) > 0 for mask in masks))
        if self.width != _INPUT_SIZE_PX:
            _narrow_input(model, self.width)
        model.validate_nodes_and_infer_types()


class ConvNodes(NamedTuple):
    """A convolution, and the addition of its bias."""

    weights: ov.Node
    bias: ov.Node


class InvertedResidualNodes(NamedTuple):
    """MobileNetV2's: widen the channels, filter each by itself, and narrow them again. Two clamps lie between."""

    expansion: ConvNodes
    expansion_activation: ov.Node
    depthwise: ConvNodes
    depthwise_activation: ov.Node
    projection: ConvNodes


def prunable_blocks(model: ov.Model) -> Iterator[InvertedResidualNodes]:
    """Those whose wide channels nothing else reads."""
    for node in model.get_ordered_ops():
        chain = [node]
        while len(chain) < len(InvertedResidualNodes._fields) + 3 and (reader := _only_consumer(chain[-1])):
            chain.append(reader)
        kinds = " ".join(link.get_type_name() for link in chain)
        if kinds == "Convolution Add Clamp GroupConvolution Add Clamp Convolution Add":
            yield InvertedResidualNodes(
                ConvNodes(*chain[:2]), chain[2], ConvNodes(*chain[3:5]), chain[5], ConvNodes(*chain[6:])
            )


def _only_consumer(node: ov.Node) -> ov.Node | None:
    readers = [port.get_node() for output in node.outputs() for port in output.get_target_inputs()]
    if len(readers) != 1:
        return None
    return _only_consumer(readers[0]) if readers[0].get_type_name() == "Pad" else readers[0]


@functools.cache
def _load_idle_channels() -> dict[str, list[list[str]]]:
    return json.loads(IDLE_CHANNELS_FILE.read_bytes())


def _drop_channels(block: InvertedResidualNodes, unfed: np.ndarray, silent: np.ndarray) -> None:
    """Training switched many channels off for good. What one with no input still adds becomes part of a bias."""
    offsets, mix = _get_constant(block.depthwise.bias).ravel(), _get_constant(block.projection.weights)
    unfed, silent = unfed[: len(offsets)], silent[: len(offsets)]
    order = np.argsort(unfed | silent, kind="stable")
    kept, dropped = np.split(order, [-(-np.count_nonzero(~(unfed | silent)) // _SIMD_CHANNELS) * _SIMD_CHANNELS])
    constant = mix[:, dropped, 0, 0] @ (offsets.clip(0, 6) * unfed)[dropped]
    _set_constant(block.projection.bias, _get_constant(block.projection.bias) + constant[:, None, None])
    _set_constant(block.projection.weights, mix[:, kept])
    for layer in (block.expansion, block.depthwise):
        _set_constant(layer.weights, _get_constant(layer.weights)[kept])
        _set_constant(layer.bias, _get_constant(layer.bias)[:, kept])


def _get_constant(node: ov.Node) -> np.ndarray:
    """Its second input, which a file keeps as a constant behind changes of type and shape."""

    def evaluated(source: ov.Node) -> ov.Tensor:
        result = ov.Tensor(source.get_output_element_type(0), source.get_output_shape(0))
        source.evaluate([result], [evaluated(given.get_node()) for given in source.input_values()])
        return result

    return evaluated(node.input_value(1).get_node()).data.copy()


def _set_constant(node: ov.Node, values: np.ndarray) -> None:
    node.input(1).replace_source_output(ov.opset13.constant(values).output(0))


def _narrow_input(model: ov.Model, width: int) -> None:
    """Convolutions take any size. Only the head needs its own, so the last map is stretched for it."""
    for node in model.get_ordered_ops():
        kind = node.get_type_name()
        cells = node.get_output_shape(0)[2] if kind in ("Interpolate", "MaxPool", "GroupConvolution") else 0
        if kind == "Interpolate":
            _set_constant(node, np.array([_INPUT_SIZE_PX, width], np.int32) * cells // _INPUT_SIZE_PX)
        elif cells == _HEAD_MAP_SIZE // 2 and node.input(0).get_shape()[2] > cells:
            before = node.input_value(0).get_node()
            port = (before if before.get_type_name() == "Pad" else node).input(0)
            sizes, axes = np.array([_HEAD_MAP_SIZE] * 2), np.array([2, 3])
            stretched = ov.opset13.interpolate(port.get_source_output(), sizes, "linear_onnx", "sizes", axes=axes)
            port.replace_source_output(stretched.output(0))
    model.get_parameters()[0].set_partial_shape(ov.PartialShape([1, _INPUT_SIZE_PX, width, 3]))
