"""`kinetrace export` and `kinetrace merge`, which work on a finished capture."""

import itertools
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
    rate: Annotated[
        float | None, typer.Option(metavar="FPS", help="Resample BVH and GLB, as to a scene's 24 frames/s.")
    ] = None,
    centimetres: Annotated[bool, typer.Option("--centimetres", help="For BVH, in place of metres.")] = False,
) -> None:
    """Write more formats, with no second pass over the video."""
    from kinetrace.pipeline import export as pipeline_export

    with progress_bar(source.name) as progress:
        done = pipeline_export.export(
            source, to, output, person=person, rate=rate, centimetres=centimetres, progress=progress
        )
    print_result(source, *done)


def merge(
    source: Annotated[Path, typer.Argument(metavar="CAPTURE", help="A capture.npz or its folder.")],
    ids: Annotated[list[int], typer.Argument(metavar="ID...", help="Two or more that are one person.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Else a new `merged` beside the capture.")
    ] = None,
    export: shared.Formats = shared.DEFAULT_FORMATS,
) -> None:
    """Make one person of several IDs, with no second pass over the video."""
    from kinetrace.formats import exports
    from kinetrace.formats.capture import capture_npz
    from kinetrace.pipeline.result import load, write_locked

    beside = (capture_npz.find(source) or source).parent
    places = (beside / ("merged" + f"-{n}" * (n > 1)) for n in itertools.count(1))
    folder = output or next(place for place in places if not capture_npz.find(place))
    formats = exports.parse_formats(export)
    with progress_bar(source.name) as progress:
        capture = load(source).merged(*ids)
        paths, notes = write_locked(capture, folder, formats, progress)
    print_result(source, capture, paths, [*capture.notes, *notes])
