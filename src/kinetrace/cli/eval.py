"""`kinetrace eval 2d`, `3d` and `imu`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import kinetrace
from kinetrace.cli.options import NETWORK_OPTIONS, JsonOption, with_capture_options
from kinetrace.cli.progress import progress_bar
from kinetrace.core.text import plural

if TYPE_CHECKING:
    from kinetrace.evaluate.result import Evaluation, MetricTable


app = typer.Typer(help="Evaluate a model or saved results on a dataset.", no_args_is_help=True)

_SET_HELP = "Which dataset it is, if its files do not show that: {}."
_SETS_2D = "coco, crowdpose, mpii, lsp, flic, aic, posetrack, penn, jhmdb, mot, or one of `eval 3d`"
_SETS_3D = "cmu, h36m, 3dhp, mupots, 3dpw, panoptic, humaneva, totalcapture or parkour"
_MAX_TABLE_WIDTH = 120  # characters

_DatasetArgument = Annotated[Path, typer.Argument(metavar="SET", help="The dataset's folder.")]
_ResultsArgument = Annotated[
    Path | None, typer.Argument(metavar="[RESULTS]", help="Saved results to evaluate, instead of running a model.")
]


@app.command("2d")
@with_capture_options(("method", *NETWORK_OPTIONS))
def eval_2d(
    dataset: _DatasetArgument,
    results: _ResultsArgument = None,
    name: Annotated[str | None, typer.Option("--set", metavar="NAME", help=_SET_HELP.format(_SETS_2D))] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="The split. By default the one that papers report on.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of images, if it is not in the dataset's.")
    ] = None,
    true_boxes: Annotated[
        bool, typer.Option("--true-boxes", help="Estimate a pose in each ground-truth bounding box.")
    ] = False,
    *,
    as_json: JsonOption = False,
    **networks: Any,
) -> None:
    """Evaluate keypoints, bounding boxes and identities: AP, PCK, PCKh, PCP, MOTA and more."""
    with progress_bar(dataset.name) as progress:
        evaluation = kinetrace.evaluate_2d(
            dataset,
            results,
            name=name,
            split=split,
            images=images,
            true_boxes=true_boxes,
            progress=progress,
            **networks,
        )
    _print_evaluation(evaluation, as_json)


@app.command("3d")
@with_capture_options(("method", "lifter", *NETWORK_OPTIONS))
def eval_3d(
    dataset: _DatasetArgument,
    results: _ResultsArgument = None,
    name: Annotated[str | None, typer.Option("--set", metavar="NAME", help=_SET_HELP.format(_SETS_3D))] = None,
    split: Annotated[str, typer.Option(metavar="train|val|test", help="The split of the dataset.")] = "test",
    detections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="2D keypoints to lift, instead of the ground-truth ones.")
    ] = None,
    noise: Annotated[float, typer.Option(metavar="PX", help="Seeded noise to add to the 2D keypoints.")] = 0.0,
    flip: Annotated[bool, typer.Option(help="Average the lifter's result with that for the mirror image.")] = True,
    videos: Annotated[bool, typer.Option("--videos", help="Run the whole pipeline on the dataset's videos.")] = False,
    vertices: Annotated[Path | None, typer.Option(metavar="FILE", help="The predicted meshes, for MPVE.")] = None,
    true_vertices: Annotated[Path | None, typer.Option(metavar="FILE", help="The ground-truth meshes.")] = None,
    *,
    as_json: JsonOption = False,
    **networks: Any,
) -> None:
    """Evaluate joints in 3D: MPJPE, PA-MPJPE, 3DPCK, angles and more."""
    with progress_bar(dataset.name) as progress:
        evaluation = kinetrace.evaluate_3d(
            dataset,
            results,
            name=name,
            split=split,
            detections=detections,
            noise=noise,
            flip=flip,
            videos=videos,
            vertices=vertices,
            true_vertices=true_vertices,
            progress=progress,
            **networks,
        )
    _print_evaluation(evaluation, as_json)


@app.command("imu")
@with_capture_options(("method", *NETWORK_OPTIONS))
def eval_imu(
    dataset: Annotated[Path, typer.Argument(metavar="SET", help="The folder of CMU's motion, or of TotalCapture.")],
    cameras: Annotated[
        list[int] | None, typer.Option(metavar="N", help="A number of cameras; may be repeated.  [default: 4, 2 and 1]")
    ] = None,
    split: Annotated[str, typer.Option(metavar="train|val|test", help="The split of CMU's clips.")] = "test",
    takes: Annotated[int | None, typer.Option(metavar="N", help="Use only the first N sequences.")] = None,
    every: Annotated[int, typer.Option(metavar="N", help="Evaluate one frame in N.")] = 16,
    seed: Annotated[int, typer.Option(metavar="N", help="The random seed of the simulation.")] = 1000,
    *,
    as_json: JsonOption = False,
    **networks: Any,
) -> None:
    """Evaluate cameras with IMUs: GeoFuse++'s ablation, our default method, and a sweep of both weights."""
    from kinetrace.evaluate.imu_ablation import run_ablation

    with progress_bar(dataset.name) as progress:
        ablation = run_ablation(
            dataset, cameras=cameras, split=split, takes=takes, every=every, seed=seed, progress=progress, **networks
        )
    if as_json:
        print(json.dumps(asdict(ablation)))
        return
    for count, tables in ablation.tables.items():
        print(plural(count, "camera"))
        for title, table in tables.items():
            print(*_format_table(title, table, list(next(iter(table.values())))), sep="\n")
        print()
    print(*_format_costs(ablation.networks, ablation.frames_per_second), *ablation.notes, sep="\n")


def _print_evaluation(evaluation: "Evaluation", as_json: bool) -> None:
    print(json.dumps(evaluation.as_dict()) if as_json else "\n".join(_format_evaluation(evaluation)))


def _format_evaluation(evaluation: "Evaluation") -> Iterator[str]:
    size = ", ".join(f"{unit}: {count:,}" for unit, count in evaluation.size.items())
    yield f"{evaluation.dataset}, {evaluation.split} ({size}): {evaluation.measured}"
    yield f"Joints ({len(evaluation.joints)}): {', '.join(evaluation.joints) or 'none'}"
    yield f"Ground truth used in the predictions: {' '.join(evaluation.ground_truth) or 'none'}"
    yield ""
    width = max(map(len, evaluation.metrics), default=0)
    for metric, value in evaluation.metrics.items():
        yield f"{metric:{width}} {_format_number(value):>7}  {evaluation.methods.get(metric, '')}".rstrip()
    tables = {"joint": evaluation.per_joint, "action": evaluation.per_action, "subset": evaluation.subsets}
    for title, table in tables.items():
        yield from _format_table(title, table, list(evaluation.metrics))
    yield from _format_costs(evaluation.networks, evaluation.frames_per_second)
    if evaluation.notes:
        yield from ("", *evaluation.notes)


def _format_costs(networks: "MetricTable", frames_per_second: float | None) -> Iterator[str]:
    yield from _format_table("network", networks, ["parameters", "mflops"])
    if frames_per_second is not None:
        yield f"{frames_per_second:,.1f} frames/s on this machine"


def _format_table(title: str, table: "MetricTable", metrics: list[str]) -> Iterator[str]:
    """The table's lines. One that is too wide is split into blocks of columns, each of which repeats the row names."""
    name_width = max(map(len, [title, *table]))
    names = [name.ljust(name_width) for name in (title, *table)]
    blocks: list[list[str]] = []
    for metric in (metric for metric in metrics if any(metric in row for row in table.values())):
        cells = [metric, *(_format_number(row[metric]) if metric in row else "" for row in table.values())]
        width = max(map(len, cells)) + 2
        if not blocks or len(blocks[-1][0]) + width > _MAX_TABLE_WIDTH:
            blocks.append(names)
        blocks[-1] = [line + cell.rjust(width) for line, cell in zip(blocks[-1], cells, strict=True)]
    for block in blocks:
        yield from map(str.rstrip, ["", *block])


def _format_number(value: float) -> str:
    return f"{value:d}" if isinstance(value, int) else f"{value:.1f}"
