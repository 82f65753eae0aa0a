"""The training loop for every network. It is seeded and resumable, and runs on a CPU or with CUDA."""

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

_LOG_INTERVAL_STEPS = 10  # reading a loss stalls the GPU, so it is not done at every step
_CHECKPOINT_INTERVAL_S = 20.0
_VALIDATIONS_PER_RUN = 10
_MAX_LOADER_WORKERS = 15  # enough processes to keep an H100 busy; each has its own image cache
_MIN_MUON_DIMENSION = 16  # matrices with fewer rows or columns are left to Adam


class TrainingTask(Protocol):
    """A network with its data and losses. The output layer must have `head` in its name, which exempts it from Muon."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def sampler(self) -> BatchSampler:
        """Samples a batch that depends only on the generator. With CUDA, it is copied to worker processes."""

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        """Returns named losses, whose sum is minimised. `done` is the completed fraction of the run."""

    def validate(self) -> dict[str, float]:
        """Returns named metrics on validation data."""


def fit(
    task: TrainingTask,
    schedule: Schedule,
    output: Path,
    settings: dict[str, object],
    write: Callable[[TrainingHistory], None],
    device: Device = "cpu",
    progress: Progress = no_progress,
) -> TrainingHistory:
    """Trains the task's network, and calls `write` to save it as `output`.

    Loss curves and a checkpoint are written next to `output`. A call with the same schedule and `settings` resumes from
    the checkpoint, which is deleted at the end.
    """
    if schedule.steps is None and schedule.minutes is None:
        raise InputError("this schedule has no end. Give it `steps` or `minutes`.")
    require_device(device)
    network = task.network.to(device).train()
    use_bfloat16 = _supports_bfloat16(device)
    optimizers = _build_optimizers(network, schedule, torch.bfloat16 if use_bfloat16 else torch.float32)
    checkpoint = TrainingCheckpoint(output, settings | asdict(schedule), [network, *optimizers])
    history = checkpoint.resume()
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
    batches = _load_batches(task.sampler, schedule.seed, history.steps, device)
    recent: list[dict[str, torch.Tensor]] = []
    checkpoint.save(history)
    saved_at = logged_at = history.seconds
    started_at = time.perf_counter() - history.seconds

    while not history.steps or schedule.fraction_done(history.steps, history.seconds) < 1:
        progress("Training", *_progress(schedule, history))
        requested_at = time.perf_counter()
        batch = next(batches)
        history.waited += time.perf_counter() - requested_at
        done = min(schedule.fraction_done(history.steps + 0.5, history.seconds), 1)
        torch.manual_seed(schedule.seed << 32 | history.steps)
        for norm in norms:
            norm.momentum = schedule.momentum_at(done)
        with torch.autocast(device, torch.bfloat16, enabled=use_bfloat16):
            losses = task.losses(batch, done)
        torch.stack(list(losses.values())).sum().backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = schedule.learning_rate_at(done)
            optimizer.step()
            optimizer.zero_grad()
        recent.append({name: loss.detach() for name, loss in losses.items()})
        history.steps, history.seconds = history.steps + 1, time.perf_counter() - started_at

        fraction = schedule.fraction_done(history.steps, history.seconds)
        if history.steps % _LOG_INTERVAL_STEPS and fraction < 1:
            continue
        _log_losses(history, recent, network, checkpoint)
        previous_fraction = schedule.fraction_done(history.steps - len(recent), logged_at)
        recent, logged_at = [], history.seconds
        if fraction >= 1 or int(fraction * _VALIDATIONS_PER_RUN) > int(previous_fraction * _VALIDATIONS_PER_RUN):
            with torch.no_grad():
                network.eval()
                history.add_validation(task.validate())
                network.train()
        if fraction >= 1 or history.seconds - saved_at >= _CHECKPOINT_INTERVAL_S:
            checkpoint.save(history)
            history.write_csv(output)
            saved_at = history.seconds

    progress("Writing", 0, None)
    network.cpu().eval()
    write(history)
    history.write_plot(output)
    checkpoint.path.unlink()
    return history


def require_device(device: Device) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no GPU for `device='cuda'`. Install its CUDA build, or use `device='cpu'`.")


def to_tensors(arrays: dict[str, np.ndarray], network: nn.Module) -> Batch:
    """Converts arrays to tensors on the network's device."""
    device = next(network.parameters()).device
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def _supports_bfloat16(device: Device) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    from kinetrace.models.runtimes.openvino_cpu import native_precision

    return native_precision() == "bf16"


def _progress(schedule: Schedule, history: TrainingHistory) -> tuple[int, int]:
    """Returns the work done and the total: in seconds if the run has a time limit, and otherwise in steps."""
    total = round(60 * schedule.minutes) if schedule.minutes else schedule.steps or 0
    return round(total * schedule.fraction_done(history.steps, history.seconds)), total


def _log_losses(
    history: TrainingHistory, recent: list[Batch], network: nn.Module, checkpoint: TrainingCheckpoint
) -> None:
    names = dict.fromkeys(name for losses in recent for name in losses)
    means = {name: torch.stack([losses[name] for losses in recent if name in losses]).mean().item() for name in names}
    weight_norm = torch.nn.utils.get_total_norm(network.parameters()).item()
    if not np.isfinite([*means.values(), weight_norm]).all():
        raise KinetraceError(
            f"training stopped: the loss is not a number at step {history.steps}. The last good state is kept in "
            f"{checkpoint.path}. Check the labels, or delete that file and lower `learning_rate`."
        )
    history.add_losses(means)


def _build_optimizers(network: nn.Module, schedule: Schedule, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Muon reaches a lower error than Adam in the same time, but it applies only to hidden weight matrices."""
    trained = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    if schedule.optimizer == "adamw":
        return [torch.optim.AdamW(trained.values(), fused=True)]
    hidden = {
        name: parameter
        for name, parameter in trained.items()
        if schedule.optimizer == "muon"
        and name.endswith("weight")
        and "head" not in name
        and parameter.ndim > 1
        and min(len(parameter), parameter[0].numel()) >= _MIN_MUON_DIMENSION
    }
    rest = [parameter for name, parameter in trained.items() if name not in hidden]
    optimizers: list[torch.optim.Optimizer] = [Muon(hidden.values(), dtype)] if hidden else []
    if rest:
        optimizers.append(torch.optim.Adam(rest, amsgrad=schedule.optimizer == "amsgrad", fused=True))
    return optimizers


@dataclass(frozen=True)
class _StepDataset(Dataset):
    """Seeds each step's batch separately, so that any worker, or a resumed run, samples the same batch."""

    sampler: BatchSampler
    seed: int

    def __getitem__(self, step: int) -> dict[str, np.ndarray]:
        return self.sampler(np.random.default_rng([self.seed, step]))


def _load_batches(sampler: BatchSampler, seed: int, first: int, device: Device) -> Iterator[Batch]:
    """Uses worker processes only with CUDA. On a CPU, the network itself needs every core."""
    workers = min(allowed_cores() - 1, _MAX_LOADER_WORKERS) if device == "cuda" else 0
    steps = itertools.count(first)
    dataset = _StepDataset(sampler, seed)
    for batch in DataLoader(dataset, None, sampler=steps, num_workers=workers, pin_memory=device == "cuda"):
        yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}
