"""Trains the published lifters and evaluates them on the CMU test subjects; checks the shipped one's noise model."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from scipy.optimize import nnls

import kinetrace
from benchmarks.peers.environments import WORK
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace.core.files import combined_sha256
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.sets3d import parkour, read_set
from kinetrace.evaluate.sets3d.cmu_room import FULL_RATE_SUBSET
from kinetrace.lift.features import LIFTER_FPS
from kinetrace.lift.lifter import Lifter
from kinetrace.train import adapt_lifter, lifter_recipe, train_lifter
from kinetrace.train.lifters import keypoint_simulator
from kinetrace.train.lifters.recipe import LIFTER_NAMES

NOISE_PX, LABELLED_FRACTION = 5.0, 0.05
_STEPS = 3000  # The same for every lifter in the comparison.
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_LAGS = np.array([1, 2, 4, 8, 16, 32, 50])  # In frames of the demo videos.
_RAYLEIGH_MEDIAN = np.sqrt(2 * np.log(2))


def family(data: Path) -> Iterator[str]:
    """Trains and evaluates each lifter. This takes hours on a CPU, so lifters from earlier runs are reused."""
    for name in (name for name in LIFTER_NAMES if not lifter_recipe(name).simulated):
        (path, clean), (_, noisy) = (
            _train_and_evaluate(data, name, _STEPS, augment=False, noise_px=px) for px in (0, NOISE_PX)
        )
        parameters = sum(np.prod(tensor.dims) for tensor in onnx.load(path).graph.initializer)
        errors = f"{_format_errors(clean)}; noisy {_format_errors(noisy)}"
        yield f"{name:24} {errors}; {parameters:.0f} weights, {speed(data, path):.0f}/s"
        if name.startswith("transformer"):
            yield "  " + ", ".join(f"{joint} {metrics['mpjpe_mm']:.0f}" for joint, metrics in clean.per_joint.items())
    for name in ("temporal27", "temporal81", "temporal243", "transformer"):
        yield f"{name}, with its defaults: {_format_errors(_train_and_evaluate(data, name, None)[1])}"


def semi_supervised(data: Path) -> Iterator[str]:
    for augment in (False, True):
        supervised, combined = (
            _train_and_evaluate(
                data, "temporal27", _STEPS, labels=LABELLED_FRACTION, semi_supervised=semi, augment=augment
            )[1].metrics["mpjpe_mm"]
            for semi in (False, True)
        )
        gain = 1 - combined / supervised
        yield f"augment {augment}: {supervised:.1f} mm supervised, {combined:.1f} semi-supervised: {gain:.0%} lower"


def adapted(data: Path) -> Iterator[str]:
    """Fine-tunes the lifter on the parkour videos without labels, and evaluates it on the same videos."""
    folder, path = data / "mono3d" / "parkour", WORK / "lifters" / "adapted.onnx"
    history = adapt_lifter([folder / "videos"], path, fps=parkour.TRUE_FPS, device=_DEVICE)
    before, after = (kinetrace.evaluate_3d(folder, lifter=lifter).metrics["pa_mpjpe_mm"] for lifter in (None, path))
    yield f"PA-MPJPE {before:.1f} mm before, {after:.1f} after {history.seconds:.0f} s of tuning"


def speed(data: Path, path: Path) -> float:
    """Returns the frames per second on one core, with flip averaging."""
    sequence, lifter = max(read_set(data / "mocap", "val"), key=len), Lifter(path)
    arguments = sequence.skeleton, sequence.pixels, sequence.times, sequence.camera
    lifter.lift_sequence(*arguments)
    start = time.process_time()
    lifter.lift_sequence(*arguments)
    return len(sequence) / (time.process_time() - start)


def noise(data: Path) -> Iterator[str]:
    """Estimates the simulation's noise constants from BlazePose's reprojection errors on both Pose2Sim demos."""
    errors, confidence = zip(*_demo_errors(), strict=True)
    confident = [
        np.where(scores[..., None] > 0.8, error, np.nan) for error, scores in zip(errors, confidence, strict=True)
    ]
    # The semivariance at each lag and the total variance are linear in the variances of the noise components.
    semivariances = [
        _robust_std(np.concatenate([track[lag:] - track[:-lag] for track in confident])) ** 2 / 2 for lag in _LAGS
    ]
    lags = np.append(_LAGS * LIFTER_FPS / 60, np.inf)
    responses = [1 - np.exp(-((lags / max(2 * blur, 1e-6)) ** 2)) for blur in keypoint_simulator.NOISE_SMOOTHING_FRAMES]
    observed = np.array([*semivariances, _robust_std(np.concatenate(confident)) ** 2])
    variances, _ = nnls(np.column_stack([*responses, np.isinf(lags)]) / observed[:, None], np.ones(len(observed)))
    shrinkage = np.sqrt(5 / 8)  # A joint fitted to four views absorbs 3 of their 8 degrees of freedom.
    stds = np.round(np.sqrt(variances) / shrinkage, 4)
    yield f"white, fast, slow, constant: {stds} m; used: {keypoint_simulator.NOISE_STD_M}"

    error, scores = np.concatenate(errors), np.concatenate(confidence)
    bands = [(low < scores) & (scores <= high) for low, high in ((0, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 1))]
    slope, base = np.polyfit(
        [1 - scores[band].mean() for band in bands], [_robust_std(error[band]) for band in bands], 1
    )
    yield f"gain at low confidence: {slope / base:.1f}; used: {keypoint_simulator.UNCERTAINTY_GAIN}"
    correlation = np.corrcoef(np.clip(np.nan_to_num(error), -0.06, 0.06).swapaxes(1, 2).reshape(-1, len(LIMB_JOINTS)).T)
    limb = np.arange(len(LIMB_JOINTS)) // 6 * 2 + np.arange(len(LIMB_JOINTS)) % 2
    within, across = correlation[np.triu(limb == limb[:, None], 1)].mean(), correlation[limb != limb[:, None]].mean()
    yield f"shared in a limb: {(within - across) / (1 - across):.2f}; used: {keypoint_simulator.LIMB_SHARED_VARIANCE}"


def _demo_errors() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields (T, 12, 2) errors in metres at the person's depth, and (T, 12) confidence, per person and view."""
    for demo in sorted(pose2sim_demo()[1].parents[2].glob("Demo_*Person")):
        capture = kinetrace.fuse(sorted(demo.glob("videos/*.mp4")), calibration=demo / "calibration" / "Calib.qca.txt")
        for person in capture.people:
            for view, keypoints in zip(capture.views, person.views, strict=True):
                _, rows, fitted = np.intersect1d(keypoints.frames, person.motion.frames, return_indices=True)
                camera, joints = view.camera, keypoints.skeleton.indices(LIMB_JOINTS)
                points = person.motion.positions[fitted][:, BODY.indices(LIMB_JOINTS)]
                metres = camera.world_to_camera(points)[..., 2:] / camera.matrix[0, 0]
                if len(rows) > _LAGS[-1]:
                    residuals = keypoints.points[rows][:, joints] - camera.project(points)
                    yield residuals * metres, keypoints.confidence[rows][:, joints]


def _robust_std(errors: np.ndarray) -> float:
    """Estimates the standard deviation along each axis from the median length of (..., 2) errors."""
    return float(np.nanmedian(np.linalg.norm(errors, axis=-1))) / _RAYLEIGH_MEDIAN


def _train_and_evaluate(
    data: Path, name: str, steps: int | None, **changes: object
) -> tuple[Path, kinetrace.Evaluation]:
    recipe = replace(lifter_recipe(name), **changes)
    recipe = replace(recipe, schedule=replace(recipe.schedule, steps=steps or recipe.schedule.steps))
    code = combined_sha256(sorted(Path(keypoint_simulator.__file__).parent.glob("*.py")))[:8]
    path = WORK / "lifters" / code / f"{'-'.join([name, str(steps), *(f'{k}={v}' for k, v in changes.items())])}.onnx"
    if not path.exists():
        train_lifter(data / "mocap", path, recipe, device=_DEVICE)
    return path, kinetrace.evaluate_3d(data / "mocap", lifter=path, noise=recipe.noise_px)


def _format_errors(evaluation: kinetrace.Evaluation) -> str:
    metric = "mpjpe_mm" if "mpjpe_mm" in evaluation.metrics else "position_mm"
    return f"{evaluation.metrics[metric]:.1f} mm (full rate {evaluation.subsets[FULL_RATE_SUBSET][metric]:.1f})"
