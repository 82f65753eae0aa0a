"""Graph pruning for BlazePose's landmark networks: removes idle channels, and can narrow the input."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinetrace.models.runtimes.openvino_import import ov

# For each network's sha256, two masks for each prunable block. `python -m benchmarks.networks.idle_channels` writes it.
IDLE_CHANNELS_FILE = Path(__file__).with_name("idle_channels.json")
LANDMARK_OUTPUTS = ("Identity", "Identity_1", "Identity_3")  # Landmarks, presence and heatmaps, but no segmentation.
# The sides of the input, and of the feature map that the head reads.
_INPUT_SIZE_PX = 256
_HEAD_MAP_SIZE = 8
_SIMD_CHANNELS = 16  # A partly filled SIMD vector costs as much as a full one.


@dataclass(frozen=True)
class PruningPlan:
    """The changes to make to one network before it is compiled.

    Attributes:
        width: the input width in pixels, a multiple of 64.
        idle_masks: two hexadecimal bit masks for each block: the channels whose input to the depthwise convolution is
            always zero, and those whose output from it is.
    """

    width: int
    idle_masks: tuple[tuple[str, str], ...]

    @classmethod
    def for_network(cls, sha256: str, width: int) -> "PruningPlan":
        return cls(width, tuple((no_input, no_output) for no_input, no_output in _load_idle_channels().get(sha256, ())))

    def apply(self, model: ov.Model) -> None:
        for block, masks in zip(list(prunable_blocks(model)), self.idle_masks, strict=bool(self.idle_masks)):
            _drop_channels(block, *(np.unpackbits(np.frombuffer(bytes.fromhex(mask), np.uint8)) > 0 for mask in masks))
        if self.width != _INPUT_SIZE_PX:
            _narrow_input(model, self.width)
        model.validate_nodes_and_infer_types()


class ConvNodes(NamedTuple):
    """A convolution node, and the node that adds its bias."""

    weights: ov.Node
    bias: ov.Node


class InvertedResidualNodes(NamedTuple):
    """The nodes of a MobileNetV2 block: three convolutions, with ReLU6 activations between them."""

    expansion: ConvNodes
    expansion_activation: ov.Node
    depthwise: ConvNodes
    depthwise_activation: ov.Node
    projection: ConvNodes


def prunable_blocks(model: ov.Model) -> Iterator[InvertedResidualNodes]:
    """Yields the inverted residual blocks whose expanded channels no other node reads."""
    for node in model.get_ordered_ops():
        chain = [node]
        while len(chain) < len(InvertedResidualNodes._fields) + 3 and (consumer := _only_consumer(chain[-1])):
            chain.append(consumer)
        kinds = " ".join(link.get_type_name() for link in chain)
        if kinds == "Convolution Add Clamp GroupConvolution Add Clamp Convolution Add":
            yield InvertedResidualNodes(
                ConvNodes(*chain[:2]), chain[2], ConvNodes(*chain[3:5]), chain[5], ConvNodes(*chain[6:])
            )


def _only_consumer(node: ov.Node) -> ov.Node | None:
    consumers = [port.get_node() for output in node.outputs() for port in output.get_target_inputs()]
    if len(consumers) != 1:
        return None
    return _only_consumer(consumers[0]) if consumers[0].get_type_name() == "Pad" else consumers[0]


@functools.cache
def _load_idle_channels() -> dict[str, list[list[str]]]:
    return json.loads(IDLE_CHANNELS_FILE.read_bytes())


def _drop_channels(block: InvertedResidualNodes, no_input: np.ndarray, no_output: np.ndarray) -> None:
    """Removes channels that training left permanently inactive.

    A channel with no input still has a constant output, which is folded into the projection's bias.
    """
    depthwise_bias = _get_constant(block.depthwise.bias).ravel()
    projection_weights = _get_constant(block.projection.weights)
    no_input, no_output = no_input[: len(depthwise_bias)], no_output[: len(depthwise_bias)]
    order = np.argsort(no_input | no_output, kind="stable")
    kept, dropped = np.split(order, [-(-np.count_nonzero(~(no_input | no_output)) // _SIMD_CHANNELS) * _SIMD_CHANNELS])
    constant = projection_weights[:, dropped, 0, 0] @ (depthwise_bias.clip(0, 6) * no_input)[dropped]
    _set_constant(block.projection.bias, _get_constant(block.projection.bias) + constant[:, None, None])
    _set_constant(block.projection.weights, projection_weights[:, kept])
    for layer in (block.expansion, block.depthwise):
        _set_constant(layer.weights, _get_constant(layer.weights)[kept])
        _set_constant(layer.bias, _get_constant(layer.bias)[:, kept])


def _get_constant(node: ov.Node) -> np.ndarray:
    """Evaluates a node's second input, which the file stores as a constant behind casts and reshapes."""

    def evaluate(source: ov.Node) -> ov.Tensor:
        result = ov.Tensor(source.get_output_element_type(0), source.get_output_shape(0))
        source.evaluate([result], [evaluate(value.get_node()) for value in source.input_values()])
        return result

    return evaluate(node.input_value(1).get_node()).data.copy()


def _set_constant(node: ov.Node, values: np.ndarray) -> None:
    node.input(1).replace_source_output(ov.opset13.constant(values).output(0))


def _narrow_input(model: ov.Model, width: int) -> None:
    """Narrows the input. Only the head needs a fixed size, so the last feature map is resized for it."""
    for node in model.get_ordered_ops():
        kind = node.get_type_name()
        cells = node.get_output_shape(0)[2] if kind in ("Interpolate", "MaxPool", "GroupConvolution") else 0
        if kind == "Interpolate":
            _set_constant(node, np.array([_INPUT_SIZE_PX, width], np.int32) * cells // _INPUT_SIZE_PX)
        elif cells == _HEAD_MAP_SIZE // 2 and node.input(0).get_shape()[2] > cells:
            before = node.input_value(0).get_node()
            port = (before if before.get_type_name() == "Pad" else node).input(0)
            sizes, axes = np.array([_HEAD_MAP_SIZE] * 2), np.array([2, 3])
            resized = ov.opset13.interpolate(port.get_source_output(), sizes, "linear_onnx", "sizes", axes=axes)
            port.replace_source_output(resized.output(0))
    model.get_parameters()[0].set_partial_shape(ov.PartialShape([1, _INPUT_SIZE_PX, width, 3]))
