"""A training run in a process that is killed."""

import signal
import subprocess
import sys
from pathlib import Path

from support.training.toy_task import fit_sum_task


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    fit_sum_task(tmp_path / "whole")
    script = (
        "import os, pathlib, sys; from support.training.toy_task import fit_sum_task, trainer;"
        "trainer._CHECKPOINT_INTERVAL_S = 0;"
        "fit_sum_task(pathlib.Path(sys.argv[1]), progress=lambda _, done, __: done == 75 and os.kill(os.getpid(), 9))"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "resumed"], cwd=Path(__file__).parents[1])
    assert killed.returncode == -signal.SIGKILL
    steps = []
    fit_sum_task(tmp_path / "resumed", progress=lambda _, done, __: steps.append(done))
    assert steps[0] == 70 and (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
