"""The contents of the wheel and the sdist, and whether other platforms can install them."""

import sys
import tarfile
import zipfile

import pytest
from installing import PROJECT, PYTHONS, run_checked


def source_files(repository):
    return set(run_checked("git", "ls-files", "-z", "src", cwd=repository).split("\0")) - {""}


def test_the_wheel_holds_every_file_of_the_package_and_its_licence_and_no_more(distributions, repository):
    with zipfile.ZipFile(distributions.wheel) as wheel:
        names = wheel.namelist()
    assert {f"src/{name}" for name in names if ".dist-info/" not in name} == source_files(repository)
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


def test_the_sdist_holds_what_builds_the_wheel_and_no_more(distributions, repository):
    with tarfile.open(distributions.sdist) as sdist:
        names = {member.name.partition("/")[2] for member in sdist if member.isfile()}
    metadata = {"LICENSE", "MANIFEST.in", "PKG-INFO", "README.md", "docs/licences.md", "pyproject.toml", "setup.cfg"}
    assert {name for name in names if ".egg-info/" not in name} == source_files(repository) | metadata


def test_the_oldest_python_that_is_claimed_is_the_oldest_that_is_allowed():
    assert PROJECT["requires-python"] == f">={PYTHONS[0]}"


@pytest.mark.parametrize("version", [PYTHONS[0], PYTHONS[-1]])
@pytest.mark.parametrize("system", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "aarch64-manylinux_2_35"])
def test_other_platforms_have_wheels_of_every_dependency(repository, monkeypatch, system, version):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    command = [sys.executable, "-m", "uv", "pip", "compile", "--system-certs", "--no-python-downloads"]
    command += ["--only-binary=:all:", f"--python-version={version}", f"--python-platform={system}", "--extra=app"]
    assert "\nopenvino==" in run_checked(*command, repository / "pyproject.toml")
