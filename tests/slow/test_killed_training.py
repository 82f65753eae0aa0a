"""A training run in a process that is killed."""

import signal
import subprocess
import sys
from pathlib import Path

from train.test_trainer import fit


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    fit(tmp_path / "whole")
    script = (
        "import os, pathlib, sys, test_trainer as t; t.trainer._CHECKPOINT_S = 0;"
        "t.fit(pathlib.Path(sys.argv[1]), progress=lambda _, done, __: done == 75 and os.kill(os.getpid(), 9))"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "broken"], cwd=Path(__file__).parents[1])
    assert killed.returncode == -signal.SIGKILL
    steps = []
    fit(tmp_path / "broken", progress=lambda _, done, __: steps.append(done))
    assert steps[0] == 70 and (tmp_path / "broken").read_bytes() == (tmp_path / "whole").read_bytes()
