"""ViTPose and ViTPose+ (Xu et al., 2022), with the simple or the classic head."""

from typing import Any

import numpy as np
import onnx

from kinetrace.models.conversion.graph import OnnxGraphBuilder

_PROJECTIONS = ("attention.query", "attention.key", "attention.value", "output.dense")


def build(g: OnnxGraphBuilder, config: dict[str, Any]) -> onnx.ModelProto:
    backbone = config["backbone_config"]
    height, width = backbone.get("image_size", (256, 192))
    heads, epsilon = backbone.get("num_attention_heads", 12), backbone.get("layer_norm_eps", 1e-12)
    patches, positions = "backbone.embeddings.patch_embeddings.projection", "backbone.embeddings.position_embeddings"
    channels, _, patch, _ = g.weights[f"{patches}.weight"].shape
    x = g.tokens(g.conv("pixel_values", patches, patch, pad=2))
    x = g.op("Add", x, g.weights[positions][:, 1:] + g.weights[positions][:, :1])
    for layer in g.numbered_layers("backbone.encoder.layer"):
        normed = g.layer_norm(x, f"{layer}.layernorm_before", epsilon)
        x = g.op("Add", x, g.attention([normed] * 3, [f"{layer}.attention.{name}" for name in _PROJECTIONS], heads))
        x = g.op("Add", x, _feed_forward(g, g.layer_norm(x, f"{layer}.layernorm_after", epsilon), f"{layer}.mlp"))
    x = g.op("Transpose", g.layer_norm(x, "backbone.layernorm", epsilon), perm=[0, 2, 1])
    x = g.op("Reshape", x, [0, channels, height // patch, width // patch])
    if "head.deconv1.weight" in g.weights:
        for number in (1, 2):
            x = g.op("ConvTranspose", x, g.weights[f"head.deconv{number}.weight"], strides=[2, 2], pads=[1] * 4)
            x = g.op("Relu", g.batch_norm(x, f"head.batchnorm{number}"))
    else:
        scale = float(config.get("scale_factor", 4))
        x = g.op("Resize", g.op("Relu", x), "", np.array([1, 1, scale, scale]), mode="linear")
    return g.model({"pixel_values": ("batch", 3, height, width)}, {"heatmaps": g.conv(x, "head.conv")})


def _feed_forward(g: OnnxGraphBuilder, x: str, layer: str) -> str:
    x = g.linear(x, f"{layer}.fc1")
    x = g.op("Mul", g.op("Mul", x, g.op("Add", g.op("Erf", g.op("Div", x, 2**0.5)), 1.0)), 0.5)
    shared = g.linear(x, f"{layer}.fc2")
    # ViTPose+ has one for each dataset; the first is COCO's.
    expert = next(g.numbered_layers(f"{layer}.experts"), None)
    return g.op("Concat", shared, g.linear(x, expert), axis=-1) if expert else shared
