"""Trains a lifter on recorded motion, seen through simulated cameras."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from kinetrace.core.errors import InputError
from kinetrace.core.files import staged
from kinetrace.core.options import Progress, no_progress
from kinetrace.evaluate import cmu
from kinetrace.lift.features import encode
from kinetrace.models.runtime import native_precision
from kinetrace.train.motions import MotionSampler
from kinetrace.train.muon import Muon
from kinetrace.train.observations import Observer
from kinetrace.train.onnx_export import write_lifter
from kinetrace.train.recipe import Recipe
from kinetrace.train.temporal import TemporalLifter

# Striding only two layers yields a target every 9 frames. Those differ enough to be worth learning from,
# and share most of their work: a third of the cost a target of striding every layer.
_STRIDES, _TARGETS = 2, 6
_CHECKPOINT_STEPS = 250


def train_lifter(data: Path, output: Path, recipe: Recipe | None = None, progress: Progress = no_progress) -> float:
    """Writes the ONNX file and returns its MPJPE in metres on simulated views of the `val` split.

    A checkpoint lies beside the output until the end, and the same call resumes from it.
    """
    recipe = recipe or Recipe()
    training, validation = (MotionSampler(cmu.read_clips(data, split)) for split in ("train", "val"))
    torch.manual_seed(recipe.seed)
    network = TemporalLifter(recipe.blocks, recipe.channels, recipe.dropout)
    optimizers = _optimizers(network)
    rng = np.random.default_rng(recipe.seed)
    observer = Observer(rng)
    checkpoint = _Checkpoint(output.with_name(f"{output.name}.checkpoint"), recipe, [network, *optimizers], rng)

    for step in range(checkpoint.resume(), recipe.steps):
        progress("Training", step, recipe.steps)
        if step % _CHECKPOINT_STEPS == 0:
            checkpoint.save(step)
        features, truth = _batch(training, observer, rng, recipe.batch, network.window)
        with torch.autocast("cpu", torch.bfloat16, enabled=native_precision() == "bf16"):
            joints = network(features, _STRIDES)
        _mpjpe(joints, truth).backward()
        done = (step + 0.5) / recipe.steps
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(50 * done, 1, 1.25 * (1 - done))
            optimizer.step()
            optimizer.zero_grad()
    progress("Training", recipe.steps, recipe.steps)

    rng = np.random.default_rng(0)
    features, truth = _batch(validation, Observer(rng), rng, 4 * recipe.batch, network.window)
    with torch.no_grad():
        error = _mpjpe(network.eval()(features, _STRIDES), truth).item()
    about = {"recipe": json.dumps(asdict(recipe)), "validation_mpjpe_m": f"{error:.4f}", "credit": cmu.CREDIT}
    write_lifter(network, output, about)
    checkpoint.path.unlink(missing_ok=True)
    return error


def _batch(
    motions: MotionSampler, observer: Observer, rng: np.random.Generator, count: int, window: int
) -> tuple[torch.Tensor, torch.Tensor]:
    spacing = 3**_STRIDES
    joints, travel = motions.draw(rng, count, window + spacing * (_TARGETS - 1))
    truth = joints[:, window // 2 :: spacing][:, :_TARGETS]
    return torch.from_numpy(encode(*observer.observe(joints, travel))), torch.from_numpy(truth.copy())


def _mpjpe(joints: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return (joints - truth).norm(dim=-1).mean()


def _optimizers(network: TemporalLifter) -> list[torch.optim.Optimizer]:
    """Muon reaches a lower error than Adam in the same time on a CPU, but is only for hidden matrices."""
    hidden = {name: p for name, p in network.named_parameters() if name.endswith("linear.weight")}
    rest = [p for name, p in network.named_parameters() if name not in hidden]
    muon = Muon(hidden.values(), torch.bfloat16 if native_precision() == "bf16" else torch.float32)
    return [muon, torch.optim.AdamW(rest, weight_decay=0.0)]


class _Checkpoint:
    def __init__(
        self, path: Path, recipe: Recipe, parts: list[torch.nn.Module | torch.optim.Optimizer], rng: np.random.Generator
    ) -> None:
        self.path, self._recipe, self._parts, self._rng = path, asdict(recipe), parts, rng

    def save(self, step: int) -> None:
        state = {"step": step, "recipe": self._recipe, "parts": [part.state_dict() for part in self._parts]}
        state |= {"numpy": self._rng.bit_generator.state, "torch": torch.get_rng_state()}
        with staged(self.path.parent) as stage:
            torch.save(state, stage / self.path.name)

    def resume(self) -> int:
        """Restores what was saved, and returns the step to go on from."""
        if not self.path.exists():
            return 0
        try:
            state = torch.load(self.path, weights_only=True)
        except Exception as error:  # torch raises many kinds
            raise InputError(f"{self.path}: this is not a checkpoint. Delete it to start afresh.") from error
        if state["recipe"] != self._recipe:
            raise InputError(
                f"{self.path}: this checkpoint is of another recipe, {state['recipe']}. "
                "Give those settings to resume, or delete it to start afresh."
            )
        for part, saved in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        self._rng.bit_generator.state = state["numpy"]
        torch.set_rng_state(state["torch"])
        return int(state["step"])
