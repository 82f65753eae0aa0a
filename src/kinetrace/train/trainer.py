"""The one training loop: seeded, resumable, on a CPU or with CUDA."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import Device, Progress, allowed_cores, no_progress
from kinetrace.train.checkpoint import TrainingCheckpoint
from kinetrace.train.history import TrainingHistory
from kinetrace.train.muon import Muon
from kinetrace.train.schedule import Schedule

Batch = dict[str, torch.Tensor]
BatchSampler = Callable[[np.random.Generator], dict[str, np.ndarray]]

_LOG_INTERVAL_STEPS = 10  # losses are read this seldom, since reading one makes a GPU wait
_CHECKPOINT_INTERVAL_S = 20.0
_VALIDATIONS_PER_RUN = 10
_MAX_LOADER_WORKERS = 15  # processes. So many keep an H100 busy, and each has its own pictures in memory
_MIN_MUON_DIMENSION = 16  # rows and columns of a matrix that Muon trains


class TrainingTask(Protocol):
    """What is to be learned. The layer that gives the network's answer has `head` in its name."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def sampler(self) -> BatchSampler:
        """A batch that depends on nothing but the generator. With CUDA, other processes get a copy of this."""

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        """By name; their sum is minimised. `done` is the share of the run that is over."""

    def validate(self) -> dict[str, float]:
        """Figures on data that is not trained on, by name."""


def fit(
    lesson: TrainingTask,
    schedule: Schedule,
    output: Path,
    settings: dict[str, object],
    write: Callable[[TrainingHistory], None],
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> TrainingHistory:
    """Trains the lesson's network, and calls `write` to save it as `output`. Loss curves go beside that.

    So does a checkpoint, until the end: a call with the same schedule and `settings` goes on from it.
    """
    if schedule.steps is None and schedule.minutes is None:
        raise InputError("this schedule has no end. Give it `steps` or `minutes`.")
    require_device(device)
    network = lesson.network.to(device).train()
    half = _supports_bfloat16(device)
    optimizers = _build_optimizers(network, schedule, torch.bfloat16 if half else torch.float32)
    checkpoint = TrainingCheckpoint(output, settings | asdict(schedule), [network, *optimizers])
    history = checkpoint.resume()
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
    batches = _load_batches(lesson.sampler, schedule.seed, history.steps, device)
    recent: list[dict[str, torch.Tensor]] = []
    checkpoint.save(history)
    saved = logged = history.seconds
    clock = time.perf_counter() - history.seconds

    while not history.steps or schedule.fraction_done(history.steps, history.seconds) < 1:
        progress("Training", *_progress(schedule, history))
        asked = time.perf_counter()
        batch = next(batches)
        history.waited += time.perf_counter() - asked
        done = min(schedule.fraction_done(history.steps + 0.5, history.seconds), 1)
        torch.manual_seed(schedule.seed << 32 | history.steps)
        for norm in norms:
            norm.momentum = schedule.momentum_at(done)
        with torch.autocast(device, torch.bfloat16, enabled=half):
            losses = lesson.losses(batch, done)
        torch.stack(list(losses.values())).sum().backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = schedule.learning_rate_at(done)
            optimizer.step()
            optimizer.zero_grad()
        recent.append({name: loss.detach() for name, loss in losses.items()})
        history.steps, history.seconds = history.steps + 1, time.perf_counter() - clock

        share = schedule.fraction_done(history.steps, history.seconds)
        if history.steps % _LOG_INTERVAL_STEPS and share < 1:
            continue
        _log_losses(history, recent, network, checkpoint)
        before = schedule.fraction_done(history.steps - len(recent), logged)
        recent, logged = [], history.seconds
        if share >= 1 or int(share * _VALIDATIONS_PER_RUN) > int(before * _VALIDATIONS_PER_RUN):
            with torch.no_grad():
                network.eval()
                history.add_validation(lesson.validate())
                network.train()
        if share >= 1 or history.seconds - saved >= _CHECKPOINT_INTERVAL_S:
            checkpoint.save(history)
            history.write_csv(output)
            saved = history.seconds

    progress("Writing", 0, None)
    network.cpu().eval()
    write(history)
    history.write_plot(output)
    checkpoint.path.unlink()
    return history


def require_device(device: Device) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU. Install its CUDA build, or use --device cpu.")


def to_tensors(arrays: dict[str, np.ndarray], network: nn.Module) -> Batch:
    """On the network's device."""
    device = next(network.parameters()).device
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def _supports_bfloat16(device: Device) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    from kinetrace.models.runtimes.openvino_cpu import native_precision

    return native_precision() == "bf16"


def _progress(schedule: Schedule, history: TrainingHistory) -> tuple[int, int]:
    """Steps, or seconds where the clock may end the run."""
    total = round(60 * schedule.minutes) if schedule.minutes else schedule.steps or 0
    return round(total * schedule.fraction_done(history.steps, history.seconds)), total


def _log_losses(
    history: TrainingHistory, recent: list[Batch], network: nn.Module, checkpoint: TrainingCheckpoint
) -> None:
    names = dict.fromkeys(name for losses in recent for name in losses)
    means = {name: torch.stack([losses[name] for losses in recent if name in losses]).mean().item() for name in names}
    weights = torch.nn.utils.get_total_norm(network.parameters()).item()
    if not np.isfinite([*means.values(), weights]).all():
        raise KinetraceError(
            f"training stopped: the loss is not a number at step {history.steps}. The last good state is kept in "
            f"{checkpoint.path}. Check the labels, or delete that file and lower --learning-rate."
        )
    history.add_losses(means)


def _build_optimizers(network: nn.Module, schedule: Schedule, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Muon reaches a lower error than Adam in the same time, but is only for hidden matrices."""
    trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
    if schedule.optimizer == "adamw":
        return [torch.optim.AdamW(trained.values(), fused=True)]
    hidden = {
        name: p
        for name, p in trained.items()
        if schedule.optimizer == "muon"
        and name.endswith("weight")
        and "head" not in name
        and p.ndim > 1
        and min(len(p), p[0].numel()) >= _MIN_MUON_DIMENSION
    }
    rest = [p for name, p in trained.items() if name not in hidden]
    optimizers: list[torch.optim.Optimizer] = [Muon(hidden.values(), dtype)] if hidden else []
    if rest:
        optimizers.append(torch.optim.Adam(rest, amsgrad=schedule.optimizer == "amsgrad", fused=True))
    return optimizers


@dataclass(frozen=True)
class _StepDataset(Dataset):
    """Each step's batch has a seed of its own, so any process can draw it, and a resumed run draws it again."""

    sampler: BatchSampler
    seed: int

    def __getitem__(self, step: int) -> dict[str, np.ndarray]:
        return self.sampler(np.random.default_rng([self.seed, step]))


def _load_batches(draw: BatchSampler, seed: int, first: int, device: Device) -> Iterator[Batch]:
    """On a CPU the network needs every core, so nothing is gained by drawing ahead."""
    workers = min(allowed_cores() - 1, _MAX_LOADER_WORKERS) if device == "cuda" else 0
    steps = itertools.count(first)
    for batch in DataLoader(
        _StepDataset(draw, seed), None, sampler=steps, num_workers=workers, pin_memory=device == "cuda"
    ):
        yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}
