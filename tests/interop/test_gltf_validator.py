import pytest
from animators import MOTIONS, validate
from figures import capture_of

from kinetrace.core.options import no_progress
from kinetrace.formats import glb


@pytest.mark.parametrize("name", MOTIONS)
def test_no_error_or_warning(name, tmp_path):
    glb.write(capture_of(MOTIONS[name]), tmp_path, no_progress)
    report = validate(tmp_path / "person1.glb")
    assert report["issues"]["messages"] == []
    assert report["info"]["hasSkins"] and report["info"]["animationCount"] == 1
