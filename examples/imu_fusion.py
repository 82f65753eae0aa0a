"""Several views and IMUs, after GeoFuse++ (2024): SimpleBaseline with Laplace targets, then ORN+ and ORPSM+.

    python examples/imu_fusion.py videos/*.mp4 --calibration Calib.qca.txt --labels LSP
    python examples/imu_fusion.py cam1.mp4 cam3.mp4 cam5.mp4 cam7.mp4 --calibration cameras.toml \\
        --imu acting3_Xsens.sensors --labels mpii --published --device cuda

The network is trained only if its file is not yet in the output folder. With no --imu, the limbs' directions are
taken from a reference, which is what `kinetrace fuse` makes of the same videos. The result then leans on that
reference, and its notes say so.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import kinetrace
from kinetrace.core.options import Device
from kinetrace.core.sensors import LIMBS, SEGMENTS, Sensor
from kinetrace.formats.imu import plain
from kinetrace.train.pose2d import recipe as pose2d

FROM_REFERENCE = (
    "No sensor was worn: the limbs' directions are taken from the reference, so this is not independent of it."
)


def simple_baseline(published: bool, device: Device) -> pose2d.Recipe:
    """ResNet-152 at 256 x 256 for 30 epochs, or ResNet-18 for a few."""
    if published:
        recipe = pose2d.named("simplebaseline-152", "laplace", published=True)
        augmentation = replace(recipe.augmentation, rotation=45, scale=0.5).only(("flip", "rotation", "scale"))
        return replace(recipe, size=(256, 256), batch=16, epochs=30, augmentation=augmentation)
    recipe = pose2d.named(target="laplace", device=device)
    return replace(recipe, schedule=replace(recipe.schedule, steps=1000))


def network(folder: Path, labels: Path | None, published: bool = False, device: Device = "cpu") -> Path:
    if not (model := folder / "laplace.onnx").exists():
        if labels is None:
            raise kinetrace.InputError(f"{model} is not there yet. Give --labels to train it.")
        from kinetrace.train.pose2d.training import train_pose2d

        train_pose2d(labels, model, simple_baseline(published, device), device)
    return model


def write_virtual_sensors(reference: kinetrace.Capture, path: Path) -> Path:
    """One on each of person 1's eight limbs, free of noise."""
    if not reference.people:
        raise kinetrace.InputError("the reference has nobody in it. Give videos of a person, or --imu.")
    motion = reference.people[0].motion
    assert motion.rotations is not None
    turns = {limb: motion.rotations[:, motion.skeleton.index(SEGMENTS[limb])] for limb in LIMBS}
    path.parent.mkdir(parents=True, exist_ok=True)
    plain.write(path, [Sensor(limb, motion.times, quaternions, limb) for limb, quaternions in turns.items()])
    return path


def fused(
    views: Sequence[Path], calibration: Path, model: Path, imu: Path, detector: str | None = None
) -> kinetrace.Capture:
    return kinetrace.fuse(
        views, calibration=calibration, model=model, detector=detector, imu=imu, fusion="orn+,orpsm+", people=1
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("views", type=Path, nargs="+", help="two or more videos")
    parser.add_argument("--calibration", type=Path, required=True)
    parser.add_argument("--imu", type=Path, help="the sensors' readings")
    parser.add_argument("--detector", help="a person detector; BlazePose aims the crops otherwise")
    parser.add_argument("--labels", type=Path, help="2D labels for SimpleBaseline")
    parser.add_argument("--published", action="store_true", help="train at the paper's size")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="where to train")
    parser.add_argument("-o", "--output", type=Path, default=Path("imu_fusion"))
    given = parser.parse_args()

    model, imu = network(given.output, given.labels, given.published, given.device), given.imu
    if imu is None:
        reference = kinetrace.fuse(given.views, calibration=given.calibration, people=1)
        reference.export(given.output / "reference", ["csv"])
        imu = write_virtual_sensors(reference, given.output / "directions_from_reference.csv")
    capture = fused(given.views, given.calibration, model, imu, given.detector)
    if given.imu is None:
        capture = replace(capture, notes=(FROM_REFERENCE, *capture.notes))
    capture.export(given.output / "fused", ["csv", "report"])
    print(f"Wrote {given.output / 'fused'}.", *capture.notes, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except kinetrace.KinetraceError as error:
        raise SystemExit(str(error)) from None
