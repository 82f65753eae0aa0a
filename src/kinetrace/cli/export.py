"""`kinetrace export` and `kinetrace merge`, which work on a finished capture."""

from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli import options as shared
from kinetrace.cli.jobs import print_result
from kinetrace.cli.progress import progress_bar


def export(
    source: Annotated[Path, typer.Argument(metavar="CAPTURE", help="A capture.npz or its folder, or a motion file.")],
    to: shared.Formats,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Else beside the capture, or out/<stem>.")
    ] = None,
    person: Annotated[int | None, typer.Option(metavar="ID", help="Only this person.")] = None,
) -> None:
    """Write more formats, with no second pass over the video."""
    from kinetrace.formats import capture_npz, exports
    from kinetrace.pipeline.result import written
    from kinetrace.pipeline.single_view import load

    formats = exports.chosen(to)
    capture, stored = load(source), capture_npz.stored_at(source)
    folder = output or (stored.parent if stored else Path("out", source.stem))
    with progress_bar(source.name) as progress:
        paths, notes = written(capture, folder, formats, progress, person, keep_stored=True)
    print_result(source, capture, paths, notes)


def merge(
    source: Annotated[Path, typer.Argument(metavar="CAPTURE", help="A capture.npz or its folder.")],
    ids: Annotated[list[int], typer.Argument(metavar="ID...", help="Two or more that are one person.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Else `merged`, beside the capture.")
    ] = None,
    export: shared.Formats = shared.DEFAULT_FORMATS,
) -> None:
    """Make one person of several IDs, with no second pass over the video."""
    from kinetrace.formats import capture_npz, exports
    from kinetrace.pipeline.result import written
    from kinetrace.pipeline.single_view import load

    folder = output or (capture_npz.stored_at(source) or source).parent / "merged"
    formats = exports.chosen(export)
    with progress_bar(source.name) as progress:
        capture = load(source).merged(*ids)
        paths, notes = written(capture, folder, formats, progress)
    print_result(source, capture, paths, [*capture.notes, *notes])
