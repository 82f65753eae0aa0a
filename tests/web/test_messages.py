"""The translation of the library's errors and notes for the app."""

from importlib import resources

import pytest

from kinetrace.core.errors import FLAGS, InputError
from kinetrace.web.messages import CONTROLS, translate_error, translate_options, translate_page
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
        ("To undo that, give --rotate 0.", "To undo that, set “Rotate” to 0."),
        ("Use --no-mirror, or `mirror=False`.", "Use “Same side”, or “Same side”."),
        ("Pass `calibration`.", "This needs an option that only kinetrace's command line has."),
        ("A camera of 4 x 3 is assumed. Give --calibration.", "A camera of 4 x 3 is assumed."),
        ("It does not fit. Check each view, or leave out `calibration`.", "It does not fit. Check each view."),
        ("It is a capture. For more formats, use `kinetrace export`. Or not.", "It is a capture. Or not."),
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


def test_a_page_is_translated_apart_from_its_scripts_and_styles(tmp_path):
    code = "<style>a > b { color: var(--fps) }</style><script>a > --height < `fps`</script>"
    (tmp_path / "page.html").write_text(f"{code}<li>0123.mp4 &lt; 1. Check the frame rate (--fps).</li>")
    translate_page(tmp_path / "page.html", [Upload(name="<a> --fps.mp4", stored="0123.mp4")])
    expected = "<li>&lt;a&gt; --fps.mp4 &lt; 1. Check the frame rate (“Frame rate”).</li>"
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == code + expected
