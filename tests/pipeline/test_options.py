from pathlib import Path

import numpy as np
import pytest

from kinetrace import InputError, OwnLifter
from kinetrace.core.options import NetworkKeywords, NetworkOptions, declared_options
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions


@pytest.mark.parametrize(
    ("keywords", "options"), [(NetworkKeywords, NetworkOptions), (CaptureKeywords, CaptureOptions)]
)
def test_the_keywords_for_type_checkers_are_the_declared_options(keywords, options):
    assert list(keywords.__annotations__) == list(declared_options(options))


def test_settings_hold_every_option_as_plain_values():
    def my_lifter(points):
        return points

    options = CaptureOptions.from_keywords(calibration="rig.toml", model=Path("pose.onnx"), lifter=OwnLifter(my_lifter))
    settings = options.as_settings()
    assert options.calibration == Path("rig.toml")
    assert set(settings) == {"version", "filter", *CaptureKeywords.__annotations__}
    assert (settings["calibration"], settings["model"], settings["lifter"]) == ("rig.toml", "pose.onnx", "my_lifter")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"quality": "superb"}, "`quality` must be one of fast, balanced, best"),
        ({"quality": None}, "`quality` must be one of"),
        ({"decoder": "best"}, "`decoder` must be one of argmax"),
        ({"people": 0}, "`people` must be all, tallest, or a number from 1"),
        ({"people": None}, "`people` must be"),
        ({"height": 178}, r"`height` is in metres.* give 1\.78"),
        ({"mass": 1}, "`mass` is in kilograms"),
        ({"fps": float("nan")}, "`fps` is the true capture rate"),
        ({"start": 2, "end": 1}, "`start` and `end` are seconds"),
        ({"lifter": print}, "kinetrace.OwnLifter"),
    ],
)
def test_an_invalid_value_is_refused_with_the_arguments_name(keywords, message):
    with pytest.raises(InputError, match=message):
        CaptureOptions.from_keywords(**keywords)


def test_people_may_be_a_numpy_integer():
    assert CaptureOptions(people=np.int64(2)).people == 2
