"""Helpers for exporting captures and comparing them field by field."""

from dataclasses import fields, is_dataclass

import numpy as np

import kinetrace


def assert_same(first, second):
    assert type(first) is type(second) or isinstance(first, float)
    if is_dataclass(first):
        for field in fields(first):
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
