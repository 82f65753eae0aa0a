"""`kinetrace score`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinetrace.cli import scoring_options as scored
from kinetrace.cli.json_option import AsJson
from kinetrace.cli.progress import progress_bar
from kinetrace.core.options import DEFAULT_QUALITY, Quality

if TYPE_CHECKING:
    from kinetrace.pipeline.score import Score


_REFERENCE_HELP = "The same; or a folder of them; or splits, upright or a TOML file of target angles."


def score(
    attempt: Annotated[Path, typer.Argument(metavar="ATTEMPT", help="A video, a capture or a motion file.")],
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help=_REFERENCE_HELP)],
    rubric: scored.Rubric = "dance",
    mirror: scored.Mirror = None,
    as_json: AsJson = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="For the page. Else out/score, or none with --json."),
    ] = None,
    person: scored.Person = None,
    reference_person: scored.ReferencePerson = None,
    quality: Annotated[Quality, typer.Option(case_sensitive=False, help="For videos.")] = DEFAULT_QUALITY,
) -> None:
    """Score a performance against a reference, and say what to change."""
    from kinetrace.formats import exports
    from kinetrace.pipeline import score as pipeline_score
    from kinetrace.pipeline.score_inputs import prepare_cache_folder

    folder = output or (None if as_json else Path("out", "score"))
    if folder:
        exports.require_writable(folder)
    with progress_bar("Score") as progress:
        result = pipeline_score.score(
            attempt,
            reference,
            rubric=rubric,
            mirror=mirror,
            person=person,
            reference_person=reference_person,
            quality=quality,
            keep=prepare_cache_folder() if folder else None,
            progress=progress,
        )
        written = [*result.export(folder, progress), *_where(result, folder)] if folder else []
    print(json.dumps(result.as_dict()) if as_json else "\n".join(_in_words(result)))
    for line in written:
        print(line, file=sys.stderr if as_json else sys.stdout)


def _where(result: "Score", folder: Path) -> Iterator[str]:
    from kinetrace.pipeline.score_inputs import CACHE_MAX_AGE_DAYS

    sides = [side for side in (result.attempt, result.reference) if not isinstance(side, str)]
    yield from (
        f"The capture of {side.name} is kept for {CACHE_MAX_AGE_DAYS} days in {side.cache_folder}"
        for side in sides
        if side.cache_folder
    )
    numbered = ", which also shows everyone's number" * any(side.auto_selected and side.cache_folder for side in sides)
    yield f"Wrote score.json, score.csv and the page, {folder / 'score.html'}{numbered}"


def _in_words(result: "Score") -> Iterator[str]:
    from kinetrace.analysis.scoring.feedback import display_name

    digits = 1 if result.full_marks > 10 else 2
    share = f", over {result.covered:.0%} of the reference" if result.covered < 0.85 else ""
    side = ", as a mirror image" * result.mirrored
    marks = f"{result.score:.{digits}f} of {result.full_marks:g} ({result.rubric})"
    yield f"Score {marks}: {result.deviation_deg:.1f}° off{share}{side}"
    if timing := result.timing:
        yield f"  Timing {timing.score:.{digits}f}, at {timing.tempo:.0%} of the reference's tempo"
    parts = [
        f"{display_name(p.name)} {p.deviation_deg:.0f}°" for p in result.parts or result.bones if p.score is not None
    ]
    yield f"  {', '.join(parts).capitalize()}"
    if result.repetitions:
        yield "  Repetitions: " + " ".join(f"{one.score:.{digits}f}" for one in result.repetitions)
    yield from (f"  {note}" for note in result.notes)
    yield from (f"  {moment.note}" for moment in sorted(result.moments, key=lambda moment: moment.time_s))
