"""Trains the network of `lift.forecasting` on CMU motion.

Run `python -m kinetrace.train.forecasting MOCAP FILE.onnx` to remake the shipped weights, in five CPU-minutes.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from scipy.signal import lfilter
from torch import nn

from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY
from kinetrace.evaluate import cmu
from kinetrace.lift.forecasting import FUTURE_FRAMES, OUTPUT_NAME, PAST_FRAMES, headings
from kinetrace.models.runtimes.openvino_cpu import native_precision
from kinetrace.train.muon import Muon
from kinetrace.train.onnx_export import write_onnx
from kinetrace.train.schedule import Schedule

STEPS, _BATCH = 8000, 256
_BODY_UNITS, _CONTEXT_UNITS, _JOINT_UNITS = 384, 24, 128
_POSE_UNIT_M, _STEP_UNIT_M, _CURVATURE_UNIT_M = 0.3, 0.02, 0.006  # typical sizes, which scale the inputs
_FULL_RATE_SHARE = 0.4  # of the samples. The other clips are interpolated, which makes them too easy to predict.
# A live pose's error, as drifts with these correlations from frame to frame, and the largest SD of each.
_NOISE_CORRELATIONS, _NOISE_SDS_M = (0.3, 0.7, 0.93), (0.004, 0.01, 0.02)
_NOISY_SHARE, _UNSEEN_LIMB_SHARE = 0.4, 0.03
# A tracker's limb can jump away and back. These are its chance in a noisy sample, and its chance to jump in a frame.
_JUMPING_LIMB_SHARE, _JUMP_PROBABILITY, _JUMP_SD_M = 0.12, 0.12, 0.12
_NOISE_FRAMES = 40_000
_WINDOW = np.concatenate([PAST_FRAMES, FUTURE_FRAMES])
_LIMBS = [
    BODY.indices(f"{side}_{part}" for part in parts)
    for parts in (("elbow", "wrist", "hand"), ("knee", "ankle", "toe", "heel"))
    for side in ("left", "right")
]


class ForecastingNetwork(nn.Module):
    """A perceptron reads the whole body, and gives each joint a context. A shared one then extrapolates each joint."""

    def __init__(self) -> None:
        super().__init__()
        features, joints = 3 * (len(PAST_FRAMES) + 3), len(BODY)
        self.body = _perceptron(joints * features, _BODY_UNITS, joints * _CONTEXT_UNITS)
        self.joint = _perceptron(features + _CONTEXT_UNITS, _JOINT_UNITS, 3 * len(FUTURE_FRAMES))
        self.intervals = torch.tensor(np.diff(PAST_FRAMES), dtype=torch.float32)[:, None, None]
        self.horizons = torch.tensor(FUTURE_FRAMES, dtype=torch.float32)[:, None, None]

    def forward(self, past: torch.Tensor) -> torch.Tensor:
        """(N, future, J, 3) changes from the last of (N, past, J, 3) poses, all in metres."""
        steps = (past[:, 1:] - past[:, :-1]) / self.intervals
        curvatures = steps[:, -3:] - steps[:, -4:-1]
        inputs = [past[:, -1:] / _POSE_UNIT_M, steps / _STEP_UNIT_M, curvatures / _CURVATURE_UNIT_M]
        features = torch.cat(inputs, dim=1).transpose(1, 2).flatten(2)
        context = self.body(features.flatten(1)).unflatten(1, (len(BODY), -1))
        outputs = self.joint(torch.cat([features, context], dim=2)).float().unflatten(2, (-1, 3)).transpose(1, 2)
        # The network corrects a damped constant velocity.
        coasting = steps[:, -1:] * 4 * (1 - torch.exp(-self.horizons / 4))
        changes = coasting + outputs * _CURVATURE_UNIT_M * self.horizons
        return changes - changes[:, :, :1]


def _perceptron(inputs: int, units: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, units), nn.SiLU(), nn.Linear(units, units), nn.SiLU(), nn.Linear(units, outputs)
    )


class ForecastSampler:
    """Samples past and future poses, mirrored and resized at random. Some get a live pose's errors."""

    def __init__(self, clips: list[cmu.CmuClip], rng: np.random.Generator) -> None:
        self._poses, self._starts, full_rate = stack_windows(clips)
        self._rng, self._groups = rng, [np.flatnonzero(full_rate), np.flatnonzero(~full_rate)]
        shape = (_NOISE_FRAMES, len(BODY), 3)
        drifts = [
            lfilter([sd * np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=shape), axis=0)
            for rho, sd in zip(_NOISE_CORRELATIONS, _NOISE_SDS_M, strict=True)
        ]
        self._noise = (positions_from_bones(BODY, np.sum(drifts, axis=0)) / 2).astype(np.float32)

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(count, past, J, 3) poses in the axes of their heading, and their (count, future, J, 3) changes."""
        rng, full = self._rng, round(count * _FULL_RATE_SHARE)
        groups = zip(self._groups, (full, count - full), strict=True)
        rows = np.concatenate([rng.choice(group if len(group) else len(self._starts), size) for group, size in groups])
        windows = self._poses[self._starts[rng.permutation(rows), None] + _WINDOW]
        windows[::2] = windows[::2, :, BODY.mirror] * np.array([1, -1, 1], np.float32)
        windows *= rng.uniform(0.85, 1.15, (count, 1, 1, 1)).astype(np.float32)
        noisy = round(count * _NOISY_SHARE)
        noise = self._noise[rng.integers(-_WINDOW[0], _NOISE_FRAMES - _WINDOW[-1], (noisy, 1)) + _WINDOW]
        windows[:noisy] += noise * rng.uniform(0.1, 1, (noisy, 1, 1, 1)).astype(np.float32)
        for limb in _LIMBS:
            jumping = np.flatnonzero(rng.random(noisy) < _JUMPING_LIMB_SHARE)
            windows[jumping[:, None], :, limb] += self._sample_jumps(len(jumping))[:, : len(limb)]
            windows[np.flatnonzero(rng.random(noisy) < _UNSEEN_LIMB_SHARE)[:, None], :, limb] = 0
        now = len(PAST_FRAMES)
        windows = (windows.reshape(count, -1, 3) @ headings(windows[:, now - 1])).reshape(windows.shape)
        return windows[:, :now], windows[:, now:] - windows[:, now - 1 : now]

    def _sample_jumps(self, count: int) -> np.ndarray:
        """(count, 4, window, 3) metres for the joints of a limb, of which the first moves half as far."""
        switches = self._rng.random((count, np.ptp(_WINDOW) + 1)) < _JUMP_PROBABILITY
        away = switches.cumsum(axis=1)[:, None, _WINDOW - _WINDOW[0], None] % 2
        return away * self._rng.normal(0, _JUMP_SD_M, (count, 1, 1, 3)) * np.array([0.5, 1, 1, 1])[:, None, None]


def stack_windows(clips: list[cmu.CmuClip]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All (T, J, 3) poses about the pelvis; the rows with a whole past and future; and whether each is at full rate."""
    lengths = [len(clip.positions) for clip in clips]
    firsts = np.cumsum([0, *lengths[:-1]])
    rows = [first + np.arange(-_WINDOW[0], length - _WINDOW[-1]) for first, length in zip(firsts, lengths, strict=True)]
    full_rate = np.repeat([clip.source_fps >= cmu.FULL_RATE_MIN_FPS for clip in clips], list(map(len, rows)))
    poses = np.concatenate([clip.positions - clip.positions[:, :1] for clip in clips], dtype=np.float32)
    return poses, np.concatenate(rows), full_rate


def fit_network(clips: list[cmu.CmuClip], steps: int = STEPS) -> ForecastingNetwork:
    torch.manual_seed(0)
    network, sampler, schedule = ForecastingNetwork(), ForecastSampler(clips, np.random.default_rng(0)), Schedule()
    dtype = torch.bfloat16 if native_precision() == "bf16" else torch.float32
    optimizers = (
        Muon([weight for weight in network.parameters() if weight.ndim == 2], dtype),
        torch.optim.Adam([bias for bias in network.parameters() if bias.ndim == 1]),
    )
    for step in range(steps):
        past, changes = map(torch.from_numpy, sampler.sample(_BATCH))
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            predicted = network(past)
        network.zero_grad()
        # Errors grow about in proportion to the horizon, so this weighs the horizons equally.
        ((predicted - changes) / network.horizons).norm(dim=-1).mean().div(_CURVATURE_UNIT_M).backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = schedule.learning_rate_at((step + 1) / (steps + 1))
            optimizer.step()
    return network


def main(mocap: Path, output: Path, steps: int = STEPS) -> None:
    network = fit_network(cmu.read_clips(mocap, "train"), steps)
    example = torch.zeros(2, len(PAST_FRAMES), len(BODY), 3)
    write_onnx(network, ("poses", example), [OUTPUT_NAME], 1, output, {"credit": cmu.CREDIT})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
