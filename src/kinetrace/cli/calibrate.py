"""`kinetrace calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli.progress import progress_bar

_BOARD_HELP = (
    "charuco:4x5:0.054 or checker:8x5:0.06: columns and rows of squares, and a square's side in metres. "
    "With none, a person who moves is used."
)


def calibrate(
    videos: Annotated[
        list[Path], typer.Argument(metavar="VIDEO...", help="One a camera, or their folder. One alone gives its lens.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The TOML to write.")] = Path(
        "calibration.toml"
    ),
    board: Annotated[str | None, typer.Option(metavar="SPEC", help=_BOARD_HELP)] = None,
    height: Annotated[float | None, typer.Option(metavar="METRES", help="With no board, how tall person 1 is.")] = None,
    fps: Annotated[float | None, typer.Option(metavar="RATE", help="The true capture rate.")] = None,
) -> None:
    """Find each camera's lens and place, from a board or from the person alone."""
    from kinetrace.formats.calibration import require_replaceable
    from kinetrace.pipeline import calibrate as pipeline_calibrate

    require_replaceable(output)
    with progress_bar("Calibrating") as progress:
        result = pipeline_calibrate.calibrate(videos, board, height, fps, progress)
    result.save(output)
    width = max(map(len, result.cameras))
    for (name, camera), px, mm in zip(result.cameras.items(), result.errors_px, result.errors_mm, strict=True):
        print(f"{name:{width}}  error {px:.2f} px, {mm:.1f} mm  focal length {camera.matrix[0, 0]:.0f} px")
    for note in result.notes:
        print(f"  {note}")
    print(f"  Wrote {output}")
