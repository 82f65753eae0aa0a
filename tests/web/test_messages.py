"""The translation of the library's errors and notes for the app."""

from importlib import resources

import pytest

from kinetrace.core.errors import FLAGS, InputError
from kinetrace.web.messages import CONTROLS, translate_error, translate_options
from kinetrace.web.store import Upload


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`height` is in metres.", "“Height” is in metres."),
        ("It has no frame rate. Pass `fps`.", "It has no frame rate. Set “Frame rate”."),
        (
            "A height is assumed; give --height for the true size.",
            "A height is assumed; set “Height” for the true size.",
        ),
        ("Use --no-mirror, or `mirror=False`.", "Use “Same side”, or “Same side”."),
        ("Pass `calibration`.", "Pass --calibration. (--calibration is available only on the command line.)"),
        ("Use `kinetrace run`.", "Use a single-camera recording."),
        ("my--height.mp4 and --fps.mov have `no_option`.", "my--height.mp4 and --fps.mov have `no_option`."),
    ],
)
def test_options_become_controls_whatever_the_sentence(message, expected):
    assert translate_options(message) == expected


def test_each_control_is_on_the_page_and_stands_for_a_real_flag():
    page = (resources.files("kinetrace.web") / "pages" / "app.html").read_text(encoding="utf-8")
    assert [label for label in CONTROLS.values() if label not in page] == []
    assert {flag.replace("--no-", "--") for flag in CONTROLS} <= set(FLAGS.values())


def test_an_error_shows_the_users_file_name_unchanged_and_no_folder(tmp_path):
    upload = Upload(name="a --height test.mp4", stored="0123456789abcdef.mp4")
    error = InputError(f"{tmp_path / 'a1b2' / 'uploads' / upload.stored}: pass `fps`.")
    assert translate_error(error, [upload], tmp_path) == "a --height test.mp4: set “Frame rate”."
