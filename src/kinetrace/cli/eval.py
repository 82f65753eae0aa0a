"""`kinetrace eval`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinetrace.cli import ablation, options
from kinetrace.cli.json_option import AsJson
from kinetrace.cli.progress import progress_bar
from kinetrace.cli.tables import number, tabulated
from kinetrace.core.options import DEFAULT_QUALITY

if TYPE_CHECKING:
    from kinetrace.evaluate.result import Evaluation


app = typer.Typer(help="Measure a model or saved results on a data set.", no_args_is_help=True)

_SETS_2D = "coco, crowdpose, mpii, lsp, flic, aic, posetrack, penn, jhmdb or mot"
_SETS_3D = "cmu, h36m, 3dhp, mupots, 3dpw, panoptic, humaneva or parkour"

Dataset = Annotated[Path, typer.Argument(metavar="SET", help="The data set's folder.")]
Results = Annotated[Path | None, typer.Argument(metavar="[RESULTS]", help="Saved results, in place of a model.")]


@app.command("2d")
def in_2d(
    dataset: Dataset,
    results: Results = None,
    name: Annotated[
        str | None, typer.Option("--set", metavar="NAME", help=f"If its files do not tell: {_SETS_2D}.")
    ] = None,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="If not the one that is published on.")] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="The pictures, if they are elsewhere.")] = None,
    true_boxes: Annotated[bool, typer.Option("--true-boxes", help="Read a pose in each labelled box.")] = False,
    quality: options.Quality = DEFAULT_QUALITY,
    model: options.Model = None,
    detector: options.Detector = None,
    device: options.Device = "cpu",
    decoder: options.Decoder = None,
    flip_test: options.FlipTest = None,
    colour_order: options.ColourOrder = None,
    as_json: AsJson = False,
) -> None:
    """Keypoints, boxes and identities: AP, PCK, PCKh, PCP, MOTA and more."""
    given = _for_library(locals())
    from kinetrace.evaluate.runner2d import evaluate_2d

    with progress_bar(dataset.name) as progress:
        evaluation = evaluate_2d(**given, progress=progress)
    show(evaluation, as_json)


@app.command("3d")
def in_3d(
    dataset: Dataset,
    results: Results = None,
    name: Annotated[
        str | None, typer.Option("--set", metavar="NAME", help=f"If its files do not tell: {_SETS_3D}.")
    ] = None,
    split: Annotated[str, typer.Option(metavar="train|val|test", help="The part of the set.")] = "test",
    lifter: options.Lifter = None,
    detections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="2D to lift, in place of the true 2D.")
    ] = None,
    noise: Annotated[float, typer.Option(metavar="PX", help="Seeded noise to add to the 2D.")] = 0.0,
    flip: Annotated[bool, typer.Option(help="Average the lifter's result with that of the mirror image.")] = True,
    videos: Annotated[bool, typer.Option("--videos", help="Run the whole product on the set's videos.")] = False,
    vertices: Annotated[Path | None, typer.Option(metavar="FILE", help="The results' meshes, for MPVE.")] = None,
    true_vertices: Annotated[Path | None, typer.Option(metavar="FILE", help="The true meshes.")] = None,
    quality: options.Quality = DEFAULT_QUALITY,
    model: options.Model = None,
    detector: options.Detector = None,
    device: options.Device = "cpu",
    decoder: options.Decoder = None,
    flip_test: options.FlipTest = None,
    colour_order: options.ColourOrder = None,
    as_json: AsJson = False,
) -> None:
    """Joints in 3D: MPJPE, PA-MPJPE, 3DPCK, angles and more."""
    given = _for_library(locals())
    from kinetrace.evaluate.runner3d import evaluate_3d

    with progress_bar(dataset.name) as progress:
        evaluation = evaluate_3d(**given, progress=progress)
    show(evaluation, as_json)


app.command("imu")(ablation.imu)


def _for_library(arguments: dict) -> dict:
    return {name: value for name, value in arguments.items() if name != "as_json"}


def show(evaluation: "Evaluation", as_json: bool) -> None:
    print(json.dumps(evaluation.as_dict()) if as_json else "\n".join(_in_words(evaluation)))


def _in_words(evaluation: "Evaluation") -> Iterator[str]:
    size = ", ".join(f"{things}: {count:,}" for things, count in evaluation.size.items())
    yield f"{evaluation.dataset}, {evaluation.split} ({size}): {evaluation.measured}"
    yield f"Joints ({len(evaluation.joints)}): {', '.join(evaluation.joints) or 'none'}"
    yield f"Help from ground truth here: {' '.join(evaluation.ground_truth) or 'none'}"
    yield ""
    width = max(map(len, evaluation.metrics), default=0)
    for metric, value in evaluation.metrics.items():
        yield f"{metric:{width}} {number(value):>7}  {evaluation.methods.get(metric, '')}".rstrip()
    tables = {"joint": evaluation.per_joint, "action": evaluation.per_action, "subset": evaluation.subsets}
    for title, table in tables.items():
        yield from tabulated(title, table, list(evaluation.metrics))
    yield from [""] * bool(evaluation.notes)
    yield from evaluation.notes
