"""`kinetrace export`, `kinetrace edit` and `kinetrace merge`, which work on a finished capture."""

from pathlib import Path
from typing import Annotated, Any

import typer

import kinetrace
from kinetrace.cli.animation_options import CharacterOption, InPlaceOption, RootBoneOption
from kinetrace.cli.options import DEFAULT_FORMATS, FormatsOption, output_folder_option, with_capture_options
from kinetrace.cli.printing import print_capture
from kinetrace.cli.progress import progress_bar


@with_capture_options(("cutoff", "standing", "angles"))
def export(
    source: Annotated[Path, typer.Argument(metavar="CAPTURE", help="A capture.npz or its folder, or a motion file.")],
    to: FormatsOption,
    output: Annotated[
        Path | None, output_folder_option("The folder for the files. By default the capture's, or out/<stem>.")
    ] = None,
    person: Annotated[int | None, typer.Option(metavar="ID", help="Export only this person.")] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="FPS", help="Resample an animation to this frame rate, such as 24.")
    ] = None,
    centimetres: Annotated[
        bool, typer.Option("--centimetres", help="Write BVH in centimetres instead of metres.")
    ] = False,
    character: CharacterOption = None,
    root_bone: RootBoneOption = False,
    in_place: InPlaceOption = False,
    **options: Any,
) -> None:
    """Write more formats from a capture, without tracking the video again."""
    options |= {"character": character, "root_bone": root_bone, "in_place": in_place}
    with progress_bar(source.name) as progress:
        capture, files, notes = kinetrace.export(
            source, to, output, person=person, rate=rate, centimetres=centimetres, progress=progress, **options
        )
    print_capture(source, capture, files, notes)


@with_capture_options(("lifter",))
def edit(
    source: Annotated[Path, typer.Argument(metavar="CAPTURE", help="A capture.npz or its folder.")],
    tables: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[TABLE]...", help="An edited keypoints2d.csv. By default the one beside the capture."),
    ] = None,
    output: Annotated[
        Path | None, output_folder_option("The folder for the results. By default a new `edited` beside the capture.")
    ] = None,
    export: FormatsOption = DEFAULT_FORMATS,
    **options: Any,
) -> None:
    """Correct a capture from its edited keypoints2d.csv, without tracking the video again."""
    with progress_bar(source.name) as progress:
        capture, files, notes = kinetrace.edit(
            source, tables or (), output, export=export, progress=progress, **options
        )
    print_capture(source, capture, files, notes)


def merge(
    source: Annotated[Path, typer.Argument(metavar="CAPTURE", help="A capture.npz or its folder.")],
    ids: Annotated[list[int], typer.Argument(metavar="ID...", help="Two or more IDs that are the same person.")],
    output: Annotated[
        Path | None, output_folder_option("The folder for the results. By default a new `merged` beside the capture.")
    ] = None,
    export: FormatsOption = DEFAULT_FORMATS,
) -> None:
    """Merge several IDs into one person, without tracking the video again."""
    from kinetrace.formats import exports
    from kinetrace.formats.capture import capture_npz
    from kinetrace.pipeline.result import load, next_subfolder, write_locked

    folder = output or next_subfolder((capture_npz.find(source) or source).parent, "merged")
    formats = exports.parse_formats(export)
    with progress_bar(source.name) as progress:
        capture = load(source).merged(*ids)
        files, notes = write_locked(capture, folder, formats, progress)
    print_capture(source, capture, files, [*capture.notes, *notes])
