import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import kinetrace
from kinetrace import InputError, stages
from kinetrace.core.api.arguments import public
from kinetrace.core.options import Progress, no_progress

PUBLIC = [getattr(kinetrace, name) for name in kinetrace.__all__] + [getattr(stages, name) for name in stages.__all__]
FUNCTIONS = list(filter(inspect.isfunction, PUBLIC))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kinetrace.score("a.mp4", "b.mp4", mirror="no"), "`mirror` must be True or False or None; got 'no'."),
        (lambda: kinetrace.capture("a.mp4", mirrored="no"), "`mirrored` must be True or False; got 'no'."),
        (lambda: kinetrace.capture("a.mp4", height="1.8"), "`height` must be a number or None; got '1.8'."),
        (
            lambda: kinetrace.capture("a.mp4", hieght=1.8),
            "`hieght` is not an argument of capture. Did you mean 'height'",
        ),
        (lambda: kinetrace.capture("a.mp4", start=float("nan")), "`start` must be a number or None; got nan."),
        (lambda: kinetrace.capture("a.mp4", people=True), "`people` must be"),
        (lambda: kinetrace.capture("a.mp4", progress=True), "`progress` must be a function; got True."),
        (lambda: kinetrace.capture("a.mp4", calibration=3), "`calibration` must be a path or None; got 3."),
        (lambda: kinetrace.capture(None), "`source` must be a path, an array"),
        (lambda: kinetrace.fuse(["a.mp4", 2]), "`views` must be a sequence (each a path); got ['a.mp4', 2]."),
        (lambda: kinetrace.measure("a.mp4"), "`person` must be a Person; got 'a.mp4'."),
        (lambda: kinetrace.run("a.mp4", "out", workers=1.5), "`workers` must be a whole number or None; got 1.5."),
    ],
)
def test_a_wrong_argument_is_named_before_any_file_is_opened(call, message):
    with pytest.raises(InputError, match=re.escape(message)):
        call()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_every_function_checks_its_keywords_and_can_go_to_another_process(function):
    with pytest.raises(InputError, match="`nonsense` is not an argument"):
        function(nonsense=1)
    assert pickle.loads(pickle.dumps(function)) is function


def test_every_public_method_that_reports_progress_checks_its_arguments():
    methods = [item for kind in filter(inspect.isclass, PUBLIC) for name, item in vars(kind).items() if name[0] != "_"]
    reporting = [
        item for item in filter(inspect.isfunction, methods) if "progress" in inspect.signature(item).parameters
    ]
    assert len(reporting) > 5
    assert [item.__qualname__ for item in reporting if not hasattr(item, "__wrapped__")] == []


def test_numpy_values_generators_and_no_progress_are_taken():
    @public
    def job(count: int, size: float, flag: bool, files: list[Path], progress: Progress = no_progress):
        progress("Working", 0, None)
        return list(files)

    assert job(np.int64(2), np.float32(1), np.True_, (Path(name) for name in "ab"), None) == [Path("a"), Path("b")]
