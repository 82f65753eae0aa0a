"""Installs the reference implementations of model families whose weights cannot be downloaded here.

They are kept apart from kinetrace's environment.
"""

import os
import subprocess
import sys
from pathlib import Path

# All but the last two are pure Python. Dependencies are skipped, since `run_reference_models.py` stubs them.
REQUIREMENTS = ("mmpose==1.3.2", "mmdet==3.2.0", "mmcv-lite==2.1.0", "mmengine==0.10.7", "transformers==5.27.1")
REQUIREMENTS += ("addict", "termcolor", "yapf", "pyyaml", "tokenizers==0.23.3", "regex")
HOME = Path(__file__).parents[2] / "build" / "benchmarks" / "makers"


def install() -> None:
    marker = HOME / "installed"
    if not marker.exists() or marker.read_text() != repr(REQUIREMENTS):
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-deps", "--no-compile"]
        subprocess.run([*command, "--target", HOME, *REQUIREMENTS], check=True)
        marker.write_text(repr(REQUIREMENTS))


def write_seeded_models(folder: Path, photo: Path, box: list[float], names: list[str]) -> None:
    """Writes each model with seeded weights, and its reference x, y and confidence as NAME.npy."""
    install()
    command = [sys.executable, Path(__file__).with_name("run_reference_models.py"), folder, photo, repr(box), *names]
    settings = {"PYTHONPATH": str(HOME), "PYTHONSAFEPATH": "1", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)


if __name__ == "__main__":
    install()
