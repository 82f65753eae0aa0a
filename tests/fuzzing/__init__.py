"""Damages a sample of each format in seeded ways. Every result must be a value or an InputError."""

import re
import subprocess
import sys
from pathlib import Path


def fuzzed(count, *options):
    """How many inputs had each outcome. It forks, so it runs apart from the tests and their threads."""
    line = [sys.executable, "-m", "fuzzing", str(count), *options]
    done = subprocess.run(line, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return {outcome: int(total) for total, outcome in re.findall(r"(\d+) ([a-z ]+)", done.stdout.splitlines()[-1])}
