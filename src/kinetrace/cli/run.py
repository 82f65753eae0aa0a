"""`kinetrace run`, `kinetrace fuse` and `kinetrace demo`."""

import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinetrace.cli.animation_options import CharacterOption, InPlaceOption, RootBoneOption
from kinetrace.cli.options import (
    CAPTURE_OPTIONS,
    DEFAULT_FORMATS,
    ClusterOption,
    FormatsOption,
    OutputOption,
    WorkersOption,
    given_options,
    with_capture_options,
)
from kinetrace.cli.printing import group_notes, print_result
from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import translate_to_flags
from kinetrace.pipeline.options import SINGLE_VIEW_OPTIONS

if TYPE_CHECKING:
    from kinetrace.batch.outcome import Outcome


_DEMO_EXTRA_FORMATS = "trc,mot,bvh,glb"


@with_capture_options()
def run(
    context: typer.Context,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Videos, photos, keypoint or motion files, or folders.")
    ],
    output: OutputOption = Path("out"),
    export: FormatsOption = DEFAULT_FORMATS,
    *,
    character: CharacterOption = None,
    root_bone: RootBoneOption = False,
    in_place: InPlaceOption = False,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    **options: Any,
) -> None:
    """Find the people in each input, and write their motion and joint angles."""
    # The work on each input is done by `process_input` in pipeline/single_view.py. The batch runner only finds the
    # inputs and calls it, with checkpoints, locks and worker processes around it.
    options = given_options(context, options) | {"character": character, "root_bone": root_bone, "in_place": in_place}
    _run_batch(inputs, output, export=export, workers=workers, cluster=cluster, **options)


@with_capture_options([name for name in CAPTURE_OPTIONS if name not in SINGLE_VIEW_OPTIONS])
def fuse(
    context: typer.Context,
    views: Annotated[
        list[Path],
        typer.Argument(metavar="VIEW...", help="A video or keypoint file from each camera, or folders of trials."),
    ],
    output: OutputOption = Path("out"),
    export: FormatsOption = DEFAULT_FORMATS,
    *,
    character: CharacterOption = None,
    root_bone: RootBoneOption = False,
    in_place: InPlaceOption = False,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    **options: Any,
) -> None:
    """Make one 3D capture from several cameras, which need not be synchronised or calibrated."""
    # The work on each trial is done by `fuse_views` in pipeline/multi_view.py.
    options = given_options(context, options) | {"character": character, "root_bone": root_bone, "in_place": in_place}
    _run_batch(views, output, fuse=True, export=export, workers=workers, cluster=cluster, **options)


def demo(output: OutputOption = Path("out/demo")) -> None:
    """Download a real sample clip, and run it from start to finish."""
    from kinetrace.batch import runner
    from kinetrace.models.catalog import SAMPLE_VIDEO
    from kinetrace.models.store import fetch

    with progress_bar("Sample") as progress:
        (clip,) = fetch([SAMPLE_VIDEO], progress)
    print(f"Sample: {SAMPLE_VIDEO.credit}")
    with progress_bar(clip.name) as progress:
        (outcome,) = runner.run(clip, output, export=f"csv,report,overlay,{_DEMO_EXTRA_FORMATS}", progress=progress)
    # Nobody asked for these formats, so their notes get one line in all.
    general_notes, notes_by_file = group_notes(outcome.notes, outcome.files)
    print_result(outcome.name, outcome.overview, [output / name for name in outcome.files], general_notes)
    if notes_by_file:
        print(
            "  Some values in the OpenSim and animation files could not be measured. "
            f"`kinetrace export {output} --to {_DEMO_EXTRA_FORMATS}` lists them."
        )


def _run_batch(inputs: list[Path], output: Path, **arguments: Any) -> None:
    """Prints each outcome as it comes. Of several inputs, those that fail are listed at the end."""
    from kinetrace.batch import workers

    is_local_batch = arguments["cluster"] is None and (len(inputs) > 1 or os.path.isdir(inputs[0]))  # noqa: PTH112
    with workers.start_early() if is_local_batch and not arguments.get("fuse") else nullcontext():
        from kinetrace.batch import runner, summary

        with progress_bar(inputs[0].name if len(inputs) == 1 else f"{len(inputs)} inputs") as progress:
            finished = partial(_print_outcome, output)
            outcomes = runner.run(inputs, output, progress=progress, finished=finished, **arguments)
    if unchanged := sum(outcome.status == "unchanged" for outcome in outcomes):
        print(f"Skipped {unchanged} of {len(outcomes)} inputs, which have not changed since the last run.")
    if not _is_only_input(outcomes[0], output):
        print(f"Wrote {' and '.join(summary.SUMMARY_FILES)} in {output}")
    if failures := [translate_to_flags(outcome.error) for outcome in outcomes if outcome.error]:
        print(f"{len(failures)} of {len(outcomes)} inputs failed:", *failures, sep="\n  ", file=sys.stderr)
        raise typer.Exit(1 if len(failures) < len(outcomes) else 2)


def _print_outcome(output: Path, outcome: "Outcome") -> None:
    if outcome.status == "done":
        files = [outcome.folder / name for name in outcome.files]
        print_result(outcome.name, outcome.overview, files, outcome.notes, with_hint=_is_only_input(outcome, output))


def _is_only_input(outcome: "Outcome", output: Path) -> bool:
    """In a batch, each input has a subfolder of the output."""
    return outcome.folder.absolute() == output.absolute()
