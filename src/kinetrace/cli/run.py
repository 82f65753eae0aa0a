"""`kinetrace run` and `kinetrace demo`."""

from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli import options as shared
from kinetrace.cli.jobs import work_through
from kinetrace.cli.progress import progress_bar
from kinetrace.core.options import DEFAULT_QUALITY


def run(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Videos, photos, keypoint or motion files, or folders.")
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
    """Find the people in each input, and write their motion and joint angles."""
    work_through(inputs, locals())


def demo(output: shared.Output = Path("out/demo")) -> None:
    """Run a real sample clip from start to finish."""
    from kinetrace.models.catalog import SAMPLE_VIDEO
    from kinetrace.models.store import fetch

    with progress_bar("Sample") as progress:
        (clip,) = fetch([SAMPLE_VIDEO], progress)
    print(f"Sample: {SAMPLE_VIDEO.credit}")
    run([clip], output, export="csv,report,overlay,trc,mot,bvh,glb")
