"""DETR (Carion et al., 2020) with a ResNet backbone, for one image of any size."""

import math
from typing import Any

import numpy as np
import onnx

from kinetrace.models.conversion.graph import OnnxGraphBuilder

_RESNET = "model.backbone.conv_encoder.model"
_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "out_proj")


def build(g: OnnxGraphBuilder, config: dict[str, Any]) -> onnx.ModelProto:
    if config.get("dilation") or config.get("position_embedding_type", "sine") != "sine":
        raise ValueError("it uses dilation or learned position embeddings")
    features = g.conv(_resnet(g, "pixel_values"), "model.input_projection")
    queries = g.weights["model.query_position_embeddings.weight"][None]
    positions = _position_encoding(g, features, queries.shape[-1])

    def attend(x: str, layer: str, inputs: tuple[str, str, str], heads: int) -> str:
        attended = g.attention(inputs, [f"{layer}.{name}" for name in _PROJECTIONS], heads)
        return g.layer_norm(g.op("Add", x, attended), f"{layer}_layer_norm")

    def feed_forward(x: str, layer: str) -> str:
        hidden = g.linear(g.op("Relu", g.linear(x, f"{layer}.fc1")), f"{layer}.fc2")
        return g.layer_norm(g.op("Add", x, hidden), f"{layer}.final_layer_norm")

    memory, heads = g.tokens(features), config.get("encoder_attention_heads", 8)
    for layer in g.numbered_layers("model.encoder.layers"):
        positioned = g.op("Add", memory, positions)
        memory = feed_forward(attend(memory, f"{layer}.self_attn", (positioned, positioned, memory), heads), layer)

    x, keys = g.op("Identity", np.zeros_like(queries)), g.op("Add", memory, positions)
    heads = config.get("decoder_attention_heads", 8)
    for layer in g.numbered_layers("model.decoder.layers"):
        positioned = g.op("Add", x, queries)
        x = attend(x, f"{layer}.self_attn", (positioned, positioned, x), heads)
        x = feed_forward(attend(x, f"{layer}.encoder_attn", (g.op("Add", x, queries), keys, memory), heads), layer)

    x = boxes = g.layer_norm(x, "model.decoder.layernorm")
    for number, activation in enumerate(("Relu", "Relu", "Sigmoid")):
        boxes = g.op(activation, g.linear(boxes, f"bbox_predictor.layers.{number}"))
    outputs = {"logits": g.linear(x, "class_labels_classifier"), "pred_boxes": boxes}
    return g.model({"pixel_values": (1, 3, "height", "width")}, outputs)


def _resnet(g: OnnxGraphBuilder, x: str) -> str:
    def conv_bn(x: str, block: str, number: int, stride: int = 1) -> str:
        return g.batch_norm(g.conv(x, f"{block}.conv{number}", stride), f"{block}.bn{number}")

    x = g.op("MaxPool", g.op("Relu", conv_bn(x, _RESNET, 1, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        for number, block in enumerate(g.numbered_layers(f"{_RESNET}.layer{stage}")):
            stride = 2 if stage > 1 and number == 0 else 1
            y = conv_bn(g.op("Relu", conv_bn(g.op("Relu", conv_bn(x, block, 1)), block, 2, stride)), block, 3)
            if number == 0:
                x = g.batch_norm(g.conv(x, f"{block}.downsample.0", stride), f"{block}.downsample.1")
            x = g.op("Relu", g.op("Add", x, y))
    return x


def _position_encoding(g: OnnxGraphBuilder, features: str, width: int) -> str:
    """Adds the (H * W, width) sinusoidal encoding of each cell's row, and then of its column."""
    ones = g.op("Expand", 1.0, g.op("Shape", features, start=2))
    steps = np.arange(width // 2)
    rates, phases = math.tau / 10_000 ** (4 * (steps // 2) / width), steps % 2 * math.pi / 2
    waves = []
    for axis in (0, 1):
        counts = g.op("CumSum", ones, np.array(axis))
        fractions = g.op("Reshape", g.op("Div", counts, g.op("ReduceMax", counts)), [-1, 1])
        waves.append(g.op("Sin", g.op("Add", g.op("Mul", fractions, rates), phases)))
    return g.op("Concat", *waves, axis=1)
