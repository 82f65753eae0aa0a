"""How to run one ONNX file. The user's options come first, then the file's metadata, then its family's defaults."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.options import ColourOrder, NetworkOptions, usable_cores
from kinetrace.core.skeleton import JOINTS_BY_COUNT, Skeleton, skeleton_from_joints
from kinetrace.models.runtimes.cuda import CudaNetwork
from kinetrace.models.runtimes.interface import InputPreprocessing, NetworkRunner, NetworkSignature, Shape
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork

METADATA_PREFIX = "kinetrace."
IMAGENET = InputPreprocessing(None, (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
_MAX_METADATA_VALUE = 1e6


@dataclass(frozen=True, eq=False)
class ModelFile:
    """An ONNX file, with the options that apply to it.

    Attributes:
        size: the input's width and height.
        dynamic_size: whether the network takes any size, so that `size` was chosen for it.
    """

    path: Path
    signature: NetworkSignature
    size: tuple[int, int]
    dynamic_size: bool
    options: NetworkOptions

    @property
    def shapes(self) -> list[Shape]:
        """The shapes of the outputs, without the batch."""
        return [shape[1:] for shape in self.signature.outputs.values()]

    @property
    def is_best_quality(self) -> bool:
        return self.options.quality == "best"

    def has_metadata(self, key: str) -> bool:
        return METADATA_PREFIX + key in self.signature.metadata

    def read_choice(self, key: str, choices: Collection[str], override: str | None = None) -> str | None:
        value = override or self.signature.metadata.get(METADATA_PREFIX + key)
        if value is not None and value not in choices:
            raise self._metadata_error(key, f"one of {', '.join(choices)}")
        return value

    def read_numbers(
        self, key: str, default: tuple[float, ...], minimum: float = -_MAX_METADATA_VALUE
    ) -> tuple[float, ...]:
        try:
            values = np.array(self._read_json(key, default), float).reshape(len(default))
        except (TypeError, ValueError, OverflowError):
            values = np.array([np.nan])
        if not ((values >= minimum) & (values < _MAX_METADATA_VALUE)).all():
            raise self._metadata_error(key, f"like {json.dumps(default if len(default) > 1 else default[0])}")
        return tuple(values.tolist())

    def read_skeleton(self, count: int) -> Skeleton:
        """Joints that the file does not name are recognised by their count, or else are only numbered."""
        joints = self._read_json("joints", JOINTS_BY_COUNT.get(count) or [f"joint_{n}" for n in range(count)])
        are_names = isinstance(joints, list | tuple) and all(str(j).isidentifier() and j == str(j) for j in joints)
        if not are_names or len(joints) != count or len(set(joints)) != count:
            raise self._metadata_error(
                "joints", f"a list of {count} different names, of letters, digits and underscores"
            )
        try:
            bones = self._read_json("bones", skeleton_from_joints(tuple(joints)).bones)
            return Skeleton(tuple(joints), tuple((parent, child) for parent, child in bones))
        except (TypeError, ValueError) as error:
            raise self._metadata_error("bones", "a list of pairs of its joints") from error

    def load_network(
        self, outputs: list[int], default: InputPreprocessing, exact: bool = False, slow: bool = False
    ) -> NetworkRunner:
        """Loads the network with the outputs at these indices.

        An `exact` one computes in f32. A `slow` one gets every core, and images of any size if it takes them.
        """
        colour_order = self.read_choice("colour_order", get_args(ColourOrder), self.options.colour_order)
        preprocessing = InputPreprocessing(
            None if slow and self.dynamic_size else self.size,
            self.read_numbers("mean", default.mean),
            self.read_numbers("std", default.std, minimum=1e-6),
            default.bgr if colour_order is None else colour_order == "bgr",
        )
        names, exact = tuple(list(self.signature.outputs)[index] for index in outputs), exact or self.is_best_quality
        if self.options.device == "cuda":
            return CudaNetwork(self.path, names, preprocessing, exact)
        batch, cores = next(iter(self.signature.inputs.values()))[0] or 1, usable_cores() if slow else 1
        return OpenVinoNetwork(self.path, names, exact=exact, preprocessing=preprocessing, batch=batch, cores=cores)

    def _read_json(self, key: str, default: object) -> Any:
        text = self.signature.metadata.get(METADATA_PREFIX + key)
        try:
            return default if text is None else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self._metadata_error(key, "JSON") from error

    def _metadata_error(self, key: str, expected: str) -> InputError:
        found = self.signature.metadata.get(METADATA_PREFIX + key)
        return InputError(
            f"{self.path}: in its metadata, {METADATA_PREFIX}{key} must be {expected}; it is {found!r:.80}."
        )
