"""The body fit, on CMU motion observed by a simulated camera or rendered as video."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.support import reference_metrics
from benchmarks.support.cmu_clips import short_test_clips
from benchmarks.support.error_model_fit import AngleErrors, angle_errors, describe_calibration, fit_error_model
from benchmarks.support.rendered_video import pelvic_tilt_sd_deg, rendered_scenes
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.body.uncertainty import UNSIDED_NAMES, ErrorModel
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, Recording
from kinetrace.core.motion import Angles
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.pipeline import networks, single_view
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.report.asymmetry import peak_differences
from kinetrace.report.plots import build_plots

_MIN_TRAVEL_M = 2.0
_REPORTED_ANGLES = ("knee_flexion", "hip_flexion", "hip_adduction", "ankle_dorsiflexion", "trunk_flexion")
_REPORTED_ANGLES += ("trunk_rotation", "shoulder_elevation", "elbow_flexion")


def simulate_capture(truth: np.ndarray, seed: int, intrinsics_known: bool) -> Person:
    """Runs the pipeline on simulated keypoints of (T, J, 3) metres at 30 frames/s.

    It is given the person's height and optionally the intrinsics, but never the floor.
    """
    rng, times = np.random.default_rng(seed), np.arange(len(truth)) / 30
    stature, camera = estimate_stature(estimate_offsets(truth)), virtual_cameras.place_camera(truth, rng)
    keypoints = virtual_cameras.simulate_keypoints(truth, times, camera, stature, rng, virtual_cameras.KeypointNoise())
    assumed_camera = Camera.assume(camera.size, camera.matrix[0, 0] if intrinsics_known else None)
    recording = Recording(keypoints.frames, times, (keypoints,))
    (person,), _ = single_view.people_from_keypoints(
        recording, assumed_camera, intrinsics_known, networks.load_lifter(None), CaptureOptions(height=stature)
    )
    return replace(person, motion=replace(person.motion, positions=interpolate_gaps(person.motion.positions, times)))


def simulated(data: Path) -> Iterator[str]:
    clips = short_test_clips(data)
    for intrinsics_known in (True, False):
        travel, drift, stretch = [], [], []
        for seed, truth in enumerate(clips):
            motion = simulate_capture(truth, seed, intrinsics_known).motion
            true, estimated = (
                reference_metrics.distance_travelled(p[:, 0], motion.times) for p in (truth, motion.positions)
            )
            travel += [estimated / true - 1] if true >= _MIN_TRAVEL_M else []
            drift += reference_metrics.excess_foot_drift(motion.positions, truth, motion.times).tolist()
            lengths = np.linalg.norm(motion.positions - motion.positions[:, BODY.parents], axis=-1)[:, 1:]
            stretch.append(np.median(lengths.std(axis=0) / lengths.mean(axis=0)))
        yield (
            f"intrinsics {'known' if intrinsics_known else 'unknown':7}: distance off by {np.mean(np.abs(travel)):.1%} "
            f"(median {np.median(np.abs(travel)):.1%}, bias {np.mean(travel):+.1%}, {len(travel)} clips); "
            f"foot drift {100 * np.mean(drift):.2f} cm (median {100 * np.median(drift):.2f}, {len(drift)} contacts); "
            f"bone length varies by {np.max(stretch):.4%}"
        )

    standing = [truth[0] for truth in clips if truth[0, BODY.index("head"), 2] > 1.4][:20]
    pose_stds = []
    for seed, pose in enumerate(standing):
        degrees = simulate_capture(np.repeat(pose[None], 300, axis=0), seed, intrinsics_known=False).angles.degrees
        pose_stds.append(np.nanstd(degrees[:, (~np.isnan(degrees)).any(axis=0)], axis=0))
    stds = np.concatenate(pose_stds)
    yield f"{len(pose_stds)} poses held for 10 s: an angle's SD is {stds.mean():.2f} degrees, at most {stds.max():.2f}"


def rendered(data: Path) -> Iterator[str]:
    """Rendered people in CMU's test motion, read by the real tracker: mean errors in degrees, and their SDs."""
    by_scene = [angle_errors(scene) for scene in rendered_scenes(data, "test")]
    for label, scenes in zip(("one camera", "two cameras"), zip(*by_scene, strict=True), strict=True):
        estimates = [estimate for scene in scenes for estimate in scene]
        errors = np.abs(np.concatenate([estimate.errors for estimate in estimates]))
        sd = np.concatenate([estimate.sd(ErrorModel()) for estimate in estimates])
        means = (f"{name} {np.nanmean(errors[:, np.equal(UNSIDED_NAMES, name)]):.1f}" for name in _REPORTED_ANGLES)
        yield f"{label}, {len(estimates)} estimates of {len(scenes)} scenes: {', '.join(means)}"
        yield f"  all angles: error {np.nanmean(errors):.1f}, {describe_calibration(errors, sd)}"
        knees = np.equal(UNSIDED_NAMES, "knee_flexion") & np.isfinite(errors)
        quarters = np.array_split(np.column_stack([sd[knees], errors[knees]])[sd[knees].argsort()], 4)
        pairs = ", ".join("{:.1f} and {:.1f}".format(*quarter.mean(axis=0)) for quarter in quarters)
        yield f"  knee's SD and error, in each quarter by SD: {pairs}"
        wrong = [beyond for estimate in estimates for beyond in _side_differences_beyond_margin(estimate)]
        yield f"  the left/right difference of a maximum is wrong by more than its margin in {np.mean(wrong):.1%}"


def _side_differences_beyond_margin(estimate: AngleErrors) -> list[bool]:
    angles = estimate.person.angles
    ours, true = (
        peak_differences(build_plots(Angles(angles.names, degrees, estimate.sd(ErrorModel())), BODY))
        for degrees in (np.where(np.isnan(estimate.errors), np.nan, angles.degrees), angles.degrees - estimate.errors)
    )
    return [abs(ours[name].value - true[name].value) > ours[name].margin for name in ours]


def fit_uncertainty(data: Path) -> Iterator[str]:
    """The constants of `body.uncertainty`, from CMU's val motion. Fit them again when the lifter or the fit changes."""
    estimates = [item for scene in rendered_scenes(data, "val") for part in angle_errors(scene) for item in part]
    yield str(fit_error_model(estimates, round(pelvic_tilt_sd_deg(data), 1)))
