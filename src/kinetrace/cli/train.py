"""`kinetrace train`."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer

from kinetrace.cli.progress import progress_bar
from kinetrace.core.errors import KinetraceError
from kinetrace.train.recipe import Recipe

app = typer.Typer(help="Train a network.", no_args_is_help=True)


@app.command()
def lifter(
    data: Annotated[Path, typer.Argument(help="A folder of motion capture, laid out as in docs/lifter.md.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("lifter.onnx"),
    blocks: Annotated[int, typer.Option(help="2, 3 or 4 see 27, 81 or 243 frames.")] = Recipe.blocks,
    channels: int = Recipe.channels,
    steps: int = Recipe.steps,
    batch: int = Recipe.batch,
    seed: int = Recipe.seed,
) -> None:
    """Train the 2D-to-3D network. The defaults made the shipped one; the same command resumes."""
    recipe = Recipe(blocks=blocks, channels=channels, steps=steps, batch=batch, seed=seed)
    if not all(map(importlib.util.find_spec, ("torch", "onnx", "onnxscript"))):
        raise KinetraceError('training needs the `train` extra. In the checkout, run: pip install ".[train]"')
    from kinetrace.train.lifter import train_lifter

    with progress_bar(output.name) as progress:
        error = train_lifter(data, output, recipe, progress)
    print(f"Wrote {output}: MPJPE {1000 * error:.1f} mm on simulated views of the val split, with faults.")
