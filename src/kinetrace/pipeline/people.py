"""From one view's keypoints, or a file's motions, to people with rigid bodies and angles."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinetrace.batch.checkpoints import disk_cached
from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.fit import fit_body, fit_motion
from kinetrace.body.model.shape import estimate_stature
from kinetrace.body.monocular.reconstruction import MonocularScene, reconstruct
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, Recording, Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.sensors import ImuCalibration
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.lift.lifter import LiftedPoses, Lifter
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.selection import keep_tallest_in_each_frame, select_motions, select_people

if TYPE_CHECKING:
    from kinetrace.pipeline.imu_fusion import ImuFusion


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
    selected = dict(select_people(prominence, recording.ids, options.people))
    tallest = options.people == "tallest"
    scene = reconstruct(
        [recording.keypoints[index] for index in selected.values()],
        recording,
        camera,
        disk_cached(lifter.lift, LiftedPoses, options.checkpoints, lifter.network.sha256),
        intrinsics_known=focal_length_known,
        height=options.height,
        shared_skeleton=tallest,
        fit=disk_cached(fit_body, Motion, options.checkpoints),
        progress=progress,
    )
    tracks = dict(zip(selected, zip(scene.keypoints, scene.repairs, strict=True), strict=True))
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


def _stature(motion: Motion) -> float:
    assert motion.offsets is not None
    return estimate_stature(motion.offsets)


def _person(
    id_: int, keypoints: Keypoints, repairs: tuple[Repair, ...], motion: Motion, recording: Recording
) -> Person:
    quality = measure_quality(motion, len(recording.frames))
    return Person(id_, (keypoints,), motion, repairs, quality, joint_angles(motion, foot_roll=bool(recording.motions)))
