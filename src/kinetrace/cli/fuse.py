"""`kinetrace fuse`."""

from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli import options as shared
from kinetrace.cli.jobs import work_through
from kinetrace.core.options import DEFAULT_QUALITY


def fuse(
    views: Annotated[
        list[Path], typer.Argument(metavar="VIEW...", help="Each camera's video or keypoints; or folders of trials.")
    ],
    output: shared.Output = Path("out"),
    quality: shared.Quality = DEFAULT_QUALITY,
    people: shared.People = "all",
    height: shared.Height = None,
    mass: shared.Mass = None,
    fps: shared.Fps = None,
    start: shared.Start = None,
    end: shared.End = None,
    calibration: shared.Calibration = None,
    lifter: shared.Lifter = None,
    model: shared.Model = None,
    detector: shared.Detector = None,
    device: shared.Device = "cpu",
    decoder: shared.Decoder = None,
    flip_test: shared.FlipTest = None,
    colour_order: shared.ColourOrder = None,
    imu: shared.Imu = None,
    fusion: shared.Fusion = "auto",
    export: shared.Formats = shared.DEFAULT_FORMATS,
    part: shared.Part = None,
    workers: shared.Workers = None,
    cluster: shared.Cluster = None,
) -> None:
    """Make one 3D capture from several cameras, which need be neither in step nor calibrated."""
    work_through(views, locals(), fuse=True)
