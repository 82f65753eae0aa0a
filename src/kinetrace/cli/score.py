"""`kinetrace score`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinetrace.cli.progress import progress_bar
from kinetrace.core.options import DEFAULT_QUALITY, Progress, Quality, Rubric

if TYPE_CHECKING:
    from kinetrace.pipeline.scoring import Score

_REFERENCE_HELP = "The same; or a folder of them; or splits, upright or a TOML file of target angles."


def score(
    attempt: Annotated[Path, typer.Argument(metavar="ATTEMPT", help="A video, a capture or a motion file.")],
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help=_REFERENCE_HELP)],
    rubric: Annotated[Rubric, typer.Option(case_sensitive=False, help="Out of 100, or out of 10.")] = "dance",
    mirror: Annotated[bool, typer.Option("--mirror", help="Exchange the reference's left and right.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="For the page. Else out/score, or none with --json."),
    ] = None,
    person: Annotated[int | None, typer.Option(metavar="ID", help="Who in the attempt, if not person 1.")] = None,
    reference_person: Annotated[int | None, typer.Option(metavar="ID", help="Who in the reference.")] = None,
    quality: Annotated[Quality, typer.Option(case_sensitive=False, help="For videos.")] = DEFAULT_QUALITY,
) -> None:
    """Score a performance against a reference, and say what to change."""
    from kinetrace.formats import exports
    from kinetrace.pipeline import scoring

    folder = output or (None if as_json else Path("out", "score"))
    if folder:
        exports.require_writable(folder)
    with progress_bar(attempt.name) as progress:
        result = scoring.score(
            attempt,
            reference,
            rubric=rubric,
            mirror=mirror,
            person=person,
            reference_person=reference_person,
            quality=quality,
            progress=progress,
        )
        written = _write(result, (attempt, reference), folder, progress) if folder else []
    print(json.dumps(result.as_dict()) if as_json else "\n".join(_in_words(result)))
    for line in written:
        print(line, file=sys.stderr if as_json else sys.stdout)


def _write(result: "Score", sources: tuple[Path, Path], folder: Path, progress: Progress) -> list[str]:
    """A video's capture is kept, so that another person can be picked from its page with no second pass."""
    from kinetrace.formats import exports
    from kinetrace.media.source import VIDEO_SUFFIXES

    lines = [*result.export(folder, progress), f"Wrote score.html, score.json and score.csv in {folder}"]
    for role, source, side in zip(("attempt", "reference"), sources, (result.attempt, result.reference), strict=True):
        if source.suffix.lower() in VIDEO_SUFFIXES and not isinstance(side, str) and side.capture:
            kept = folder / f"{role}-{source.stem}"
            exports.write(side.capture, kept, ["report"] if len(side.capture.people) > 1 else [], progress)
            lines.append(f"The capture of {source.name} is in {kept}; give that folder to score it again at once.")
    return lines


def _in_words(result: "Score") -> Iterator[str]:
    from kinetrace.analysis.advice import spoken

    digits = 1 if result.full_marks > 10 else 2
    share = f", over {result.covered:.0%} of the reference" if result.covered < 0.85 else ""
    marks = f"{result.score:.{digits}f} of {result.full_marks:g} ({result.rubric})"
    yield f"Score {marks}: {result.deviation_deg:.1f}° off{share}"
    if timing := result.timing:
        yield f"  Timing {timing.score:.{digits}f}, at {timing.tempo:.0%} of the reference's tempo"
    parts = [f"{spoken(p.name)} {p.deviation_deg:.0f}°" for p in result.parts or result.bones if p.score is not None]
    yield f"  {', '.join(parts).capitalize()}"
    if result.repetitions:
        yield "  Repetitions: " + " ".join(f"{one.score:.{digits}f}" for one in result.repetitions)
    yield from (f"  {note}" for note in result.notes)
    yield from (f"  {moment.note}" for moment in sorted(result.moments, key=lambda moment: moment.time_s))
