"""The body fit, on CMU motion observed by a simulated camera."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.support import reference_metrics
from benchmarks.support.cmu_clips import short_test_clips
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, Recording
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.pipeline import networks, single_view
from kinetrace.pipeline.options import CaptureOptions

_MIN_TRAVEL_M = 2.0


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
