import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from kinetrace import InputError
from kinetrace.core import extras

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_every_extra_is_known():
    assert set(extras._MODULES_BY_EXTRA) == set(PROJECT["optional-dependencies"]) - {"dev"}


def test_the_command_for_a_missing_extra_works_in_any_folder(tmp_path, monkeypatch):
    extras.require("app", "The page")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(InputError, match="The page needs the extra `app`") as error:
        extras.require("app", "The page")
    command = str(error.value).partition("with: ")[2]
    assert shlex.split(command) == [sys.executable, "-m", "pip", "install", *PROJECT["optional-dependencies"]["app"]]
    subprocess.run(f"{command} --dry-run --no-index --no-deps", shell=True, cwd=tmp_path, check=True)
