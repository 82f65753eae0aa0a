"""The training loop: learning, resuming, time limits and schedules."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support.training.toy_task import SCHEDULE, SumTask, fit_sum_task

from kinetrace import InputError, KinetraceError
from kinetrace.train import trainer
from kinetrace.train.history import TrainingHistory
from kinetrace.train.schedule import Schedule


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(trainer, "_CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(TrainingHistory, "write_plot", lambda *_: None)


def test_training_converges_and_leaves_loss_curves_but_no_checkpoint(tmp_path):
    history = fit_sum_task(tmp_path / "a")
    assert history.steps == 120 and history.figures["error"] < 0.15 < history.losses["error"][0][1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "a.losses.csv", "a.losses.png"]
    header, *rows = (tmp_path / "a.losses.csv").read_text().splitlines()
    assert header == "step,error_loss,validation_error" and len(rows) == 12


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "amsgrad"])
def test_every_optimizer_learns(frequent_checkpoints, tmp_path, optimizer):
    assert fit_sum_task(tmp_path / "a", replace(SCHEDULE, optimizer=optimizer)).figures["error"] < 0.15


def stopping_at(step):
    def progress(_, done, __):
        if done == step:
            raise KeyboardInterrupt

    return progress


def test_an_interrupted_run_resumes_to_the_same_weights(frequent_checkpoints, tmp_path):
    fit_sum_task(tmp_path / "whole")
    for schedule, step in ((replace(SCHEDULE, seed=2), 0), (SCHEDULE, 75)):  # the first stops before any step
        with pytest.raises(KeyboardInterrupt):
            fit_sum_task(tmp_path / "resumed", schedule, progress=stopping_at(step))
    with pytest.raises(InputError, match="another run, with seed 0"):
        fit_sum_task(tmp_path / "resumed", replace(SCHEDULE, seed=1))
    steps = []
    fit_sum_task(tmp_path / "resumed", progress=lambda _, done, __: steps.append(done))
    assert steps[0] == 70 and (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    fit_sum_task(tmp_path / "other", replace(SCHEDULE, seed=1))
    assert (tmp_path / "other").read_bytes() != (tmp_path / "whole").read_bytes()


def test_a_time_budget_ends_the_run_with_its_rate_decayed(frequent_checkpoints, tmp_path, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(trainer, "time", type("Clock", (), {"perf_counter": lambda: next(ticks) / 6}))
    history = fit_sum_task(tmp_path / "a", Schedule(minutes=1, learning_rate=0.03))
    assert 60 <= history.seconds < 61 and history.figures["error"] < 0.15


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(frequent_checkpoints, tmp_path):
    with pytest.raises(KinetraceError, match="not a number at step 70"):
        fit_sum_task(tmp_path / "a", task=SumTask(nan_after=0.55))
    assert not (tmp_path / "a").exists()
    assert fit_sum_task(tmp_path / "a").figures["error"] < 0.15


def test_loading_a_checkpoint_runs_no_code(frequent_checkpoints, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (tmp_path / "a.checkpoint").write_bytes(pickle.dumps(Touch(), protocol=2))
    with pytest.raises(InputError, match="not a checkpoint"):
        fit_sum_task(tmp_path / "a")
    assert not (tmp_path / "touched").exists()


def test_cuda_without_a_gpu_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no GPU"):
        fit_sum_task(tmp_path / "a", device="cuda")


def test_a_schedule_that_could_never_end_or_learn_is_refused(tmp_path):
    with pytest.raises(InputError, match="no end"):
        fit_sum_task(tmp_path / "a", Schedule())
    for rate in (0, -1, np.nan):
        with pytest.raises(InputError, match="`learning_rate`"):
            Schedule(learning_rate=rate)


def test_the_published_schedules_give_the_papers_learning_rates():
    paper = Schedule(80, learning_rate=1e-3, decay="exponential", last_share=0.95**80, last_momentum=0.001)
    assert paper.learning_rate_at(3 / 80) == pytest.approx(1e-3 * 0.95**3) and paper.momentum_at(1) == pytest.approx(
        0.001
    )
    drops = Schedule(30, learning_rate=1e-3, decay="drops")
    assert [drops.learning_rate_at(epoch / 30) for epoch in (19, 21, 26)] == pytest.approx([1e-3, 1e-4, 1e-5])
