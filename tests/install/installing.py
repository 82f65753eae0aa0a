"""kinetrace as a stranger gets it: a clean environment, an empty home, and no other program on the path."""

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
_PERSONAL = ("PYTHON", "KINETRACE", "XDG_", "NUMBA", "VIRTUAL_ENV", "DISPLAY", "WAYLAND", "LD_LIBRARY")


def succeed(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=900, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(version):
    """From the path, or else from conda-forge."""
    home = ROOT / "build" / "install" / f"python{version}"
    for program in (shutil.which(f"python{version}"), shutil.which("python", path=home / "bin")):
        # A version manager's stub may be there for a version that is not.
        if program and subprocess.run([program, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return program
    assert shutil.which("micromamba"), f"Put python{version} on the path, or micromamba, which can fetch it."
    succeed("micromamba", "create", "-y", "-p", home, "--override-channels", "-c", "conda-forge", f"python={version}")
    return home / "bin" / "python"


def snapshot(folder):
    """A new repository of the working tree as it is, less what is ignored. The tree need not be a repository itself."""
    succeed("git", "init", folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    succeed(*git, "--work-tree", ROOT, "add", "--all", cwd=ROOT)
    succeed(*git, "commit", "--no-verify", "-m", "Snapshot")
    succeed(*git, "checkout", "--", ".")
    return folder


def size_of(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())


@dataclass(frozen=True)
class Installed:
    """`home` holds the environment, the caches and the results. `size` is what pip added to it, in bytes."""

    home: Path
    settings: dict
    size: int

    @classmethod
    def of(cls, requirement, version, home, settings):
        home.mkdir()
        succeed(python(version), "-m", "venv", home / "venv")
        empty = size_of(home / "venv")
        (tools := home / "tools").mkdir()
        (tools / "git").symlink_to(shutil.which("git"))
        clean = {name: value for name, value in os.environ.items() if not name.startswith(_PERSONAL)}
        command = [home / "venv/bin/python", "-m", "pip", "install", "--only-binary=:all:", requirement]
        succeed(*command, env=clean | {"PATH": str(tools)}, cwd=home)  # with the user's own settings for pip
        # The console's encoding is that of a pipe on Windows.
        own = {"PATH": str(home / "venv/bin"), "HOME": str(home), "PYTHONIOENCODING": "cp1252"}
        return cls(home, clean | own | settings, size_of(home / "venv") - empty)

    @property
    def cache(self):
        return self.home / ".cache" / "kinetrace"

    def run(self, *arguments, program="kinetrace", code=0, **settings):
        done = subprocess.run(
            [program, *map(str, arguments)],
            cwd=self.home,
            env=self.settings | {name: str(value) for name, value in settings.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="cp1252",
            timeout=600,
        )
        assert done.returncode == code and not re.search("Traceback|Warning:", done.stderr), done.stdout + done.stderr
        return done
