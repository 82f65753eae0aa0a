"""The commands' flags, against the library's arguments."""

import pytest
import typer
from typer.testing import CliRunner

from kinetrace.batch import runner
from kinetrace.cli.main import app
from kinetrace.core.errors import FLAGS, InputError
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions


def flags_under(command):
    flags = {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
    return flags.union(*map(flags_under, getattr(command, "commands", {}).values()))


def test_errors_can_name_every_flag_and_only_flags_that_exist():
    assert set(FLAGS.values()) == flags_under(typer.main.get_command(app)) - {"--json", "--version"}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {}),
        ("--people 2 --height 1.8 --quality BEST", {"people": 2, "height": 1.8, "quality": "best"}),
        ("--people Tallest --no-flip-test --imu a", {"people": "tallest", "flip_test": False, "imu": "a"}),
    ],
)
@pytest.mark.parametrize("name", ["run", "fuse"])
def test_flags_reach_the_library_as_its_options(monkeypatch, name, flags, expected):
    received = {}

    def record(inputs, output, **arguments):
        received.update(arguments)
        raise InputError("recorded")

    monkeypatch.setattr(runner, "run", record)
    assert str(CliRunner().invoke(app, [name, "clip.mp4", *flags.split()]).exception) == "recorded"
    options = {option: value for option, value in received.items() if option in CaptureKeywords.__annotations__}
    assert CaptureOptions.from_keywords(**options) == CaptureOptions.from_keywords(**expected)
