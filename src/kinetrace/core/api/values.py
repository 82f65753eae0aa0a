"""Makes results read-only, and prints them briefly."""

import reprlib
from dataclasses import fields, is_dataclass
from typing import Any, NoReturn, TypeVar

import numpy as np

_Value = TypeVar("_Value")
_MAX_FIELD_CHARACTERS = 80


class FrozenDict(dict[Any, Any]):
    """A dictionary in a result. Unlike a `MappingProxyType`, it can be pickled and written as JSON."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("this dictionary is part of a result, and is read-only. Change a copy: dict(...)")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[Any, Any]]]:
        return FrozenDict, (dict(self),)


def freeze(value: _Value) -> _Value:
    """Makes the arrays and dictionaries of every frozen dataclass in the value read-only, and returns the value.

    Each array is replaced by a view, so one that the caller or a cache also holds stays writable for them.
    """
    if isinstance(value, list | tuple):
        for item in value:
            freeze(item)
    elif is_dataclass(value) and value.__dataclass_params__.frozen:  # type: ignore[union-attr]
        for field in fields(value):
            object.__setattr__(value, field.name, _read_only(getattr(value, field.name)))
    return value


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.flags.writeable = False
    elif type(value) is dict:
        return FrozenDict({key: _read_only(item) for key, item in value.items()})
    elif type(value) is tuple:
        return tuple(map(_read_only, value))
    return freeze(value)


def short_repr(value: Any) -> str:
    """A `__repr__` for a dataclass, with the shapes of arrays and the lengths of long collections."""
    shown = {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
    texts = (f"{name}={_abbreviate(item)}" for name, item in shown.items() if item is not None)
    return f"{type(value).__name__}({', '.join(texts)})"


def _abbreviate(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"<{' x '.join(map(str, value.shape))} array>"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list | tuple | dict):
        text = repr(value) if len(value) < 10 else ""
        return text if 0 < len(text) <= _MAX_FIELD_CHARACTERS else f"<{len(value)} item{'s' * (len(value) != 1)}>"
    if len(text := repr(value)) <= _MAX_FIELD_CHARACTERS:
        return text
    return reprlib.repr(value) if isinstance(value, str) else f"<{type(value).__name__}>"


def describe_span(times: np.ndarray) -> str:
    """The number of frames and their times, for a repr."""
    return f"{len(times)} frames from {times[0]:.2f} to {times[-1]:.2f} s" if len(times) > 1 else f"{len(times)} frame"


def count_people(count: int) -> str:
    return "1 person" if count == 1 else f"{count} people"
