"""The options of a run, checked once."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypedDict, get_args

import numpy as np

from kinetrace.core.custom_stages import CustomStage, OwnDetector, OwnLifter, OwnModel, is_custom_stage
from kinetrace.core.errors import InputError
from kinetrace.core.options import (
    DEFAULT_QUALITY,
    ColourOrder,
    Decoder,
    Device,
    Fusion,
    NetworkOptions,
    PathLike,
    People,
    Quality,
)
from kinetrace.core.version import VERSION

FPS_RANGE, HEIGHT_RANGE, MASS_RANGE = (0.1, 10_000), (0.4, 2.75), (2, 400)
_FILTER_DESCRIPTION = "zero-lag jerk penalty, set by each joint's noise (about 6 Hz at 5 mm)"
_NAMED: dict[str, Callable] = {"calibration": Path, "lifter": Path, "imu": Path}
_NAMED |= {"model": os.fspath, "detector": os.fspath}
_WORDS = {"quality": Quality, "device": Device, "fusion": Fusion, "decoder": Decoder, "colour_order": ColourOrder}


class CaptureKeywords(TypedDict, total=False):
    """`CaptureOptions` as the library takes them: a file may be named by any kind of path."""

    quality: Quality
    people: People
    height: float | None
    mass: float | None
    fps: float | None
    start: float | None
    end: float | None
    calibration: PathLike | None
    lifter: PathLike | OwnLifter | None
    model: PathLike | OwnModel | None
    detector: PathLike | OwnDetector | None
    device: Device
    decoder: Decoder | None
    flip_test: bool | None
    colour_order: ColourOrder | None
    part: float | None
    imu: PathLike | None
    fusion: Fusion


@dataclass(frozen=True)
class CaptureOptions:
    """See `kinetrace.capture`. Raises InputError for values that no source could be run with."""

    quality: Quality = DEFAULT_QUALITY
    people: People = "all"
    height: float | None = None
    mass: float | None = None
    fps: float | None = None
    start: float | None = None
    end: float | None = None
    calibration: Path | None = None
    lifter: Path | OwnLifter | None = None
    model: str | OwnModel | None = None
    detector: str | OwnDetector | None = None
    device: Device = "cpu"
    decoder: Decoder | None = None
    flip_test: bool | None = None
    colour_order: ColourOrder | None = None
    part: float | None = None
    imu: Path | None = None
    fusion: Fusion = "auto"
    checkpoints: Path | None = None  # a folder; it changes no result, and so is no setting

    @classmethod
    def from_keywords(cls, **given: Any) -> "CaptureOptions":
        files = {name: kind for name, kind in _NAMED.items() if not is_custom_stage(name, given.get(name))}
        named = {name: kind(given[name]) for name, kind in files.items() if given.get(name) is not None}
        return cls(**given | named)

    def __post_init__(self) -> None:
        for name, kind in _WORDS.items():
            if (word := getattr(self, name)) not in (*get_args(kind), getattr(CaptureOptions, name)):
                raise InputError(f"--{name.replace('_', '-')} is one of {', '.join(get_args(kind))}; got {word!r}.")
        if self.people not in ("all", "tallest") and not (
            isinstance(self.people, int | np.integer) and self.people >= 1
        ):
            raise InputError(f"--people is all, tallest, or a number from 1; got {self.people!r}.")
        if self.height is not None and not HEIGHT_RANGE[0] <= self.height <= HEIGHT_RANGE[1]:
            hint = f" For {self.height:g} centimetres, give {self.height / 100:g}." if 90 <= self.height <= 275 else ""
            raise InputError(
                f"--height is in metres, from {HEIGHT_RANGE[0]} to {HEIGHT_RANGE[1]}; got {self.height:g}.{hint}"
            )
        if self.mass is not None and not MASS_RANGE[0] <= self.mass <= MASS_RANGE[1]:
            raise InputError(f"--mass is in kilograms, from {MASS_RANGE[0]} to {MASS_RANGE[1]}; got {self.mass:g}.")
        if self.fps is not None and not FPS_RANGE[0] <= self.fps <= FPS_RANGE[1]:
            raise InputError(
                f"--fps is the true capture rate, from {FPS_RANGE[0]} to {FPS_RANGE[1]}; got {self.fps:g}."
            )
        if not 0 <= (self.start or 0) < (math.inf if self.end is None else self.end):
            raise InputError(f"--start and --end are seconds, with 0 <= start < end; got {self.start} and {self.end}.")
        if self.part is not None and not self.part > 0:
            raise InputError(f"--part is the seconds of video between checkpoints, above 0; got {self.part:g}.")

    @property
    def networks(self) -> NetworkOptions:
        return NetworkOptions(**{own.name: getattr(self, own.name) for own in fields(NetworkOptions)})

    def as_settings(self) -> dict[str, str | float | None]:
        values = {
            name: str(value) if isinstance(value, Path | CustomStage) else value for name, value in vars(self).items()
        }
        del values["checkpoints"]
        return {"version": VERSION, "filter": _FILTER_DESCRIPTION, **values}


def locate_beside_source(given: Path, source: Path) -> Path:
    """A relative path that is not here is looked for beside the source, so that one name serves a batch of trials."""
    holders = [source.parent, *source.parents[1:2]] if source.parent.name in ("videos", "pose") else [source.parent]
    choices = (given, *(folder / given for folder in holders))
    return next((path for path in choices if os.path.exists(path)), given)  # noqa: PTH110
