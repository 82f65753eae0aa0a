"""Android's capture rate, which ordinary clips state too."""

import pytest

from kinetrace.media.metadata.capture_rate import retimed_capture_rate


@pytest.mark.parametrize(
    ("tag", "stored", "expected"),
    [
        ("60.000000", 29.97, 60),
        ("240", 15, 240),
        ("15", 30, 15),
        ("0.1", 30, 0.1),
        ("60", 59.9, None),
        ("60", 41, None),  # in dim light
        ("30", 14.9, None),
        ("30", 60, None),  # a camera that chooses its own rate
        ("0", 30, None),
        ("-5", 30, None),
        ("", 30, None),
    ],
)
def test_only_slow_motion_and_time_lapse_are_retimed(tag, stored, expected):
    assert retimed_capture_rate({"com.android.capture.fps": tag}, stored) == expected
