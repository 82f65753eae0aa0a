"""Checks the arguments of the library's public functions against their type hints. Imports no numerical library."""

import collections.abc
import difflib
import functools
import inspect
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, TypeVar, Union, Unpack, cast, get_args, get_origin, get_type_hints

from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress

_Function = TypeVar("_Function", bound=Callable[..., Any])
_COLLECTIONS = (collections.abc.Iterable, collections.abc.Collection, collections.abc.Sequence, list, tuple)
_DESCRIPTIONS: dict[object, str] = {
    NoneType: "None",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "a string",
    os.PathLike: "a path",
    collections.abc.Callable: "a function",
    collections.abc.Mapping: "a mapping",
}
_PUBLIC_NAMES = {"CaptureData": "Capture", "ndarray": "array", "ArrayLike": "array", "PillowImage": "Pillow image"}


def public(function: _Function) -> _Function:
    """Makes a function refuse wrong arguments by name, take None for `progress`, and return read-only values."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        from kinetrace.core.api.values import freeze

        hints = _parameter_hints(function)
        if unknown := next((name for name in keywords if name not in hints), None):
            raise InputError(f"`{unknown}` is not an argument of {function.__name__}. {suggest_name(unknown, hints)}")
        bound = signature.bind(*arguments, **keywords)
        if bound.arguments.get("progress", no_progress) is None:
            bound.arguments["progress"] = no_progress
        for name, value in bound.arguments.items():
            kind = signature.parameters[name].kind
            if kind == inspect.Parameter.VAR_KEYWORD:
                for keyword, item in value.items():
                    require_type(keyword, item, hints[keyword])
            else:
                for item in value if kind == inspect.Parameter.VAR_POSITIONAL else [value]:
                    require_type(name, item, hints[name])
        return freeze(function(*bound.args, **bound.kwargs))

    return cast(_Function, checked)


def suggest_name(name: object, known: Iterable[str]) -> str:
    """A sentence with the known name that is closest to a wrong one, or else with all of them."""
    known = [item for item in known if item != "self"]
    close = difflib.get_close_matches(str(name), known, 1)
    return f"Did you mean {close[0]!r}?" if close else f"There are {', '.join(known)}."


def require_type(name: str, value: object, hint: Any) -> None:
    """Raises InputError, naming the argument, unless the value suits the type hint."""
    if not _suits(value, hint):
        is_plain = isinstance(value, str | bytes | Real | NoneType | list | tuple | dict)
        shown = reprlib.repr(value) if is_plain else _with_article(type(value).__name__)
        raise InputError(f"`{name}` must be {_describe(hint)}; got {shown}.")


@functools.cache
def _parameter_hints(function: Callable[..., Any]) -> dict[str, Any]:
    """The hint of each parameter, and of each keyword of a `**options: Unpack[...]`."""
    hints: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if get_origin(parameter.annotation) is Unpack:
            hints |= get_args(parameter.annotation)[0].__annotations__
        else:
            hints[name] = Any if parameter.annotation is parameter.empty else parameter.annotation
    return {name: _resolve(hint, function) for name, hint in hints.items()}


def _resolve(hint: Any, function: Callable[..., Any]) -> Any:
    from kinetrace.core import custom_stages, options

    try:
        holder = SimpleNamespace(__annotations__={"hint": hint})
        return get_type_hints(holder, vars(options) | vars(custom_stages) | function.__globals__)["hint"]
    except NameError:  # a class of an optional library, which only type checkers import
        return Any


def _suits(value: Any, hint: Any) -> bool:
    origin, members = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_suits(value, member) for member in members)
    if origin is Literal:
        return isinstance(value, str | Real) and value in members
    if origin is bool:  # NumPy's booleans are of no standard type
        return (isinstance(value, Real) or getattr(value, "shape", None) == ()) and value in (0, 1)
    if origin in (int, float):
        is_number = isinstance(value, Real) and not isinstance(value, bool) and value == value  # NaN is unequal
        return is_number and (origin is float or value % 1 == 0)
    if origin in _COLLECTIONS:
        if isinstance(value, list | tuple):  # any other iterable would be used up by the check
            fixed = origin is tuple and ... not in members
            return (not fixed or len(value) == len(members)) and all(_suits(item, members[0]) for item in value)
        return isinstance(value, Iterable) and not isinstance(value, bytes)
    if origin is collections.abc.Mapping:
        return isinstance(value, Mapping) and all(_suits(item, members[1]) for item in value.values())
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)


def _describe(hint: Any) -> str:
    origin, members = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        kinds = list(dict.fromkeys(map(_describe, members)))
        *others, last = [kind for kind in kinds if kind != "a string" or "a path" not in kinds]
        return f"{', '.join(others)}{',' * (len(others) > 1)} or {last}" if others else last
    if origin is Literal:
        return "one of " + ", ".join(map(str, members))
    if origin in _COLLECTIONS:
        return "a sequence" + ("" if members[0] is Any else f" (each {_describe(members[0])})")
    return _DESCRIPTIONS.get(origin) or _with_article(origin.__name__)


def _with_article(name: str) -> str:
    name = _PUBLIC_NAMES.get(name, name)
    return f"{'an' if name[0] in 'AEIOUaeiou' else 'a'} {name}"
