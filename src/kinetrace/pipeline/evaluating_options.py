"""The options that `kinetrace eval` shares with a run."""

from collections.abc import Mapping
from typing import TypedDict

from kinetrace.core.errors import InputError
from kinetrace.core.options import Device, PathLike, Quality
from kinetrace.core.own import OwnDetector, OwnModel
from kinetrace.pipeline.options import Options
from kinetrace.pose2d.choices import ColourOrder, Decoder

UNKNOWN_HELP = "How the results were made, and whether ground truth helped, is not known here."


class Networks(TypedDict, total=False):
    """As in `kinetrace.capture`."""

    quality: Quality
    model: PathLike | OwnModel | None
    detector: PathLike | OwnDetector | None
    device: Device
    decoder: Decoder | None
    flip_test: bool | None
    colour_order: ColourOrder | None


def named(options: Options) -> dict[str, str]:
    """Those of `Networks` that are not at their defaults, as the command names them."""
    changed = (name for name in Networks.__annotations__ if getattr(options, name) != getattr(Options, name))
    return {name.replace("_", "-"): str(getattr(options, name)) for name in changed}


def described(options: Options) -> str:
    chosen = {"quality": options.quality, **named(options), "lifter": options.lifter}
    return "kinetrace, " + ", ".join(f"{name} {value}" for name, value in chosen.items() if value)


def refuse_with(source: str, options: Mapping[str, object]) -> None:
    """An option that would do nothing would leave the user believing that it had been measured."""
    if given := [f"--{name}" for name, value in options.items() if value]:
        raise InputError(f"{' and '.join(given)} cannot be used with {source}. Leave one or the other out.")
