"""`kinetrace eval imu`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli.json_option import AsJson
from kinetrace.cli.progress import progress_bar
from kinetrace.cli.tables import tabulated


def imu(
    dataset: Annotated[Path, typer.Argument(metavar="SET", help="The folder of CMU's motion, or of TotalCapture.")],
    cameras: Annotated[
        list[int] | None, typer.Option(metavar="N", help="A size of rig; may be repeated.  [default: 4, 2 and 1]")
    ] = None,
    split: Annotated[str, typer.Option(metavar="train|val|test", help="The part of CMU's clips.")] = "test",
    takes: Annotated[int | None, typer.Option(metavar="N", help="Only the first so many.")] = None,
    every: Annotated[int, typer.Option(metavar="N", help="Score one frame in so many.")] = 16,
    seed: Annotated[int, typer.Option(metavar="N", help="Of what is simulated.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """Cameras with IMUs: GeoFuse++'s ablation, our default, and a sweep of both weights."""
    from kinetrace.evaluate.imu_ablation import run_ablation

    with progress_bar(dataset.name) as progress:
        found = run_ablation(
            dataset, cameras=cameras, split=split, takes=takes, every=every, seed=seed, progress=progress
        )
    if as_json:
        print(json.dumps(asdict(found)))
        return
    for count, tables in found.tables.items():
        print(f"{count} camera{'s' * (count > 1)}")
        for title, table in tables.items():
            print(*tabulated(title, table, list(next(iter(table.values())))), sep="\n")
        print()
    print(*found.notes, sep="\n")
