"""`kinetrace score`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import kinetrace
from kinetrace.cli.options import (
    JsonOption,
    MirrorOption,
    ReferencePersonOption,
    RubricOption,
    output_folder_option,
    with_capture_options,
)
from kinetrace.cli.progress import progress_bar

if TYPE_CHECKING:
    from kinetrace.pipeline.score import Score


_REFERENCE_HELP = (
    "A video, capture or motion file; a folder of those; or target angles: splits, upright or a TOML file."
)
_FULL_COVERAGE = 0.85  # below this share of the reference, the summary says how much was compared


@with_capture_options(("quality",))
def score(
    attempt: Annotated[Path, typer.Argument(metavar="ATTEMPT", help="A video, a capture or a motion file.")],
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help=_REFERENCE_HELP)],
    rubric: RubricOption = "dance",
    mirror: MirrorOption = None,
    as_json: JsonOption = False,
    output: Annotated[
        Path | None, output_folder_option("The folder for the page. By default out/score, or none with --json.")
    ] = None,
    person: Annotated[
        int | None,
        typer.Option(
            metavar="ID", help="The person to score in the attempt. By default, whoever performs the routine."
        ),
    ] = None,
    reference_person: ReferencePersonOption = None,
    **options: Any,
) -> None:
    """Score a performance against a reference, and say what to change."""
    from kinetrace.formats import exports
    from kinetrace.pipeline.score_inputs import prepare_cache_folder

    folder = output or (None if as_json else Path("out", "score"))
    if folder:
        exports.require_writable(folder)
    with progress_bar("Score") as progress:
        result = kinetrace.score(
            attempt,
            reference,
            rubric=rubric,
            mirror=mirror,
            person=person,
            reference_person=reference_person,
            keep=prepare_cache_folder() if folder else None,
            progress=progress,
            **options,
        )
        messages = [*result.export(folder, progress), *_describe_files(result, folder)] if folder else []
    print(json.dumps(result.as_dict()) if as_json else "\n".join(_format_score(result)))
    for message in messages:
        print(message, file=sys.stderr if as_json else sys.stdout)


def _describe_files(result: "Score", folder: Path) -> Iterator[str]:
    from kinetrace.pipeline.score_inputs import CACHE_MAX_AGE_DAYS

    sides = [side for side in (result.attempt, result.reference) if not isinstance(side, str)]
    yield from (
        f"The capture of {side.name} is kept for {CACHE_MAX_AGE_DAYS} days in {side.cache_folder}"
        for side in sides
        if side.cache_folder
    )
    ids_hint = ", which also shows each person's ID" * any(side.auto_selected and side.cache_folder for side in sides)
    yield f"Wrote score.json and score.csv. Open {folder / 'score.html'}{ids_hint}"


def _format_score(result: "Score") -> Iterator[str]:
    from kinetrace.analysis.scoring.feedback import display_name

    digits = 1 if result.full_marks > 10 else 2
    coverage = f", over {result.covered:.0%} of the reference" if result.covered < _FULL_COVERAGE else ""
    mirrored = ", as a mirror image" * result.mirrored
    marks = f"{result.score:.{digits}f} of {result.full_marks:g} ({result.rubric})"
    yield f"Score {marks}: mean deviation {result.deviation_deg:.1f}°{coverage}{mirrored}"
    if timing := result.timing:
        yield f"  Timing {timing.score:.{digits}f}, at {timing.tempo:.0%} of the reference's tempo"
    parts = [
        f"{display_name(part.name)} {part.deviation_deg:.0f}°"
        for part in result.parts or result.bones
        if part.score is not None
    ]
    yield f"  {', '.join(parts).capitalize()}"
    if result.repetitions:
        yield "  Repetitions: " + " ".join(f"{repetition.score:.{digits}f}" for repetition in result.repetitions)
    yield from (f"  {note}" for note in result.notes)
    yield from (f"  {moment.note}" for moment in sorted(result.moments, key=lambda moment: moment.time_s))
