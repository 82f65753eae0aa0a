"""Tells whether two runs learn from the same numbers.

A hash would not do. A set is projected through its cameras as it is read, the last digits of that differ from one
kind of CPU to another, and a cluster's job may resume on any node.

The state of a training run, from which it goes on after it was stopped.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from kinetrace.core.errors import InputError
from kinetrace.formats.exports import atomic_output
from kinetrace.train.history import TrainingHistory

DataFingerprint = list[list[float]]  # of each block: its length, its norm, and its product with fixed random numbers
_FINGERPRINT_BLOCK = 2**16
_FINGERPRINT_TOLERANCE = 1e-5  # of a block's norm: about 8 mm in one joint of 1,300 frames


def fingerprint_arrays(arrays: Iterable[np.ndarray]) -> DataFingerprint:
    weights, blocks = np.random.default_rng(0).standard_normal(_FINGERPRINT_BLOCK), []
    for array in arrays:
        flat = np.ravel(array)
        flat = flat.view(flat.real.dtype)
        for at in range(0, len(flat), _FINGERPRINT_BLOCK):
            block = np.nan_to_num(flat[at : at + _FINGERPRINT_BLOCK].astype(float), nan=-1)
            blocks.append([len(block), float(np.linalg.norm(block)), float(block @ weights[: len(block)])])
    return blocks


def fingerprints_match(first: DataFingerprint, second: DataFingerprint) -> bool:
    return len(first) == len(second) and all(
        ours[0] == theirs[0] and np.allclose(ours[1:], theirs[1:], rtol=0, atol=_FINGERPRINT_TOLERANCE * ours[1])
        for ours, theirs in zip(first, second, strict=True)
    )


class TrainingCheckpoint:
    """A file beside the output. `settings` are whatever decides the result; `data` is a fingerprint."""

    def __init__(
        self, output: Path, settings: dict[str, object], parts: Sequence[torch.nn.Module | torch.optim.Optimizer]
    ) -> None:
        self.path = output.with_name(f"{output.name}.checkpoint")
        self._settings, self._parts = json.loads(json.dumps(settings)), parts

    def save(self, history: TrainingHistory) -> None:
        parts = [part.state_dict() for part in self._parts]
        with atomic_output(self.path.parent) as stage, (stage / self.path.name).open("wb") as file:
            torch.save({"settings": self._settings, "history": asdict(history), "parts": parts}, file)

    def resume(self) -> TrainingHistory:
        """Restores what was saved, if anything was. Only tensors and plain values are ever unpickled."""
        if not self.path.exists():
            return TrainingHistory()
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            settings, history = dict(state["settings"]), TrainingHistory(**state["history"])
            if not history.steps:  # nothing was learned, so it need not stand in another run's way
                return TrainingHistory()
            others = (
                [] if fingerprints_match(settings.pop("data", []), self._settings.get("data", [])) else ["other data"]
            )
            others += [f"{name} {value}" for name, value in settings.items() if self._settings.get(name) != value]
            if not others:
                for part, saved in zip(self._parts, state["parts"], strict=True):
                    part.load_state_dict(saved)
        except (PermissionError, MemoryError, torch.OutOfMemoryError) as error:
            raise InputError(f"{self.path}: it cannot be loaded now ({error}). Keep it, and try again.") from error
        except Exception as error:  # torch raises many kinds
            raise InputError(f"{self.path}: this is not a checkpoint. Delete it to start afresh.") from error
        if others:
            raise InputError(
                f"{self.path}: this checkpoint is of another run, with {', '.join(others)}. "
                "Give the same to resume, or delete it to start afresh."
            )
        return history
