"""Finds the classes that the library's results hold, from their type hints."""

import dataclasses
import enum
import inspect
from typing import get_args, get_type_hints

import kinetrace


def held_types():
    """Every dataclass and enumeration that can be reached through the public fields of a public class."""
    public = (getattr(kinetrace, name) for name in kinetrace.__all__)
    pending, found = [item for item in public if inspect.isclass(item) and not item.__name__.startswith("Own")], set()
    while pending:
        hint = pending.pop()
        pending += [member for member in get_args(hint) if not isinstance(member, list)]
        if not isinstance(hint, type) or hint in found:
            continue
        if dataclasses.is_dataclass(hint):
            found.add(hint)
            pending += [item for name, item in get_type_hints(hint).items() if name[0] != "_" and name.islower()]
        elif issubclass(hint, enum.Enum):
            found.add(hint)
    return found
