"""The options that `kinetrace eval` shares with a run."""

from collections.abc import Mapping
from typing import TypedDict

from kinetrace.core.custom_stages import OwnDetector, OwnModel
from kinetrace.core.errors import InputError
from kinetrace.core.options import ColourOrder, Decoder, Device, PathLike, Quality
from kinetrace.pipeline.options import CaptureOptions

SAVED_RESULTS_NOTE = "How the results were made, and whether ground truth helped, is not known here."


class EvaluatedNetworkOptions(TypedDict, total=False):
    """As in `kinetrace.capture`."""

    quality: Quality
    model: PathLike | OwnModel | None
    detector: PathLike | OwnDetector | None
    device: Device
    decoder: Decoder | None
    flip_test: bool | None
    colour_order: ColourOrder | None


def changed_network_options(options: CaptureOptions) -> dict[str, str]:
    """Those of `EvaluatedNetworkOptions` that are not at their defaults, as the command names them."""
    changed = (
        name
        for name in EvaluatedNetworkOptions.__annotations__
        if getattr(options, name) != getattr(CaptureOptions, name)
    )
    return {name.replace("_", "-"): str(getattr(options, name)) for name in changed}


def describe_configuration(options: CaptureOptions) -> str:
    chosen = {"quality": options.quality, **changed_network_options(options), "lifter": options.lifter}
    return "kinetrace, " + ", ".join(f"{name} {value}" for name, value in chosen.items() if value)


def reject_options(source: str, options: Mapping[str, object]) -> None:
    """An option that would do nothing would leave the user believing that it had been measured."""
    if given := [f"--{name}" for name, value in options.items() if value]:
        raise InputError(f"{' and '.join(given)} cannot be used with {source}. Leave one or the other out.")
