"""Works through a batch, and says what came of it."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress

if TYPE_CHECKING:
    from kinetrace.core.capture import Capture

Job = tuple[str, Callable[[Progress], "Capture"], Path]  # a name, the work, and the folder for its result


def work_through(jobs: Sequence[Job], formats: list[str]) -> None:
    """Of several, one that fails is listed at the end, and does not stop the rest."""
    from kinetrace.formats import exports

    failures = []
    for name, work, folder in jobs:
        try:
            with progress_bar(Path(name).name) as progress:
                result = work(progress)
                written, notes = exports.write(result, folder, formats, progress)
            print_result(name, result, written, [*result.notes, *notes])
        except InputError as error:
            if len(jobs) == 1:
                raise
            failures.append(f"{error}" if Path(name).name in f"{error}" else f"{name}: {error}")
    if failures:
        print(f"{len(failures)} of {len(jobs)} inputs failed:", *failures, sep="\n  ", file=sys.stderr)
        raise typer.Exit(1 if len(failures) < len(jobs) else 2)


def print_result(name: Path | str, capture: "Capture", written: list[Path], notes: list[str]) -> None:
    count, frames = len(capture.people), len(capture.views[0].frames)
    print(f"{name}: {count} {'person' if count == 1 else 'people'} in {frames} frame{'s' * (frames != 1)}")
    for view in capture.views:
        if view.used and "error_px" in view.quality:
            name, figures = Path(view.source).name, view.quality
            print(
                f"  {name}: {view.clock_offset:+.3f} s (confidence {figures['sync_confidence']:.2f}), "
                f"error {figures['error_px']:.1f} px, {figures['error_mm']:.0f} mm"
            )
    for note in notes:
        print(f"  {note}")
    files = ", ".join(path.name for path in written)
    print(f"  Wrote {files} in {written[0].parent}" if written else "  Nothing to write.")
