"""`kinetrace score`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import kinetrace
from kinetrace.cli.options import (
    NETWORK_OPTIONS,
    JsonOption,
    MirrorOption,
    PartsOption,
    ReferencePersonOption,
    RubricOption,
    given_options,
    output_folder_option,
    with_capture_options,
)
from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_RUBRIC

if TYPE_CHECKING:
    from kinetrace.pipeline.class_scores import ClassScores
    from kinetrace.pipeline.score import Score


_ATTEMPT_HELP = "A video, a capture or a motion file. For a class, several of those or a folder of them."
_OUTPUT_HELP = "The folder for the page. By default out/score or out/class, or none with --json."
_REFERENCE_HELP = (
    "A video, capture or motion file; a folder of those; or target angles: splits, upright or a TOML file."
)
_FULL_COVERAGE = 0.85  # below this share of the reference, the summary says how much was compared


@with_capture_options(("method", "lifter", *NETWORK_OPTIONS))
def score(
    context: typer.Context,
    attempts: Annotated[list[Path], typer.Argument(metavar="ATTEMPT...", help=_ATTEMPT_HELP)],
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help=_REFERENCE_HELP)],
    rubric: RubricOption = DEFAULT_RUBRIC,
    parts: PartsOption = None,
    mirror: MirrorOption = None,
    as_json: JsonOption = False,
    output: Annotated[Path | None, output_folder_option(_OUTPUT_HELP)] = None,
    person: Annotated[
        int | None,
        typer.Option(
            metavar="ID", help="The person to score in the attempt. By default, whoever performs the routine."
        ),
    ] = None,
    everyone: Annotated[
        bool, typer.Option("--everyone", help="Make a class table of everyone in the foreground of the attempts.")
    ] = False,
    reference_person: ReferencePersonOption = None,
    **options: Any,
) -> None:
    """Score a performance against a reference, and say what to change. Several attempts give a class table."""
    from kinetrace.formats import exports
    from kinetrace.pipeline.score_inputs import is_folder_of_recordings, prepare_cache_folder

    is_class = everyone or len(attempts) > 1 or is_folder_of_recordings(attempts[0])
    if is_class and person is not None:
        raise InputError("`person` selects someone in a single attempt. Leave it out for a class, or use `everyone`.")
    folder = output or (None if as_json else Path("out", "class" if is_class else "score"))
    if folder:
        exports.require_writable(folder)
    options |= given_options(context, {"rubric": rubric})
    options |= {"parts": parts, "mirror": mirror, "reference_person": reference_person}
    options["keep"] = prepare_cache_folder() if folder else None
    result: Score | ClassScores
    with progress_bar("Score") as progress:
        if is_class:
            result = kinetrace.score_class(attempts, reference, everyone=everyone, progress=progress, **options)
            lines, files = (
                _format_class(result),
                [f"Wrote class.json and class.csv. Open {Path(folder or '', 'class.html')}"],
            )
        else:
            result = kinetrace.score(attempts[0], reference, person=person, progress=progress, **options)
            lines, files = _format_score(result), list(_describe_files(result, folder or Path()))
        messages = [*result.export(folder, progress), *files] if folder else []
    print(json.dumps(result.as_dict()) if as_json else "\n".join(lines))
    for message in messages:
        print(message, file=sys.stderr if as_json else sys.stdout)
    if isinstance(result, kinetrace.ClassScores) and result.failures:
        raise typer.Exit(1)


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


def _format_class(result: "ClassScores") -> Iterator[str]:
    first, width = next(iter(result.scores.values())), max(map(len, [*result.scores, *result.failures]))
    yield f"Scores out of {first.full_marks:g} ({first.rubric}), against {result.reference}"
    for name, score in result.scores.items():
        interval = " ({:3.0f} to {:3.0f})".format(*score.interval) if score.interval else ""
        remarks = [*score.advice, *(moment.note for moment in score.moments)] if score.matches else ["No match."]
        yield f"  {name:{width}} {score.score:5.1f}{interval}  {remarks[0] if remarks else ''}".rstrip()
    yield from (f"  {name:{width}} failed: {error}" for name, error in result.failures.items())


def _format_score(result: "Score") -> Iterator[str]:
    from kinetrace.analysis.scoring.feedback import display_name

    digits = 1 if result.full_marks > 10 else 2
    coverage = f", over {result.covered:.0%} of the reference" if result.covered < _FULL_COVERAGE else ""
    mirrored = ", as a mirror image" * result.mirrored
    marks = f"{result.score:.{digits}f} of {result.full_marks:g} ({result.rubric})"
    marks += ", plausibly {:.0f} to {:.0f}".format(*result.interval) if result.interval else ""
    yield f"Score {marks}: mean deviation {result.deviation_deg:.1f}°{coverage}{mirrored}"
    if timing := result.timing:
        yield f"  Timing {timing.score:.{digits}f}, at {timing.tempo:.0%} of the reference's tempo"
    parts = [
        f"{display_name(part.name)} " + (f"{part.score:.0f}" if result.interval else f"{part.deviation_deg:.0f}°")
        for part in result.parts or result.bones
        if part.score is not None
    ]
    yield f"  {', '.join(parts).capitalize()}"
    if result.repetitions:
        yield "  Repetitions: " + " ".join(f"{repetition.score:.{digits}f}" for repetition in result.repetitions)
    yield from (f"  {note}" for note in result.notes)
    yield from (f"  {moment.note}" for moment in sorted(result.moments, key=lambda moment: moment.time_s))
