"""`kinetrace calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import kinetrace
from kinetrace.cli.progress import progress_bar

_VIDEOS_HELP = "A video from each camera, or their folder. A single video gives only the intrinsics."
_BOARD_HELP = (
    "The calibration board, such as charuco:4x5:0.054 or checker:8x5:0.06: columns and rows of squares, and a "
    "square's side in metres. Without a board, the cameras are calibrated from a moving person."
)
_DEFAULT_OUTPUT = Path("calibration.toml")


def calibrate(
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", help=_VIDEOS_HELP)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The TOML file to write.")
    ] = _DEFAULT_OUTPUT,
    board: Annotated[str | None, typer.Option(metavar="SPEC", help=_BOARD_HELP)] = None,
    height: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="The height of person 1, which sets the scale without a board."),
    ] = None,
    fps: Annotated[float | None, typer.Option(metavar="RATE", help="The true capture rate.")] = None,
) -> None:
    """Find each camera's intrinsics and extrinsics, from a board or from a moving person."""
    from kinetrace.formats.calibration import require_replaceable

    require_replaceable(output)
    with progress_bar("Calibrating") as progress:
        result = kinetrace.calibrate(videos, board, height, fps, progress)
    result.save(output)
    width = max(map(len, result.cameras))
    for (name, camera), px, mm in zip(result.cameras.items(), result.errors_px, result.errors_mm, strict=True):
        print(f"{name:{width}}  reprojection error {px:.2f} px, {mm:.1f} mm  focal length {camera.matrix[0, 0]:.0f} px")
    for note in result.notes:
        print(f"  {note}")
    print(f"  Wrote {output}")
