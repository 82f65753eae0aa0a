"""Exports a trained network as one compact ONNX file."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.formats.exports import require_writable, translate_write_errors
from kinetrace.formats.output_folder import log_moves, replace_result
from kinetrace.pipeline import locks


def require_output(path: Path) -> None:
    """Checks the output path before training starts. Requiring `.onnx` stops a typo from overwriting a video."""
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise InputError(f"{path}: `output` must be a file name that ends in .onnx. Choose another.")
    require_writable(path.parent)


def write_onnx(
    network: torch.nn.Module,
    example: tuple[str, torch.Tensor],
    outputs: list[str],
    dynamic_axes: int,
    path: Path,
    metadata: dict[str, str],
) -> None:
    """Exports the network, with its weights stored in half precision.

    Args:
        example: the input's name, and an example value.
        dynamic_axes: how many leading axes of the input may have any size. In the example, each must be at least 2.
    """
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (example[1],),
            input_names=[example[0]],
            output_names=outputs,
            dynamic_shapes=(dict.fromkeys(range(dynamic_axes), torch.export.Dim.DYNAMIC),),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # the exporter's stack traces would reveal local paths
    _store_weights_as_float16(graph)
    helper.set_model_props(model, metadata)
    with (
        locks.hold_lock(path.with_name(locks.RESULT_LOCK), no_progress),
        translate_write_errors(path.parent),
        replace_result(path.parent, None) as (stage, moves),  # an earlier model took hours to train
    ):
        onnx.save(model, stage / path.name, format="protobuf")
    log_moves(moves)


def _store_weights_as_float16(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, values = tensor.name, numpy_helper.to_array(tensor)
            if np.abs(values).max(initial=0) > np.finfo(np.float16).max:  # such as an attention mask's -1e9
                continue
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
