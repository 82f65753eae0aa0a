import pytest

from kinetrace.core.errors import translate_to_flags


@pytest.mark.parametrize(
    ("message", "translated"),
    [
        ("`height` is in metres.", "--height is in metres."),
        ("Pass `fps`.", "Pass --fps."),
        ("`start` and `end`, or `flip_test`: (`model`)", "--start and --end, or --flip-test: (--model)"),
        ("Use `people=1`.", "Use --people 1."),
        ("`device=\"cuda\"` and `fusion='orn+,psm'`", "--device cuda and --fusion orn+,psm"),
        ("`mirror=False`, `true_boxes=True`, `weights=None`", "--no-mirror, --true-boxes, --weights none"),
        ("Choose with `name`; `max_upload_gb` is 0.", "Choose with --set; --max-upload is 0."),
    ],
)
def test_arguments_become_flags(message, translated):
    assert translate_to_flags(message) == translated


@pytest.mark.parametrize(
    "message",
    [
        "Use `kinetrace run`, or the extra `app`.",
        "This needs the extra `cluster`, or the extra `imu`.",
        "my `best` jump.mp4: the file is empty.",
        "`fps`.mp4: the file is empty.",
        "clips/`fps`: there is no such file.",
        "a`height`b.mp4 and `one backtick.mp4",
    ],
)
def test_other_backticks_and_file_names_are_unchanged(message):
    assert translate_to_flags(message) == message
