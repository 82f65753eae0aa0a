"""Saves and restores the state of a training run, and checks that a resumed run has the same settings and data."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kinetrace.core.errors import InputError
from kinetrace.formats.exports import atomic_output
from kinetrace.train.history import TrainingHistory

DataFingerprint = list[list[float]]  # for each block: its length, its norm and a random projection
_FINGERPRINT_BLOCK = 2**16
_FINGERPRINT_TOLERANCE = 1e-5  # fraction of a block's norm: about 8 mm in one joint of 1,300 frames


def fingerprint_arrays(arrays: Iterable[np.ndarray]) -> DataFingerprint:
    """Summarises training data in a way that tolerates rounding errors.

    A hash would be too strict. A dataset is projected through its cameras as it is read, the last digits of the result
    differ between CPUs, and a cluster job may resume on any node.
    """
    weights, blocks = np.random.default_rng(0).standard_normal(_FINGERPRINT_BLOCK), []
    for array in arrays:
        flat = np.ravel(array)
        flat = flat.view(flat.real.dtype)
        for start in range(0, len(flat), _FINGERPRINT_BLOCK):
            block = np.nan_to_num(flat[start : start + _FINGERPRINT_BLOCK].astype(float), nan=-1)
            blocks.append([len(block), float(np.linalg.norm(block)), float(block @ weights[: len(block)])])
    return blocks


def fingerprints_match(first: DataFingerprint, second: DataFingerprint) -> bool:
    return len(first) == len(second) and all(
        block[0] == other_block[0]
        and np.allclose(block[1:], other_block[1:], rtol=0, atol=_FINGERPRINT_TOLERANCE * block[1])
        for block, other_block in zip(first, second, strict=True)
    )


def saved_settings(output: Path) -> dict[str, Any]:
    """The settings of the run that would be resumed for this output. It is empty if there is no such run."""
    try:
        state = torch.load(_checkpoint_path(output), map_location="cpu", weights_only=True)
        return dict(state["settings"]) if state["history"]["steps"] else {}
    except Exception:  # `TrainingCheckpoint.resume` reports a file that cannot be read
        return {}


def _checkpoint_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


class TrainingCheckpoint:
    """A checkpoint file next to the output.

    `settings` holds everything that determines the result. Its `data` entry, if any, is a `DataFingerprint`.
    """

    def __init__(
        self, output: Path, settings: dict[str, object], parts: Sequence[torch.nn.Module | torch.optim.Optimizer]
    ) -> None:
        self.path = _checkpoint_path(output)
        self._settings, self._parts = json.loads(json.dumps(settings)), parts

    def save(self, history: TrainingHistory) -> None:
        parts = [part.state_dict() for part in self._parts]
        with atomic_output(self.path.parent) as stage, (stage / self.path.name).open("wb") as file:
            torch.save({"settings": self._settings, "history": asdict(history), "parts": parts}, file)

    def resume(self) -> TrainingHistory:
        """Restores the saved state, if there is one. Only tensors and plain values are unpickled."""
        if not self.path.exists():
            return TrainingHistory()
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            settings, history = dict(state["settings"]), TrainingHistory(**state["history"])
            if not history.steps:  # no training was done, so a different run may replace it
                return TrainingHistory()
            if not (differences := self._differences(settings)):
                for part, saved in zip(self._parts, state["parts"], strict=True):
                    part.load_state_dict(saved)
        except (PermissionError, MemoryError, torch.OutOfMemoryError) as error:
            raise InputError(f"{self.path}: it cannot be loaded now ({error}). Keep it, and try again.") from error
        except Exception as error:  # torch raises many different types
            raise InputError(f"{self.path}: this is not a checkpoint. Delete it to start afresh.") from error
        if differences:
            raise InputError(
                f"{self.path}: this checkpoint is from another run, with {', '.join(differences)}. "
                "Use the same settings to resume, or delete it to start afresh."
            )
        return history

    def _differences(self, saved: dict[str, Any]) -> list[str]:
        """Describes the saved settings that differ from this run's. Settings that only one run has are ignored."""
        same_data = fingerprints_match(saved.get("data", []), self._settings.get("data", []))
        shared = [name for name in saved if name in self._settings and name != "data"]
        changed = [f"{name} {saved[name]}" for name in shared if saved[name] != self._settings[name]]
        return changed if same_data else ["other data", *changed]
