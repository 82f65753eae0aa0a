"""Khronos's validator accepts our glTF files."""

import pytest
from animators import MOTIONS, validate
from support.formats.animation import make_motion_capture

from kinetrace.core.options import no_progress
from kinetrace.formats.animation import glb


@pytest.mark.parametrize("name", MOTIONS)
def test_the_validator_reports_no_error_or_warning(name, tmp_path):
    glb.write(make_motion_capture(MOTIONS[name]), tmp_path, no_progress)
    report = validate(tmp_path / "person1.glb")
    assert report["issues"]["messages"] == []
    assert report["info"]["hasSkins"] and report["info"]["animationCount"] == 1
