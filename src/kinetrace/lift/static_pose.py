"""The default lifter, with a shortcut for a photo.

The network reads a photo as a clip in which nothing moves. Every layer then has the same value in all frames, so a
temporal convolution equals one matrix product with the sum of its taps, and one frame is computed instead of 81.
"""

from functools import cached_property
from pathlib import Path

import numpy as np

from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.models.runtimes.openvino_import import core

_METRES_PER_OUTPUT_UNIT = 0.1
_KERNEL_FRAMES = 3


class DefaultLifterBackend(OnnxLifterBackend):
    """The shipped file of `train.lifters.networks.temporal.TemporalLifter`: a stem, residual blocks and a head."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, validate=False)

    def _predict_static(self, features: np.ndarray) -> np.ndarray:
        def apply(layer: tuple[np.ndarray, np.ndarray], values: np.ndarray) -> np.ndarray:
            return values @ layer[0] + layer[1]

        stem, *blocks, head = self._static_layers
        # The values stay (N, 1, C): for so few rows, N matrix-vector products are faster than one matrix product.
        values = np.maximum(apply(stem, features), 0)
        for first, second in zip(blocks[::2], blocks[1::2], strict=True):
            values += np.maximum(apply(second, np.maximum(apply(first, values), 0)), 0)
        return _METRES_PER_OUTPUT_UNIT * apply(head, values).reshape(len(values), 1, -1, 3)

    @cached_property
    def _static_layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's (inputs, outputs) weight, summed over its taps, and its bias."""
        model, layers = core().read_model(self.path), list[tuple[np.ndarray, np.ndarray]]()
        nodes = model.get_ordered_ops()
        constants = [node.data for node in nodes if node.get_type_name() == "Constant" and node.data.size > 4]
        weights, biases = ([array for array in constants if array.ndim == ndim] for ndim in (2, 1))
        for weight, bias in zip(weights, biases, strict=True):
            inputs = len(layers[-1][1]) if layers else weight.shape[1] // _KERNEL_FRAMES
            summed = weight.reshape(len(bias), -1, inputs).sum(axis=1, dtype=np.float32)
            layers.append((summed.T.copy(), bias.astype(np.float32)))
        return layers
