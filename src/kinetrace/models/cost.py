"""Counts the parameters and the floating-point operations of a network file, as papers report them."""

import math
from pathlib import Path
from typing import NamedTuple

from kinetrace.models.runtimes.openvino_cpu import set_input_size
from kinetrace.models.runtimes.openvino_import import core, ov

_DYNAMIC_IMAGE_SIZE = (800, 800)  # for a network that takes each image at its own size


class NetworkCost(NamedTuple):
    """`flops` is twice the multiply-adds of the convolutions and matrix products, for one image or one frame."""

    parameters: int
    flops: int


def image_network_cost(path: Path, size: tuple[int, int] | None) -> NetworkCost:
    """`size` is the width and height of the input, if the file leaves that open."""
    model = core().read_model(path)
    set_input_size(model, size or _DYNAMIC_IMAGE_SIZE)
    return NetworkCost(_count_parameters(model), _count_flops(model) // model.inputs[0].shape[0])


def lifter_cost(path: Path, window: int) -> NetworkCost:
    """The operations are those that one more frame adds to a long clip, since frames share their convolutions."""
    model, flops = core().read_model(path), []
    for frames in (window + 1, window + 2):
        model.reshape([1, frames, model.inputs[0].partial_shape[2].get_length()])
        flops.append(_count_flops(model))
    return NetworkCost(_count_parameters(model), flops[1] - flops[0])


def _count_parameters(model: ov.Model) -> int:
    """Scalars, and the integers that describe shapes, are not parameters. Quantised weights are."""
    constants = (node.output(0) for node in model.get_ops() if node.get_type_name() == "Constant")
    sizes = (math.prod(port.shape) for port in constants if port.element_type.is_real() or port.element_type.size == 1)
    return sum(size for size in sizes if size > 1)


def _count_flops(model: ov.Model) -> int:
    return 2 * sum(map(_multiply_adds, model.get_ops()))


def _multiply_adds(node: ov.Node) -> int:
    """Layers after non-maximum suppression have shapes that depend on the image, and are left out."""
    kind = node.get_type_name()
    if not ("Convolution" in kind or kind == "MatMul") or any(
        port.get_partial_shape().is_dynamic for port in (*node.inputs(), node.output(0))
    ):
        return 0
    first, weights, output = (list(port.get_shape()) for port in (node.input(0), node.input(1), node.output(0)))
    if kind == "MatMul":
        return math.prod(output) * first[-2 if node.get_attributes()["transpose_a"] and len(first) > 1 else -1]
    # Each weight is used once at every position: of the input in a transposed convolution, and else of the output.
    batch, _, *positions = first if "Backprop" in kind else output
    return batch * math.prod(positions) * math.prod(weights)
