"""The makers' own code for the families whose weights are out of reach, kept apart from our environment."""

import os
import subprocess
import sys
from pathlib import Path

# Pure Python but for the last two, and installed without what they ask for: `run_reference_models.py` says why.
REQUIREMENTS = ("mmpose==1.3.2", "mmdet==3.2.0", "mmcv-lite==2.1.0", "mmengine==0.10.7", "transformers==5.27.1")
REQUIREMENTS += ("addict", "termcolor", "yapf", "pyyaml", "tokenizers==0.23.3", "regex")
HOME = Path(__file__).parents[2] / "build" / "benchmarks" / "makers"


def install() -> None:
    mark = HOME / "installed"
    if not mark.exists() or mark.read_text() != repr(REQUIREMENTS):
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-deps", "--no-compile"]
        subprocess.run([*command, "--target", HOME, *REQUIREMENTS], check=True)
        mark.write_text(repr(REQUIREMENTS))


def write_seeded_models(folder: Path, photo: Path, box: list[float], names: list[str]) -> None:
    """Writes each model with seeded weights, and as NAME.npy the x, y and confidence that its makers' code reads."""
    install()
    command = [sys.executable, Path(__file__).with_name("run_reference_models.py"), folder, photo, repr(box), *names]
    settings = {"PYTHONPATH": str(HOME), "PYTHONSAFEPATH": "1", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)


if __name__ == "__main__":
    install()
