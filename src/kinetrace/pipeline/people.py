"""From one view's keypoints, or a file's motions, to people with rigid bodies and angles."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinetrace.body.angles import joint_angles
from kinetrace.body.fit import fit_body
from kinetrace.body.given import fit_given
from kinetrace.body.one_view import Scene, build_scene
from kinetrace.body.shape import stature_of
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, Repair
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.own import OwnLifter
from kinetrace.core.recording import Recording
from kinetrace.core.sensors import Worn
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.lift.lifted import Lifted
from kinetrace.lift.lifter import SHIPPED, Lifter
from kinetrace.lift.swaps import repaired
from kinetrace.media.video import Video
from kinetrace.pipeline.checkpoints import kept
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.selection import chosen, chosen_motions, tallest_in_each_frame

if TYPE_CHECKING:
    from kinetrace.pipeline.sensing import Sensing

_BLOCK_ROWS, _CONTEXT_S = 15_000, 25


def sensing_for(options: Options, sources: Sequence[Path]) -> "Sensing | None":
    """None in a run with neither sensors nor a heatmap method, which then imports none of their code."""
    if options.imu is None and options.fusion == "auto":
        return None
    from kinetrace.pipeline.sensing import Sensing

    return Sensing.of(options, sources)


def lifter_for(path: Path | OwnLifter | None) -> Lifter:
    lifter = Lifter(path) if path else _shipped_lifter()
    lifter.require_body()
    return lifter


@functools.cache
def _shipped_lifter() -> Lifter:
    return Lifter(SHIPPED)


def from_keypoints(
    recording: Recording,
    camera: Camera,
    lens_known: bool,
    lifter: Lifter,
    options: Options,
    progress: Progress = no_progress,
    sensing: "Sensing | None" = None,
    video: Video | None = None,
) -> tuple[list[Person], Scene]:
    """There must be someone in the recording. `video` is its source, if that can be read again."""
    prominence = [keypoints.box_heights.sum() for keypoints in recording.keypoints]
    tracks = {id_: repaired(recording.keypoints[at]) for id_, at in chosen(prominence, recording.ids, options.people)}
    lift = kept(lifter.lift, Lifted, options.checkpoints, lifter.network.sha256)
    lifted: list[Lifted] = []
    for keypoints, _ in tracks.values():
        progress("Lifting", len(lifted), len(tracks))
        lifted.append(_in_blocks(lift, _undistorted(keypoints, camera), recording))
    progress("Fitting bodies", 0, None)
    tallest = options.people == "tallest"
    fixed, fit = recording.camera_moves_at is None, kept(fit_body, Motion, options.checkpoints)
    scene = build_scene(lifted, camera, options.height, lens_known, fixed, tallest, fit)
    worn: dict[int, tuple[Worn, ...]] = {}
    if sensing:
        footage = {id_: [(video, keypoints, 0.0)] for id_, (keypoints, _) in tracks.items()}
        sensed = sensing.apply(dict(zip(tracks, scene.seen, strict=True)), footage, progress)
        motions = [sensed.motions.get(id_, motion) for id_, motion in zip(tracks, scene.motions, strict=True)]
        scene, worn = replace(scene, motions=motions, notes=[*scene.notes, *sensed.notes]), sensed.worn
    found = dict(zip(tracks, zip(tracks.values(), scene.motions, strict=True), strict=True))
    if tallest:
        found = {1: tallest_in_each_frame(list(tracks.values()), scene.motions)}
        worn = {1: next(iter(worn.values()), ())}
    people = (_person(id_, *track, motion, recording) for id_, (track, motion) in found.items())
    return [replace(person, sensors=worn.get(person.id, ())) for person in people], scene


def from_motions(recording: Recording, options: Options) -> list[Person]:
    """With a height, everything is scaled by what makes person 1 that tall."""
    picked = chosen_motions(recording, 1 if options.people == "tallest" else options.people)
    motions = {id_: fit_given(motion) for id_, motion in picked.items()}
    if options.height:
        scale = options.height / _stature(next(iter(motions.values())))
        motions = {id_: motion.scaled(scale) for id_, motion in motions.items()}
    return [_person(id_, Keypoints.empty(BLAZEPOSE), (), motion, recording) for id_, motion in motions.items()]


def quality_of(motion: Motion, frames: int) -> dict[str, float]:
    """Of a fitted motion, in a recording of so many frames."""
    quality = {f"share_{state.name.lower()}": float(np.mean(motion.states == state)) for state in State}
    return quality | {"share_of_frames": len(motion.frames) / frames, "stature_m": _stature(motion)}


def _in_blocks(lift: Callable[..., Lifted], keypoints: Keypoints, recording: Recording) -> Lifted:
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
    return Lifted(*(array[:done] for array in whole))


def _undistorted(keypoints: Keypoints, camera: Camera) -> Keypoints:
    return replace(keypoints, points=camera.undistorted(keypoints.points))


def _stature(motion: Motion) -> float:
    assert motion.offsets is not None
    return stature_of(motion.offsets)


def _person(
    id_: int, keypoints: Keypoints, repairs: tuple[Repair, ...], motion: Motion, recording: Recording
) -> Person:
    quality = quality_of(motion, len(recording.frames))
    return Person(id_, (keypoints,), motion, repairs, quality, joint_angles(motion, foot_roll=bool(recording.motions)))
