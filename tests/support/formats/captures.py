"""Helpers for exporting captures and comparing them field by field."""

from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np

import kinetrace
from kinetrace.core.capture import View


def assert_same(first, second):
    assert type(first) is type(second) or isinstance(first, float | dict)
    if isinstance(first, View) and not Path(first.source).exists():  # only its name can be loaded again
        first, second = (replace(view, source=Path(view.source).name, source_hint="") for view in (first, second))
    if is_dataclass(first):
        for field in (field for field in fields(first) if field.compare):
            assert_same(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    elif isinstance(first, np.ndarray):
        np.testing.assert_array_equal(first, second, strict=True)
    else:
        assert first == second


def exportable(capture):
    return kinetrace.Capture(**vars(capture))
