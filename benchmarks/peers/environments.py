"""Installs and runs MediaPipe and rtmlib, each in its own virtual environment."""

import json
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from kinetrace.models import store
from kinetrace.models.catalog import BLAZEPOSE_HEAVY

REQUIREMENT = "mediapipe==0.10.21"
RTMLIB = "rtmlib==0.0.16"
WORK = Path(__file__).parents[2] / "build" / "benchmarks"
_HOME = WORK / "mediapipe"
_PYTHON = _HOME / "bin" / "python"
_SCRIPT = Path(__file__).with_name("run_mediapipe.py")


def install() -> None:
    _environment(_HOME, REQUIREMENT)
    # MediaPipe would otherwise download this model on first use.
    shutil.copy(
        store.fetch([BLAZEPOSE_HEAVY])[0], next(_HOME.glob("lib/*/site-packages/mediapipe/modules/pose_landmark"))
    )


def rtmlib_command(*arguments: object) -> list[str | Path]:
    """Returns the command line of `run_rtmlib.py`, in an environment with kinetrace's OpenVINO version."""
    python = _environment(WORK / "rtmlib", RTMLIB, f"openvino=={version('openvino')}")
    return [python, _SCRIPT.with_name("run_rtmlib.py"), *map(str, arguments)]


def _environment(home: Path, *requirements: str) -> Path:
    """Creates a virtual environment if it does not exist, and returns its Python."""
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "python", "-m", "pip", "install", "--quiet", *requirements], check=True)
        (home / "installed").touch()
    return home / "bin" / "python"


def counting_command(*paths: Path, photos: bool = False) -> list[str | Path]:
    """Returns a command that only decodes and runs inference, and prints how many frames had a person."""
    return [_PYTHON, _SCRIPT, "count-photos" if photos else "count", "1", *paths]


def hands_command(kind: str, video: Path, *frames: int) -> list[str | Path]:
    """Returns the command line of `run_mediapipe_hands.py`. `kind` is "hands" or "holistic"."""
    return [_PYTHON, _SCRIPT.with_name("run_mediapipe_hands.py"), kind, video, *map(str, frames)]


def landmarks(kind: str, paths: list[Path], heavy: bool = False) -> list:
    """Returns the output of `run_mediapipe.py` for each path. `kind` is "photo" or "video"."""
    with tempfile.TemporaryFile() as output:
        command = [_PYTHON, _SCRIPT, kind, "2" if heavy else "1", *paths]
        subprocess.run(command, check=True, stdout=output, stderr=subprocess.DEVNULL)
        output.seek(0)
        return json.load(output)
