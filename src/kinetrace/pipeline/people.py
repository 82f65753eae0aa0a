"""From one view's keypoints, or a file's motions, to people with rigid bodies and angles."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinetrace.batch.checkpoints import disk_cached
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.fit import fit_body, fit_motion
from kinetrace.body.model.shape import estimate_stature
from kinetrace.body.monocular.reconstruction import MonocularScene, build_scene
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, Recording, Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.sensors import ImuCalibration
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.lift.lifter import LiftedPoses, Lifter
from kinetrace.lift.swaps import correct_swaps
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.selection import keep_tallest_in_each_frame, select_motions, select_people

if TYPE_CHECKING:
    from kinetrace.pipeline.imu_fusion import ImuFusion


_BLOCK_ROWS, _CONTEXT_S = 15_000, 25


def load_sensor_fusion(options: CaptureOptions, sources: Sequence[Path]) -> "ImuFusion | None":
    """None in a run with neither sensors nor a heatmap method, which then imports none of their code."""
    if options.imu is None and options.fusion == "auto":
        return None
    from kinetrace.pipeline.imu_fusion import ImuFusion

    return ImuFusion.from_options(options, sources)


def people_from_keypoints(
    recording: Recording,
    camera: Camera,
    focal_length_known: bool,
    lifter: Lifter,
    options: CaptureOptions,
    progress: Progress = no_progress,
    sensing: "ImuFusion | None" = None,
    video: Video | None = None,
) -> tuple[list[Person], MonocularScene]:
    """There must be someone in the recording. `video` is its source, if that can be read again."""
    prominence = [keypoints.box_heights.sum() for keypoints in recording.keypoints]
    tracks = {
        id_: correct_swaps(recording.keypoints[at])
        for id_, at in select_people(prominence, recording.ids, options.people)
    }
    lift = disk_cached(lifter.lift, LiftedPoses, options.checkpoints, lifter.network.sha256)
    lifted: list[LiftedPoses] = []
    for keypoints, _ in tracks.values():
        progress("Lifting", len(lifted), len(tracks))
        lifted.append(lift_in_blocks(lift, _undistorted(keypoints, camera), recording))
    progress("Fitting bodies", 0, None)
    tallest = options.people == "tallest"
    fixed, fit = recording.camera_moves_at is None, disk_cached(fit_body, Motion, options.checkpoints)
    scene = build_scene(lifted, camera, options.height, focal_length_known, fixed, tallest, fit)
    worn: dict[int, tuple[ImuCalibration, ...]] = {}
    if sensing:
        footage = {id_: [(video, keypoints, 0.0)] for id_, (keypoints, _) in tracks.items()}
        sensed = sensing.apply(dict(zip(tracks, scene.fits, strict=True)), footage, progress)
        motions = [sensed.motions.get(id_, motion) for id_, motion in zip(tracks, scene.motions, strict=True)]
        scene, worn = replace(scene, motions=motions, notes=[*scene.notes, *sensed.notes]), sensed.calibrations
    found = dict(zip(tracks, zip(tracks.values(), scene.motions, strict=True), strict=True))
    if tallest:
        found = {1: keep_tallest_in_each_frame(list(tracks.values()), scene.motions)}
        worn = {1: next(iter(worn.values()), ())}
    people = (_person(id_, *track, motion, recording) for id_, (track, motion) in found.items())
    return [replace(person, sensors=worn.get(person.id, ())) for person in people], scene


def people_from_motions(recording: Recording, options: CaptureOptions) -> list[Person]:
    """With a height, everything is scaled by what makes person 1 that tall."""
    picked = select_motions(recording, 1 if options.people == "tallest" else options.people)
    motions = {id_: fit_motion(motion) for id_, motion in picked.items()}
    if options.height:
        scale = options.height / _stature(next(iter(motions.values())))
        motions = {id_: motion.scaled(scale) for id_, motion in motions.items()}
    return [_person(id_, Keypoints.empty(BLAZEPOSE), (), motion, recording) for id_, motion in motions.items()]


def measure_quality(motion: Motion, frames: int) -> dict[str, float]:
    """Of a fitted motion, in a recording of so many frames."""
    quality = {f"share_{state.name.lower()}": float(np.mean(motion.states == state)) for state in State}
    return quality | {"share_of_frames": len(motion.frames) / frames, "stature_m": _stature(motion)}


def lift_in_blocks(lift: Callable[..., LiftedPoses], keypoints: Keypoints, recording: Recording) -> LiftedPoses:
    """A long track is lifted a block at a time, each with all that the lifter looks at on either side."""
    whole: list[np.ndarray] = []  # filled in place: joining blocks leaves the heap with holes as large as the track
    most, done = np.ptp(np.searchsorted(recording.frames, keypoints.frames)) + 1, 0
    for first in range(0, len(keypoints.frames), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS + 1)  # with the next block's first, so that a gap between is filled
        (start, stop), frames = keypoints.times[rows][[0, -1]], keypoints.frames[rows]
        near = slice(*np.searchsorted(keypoints.times, [start - _CONTEXT_S, stop + _CONTEXT_S]))
        block = lift(keypoints.take(near), recording.frames, recording.times)
        own = slice(*np.searchsorted(block.frames, [frames[0], frames[-1] + (len(frames) <= _BLOCK_ROWS)]))
        whole = whole or [np.empty((most, *array.shape[1:]), array.dtype) for array in vars(block).values()]
        for target, array in zip(whole, vars(block).values(), strict=True):
            target[done : done + own.stop - own.start] = array[own]
        done += own.stop - own.start
    return LiftedPoses(*(array[:done] for array in whole))


def _undistorted(keypoints: Keypoints, camera: Camera) -> Keypoints:
    return replace(keypoints, points=camera.undistort(keypoints.points))


def _stature(motion: Motion) -> float:
    assert motion.offsets is not None
    return estimate_stature(motion.offsets)


def _person(
    id_: int, keypoints: Keypoints, repairs: tuple[Repair, ...], motion: Motion, recording: Recording
) -> Person:
    quality = measure_quality(motion, len(recording.frames))
    return Person(id_, (keypoints,), motion, repairs, quality, joint_angles(motion, foot_roll=bool(recording.motions)))
