"""Depth images: alone against Kinect's own skeleton, and beside a photo of four people."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData
from kinetrace.core.geometry import nearest_rotation
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.media.depth import read_depth
from kinetrace.pipeline import single_view
from kinetrace.pipeline.inputs import ViewData
from kinetrace.pipeline.options import CaptureOptions

TAKES = ("swipe", "boxing", "lunge", "squat")
_KINECT_V1_FOCAL_PX, _KINECT_V2_FOCAL_PX = 285.6, 530.0  # nominal, at widths of 320 and 960
# Kinect's first arm and leg are on the picture's left, where a person who faces the camera has their right.
_RIGHT_JOINTS = {"shoulder": 4, "elbow": 5, "wrist": 6, "hip": 12, "knee": 13, "ankle": 14}
KINECT_JOINTS = {
    f"{side}_{part}": n + step for part, n in _RIGHT_JOINTS.items() for side, step in (("right", 0), ("left", 4))
}


def take_options(folder: Path) -> CaptureOptions:
    return CaptureOptions(depth=folder, focal=_KINECT_V1_FOCAL_PX, fps=30, people=1)


def errors_mm(capture: CaptureData, kinect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, 12) errors of the limb joints in every frame: after one rigid alignment of the take, and with none."""
    (view,), motion = capture.views, capture.people[0].motion
    world = interpolate_gaps(motion.positions, motion.times, view.times)[:, BODY.indices(KINECT_JOINTS)]
    ours, theirs = view.camera.world_to_camera(world), kinect[:, list(KINECT_JOINTS.values())] * [1, -1, 1]
    centred, target = (points - points.mean(axis=(0, 1)) for points in (ours, theirs))
    aligned = centred @ nearest_rotation(centred.reshape(-1, 3).T @ target.reshape(-1, 3))
    return 1000 * np.linalg.norm(aligned - target, axis=-1), 1000 * np.linalg.norm(ours - theirs, axis=-1)


def describe_take(folder: Path, view: ViewData) -> tuple[float, str]:
    options, kinect = take_options(folder), np.load(folder.with_name(f"{folder.name}_kinect.npy"))
    capture, lifted = (
        single_view.capture_view(folder, o, no_progress, view) for o in (options, replace(options, depth=None))
    )
    (aligned, absolute), (lifted_aligned, lifted_absolute) = errors_mm(capture, kinect), errors_mm(lifted, kinect)
    parts = ", ".join(
        f"{part} {error:.0f}"
        for part, error in zip(_RIGHT_JOINTS, aligned.reshape(-1, 6, 2).mean(axis=(0, 2)), strict=True)
    )
    quality = capture.people[0].quality
    return aligned.mean(), (
        f"{folder.name}: {aligned.mean():.0f} mm ({parts}), {absolute.mean():.0f} with no alignment; from the shaded "
        f"images only {lifted_aligned.mean():.0f} and {lifted_absolute.mean():.0f}; found in "
        f"{quality['share_of_frames']:.0%} of frames; {quality['stature_m']:.2f} m tall, and the first frame's outline "
        f"{_outline_height(folder / '0000.png', capture):.2f}"
    )


def _outline_height(path: Path, capture: CaptureData) -> float:
    """Metres from the lowest to the highest measured point. The background is already removed."""
    depth, camera = read_depth(path), capture.views[0].camera
    rows, columns = np.nonzero(~np.isnan(depth))
    points = camera.rays(np.column_stack([columns, rows]) + 0.5) * depth[rows, columns, None]
    return float(np.ptp(np.percentile(camera.camera_to_world(points)[:, 2], (0.2, 99.8))))


def kinect(data: Path) -> Iterator[str]:
    means = []
    for folder in (data / "depth" / take for take in TAKES):
        mean, line = describe_take(folder, single_view.read_view(folder, take_options(folder), no_progress))
        means.append(mean)
        yield line
    yield f"mean: {np.mean(means):.0f} mm"

    colour, depth = (data / "depth" / f"pair_{kind}.png" for kind in ("colour", "depth"))
    for label, source, options in (
        ("colour", colour, CaptureOptions(focal=_KINECT_V2_FOCAL_PX)),
        ("colour and depth", colour, CaptureOptions(focal=_KINECT_V2_FOCAL_PX, depth=depth)),
        ("depth", depth, CaptureOptions(focal=2 * _KINECT_V2_FOCAL_PX, depth=depth)),
    ):
        capture = single_view.capture_view(source, options, no_progress)
        people = sorted(
            (*capture.views[0].camera.world_to_camera(person.motion.positions[0, 0])[::2], person.quality["stature_m"])
            for person in capture.people
        )
        described = "; ".join(f"{stature:.2f} m tall at {distance:.2f} m" for _, distance, stature in people)
        yield f"pair, {label}, from the left: {described}"
