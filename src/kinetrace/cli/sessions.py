"""`kinetrace gait` and `kinetrace compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import kinetrace
from kinetrace.cli.options import OutputOption, with_capture_options
from kinetrace.cli.printing import print_result
from kinetrace.cli.progress import progress_bar
from kinetrace.core.text import plural

_TRIAL_OPTIONS = ("height", "fps", "cutoff", "quality")
_PRINTED_GAIT = ("speed_m_s", "cadence_per_min", "left_stance_pct", "right_stance_pct", "double_support_pct")
_SESSION_HELP = "A video, a motion file or a result folder; or a folder of those, which are pooled."
PersonOption = Annotated[
    int | None, typer.Option(metavar="ID", help="The person in every trial. By default, the most prominent.")
]


@with_capture_options((*_TRIAL_OPTIONS, "standing"))
def gait(
    trials: Annotated[
        list[Path], typer.Argument(metavar="TRIAL...", help="Videos, motion files, result folders, or folders of them.")
    ],
    output: OutputOption = Path("out/gait"),
    person: PersonOption = None,
    **options: Any,
) -> None:
    """Pool one person's walks into gait curves, with stance, swing and double support."""
    from kinetrace.formats import exports
    from kinetrace.report.formatting import format_magnitude, format_quantity, format_quantity_label

    exports.require_writable(output)
    with progress_bar("Gait") as progress:
        report = kinetrace.analyse_gait(trials, person=person, progress=progress, **options)
        files, notes = report.export(output, progress)
    analysis = report.analysis
    counts = " and ".join(f"{count} {side}" for side, count in analysis.cycle_counts.items())
    lines = [f"{counts} complete cycles, from {plural(analysis.trial_count, 'trial')}"]
    lines += [
        f"{format_quantity_label(name)} {format_quantity(mean.value, name)} ±{format_magnitude(mean.sd, name)}"
        for name in _PRINTED_GAIT
        if (mean := analysis.parameters.get(name))
    ]
    print_result("Gait", lines, files, [*report.notes, *notes])
    print(f"  Open {output / 'gait.html'} to see the result.")


@with_capture_options(_TRIAL_OPTIONS)
def compare(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help=_SESSION_HELP)],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The same, of the later session.")],
    output: OutputOption = Path("out/changes"),
    person: PersonOption = None,
    **options: Any,
) -> None:
    """Compare two recordings of one person, and mark the changes that exceed the error."""
    from kinetrace.formats import exports
    from kinetrace.report.formatting import format_magnitude, format_quantity, format_quantity_label

    exports.require_writable(output)
    with progress_bar("Compare") as progress:
        report = kinetrace.compare(before, after, person=person, progress=progress, **options)
        files, notes = report.export(output, progress)
    marked = [change for change in report.changes if change.exceeds_error]
    lines = [f"{len(marked) or 'none'} of {len(report.changes)} measures changed by more than the error"]
    lines += [
        f"{format_quantity_label(change.name)}: {format_quantity(change.before.value, change.name)} to "
        f"{format_quantity(change.after.value, change.name)} (error ±{format_magnitude(change.margin, change.name)})"
        for change in marked
    ]
    print_result("Compared", lines, files, [*report.notes, *notes])
    print(f"  Open {output / 'changes.html'} to see the result.")
