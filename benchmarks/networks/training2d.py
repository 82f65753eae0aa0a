"""The accuracy of 2D models trained on LSP. The models are only for measurement, and stay in the build folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import kinetrace
from benchmarks.peers.environments import WORK
from kinetrace.core.options import Device
from kinetrace.train.pose2d.recipe import Recipe, Sources, named

MODELS = WORK / "pose2d"
# Changes to the default recipe.
VARIANTS: dict[str, dict] = {
    **{target: {"target": target} for target in ("gaussian", "laplace", "offsets", "coordinates", "integral", "simcc")},
    "gaussian, squared error": {"squared_error": True},
    "laplace, squared error": {"target": "laplace", "squared_error": True},
    "gaussian, no skips": {"skips": False},
    "gaussian, no skips, squared error": {"skips": False, "squared_error": True},
}


def lsp(data: Path) -> Iterator[str]:
    """Trains the default recipe for 30 minutes on images 1 to 1000, if needed, and reports PCK@0.2 on 1001 to 1500."""
    from kinetrace.train.pose2d.training import train_pose2d

    folder, model, recipe = data / "images2d" / "lsp", MODELS / "simplebaseline.onnx", named()
    if not model.exists():
        history = train_pose2d(
            folder, model, replace(recipe, schedule=replace(recipe.schedule, steps=None, minutes=30))
        )
        yield f"{history.steps} steps, {history.waited / history.seconds:.1%} of the time waiting for data"
    for label, options in (
        ("boxes around the labels", {"true_boxes": True}),
        ("the same, with a flip test", {"true_boxes": True, "quality": "best"}),
        ("YOLOX-nano's boxes", {"detector": data / "models" / "yolox_nano.onnx"}),
    ):
        metrics = kinetrace.evaluate_2d(folder, model=model, **options).metrics
        yield f"{label}: PCK@0.2 {metrics['pck_torso']:.1f}, PCP {metrics['pcp']:.1f}"


def supervisions(data: Path) -> Iterator[str]:
    """Trains each variant for 1000 steps, on a GPU if there is one."""
    for name in VARIANTS:
        yield train_variant(data, name, best_device())


def best_device() -> Device:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def train_variant(data: Path, name: str, device: Device, steps: int = 1000) -> str:
    """Trains one variant. The test images are scored in boxes around their labels, and select nothing."""
    from kinetrace.train.pose2d.training import train_pose2d

    folder, recipe = data / "images2d" / "lsp", with_steps(replace(named(), **VARIANTS[name]), steps)
    history = train_pose2d(Sources(folder, validation=folder), MODELS / f"{name}.onnx", recipe, device)
    metrics = ", ".join(f"{metric} {value:.1f}" for metric, value in history.figures.items())
    return f"{name}: {metrics}; {history.seconds:.0f} s on {device}, {history.waited / history.seconds:.0%} waiting"


def with_steps(recipe: Recipe, steps: int) -> Recipe:
    return replace(recipe, schedule=replace(recipe.schedule, steps=steps, minutes=None))
