"""The state of a training run, from which it goes on after it was stopped."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from kinetrace.core.errors import InputError
from kinetrace.formats.exports import writing
from kinetrace.train.fingerprint import alike
from kinetrace.train.history import History


class Checkpoint:
    """A file beside the output. `settings` are whatever decides the result; `data` is a fingerprint."""

    def __init__(
        self, output: Path, settings: dict[str, object], parts: Sequence[torch.nn.Module | torch.optim.Optimizer]
    ) -> None:
        self.path = output.with_name(f"{output.name}.checkpoint")
        self._settings, self._parts = json.loads(json.dumps(settings)), parts

    def save(self, history: History) -> None:
        parts = [part.state_dict() for part in self._parts]
        with writing(self.path.parent) as stage, (stage / self.path.name).open("wb") as file:
            torch.save({"settings": self._settings, "history": asdict(history), "parts": parts}, file)

    def resume(self) -> History:
        """Restores what was saved, if anything was. Only tensors and plain values are ever unpickled."""
        if not self.path.exists():
            return History()
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            settings, history = dict(state["settings"]), History(**state["history"])
            if not history.steps:  # nothing was learned, so it need not stand in another run's way
                return History()
            others = [] if alike(settings.pop("data", []), self._settings.get("data", [])) else ["other data"]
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
