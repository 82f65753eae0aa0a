"""The stages from 2D keypoints to a fitted body."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.body.ik.fit import fit_motion
from kinetrace.body.model.shape import estimate_offsets, estimate_stature
from kinetrace.body.monocular.ground_plane import up_from_balance
from kinetrace.body.people import assemble_person
from kinetrace.core.api.arguments import public
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, Recording
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import frame_from_axes
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import PathLike
from kinetrace.core.skeleton import BLAZEPOSE, BODY, DEFAULT_STATURE_M, LIMB_JOINTS, both_sides
from kinetrace.formats.calibration.views import read_calibration
from kinetrace.lift.lifter import lift_in_blocks
from kinetrace.lift.outliers import replace_outliers
from kinetrace.lift.swaps import correct_swaps
from kinetrace.pipeline.networks import load_lifter
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.rig.bodies import triangulated_motion
from kinetrace.rig.reconstruction import reconstruct
from kinetrace.rig.view import CameraView
from kinetrace.rig.world import estimate_world


@public
def lift(
    keypoints: Keypoints,
    camera: Camera | tuple[int, int],
    *,
    height: float | None = None,
    lifter: PathLike | OwnLifter | None = None,
) -> Motion:
    """Lifts one person's keypoints to 3D joints about their pelvis, with Z up and X to the camera's right.

    Args:
        camera: one with known intrinsics, or the image's width and height.
        height: the person's, in metres.
    """
    options = CaptureOptions.from_keywords(height=height, lifter=lifter)
    _require_limbs(keypoints, "keypoints")
    if not (keypoints.confidence > 0).any():
        raise InputError("`keypoints` is empty: it has no joint in any frame.")
    if not isinstance(camera, Camera):
        if min(camera) < 1:
            raise InputError(f"`camera` must be a Camera, or the image's width and height in pixels; got {camera}.")
        camera = Camera.assume(camera)
    cleaned = replace_outliers(correct_swaps(keypoints)[0])
    undistorted = replace(cleaned, points=camera.undistort(cleaned.points))
    lifted = lift_in_blocks(load_lifter(options.lifter).lift, undistorted, _as_recording(keypoints), camera)
    poses, seen = lifted.in_camera_axes(camera), lifted.states != State.UNSEEN
    up, _ = up_from_balance(poses, lifted.times, seen[:, BODY.indices(both_sides("ankle"))].any(axis=1))
    positions = np.where(seen[..., None], poses @ frame_from_axes(np.cross(up, [1, 0, 0]), up), np.nan)
    scale = (height or DEFAULT_STATURE_M) / estimate_stature(estimate_offsets(positions))
    return Motion(BODY, lifted.frames, lifted.times, positions * scale, lifted.states, "pelvis")


@public
def triangulate(
    views: Sequence[Recording | Keypoints],
    cameras: Sequence[Camera] | PathLike,
    *,
    clock_offsets: Sequence[float] | None = None,
) -> tuple[Motion, ...]:
    """Associates people across calibrated views, and returns each one's 3D joints in metres, with Z up.

    Args:
        views: for each camera, everyone's keypoints or one person's.
        cameras: in the same order; or a calibration file that lists them in that order.
        clock_offsets: seconds to add to each view's times. By default the views are taken to be synchronised.
    """
    recordings = [view if isinstance(view, Recording) else _as_recording(view) for view in views]
    if len(recordings) < 2:
        raise InputError(f"`views` must have two or more views; got {len(recordings)}. For one, use the stage lift.")
    names = [f"view{number}" for number in range(1, len(recordings) + 1)]
    if isinstance(cameras, str | os.PathLike):
        sizes = [recording.size for recording in recordings]
        cameras = read_calibration(Path(cameras), list(map(Path, names)), sizes).cameras
    cameras, offsets = list(cameras), [0.0] * len(names) if clock_offsets is None else list(clock_offsets)
    for argument, count in (("cameras", len(cameras)), ("clock_offsets", len(offsets))):
        if count != len(names):
            raise InputError(f"`{argument}` must have one entry for each of the {len(names)} views; got {count}.")
    if np.ptp([camera.centre for camera in cameras], axis=0).max() == 0:
        raise InputError("`cameras` are all at one place. Give calibrated cameras, with their extrinsics.")
    for track in (track for recording in recordings for track in recording.keypoints):
        _require_limbs(track, "views")
    if not any(recording.keypoints for recording in recordings):
        return ()
    rig = [
        CameraView(name, camera, recording.frames, recording.times, recording.keypoints, offset - offsets[0])
        for name, camera, recording, offset in zip(names, cameras, recordings, offsets, strict=True)
    ]
    if not (reconstruction := reconstruct(rig)).is_consistent:
        raise InputError("The `views` agree on nobody. Check the order of the `cameras`, and the `clock_offsets`.")
    world = estimate_world(reconstruction.people[0], cameras, True, None)
    motions = (triangulated_motion(world.apply_to_person(person), rig[0]) for person in reconstruction.people)
    return tuple(replace(motion, times=motion.times + offsets[0]) for motion in motions)


@public
def fit(motion: Motion) -> Person:
    """Fits a rigid skeleton to 3D joints by inverse kinematics, and measures its joint angles."""
    if motion.skeleton != BODY or not motion.states.any():
        raise InputError("`motion` must have the body's joints, with some seen. Make one with Motion.from_joints.")
    frame_count = int(np.ptp(motion.frames)) + 1
    # Feet that were lifted from one view are too uncertain for inversion.
    foot_roll = motion.origin == "world"
    return assemble_person(1, (Keypoints.empty(BLAZEPOSE),), fit_motion(motion), frame_count, foot_roll=foot_roll)


def _require_limbs(keypoints: Keypoints, argument: str) -> None:
    if missing := [joint for joint in LIMB_JOINTS if joint not in keypoints]:
        raise InputError(f"`{argument}` lacks joints that 3D needs: {', '.join(missing)}.")


def _as_recording(keypoints: Keypoints) -> Recording:
    """A recording of this person alone, with the frames in which they were missed."""
    if not len(keypoints.frames):
        return Recording(keypoints.frames, keypoints.times)
    frames = np.arange(keypoints.frames[0], keypoints.frames[-1] + 1)
    return Recording(frames, np.interp(frames, keypoints.frames, keypoints.times), (keypoints,))
