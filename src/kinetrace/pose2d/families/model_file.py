"""How to use one ONNX file. The user's options come first, then the file's metadata, then its family's custom."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from kinetrace.core import skeleton
from kinetrace.core.errors import InputError
from kinetrace.core.options import ColourOrder, NetworkOptions, usable_cores
from kinetrace.core.skeleton import Skeleton
from kinetrace.models.runtimes.cuda import CudaNetwork
from kinetrace.models.runtimes.interface import InputPreprocessing, NetworkRunner, NetworkSignature, Shape
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork

METADATA_PREFIX = "kinetrace."
IMAGENET = InputPreprocessing(None, (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))


@dataclass(frozen=True, eq=False)
class ModelFile:
    """`size` is the input's width and height, given or chosen; `any_size` says that it was chosen."""

    path: Path
    layout: NetworkSignature
    size: tuple[int, int]
    any_size: bool
    choices: NetworkOptions

    @property
    def shapes(self) -> list[Shape]:
        """Of the outputs, less the batch."""
        return [shape[1:] for shape in self.layout.outputs.values()]

    @property
    def thorough(self) -> bool:
        return self.choices.quality == "best"

    def word(self, key: str, among: Collection[str], chosen: str | None = None) -> str | None:
        word = chosen or self.layout.metadata.get(METADATA_PREFIX + key)
        if word is not None and word not in among:
            raise self._fault(key, f"one of {', '.join(among)}")
        return word

    def numbers(self, key: str, usual: tuple[float, ...], least: float = -1e6) -> tuple[float, ...]:
        try:
            values = np.array(self._json(key, usual), float).reshape(len(usual))
        except (TypeError, ValueError, OverflowError):
            values = np.array([np.nan])
        if not ((values >= least) & (values < 1e6)).all():
            raise self._fault(key, f"like {json.dumps(usual if len(usual) > 1 else usual[0])}")
        return tuple(values.tolist())

    def skeleton(self, count: int) -> Skeleton:
        """Joints that the file does not name are told by their number, or else are only numbered."""
        joints = self._json("joints", skeleton.JOINTS_BY_COUNT.get(count) or [f"joint_{n}" for n in range(count)])
        plain = isinstance(joints, list | tuple) and all(str(j).isidentifier() and j == str(j) for j in joints)
        if not plain or len(joints) != count or len(set(joints)) != count:
            raise self._fault("joints", f"a list of {count} different names, of letters, digits and underscores")
        try:
            bones = self._json("bones", skeleton.skeleton_from_joints(tuple(joints)).bones)
            return Skeleton(tuple(joints), tuple((parent, child) for parent, child in bones))
        except (TypeError, ValueError) as error:
            raise self._fault("bones", "a list of pairs of its joints") from error

    def network(
        self, outputs: list[int], usual: InputPreprocessing, exact: bool = False, slow: bool = False
    ) -> NetworkRunner:
        """With these outputs, by their places. A `slow` one gets every core, and pictures of any size if it can."""
        order = self.word("colour_order", get_args(ColourOrder), self.choices.colour_order)
        pixels = InputPreprocessing(
            None if slow and self.any_size else self.size,
            self.numbers("mean", usual.mean),
            self.numbers("std", usual.std, least=1e-6),
            usual.bgr if order is None else order == "bgr",
        )
        names, exact = tuple(list(self.layout.outputs)[n] for n in outputs), exact or self.thorough
        if self.choices.device == "cuda":
            return CudaNetwork(self.path, names, pixels, exact)
        batch = next(iter(self.layout.inputs.values()))[0] or 1
        return OpenVinoNetwork(
            self.path, names, exact=exact, preprocessing=pixels, batch=batch, cores=usable_cores() if slow else 1
        )

    def _json(self, key: str, usual: object) -> Any:
        text = self.layout.metadata.get(METADATA_PREFIX + key)
        try:
            return usual if text is None else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self._fault(key, "JSON") from error

    def _fault(self, key: str, wanted: str) -> InputError:
        found = self.layout.metadata.get(METADATA_PREFIX + key)
        return InputError(
            f"{self.path}: in its metadata, {METADATA_PREFIX}{key} must be {wanted}; it is {found!r:.80}."
        )
