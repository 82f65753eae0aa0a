"""The training loop, on a problem whose answer is known."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from kinetrace import InputError, KinetraceError
from kinetrace.train import trainer
from kinetrace.train.history import TrainingHistory
from kinetrace.train.schedule import Schedule

SCHEDULE = Schedule(steps=120, learning_rate=0.03)


class Sums:
    """Learns to add three numbers, through batch norm, dropout and a matrix for Muon."""

    def __init__(self, poisoned_after=2):
        torch.manual_seed(0)
        hidden = nn.Sequential(nn.Linear(3, 16), nn.Linear(16, 16), nn.BatchNorm1d(16), nn.Dropout(0.02))
        self.network = nn.ModuleDict({"hidden": hidden, "head": nn.Linear(16, 1)})
        self.poisoned_after = poisoned_after

    @staticmethod
    def draw(rng):
        return {"x": rng.normal(size=(64, 3)).astype(np.float32)}

    def losses(self, batch, done):
        miss = self.network["head"](self.network["hidden"](batch["x"]))[:, 0] - batch["x"].sum(dim=1)
        return {"miss": miss.abs().mean() * (np.nan if done > self.poisoned_after else 1)}

    def validate(self):
        return {
            "miss": self.losses(trainer.to_tensors(self.draw(np.random.default_rng(9)), self.network), 0)["miss"].item()
        }


def fit(output, schedule=SCHEDULE, lesson=None, **options):
    lesson = lesson or Sums()

    def write(history):
        output.write_bytes(b"".join(value.numpy().tobytes() for value in lesson.network.state_dict().values()))

    return trainer.fit(lesson, schedule, output, {"task": "sums"}, write, **options)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(trainer, "_CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(TrainingHistory, "write_picture", lambda *_: None)


def test_it_learns_and_leaves_curves_but_no_checkpoint(tmp_path):
    history = fit(tmp_path / "a")
    assert history.steps == 120 and history.figures["miss"] < 0.15 < history.losses["miss"][0][1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "a.losses.csv", "a.losses.png"]
    header, *rows = (tmp_path / "a.losses.csv").read_text().splitlines()
    assert header == "step,miss_loss,validation_miss" and len(rows) == 12


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "amsgrad"])
def test_every_optimizer_learns(quick, tmp_path, optimizer):
    assert fit(tmp_path / "a", replace(SCHEDULE, optimizer=optimizer)).figures["miss"] < 0.15


def stopping_at(step):
    def progress(_, done, __):
        if done == step:
            raise KeyboardInterrupt

    return progress


def test_an_interrupted_run_resumes_to_the_same_weights(quick, tmp_path):
    fit(tmp_path / "whole")
    for schedule, step in ((replace(SCHEDULE, seed=2), 0), (SCHEDULE, 75)):  # the first leaves nothing worth keeping
        with pytest.raises(KeyboardInterrupt):
            fit(tmp_path / "broken", schedule, progress=stopping_at(step))
    with pytest.raises(InputError, match="another run, with seed 0"):
        fit(tmp_path / "broken", replace(SCHEDULE, seed=1))
    steps = []
    fit(tmp_path / "broken", progress=lambda _, done, __: steps.append(done))
    assert steps[0] == 70 and (tmp_path / "broken").read_bytes() == (tmp_path / "whole").read_bytes()
    fit(tmp_path / "other", replace(SCHEDULE, seed=1))
    assert (tmp_path / "other").read_bytes() != (tmp_path / "whole").read_bytes()


def test_a_time_budget_ends_the_run_with_its_rate_decayed(quick, tmp_path, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(trainer, "time", type("Clock", (), {"perf_counter": lambda: next(ticks) / 6}))
    history = fit(tmp_path / "a", Schedule(minutes=1, learning_rate=0.03))
    assert 60 <= history.seconds < 61 and history.figures["miss"] < 0.15


def test_a_loss_that_is_no_number_stops_the_run_and_keeps_the_last_good_state(quick, tmp_path):
    with pytest.raises(KinetraceError, match="not a number at step 70"):
        fit(tmp_path / "a", lesson=Sums(poisoned_after=0.55))
    assert not (tmp_path / "a").exists()
    assert fit(tmp_path / "a").figures["miss"] < 0.15


def test_a_checkpoint_runs_no_code(quick, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (tmp_path / "a.checkpoint").write_bytes(pickle.dumps(Touch(), protocol=2))
    with pytest.raises(InputError, match="not a checkpoint"):
        fit(tmp_path / "a")
    assert not (tmp_path / "touched").exists()


def test_cuda_without_a_gpu_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no GPU"):
        fit(tmp_path / "a", device="cuda")


def test_a_schedule_that_could_never_end_or_learn_is_refused(tmp_path):
    with pytest.raises(InputError, match="no end"):
        fit(tmp_path / "a", Schedule())
    for rate in (0, -1, np.nan):
        with pytest.raises(InputError, match="--learning-rate"):
            Schedule(learning_rate=rate)


def test_the_published_schedules():
    paper = Schedule(80, learning_rate=1e-3, decay="exponential", last_share=0.95**80, last_momentum=0.001)
    assert paper.learning_rate_at(3 / 80) == pytest.approx(1e-3 * 0.95**3) and paper.momentum_at(1) == pytest.approx(
        0.001
    )
    drops = Schedule(30, learning_rate=1e-3, decay="drops")
    assert [drops.learning_rate_at(epoch / 30) for epoch in (19, 21, 26)] == pytest.approx([1e-3, 1e-4, 1e-5])
