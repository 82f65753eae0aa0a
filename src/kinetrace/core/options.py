"""Choices that the command line and the library share. Light enough to import for `--help`.

What a user may choose of the 2D stage. Light enough to import for `--help`.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from kinetrace.core.custom_stages import OwnDetector, OwnModel


Quality = Literal["fast", "balanced", "best"]
Device = Literal["cpu", "cuda"]
# A way to fuse heatmaps, a way to find joints in them, or one of each. See docs/imu.md.
Fusion = Literal[
    "auto", "psm", "orpsm", "orpsm+",
    "orn", "orn,psm", "orn,orpsm", "orn,orpsm+",
    "orn+", "orn+,psm", "orn+,orpsm", "orn+,orpsm+",
    "same-orn", "same-orn,psm", "same-orn,orpsm", "same-orn,orpsm+",
    "same-orn+", "same-orn+,psm", "same-orn+,orpsm", "same-orn+,orpsm+",
]  # fmt: skip
Rubric = Literal["dance", "gymnastics"]
PathLike = str | os.PathLike[str]
People = Literal["all", "tallest"] | int

# Called with a stage's name, the work done, and the work in all if that is known.
Progress = Callable[[str, int, int | None], None]

DEFAULT_QUALITY: Quality = "balanced"
DEFAULT_EXPORTS = ("csv", "report")
CORES_VARIABLE = "KINETRACE_CORES"
_MAX_USEFUL_CORES = 6


def no_progress(stage: str, done: int, total: int | None) -> None:
    """The `Progress` of a caller that wants none."""


def allowed_cores() -> int:
    """Those that the scheduler allows, unless the environment gives a number."""
    if (given := os.environ.get(CORES_VARIABLE, "")).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """The cores to use, up to the number past which one video gains only memory."""
    return min(allowed_cores(), _MAX_USEFUL_CORES)


Decoder = Literal["argmax", "quarter", "dark", "udp", "daec", "soft-argmax", "integral"]
ColourOrder = Literal["rgb", "bgr"]
BLAZEPOSE_NAME, NO_DETECTOR = "blazepose", "none"


@dataclass(frozen=True)
class NetworkOptions:
    """As `kinetrace.capture` takes them. None leaves the choice to the model's file, its family, or the quality."""

    quality: Quality = DEFAULT_QUALITY
    model: "str | OwnModel | None" = None
    detector: "str | OwnDetector | None" = None
    device: Device = "cpu"
    decoder: Decoder | None = None
    flip_test: bool | None = None
    colour_order: ColourOrder | None = None
