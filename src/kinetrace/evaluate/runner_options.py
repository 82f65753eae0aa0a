"""Validation and description of the options that the 2D and 3D runners share."""

from collections.abc import Mapping

from kinetrace.core.errors import InputError
from kinetrace.core.options import NetworkOptions, declared_options
from kinetrace.pipeline.options import CaptureOptions

SAVED_RESULTS_NOTE = "It is not known how the saved results were made, or whether ground truth was used."


def changed_network_options(options: NetworkOptions) -> dict[str, str]:
    """Returns the network options that differ from their defaults."""
    changed = (
        name for name in declared_options(NetworkOptions) if getattr(options, name) != getattr(CaptureOptions, name)
    )
    return {name: str(getattr(options, name)) for name in changed}


def describe_configuration(options: CaptureOptions) -> str:
    """Describes the evaluated configuration, for `Evaluation.measured`."""
    chosen = {
        "method": options.method,
        "quality": options.quality,
        **changed_network_options(options),
        "lifter": options.lifter,
    }
    return "kinetrace, " + ", ".join(f"{name.replace('_', '-')} {value}" for name, value in chosen.items() if value)


def reject_options(source: str, options: Mapping[str, object]) -> None:
    """Rejects options that do not apply to `source`, since the user would otherwise believe they were evaluated."""
    if given := [f"`{name}`" for name, value in options.items() if value]:
        raise InputError(f"{' and '.join(given)} cannot be used with {source}. Omit one or the other.")
