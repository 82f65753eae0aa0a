"""Works through the inputs of `run` or `fuse`, and says what came of them."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from kinetrace.cli import options as shared
from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import translate_to_flags

if TYPE_CHECKING:
    from kinetrace.batch.outcome import Outcome
    from kinetrace.core.capture import CaptureData


def work_through(inputs: list[Path], arguments: dict[str, Any], fuse: bool = False) -> None:
    """`arguments` are the command's. Of several inputs, those that fail are listed at the end."""
    from kinetrace.batch import runner, summary

    output, own = arguments["output"], {name: arguments[name] for name in ("export", "workers", "cluster")}
    with progress_bar(inputs[0].name if len(inputs) == 1 else f"{len(inputs)} inputs") as progress:
        given = shared.given(arguments)
        outcomes = runner.run(inputs, output, fuse=fuse, progress=progress, finished=_print_outcome, **own, **given)
    if unchanged := sum(outcome.status == "unchanged" for outcome in outcomes):
        print(f"{unchanged} of {len(outcomes)} inputs were done before, and have not changed.")
    if outcomes[0].folder.absolute() != output.absolute():
        print(f"Wrote {' and '.join(summary.SUMMARY_FILES)} in {output}")
    if failures := [translate_to_flags(outcome.error) for outcome in outcomes if outcome.error]:
        print(f"{len(failures)} of {len(outcomes)} inputs failed:", *failures, sep="\n  ", file=sys.stderr)
        raise typer.Exit(1 if len(failures) < len(outcomes) else 2)


def print_result(name: Path | str, capture: "CaptureData", written: list[Path], notes: list[str]) -> None:
    from kinetrace.batch.outcome import summarise_capture

    _print(name, [*summarise_capture(capture), *notes], written)


def _print_outcome(outcome: "Outcome") -> None:
    if outcome.status == "done":
        _print(outcome.name, [*outcome.overview, *outcome.notes], [outcome.folder / name for name in outcome.files])


def _print(name: Path | str, lines: Iterable[str], written: list[Path]) -> None:
    files = ", ".join(path.name for path in written)
    last = f"Wrote {files} in {written[0].parent}" if written else "Nothing to write."
    print(f"{name}: " + "\n  ".join([*lines, last]), flush=True)
