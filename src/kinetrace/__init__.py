"""Markerless motion capture on an ordinary computer."""

import importlib
from typing import TYPE_CHECKING

from kinetrace.core.errors import InputError, KinetraceError, ModelError
from kinetrace.core.version import VERSION as __version__

if TYPE_CHECKING:
    from kinetrace.core.capture import Person
    from kinetrace.core.keypoints import Keypoints
    from kinetrace.core.motion import Motion, State
    from kinetrace.pipeline.result import Capture
    from kinetrace.pipeline.single_view import capture, load

__all__ = [
    "Capture",
    "InputError",
    "Keypoints",
    "KinetraceError",
    "ModelError",
    "Motion",
    "Person",
    "State",
    "__version__",
    "capture",
    "load",
]

# Imported on first use, so that `kinetrace --help` loads no numerical library.
_HOMES = {
    "Capture": "pipeline.result",
    "Keypoints": "core.keypoints",
    "Motion": "core.motion",
    "Person": "core.capture",
    "State": "core.motion",
    "capture": "pipeline.single_view",
    "load": "pipeline.single_view",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinetrace' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kinetrace.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
