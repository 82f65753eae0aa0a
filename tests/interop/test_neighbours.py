"""Runs the tests of in_neighbours.py in the environment that holds movement, sleap-io and supervision."""

import os
import re
from pathlib import Path

from animators import TOOLS, run_tool

ROOT = Path(__file__).resolve().parents[2]


def test_movement_sleap_io_and_supervision_exchange_results_with_us():
    # That environment has other versions of the libraries, so it must not share compiled kernels with this one.
    settings = {"PYTHONPATH": str(ROOT / "src"), "NUMBA_CACHE_DIR": str(TOOLS / "neighbours" / "numba")}
    command = TOOLS / "neighbours/bin/python", "-m", "pytest", "-q", Path(__file__).with_name("in_neighbours.py")
    summary = run_tool(*command, cwd=ROOT, env=os.environ | settings).splitlines()[-1]
    assert re.match(r"\d+ passed", summary) and "skipped" not in summary
