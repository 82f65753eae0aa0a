"""Builds an ONNX graph layer by layer. Values are referred to by name, and layers by the names of their weights."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

SymbolicShape = Sequence[int | str]


class OnnxGraphBuilder:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | np.ndarray | float | list[int], **attributes: Any) -> str:
        """Adds a node, and returns the name of its output. Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def numbered_layers(self, prefix: str) -> Iterator[str]:
        """Yields the layer names `prefix.0`, `prefix.1` and so on, for as long as they have weights."""
        names = (f"{prefix}.{number}" for number in itertools.count())
        return itertools.takewhile(lambda name: any(key.startswith(f"{name}.") for key in self.weights), names)

    def conv(self, x: str, layer: str, stride: int = 1, pad: int | None = None) -> str:
        pad = self.weights[f"{layer}.weight"].shape[-1] // 2 if pad is None else pad
        return self.op("Conv", x, *self._parameters(layer), strides=[stride] * 2, pads=[pad] * 4)

    def batch_norm(self, x: str, layer: str) -> str:
        moments = (self.weights[f"{layer}.running_{moment}"] for moment in ("mean", "var"))
        return self.op("BatchNormalization", x, *self._parameters(layer), *moments)

    def layer_norm(self, x: str, layer: str, epsilon: float = 1e-5) -> str:
        return self.op("LayerNormalization", x, *self._parameters(layer), epsilon=epsilon)

    def linear(self, x: str, layer: str) -> str:
        weight, *bias = self._parameters(layer)
        product = self.op("MatMul", x, weight.T)
        return self.op("Add", product, *bias) if bias else product

    def tokens(self, x: str) -> str:
        """Reshapes (N, C, H, W) to (N, H * W, C)."""
        return self.op("Transpose", self.op("Reshape", x, [0, 0, -1]), perm=[0, 2, 1])

    def attention(self, inputs: Sequence[str], layers: Sequence[str], heads: int) -> str:
        """Adds multi-head attention.

        `inputs` are the query, key and value tokens, and `layers` their three projections and the output projection.
        """
        width = len(self.weights[f"{layers[0]}.weight"])
        split = [0, 0, heads, width // heads]
        query, key, value = (
            self.op("Transpose", self.op("Reshape", self.linear(x, layer), split), perm=order)
            for x, layer, order in zip(inputs, layers, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=False)
        )
        attention_weights = self.op(
            "Softmax", self.op("MatMul", self.op("Mul", query, split[-1] ** -0.5), key), axis=-1
        )
        mixed = self.op("Transpose", self.op("MatMul", attention_weights, value), perm=[0, 2, 1, 3])
        return self.linear(self.op("Reshape", mixed, [0, 0, width]), layers[3])

    def model(self, inputs: Mapping[str, SymbolicShape], outputs: Mapping[str, str]) -> onnx.ModelProto:
        """Returns the finished model. `outputs` maps each output name to a value."""
        output_nodes = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self._nodes + output_nodes,
            "network",
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def _parameters(self, layer: str) -> list[np.ndarray]:
        bias = self.weights.get(f"{layer}.bias")
        return [self.weights[f"{layer}.weight"], *([] if bias is None else [bias])]

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value.astype("f4" if value.dtype.kind == "f" else "i8"), name))
        return name
