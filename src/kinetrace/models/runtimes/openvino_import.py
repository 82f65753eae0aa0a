"""OpenVINO, imported so that it sends nothing."""

import functools
import sys

# Importing openvino imports its model converter, which sends a usage event. A None entry makes that
# one import fail, which openvino allows for; the entry then goes, so a caller can still use the converter.
_CONVERTER = "openvino.tools.ovc"
_blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

if _blocked:
    del sys.modules[_CONVERTER]


@functools.cache
def core() -> ov.Core:
    return ov.Core()
