"""The options that `kinetrace eval` shares with a run."""

from collections.abc import Mapping
from typing import TypedDict

from kinetrace.core.errors import InputError
from kinetrace.core.options import Device, PathLike, Quality
from kinetrace.pipeline.options import Options

UNKNOWN_HELP = "How the results were made, and whether ground truth helped, is not known here."


class Networks(TypedDict, total=False):
    """As in `kinetrace.capture`."""

    quality: Quality
    model: PathLike | None
    detector: PathLike | None
    device: Device


def named(options: Options) -> dict[str, object]:
    """Those of `Networks` that are not at their defaults."""
    return {k: v for k in Networks.__annotations__ if (v := getattr(options, k)) != getattr(Options, k)}


def described(options: Options) -> str:
    chosen = {"quality": options.quality, **named(options), "lifter": options.lifter}
    return "kinetrace, " + ", ".join(f"{name} {value}" for name, value in chosen.items() if value)


def refuse_with(source: str, options: Mapping[str, object]) -> None:
    """An option that would do nothing would leave the user believing that it had been measured."""
    if given := [f"--{name}" for name, value in options.items() if value]:
        raise InputError(f"{' and '.join(given)} cannot be used with {source}. Leave one or the other out.")
