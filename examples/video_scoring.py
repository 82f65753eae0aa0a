"""Video to score, after Nguyen et al. (2022): detector, tallest person, HRNet, 243-frame lifter, bone deviation.

    python examples/video_scoring.py attempt.mp4 reference.mp4 --detector yolox_nano.onnx --labels LSP --motions CMU
    python examples/video_scoring.py attempt.mp4 reference.mp4 --detector yolov5m.onnx --published --device cuda \\
        --labels coco/annotations/person_keypoints_train2017.json --motions Human3.6M

Each network is trained only if its file is not yet in the output folder.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import kinetrace
from kinetrace.core.options import Device
from kinetrace.train.lifters import recipe as lifters
from kinetrace.train.pose2d import recipe as pose2d


def hrnet(published: bool, device: Device) -> pose2d.Recipe:
    """W48 at 384 x 288 for 210 epochs, or W18 for a few."""
    if published:
        return replace(pose2d.named("hrnet-w48", published=True), size=(288, 384), batch=24)
    recipe = pose2d.named("hrnet-w18", device=device)
    recipe = replace(recipe, schedule=replace(recipe.schedule, steps=950))
    return replace(recipe, size=(160, 192), batch=64) if device == "cuda" else recipe


def networks(
    folder: Path, labels: Path | None, motions: Path | None, published: bool = False, device: Device = "cpu"
) -> tuple[Path, Path]:
    """The files of HRNet and of the lifter."""
    model, lifter = folder / "hrnet.onnx", folder / "temporal243.onnx"
    for file, data, option in ((model, labels, "--labels"), (lifter, motions, "--motions")):
        if not file.exists() and data is None:
            raise kinetrace.InputError(f"{file} is not there yet. Give {option} to train it.")
    if labels and not model.exists():
        from kinetrace.train.pose2d.training import train_pose2d

        train_pose2d(labels, model, hrnet(published, device), device)
    if motions and not lifter.exists():
        from kinetrace.train.lifters.training import train_lifter

        train_lifter(motions, lifter, lifters.named("temporal243", published), device)
    return model, lifter


def tallest(
    video: Path, detector: Path | str, model: Path, lifter: Path, fps: float | None = None
) -> kinetrace.Capture:
    """The paper's contextual constraint keeps the tallest person of each frame."""
    return kinetrace.capture(video, detector=detector, people="tallest", model=model, lifter=lifter, fps=fps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("attempt", type=Path, help="a video")
    parser.add_argument("reference", type=Path, help="a video of the same movement")
    parser.add_argument("--detector", required=True, help="a person detector, as `kinetrace run` takes it")
    parser.add_argument("--labels", type=Path, help="2D labels for HRNet")
    parser.add_argument("--motions", type=Path, help="a 3D set for the lifter")
    parser.add_argument("--published", action="store_true", help="train at the paper's sizes")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="where to train")
    parser.add_argument("--fps", type=float, help="the videos' true rate")
    parser.add_argument("-o", "--output", type=Path, default=Path("video_scoring"))
    given = parser.parse_args()

    model, lifter = networks(given.output, given.labels, given.motions, given.published, given.device)
    captures = [tallest(video, given.detector, model, lifter, given.fps) for video in (given.attempt, given.reference)]
    for name, capture in zip(("attempt", "reference"), captures, strict=True):
        capture.export(given.output / name, ["csv", "report"])
    dance, gymnastics = (kinetrace.score(*captures, rubric=rubric) for rubric in ("dance", "gymnastics"))
    for bone in dance.bones:
        print(f"{bone.name:17}", "unseen" if bone.deviation_deg is None else f"{bone.deviation_deg:5.1f} degrees")
    print(f"Mean deviation {dance.deviation_deg:.1f} degrees.", *dance.notes)
    print(f"Dance {dance.score:.1f} of 100; gymnastics {gymnastics.score:.2f} of 10.")


if __name__ == "__main__":
    try:
        main()
    except kinetrace.KinetraceError as error:
        raise SystemExit(str(error)) from None
