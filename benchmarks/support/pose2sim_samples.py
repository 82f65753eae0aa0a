"""The demo data in Pose2Sim's wheel (David Pagnon; BSD-3-Clause)."""

import subprocess
import sys
import zipfile
from pathlib import Path

from benchmarks.peers.environments import WORK


def pose2sim_demo() -> tuple[list[Path], Path]:
    """Returns the four videos of the single-person demo, and their Qualisys calibration."""
    folder = WORK / "pose2sim"
    demo = folder / "Pose2Sim" / "Demo_SinglePerson"
    if not demo.exists():
        command = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--dest",
            folder,
            "pose2sim==0.10.49",
        ]
        subprocess.run(command, check=True)
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
            wheel.extractall(folder, [name for name in wheel.namelist() if "/Demo_" in name])
    return sorted(demo.glob("videos/*.mp4")), demo / "calibration" / "Calib.qca.txt"
