"""Imports OpenVINO without triggering its telemetry."""

import functools
import sys

# Importing openvino also imports its model converter, which sends a usage event. A None entry makes that
# import fail, which openvino tolerates. The entry is then removed, so that callers can still use the converter.
_CONVERTER = "openvino.tools.ovc"
_blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

if _blocked:
    del sys.modules[_CONVERTER]


@functools.cache
def core() -> ov.Core:
    return ov.Core()
