"""The options that several commands share. Those of a capture are generated from `pipeline.options.CaptureOptions`."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from kinetrace.core.options import DEFAULT_EXPORTS, NetworkOptions, Rubric, declared_options
from kinetrace.formats.writers import WRITERS
from kinetrace.pipeline.options import CaptureOptions

DEFAULT_FORMATS = ",".join(DEFAULT_EXPORTS)
NETWORK_OPTIONS = tuple(declared_options(NetworkOptions))
CAPTURE_OPTIONS = (
    *(name for name in declared_options(CaptureOptions) if name not in NETWORK_OPTIONS),
    *NETWORK_OPTIONS,
)
_Command = TypeVar("_Command", bound=Callable[..., None])


def output_folder_option(help_text: str) -> Any:
    return typer.Option("--output", "-o", metavar="DIR", help=help_text)


OutputOption = Annotated[Path, output_folder_option("The folder for the results.")]
FormatsOption = Annotated[
    str, typer.Option(metavar="LIST", help=f"The formats to write, separated by commas: {', '.join(WRITERS)}.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of text, one object per line.")]

WorkersOption = Annotated[
    int | None, typer.Option(metavar="N", help="The number of worker processes. One per core by default.")
]
ClusterOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler's address or scheduler file, or local to start one."),
]

RubricOption = Annotated[
    Rubric,
    typer.Option(
        case_sensitive=False,
        help="movement grades what the reference does, out of 100. dance (of 100) and gymnastics (of 10) are the "
        "published rubrics of mean deviation.",
    ),
]
PartsOption = Annotated[
    str | None,
    typer.Option(
        metavar="LIST",
        help="The body parts to score, such as legs,trunk. Also head, arms, left_arm, right_leg and so on.",
    ),
]
MirrorOption = Annotated[
    bool | None,
    typer.Option(help="Whether to swap the reference's left and right. By default this is detected from the attempt."),
]
ReferencePersonOption = Annotated[int | None, typer.Option(metavar="ID", help="The person to use in the reference.")]

PortOption = Annotated[
    int, typer.Option(metavar="N", show_default=False, help="The port on 127.0.0.1. Any free port by default.")
]
BrowserOption = Annotated[bool, typer.Option(help="Whether to open the page in a browser.")]


def with_capture_options(names: Collection[str] = CAPTURE_OPTIONS) -> Callable[[_Command], _Command]:
    """Gives a command a flag for each of these options of a capture. It receives their values in `**options`.

    In `--help` they come after the command's ordinary parameters, and before its keyword-only ones.
    """

    def decorate(command: _Command) -> _Command:
        signature = inspect.signature(command)
        parameters = signature.parameters.values()
        before = [parameter for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
        after = [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
        flags = [_parameter_for(name) for name in names]
        command.__signature__ = signature.replace(parameters=[*before, *flags, *after])  # type: ignore[attr-defined]
        return command

    return decorate


def given_options(context: typer.Context, options: dict[str, Any]) -> dict[str, Any]:
    """Only the options that are on the command line, because `--method` sets the others."""
    sources = {name: context.get_parameter_source(name) for name in options}
    return {name: options[name] for name, source in sources.items() if source and source.name != "DEFAULT"}


def _parameter_for(name: str) -> inspect.Parameter:
    type_, default, spec = declared_options(CaptureOptions)[name]
    names = [f"--{name.replace('_', '-')}"] if default is False else []  # a switch that is off needs no --no- form
    flag = typer.Option(*names, help=spec.help, metavar=spec.metavar, parser=spec.parse, case_sensitive=False)
    annotation: Any = Annotated[spec.flag_type or type_, flag]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
