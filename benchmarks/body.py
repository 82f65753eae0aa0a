"""The body fit, on CMU motion observed by a simulated camera."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.support import reference_metrics
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, Recording
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.evaluate.sets3d import cmu
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.pipeline import networks, people
from kinetrace.pipeline.options import CaptureOptions

_MAX_CLIP_FRAMES, _MIN_TRAVEL_M = 300, 2.0


def simulate_capture(truth: np.ndarray, seed: int, intrinsics_known: bool) -> Person:
    """Runs the pipeline on simulated keypoints of (T, J, 3) metres at 30 frames/s.

    It is given the person's height and optionally the intrinsics, but never the floor.
    """
    rng, times = np.random.default_rng(seed), np.arange(len(truth)) / 30
    stature, camera = estimate_stature(estimate_offsets(truth)), virtual_cameras.place_camera(truth, rng)
    keypoints = virtual_cameras.simulate_keypoints(truth, times, camera, stature, rng, virtual_cameras.KeypointNoise())
    assumed_camera = Camera.assume(camera.size, camera.matrix[0, 0] if intrinsics_known else None)
    recording = Recording(keypoints.frames, times, (keypoints,))
    (person,), _ = people.people_from_keypoints(
        recording, assumed_camera, intrinsics_known, networks.load_lifter(None), CaptureOptions(height=stature)
    )
    return replace(person, motion=replace(person.motion, positions=interpolate_gaps(person.motion.positions, times)))


def simulated(data: Path) -> Iterator[str]:
    clips = [
        clip.positions[:_MAX_CLIP_FRAMES]
        for clip in cmu.read_clips(data / "mocap", "test")
        if len(clip.positions) >= 45
    ]
    for lens_known in (True, False):
        travel, drift, stretch = [], [], []
        for seed, truth in enumerate(clips):
            motion = simulate_capture(truth, seed, lens_known).motion
            true, estimated = (
                reference_metrics.distance_travelled(p[:, 0], motion.times) for p in (truth, motion.positions)
            )
            travel += [estimated / true - 1] if true >= _MIN_TRAVEL_M else []
            drift += reference_metrics.excess_foot_drift(motion.positions, truth, motion.times).tolist()
            lengths = np.linalg.norm(motion.positions - motion.positions[:, BODY.parents], axis=-1)[:, 1:]
            stretch.append(np.median(lengths.std(axis=0) / lengths.mean(axis=0)))
        yield (
            f"intrinsics {'known' if lens_known else 'unknown':7}: distance off by {np.mean(np.abs(travel)):.1%} "
            f"(median {np.median(np.abs(travel)):.1%}, bias {np.mean(travel):+.1%}, {len(travel)} clips); "
            f"foot drift {100 * np.mean(drift):.2f} cm (median {100 * np.median(drift):.2f}, {len(drift)} contacts); "
            f"bone length varies by {np.max(stretch):.4%}"
        )

    standing = [truth[0] for truth in clips if truth[0, BODY.index("head"), 2] > 1.4][:20]
    deviations = []
    for seed, pose in enumerate(standing):
        degrees = simulate_capture(np.repeat(pose[None], 300, axis=0), seed, intrinsics_known=False).angles.degrees
        deviations.append(np.nanstd(degrees[:, (~np.isnan(degrees)).any(axis=0)], axis=0))
    all_deviations = np.concatenate(deviations)
    yield f"{len(deviations)} poses held for 10 s: an angle's SD is {all_deviations.mean():.2f} degrees, at most {all_deviations.max():.2f}"
