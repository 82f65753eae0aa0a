"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinetrace.core import options
from kinetrace.core import options as core
from kinetrace.formats.writers import WRITERS

if TYPE_CHECKING:
    from kinetrace.pipeline.options import CaptureOptions


FORMATS_HELP = f"With commas: {', '.join(WRITERS)}."
DEFAULT_FORMATS = ",".join(core.DEFAULT_EXPORTS)

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")]
Quality = Annotated[core.Quality, typer.Option(case_sensitive=False, help="Speed against accuracy.")]
People = Annotated[str, typer.Option(metavar="all|N|tallest", help="Everyone, the N most prominent, or the tallest.")]
Height = Annotated[float | None, typer.Option(metavar="METRES", help="How tall person 1 is.")]
Mass = Annotated[float | None, typer.Option(metavar="KG", help="Of person 1, for scaling an OpenSim model.")]
Fps = Annotated[
    float | None, typer.Option(metavar="RATE", help="The true capture rate: for slow motion, or a folder of frames.")
]
Start = Annotated[float | None, typer.Option(metavar="SECONDS", help="Where to begin, as a player shows it.")]
End = Annotated[float | None, typer.Option(metavar="SECONDS", help="Where to stop.")]
Calibration = Annotated[Path | None, typer.Option(metavar="FILE", help="Ours, or another program's.")]
Lifter = Annotated[Path | None, typer.Option(metavar="FILE", help="A lifter from `kinetrace train lifter`.")]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="A pose network: ONNX file, hub name or short name.")]
Detector = Annotated[str | None, typer.Option(metavar="NAME", help="A person detector, named likewise; or none.")]
Device = Annotated[core.Device, typer.Option(case_sensitive=False, help="Where the networks run.")]
Decoder = Annotated[options.Decoder | None, typer.Option(case_sensitive=False, help="How a --model's maps are read.")]
FlipTest = Annotated[bool | None, typer.Option(help="Also read each crop mirrored. On at --quality best.")]
ColourOrder = Annotated[options.ColourOrder | None, typer.Option(case_sensitive=False, help="What a --model expects.")]
Imu = Annotated[Path | None, typer.Option(metavar="PATH", help="A file or folder of body-worn sensors' readings.")]
Fusion = Annotated[
    core.Fusion,
    typer.Option(case_sensitive=False, metavar="NAME", help="auto, or a heatmap method such as orn+,orpsm+."),
]
Part = Annotated[float | None, typer.Option(metavar="SECONDS", help="Of video between checkpoints; else about 50.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Processes that share the work; else one a core.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, its scheduler file, or local to start one.")
]
Formats = Annotated[str, typer.Option(metavar="LIST", help=FORMATS_HELP)]


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options of a run, from among a command's arguments."""
    from kinetrace.pipeline.options import CaptureKeywords

    options = {name: value for name, value in arguments.items() if name in CaptureKeywords.__annotations__}
    if people := options.get("people"):
        options["people"] = int(people) if people.isdecimal() else people.lower()
    return options


def checked(arguments: dict[str, Any]) -> "CaptureOptions":
    from kinetrace.pipeline.options import CaptureOptions

    return CaptureOptions(**given(arguments))
