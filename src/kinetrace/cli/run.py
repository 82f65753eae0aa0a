"""`kinetrace run` and `kinetrace demo`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_EXPORTS, DEFAULT_QUALITY, People, Quality

if TYPE_CHECKING:
    from kinetrace.core.capture import Capture

FORMATS_HELP = "With commas: csv, report, overlay, trc, mot, c3d, bvh, glb, mesh, coco, openpose."
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")]


def run(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Videos, photos, keypoint or motion files, or folders.")
    ],
    output: Output = Path("out"),
    quality: Annotated[Quality, typer.Option(case_sensitive=False, help="Speed against accuracy.")] = DEFAULT_QUALITY,
    people: Annotated[
        str, typer.Option(metavar="all|N|tallest", help="Everyone, the N most prominent, or each frame's tallest.")
    ] = "all",
    height: Annotated[float | None, typer.Option(metavar="METRES", help="How tall person 1 is.")] = None,
    fps: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="The true capture rate: for slow motion, or a folder of frames."),
    ] = None,
    start: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Where to begin, as a player shows it.")
    ] = None,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="Where to stop.")] = None,
    calibration: Annotated[Path | None, typer.Option(metavar="FILE", help="The TOML of Anipose or Pose2Sim.")] = None,
    lifter: Annotated[Path | None, typer.Option(metavar="FILE", help="A lifter from `kinetrace train lifter`.")] = None,
    export: Annotated[str, typer.Option(metavar="LIST", help=FORMATS_HELP)] = ",".join(DEFAULT_EXPORTS),
) -> None:
    """Find the people in each input, and write their motion and joint angles."""
    from kinetrace.formats import exports
    from kinetrace.pipeline import batch, single_view
    from kinetrace.pipeline.options import Options

    formats = exports.chosen(export)
    wanted = cast(People, int(people) if people.isdecimal() else people.lower())
    options = Options(quality, wanted, height, fps, start, end, calibration, lifter)
    jobs = batch.plan(inputs, output, photo_sequences=fps is not None)
    exports.require_writable(output)
    failures = []
    for job in jobs:
        try:
            with progress_bar(job.source.name) as progress:
                result = single_view.run(job.source, options, progress)
                written, notes = exports.write(result, job.output, formats, progress)
            print_result(job.source, result, written, [*result.notes, *notes])
        except InputError as error:
            if len(jobs) == 1:
                raise
            failures.append(error)
    if failures:
        print(f"{len(failures)} of {len(jobs)} inputs failed:", *failures, sep="\n  ", file=sys.stderr)
        raise typer.Exit(1 if len(failures) < len(jobs) else 2)


def demo(output: Output = Path("out/demo")) -> None:
    """Run a real sample clip from start to finish."""
    from kinetrace.models.catalog import SAMPLE
    from kinetrace.models.store import fetch

    with progress_bar("Sample") as progress:
        (clip,) = fetch([SAMPLE], progress)
    print(f"Sample: {SAMPLE.credit}")
    run([clip], output, export="csv,report,overlay,trc,mot,bvh,glb")


def print_result(source: Path, capture: "Capture", written: list[Path], notes: list[str]) -> None:
    count, frames = len(capture.people), len(capture.views[0].frames)
    print(f"{source}: {count} {'person' if count == 1 else 'people'} in {frames} frame{'s' * (frames != 1)}")
    for note in notes:
        print(f"  {note}")
    print(
        f"  Wrote {', '.join(path.name for path in written)} in {written[0].parent}"
        if written
        else "  Nothing to write."
    )
