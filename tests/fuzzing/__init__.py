"""A seeded mutation fuzzer for every reader.

A valid sample of each format, and harmless variations of it, must be read with the expected content. Every mutated
copy must give either a result or an InputError that names the file.
"""

import re
import subprocess
import sys
from pathlib import Path


def run_fuzzer(count, *options):
    """Returns the number of inputs with each outcome. The fuzzer forks, so it runs apart from the tests' threads."""
    command = [sys.executable, "-m", "fuzzing", str(count), *options]
    process = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    totals = re.findall(r"(\d+) ([a-z ]+)", process.stdout.splitlines()[-1])
    return {outcome: int(total) for total, outcome in totals}
