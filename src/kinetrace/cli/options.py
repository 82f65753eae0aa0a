"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, cast

import typer

from kinetrace.core import options as core

FORMATS_HELP = "With commas: csv, report, overlay, trc, mot, c3d, bvh, glb, mesh, coco, openpose."
DEFAULT_FORMATS = ",".join(core.DEFAULT_EXPORTS)

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")]
Quality = Annotated[core.Quality, typer.Option(case_sensitive=False, help="Speed against accuracy.")]
People = Annotated[str, typer.Option(metavar="all|N|tallest", help="Everyone, the N most prominent, or the tallest.")]
Height = Annotated[float | None, typer.Option(metavar="METRES", help="How tall person 1 is.")]
Fps = Annotated[
    float | None, typer.Option(metavar="RATE", help="The true capture rate: for slow motion, or a folder of frames.")
]
Start = Annotated[float | None, typer.Option(metavar="SECONDS", help="Where to begin, as a player shows it.")]
End = Annotated[float | None, typer.Option(metavar="SECONDS", help="Where to stop.")]
Calibration = Annotated[Path | None, typer.Option(metavar="FILE", help="Ours, or another program's.")]
Lifter = Annotated[Path | None, typer.Option(metavar="FILE", help="A lifter from `kinetrace train lifter`.")]
Formats = Annotated[str, typer.Option(metavar="LIST", help=FORMATS_HELP)]


def chosen_people(text: str) -> core.People:
    return cast(core.People, int(text) if text.isdecimal() else text.lower())
