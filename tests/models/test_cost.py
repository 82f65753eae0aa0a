"""Parameters and FLOPs, against networks that are small enough to count by hand."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper

from kinetrace.lift.lifter import CAUSAL_WEIGHTS
from kinetrace.models.cost import image_network_cost, lifter_cost


def test_plain_grouped_and_transposed_convolutions_and_products_are_counted(tmp_path):
    shapes = {"plain": (8, 3, 3, 3), "grouped": (8, 1, 3, 3), "transposed": (8, 5, 2, 2), "dense": (20, 7)}
    nodes = [
        helper.make_node("Conv", ["image", "plain"], ["a"], pads=[1] * 4, strides=[2, 2]),
        helper.make_node("Conv", ["a", "grouped"], ["b"], pads=[1] * 4, group=8),
        helper.make_node("ConvTranspose", ["b", "transposed"], ["c"], strides=[2, 2]),
        helper.make_node("MatMul", ["c", "dense"], ["out"]),
    ]
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("image", ["batch", 3, "height", "width"]), ("out", None))
    ]
    weights = [numpy_helper.from_array(np.ones(shape, np.float32), name) for name, shape in shapes.items()]
    graph = helper.make_graph(nodes, "counted", *ports, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "a.onnx")
    multiply_adds = 6 * 10 * (216 + 72 + 160) + 5 * 12 * 140
    assert image_network_cost(tmp_path / "a.onnx", (20, 12)) == (216 + 72 + 160 + 140, 2 * multiply_adds)


def test_a_dilated_lifter_uses_each_weight_once_for_each_frame():
    model = onnx.load(CAUSAL_WEIGHTS)
    matrices = sum(np.prod(tensor.dims) for tensor in model.graph.initializer if len(tensor.dims) == 2)
    behind = json.loads(next(entry.value for entry in model.metadata_props if entry.key == "lifter"))["behind"]
    cost = lifter_cost(CAUSAL_WEIGHTS, behind + 1)
    assert cost.flops == 2 * matrices < 2 * cost.parameters < 2.02 * matrices
