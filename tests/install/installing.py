"""Installs kinetrace as a new user would: a clean environment, an empty home, and no other program on the path."""

import os
import re
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PYTHONS = [line.rpartition(" ")[2] for line in PROJECT["classifiers"] if "Python :: 3." in line]
_USER_VARIABLES = ("PYTHON", "KINETRACE", "XDG_", "NUMBA", "VIRTUAL_ENV", "DISPLAY", "WAYLAND", "LD_LIBRARY")


def run_checked(*command, **settings):
    process = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=900, **settings)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def find_python(version):
    """Finds this version of Python on the path, or else installs it from conda-forge."""
    home = ROOT / "build" / "install" / f"python{version}"
    for program in (shutil.which(f"python{version}"), shutil.which("python", path=home / "bin")):
        # A version manager may have a stub for a version that is not installed.
        if program and subprocess.run([program, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return program
    assert shutil.which("micromamba"), f"Put python{version} on the path, or micromamba, which can fetch it."
    run_checked(
        "micromamba", "create", "-y", "-p", home, "--override-channels", "-c", "conda-forge", f"python={version}"
    )
    return home / "bin" / "python"


def snapshot_repository(folder):
    """Commits the working tree, less ignored files, to a new repository. The tree need not be a repository itself."""
    run_checked("git", "init", folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run_checked(*git, "--work-tree", ROOT, "add", "--all", cwd=ROOT)
    run_checked(*git, "commit", "--no-verify", "-m", "Snapshot")
    run_checked(*git, "checkout", "--", ".")
    return folder


def folder_size(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())


@dataclass(frozen=True)
class Installation:
    """`home` holds the environment, the caches and the results. `size` is the whole environment's, in bytes."""

    home: Path
    settings: dict
    size: int

    @classmethod
    def create(cls, requirement, version, home, settings):
        home.mkdir()
        run_checked(find_python(version), "-m", "venv", home / "venv")
        (tools := home / "tools").mkdir()
        (tools / "git").symlink_to(shutil.which("git"))
        clean = {name: value for name, value in os.environ.items() if not name.startswith(_USER_VARIABLES)}
        command = [home / "venv/bin/python", "-m", "pip", "install", "--only-binary=:all:", requirement]
        run_checked(*command, env=clean | {"PATH": str(tools)}, cwd=home)  # with the user's own settings for pip
        # The console's encoding is that of a pipe on Windows.
        overrides = {"PATH": str(home / "venv/bin"), "HOME": str(home), "PYTHONIOENCODING": "cp1252"}
        return cls(home, clean | overrides | settings, folder_size(home / "venv"))

    @property
    def cache(self):
        return self.home / ".cache" / "kinetrace"

    def run(self, *arguments, program="kinetrace", code=0, **settings):
        process = subprocess.run(
            [program, *map(str, arguments)],
            cwd=self.home,
            env=self.settings | {name: str(value) for name, value in settings.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="cp1252",
            timeout=600,
        )
        assert process.returncode == code and not re.search("Traceback|Warning:", process.stderr), (
            process.stdout + process.stderr
        )
        return process
