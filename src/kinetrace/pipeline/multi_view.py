"""Several views of one scene, from start to finish.

A second look at the frames in which one view missed a person whom the others saw.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.body.angles import joint_angles
from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.core.capture import Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import PathLike, People, Progress, no_progress
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS, Skeleton
from kinetrace.core.time_series import interpolate, is_covered
from kinetrace.lift.lifter import Lifter
from kinetrace.pipeline.inputs import ViewData
from kinetrace.pipeline.networks import load_lifter, load_pose_backend
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.pipeline.people import load_sensor_fusion, measure_quality
from kinetrace.pipeline.result import Capture
from kinetrace.pipeline.view_set import ViewSet, track_views
from kinetrace.pose2d.guided import ExpectedKeypoints, reestimate_keypoints
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.person import TriangulatedPerson
from kinetrace.rig.reconstruction import Reconstruction, reconstruct
from kinetrace.rig.sync import clocks
from kinetrace.rig.view import CameraView
from kinetrace.rig.world import estimate_stature, estimate_world

_LEAST_AGREEMENT = 0.65
_AT_ODDS = 15  # times the best camera's error, in one that could not be outvoted


def fuse(views: Sequence[PathLike], *, progress: Progress = no_progress, **options: Unpack[CaptureKeywords]) -> Capture:
    """The people whom two or more fixed cameras saw, from their videos or keypoint files. See `capture` for options.

    The views need not start together. The first is the clock, unless it lacks much of the take, and `start` and
    `end` are its times. With no `calibration`, the cameras are found from a moving person.

    Raises:
        InputError: a view or an option cannot be used, or the views do not show one scene.
        ModelError: weights are missing and cannot be fetched.
    """
    paths = [Path(views)] if isinstance(views, str | os.PathLike) else [Path(view) for view in views]
    return fuse_views(paths, CaptureOptions.from_keywords(**options), progress)


def fuse_views(sources: Sequence[Path], options: CaptureOptions, progress: Progress) -> Capture:
    lifter = load_lifter(options.lifter)
    sensing = load_sensor_fusion(options, sources) if sources else None
    viewing = track_views([source.absolute() for source in sources], options, progress)
    if not any(sight.tracks for sight in viewing.views):
        return _capture(viewing, clocks.SyncedViews({}, {}), (), ["Nobody was found in view."], options)
    if sum(bool(sight.tracks) for sight in viewing.views) < 2:
        empty = ", ".join(sight.name for sight in viewing.views if not sight.tracks)
        raise InputError(
            f"{empty}: nobody was found here, which leaves one view. Give another, or use `kinetrace run`."
        )
    rig, found = _triangulated(viewing, lifter, options, progress)
    sights = list(rig.views.values())
    if better := _redetect_missed_people(sights, [viewing.readings[n] for n in rig.views], found, options, progress):
        sights, found = better, reconstruct(better)

    progress("Fitting bodies", 0, None)
    chosen = _chosen(found.people, options.people)
    to_scale = not viewing.calibration or viewing.calibration.to_scale
    world = estimate_world(chosen[0], [sight.camera for sight in sights], viewing.posed, options.height, to_scale)
    sights = [replace(sight, camera=world.camera(sight.camera)) for sight in sights]
    notes = [*rig.notes, *world.notes]
    for at, n in enumerate(rig.views):
        rig.views[n] = sights[at]
        errors = {"error_px": found.errors_px[at], "error_mm": 1000 * world.scale * found.errors[at]}
        rig.quality[n] |= {name: float(error) for name, error in errors.items() if np.isfinite(error)}
    dropped = [list(rig.views)[at] for at in found.dropped]
    notes += [
        f"{rig.views[n].name} is left out: it disagrees with the others. It has moved, is out of step, or is not "
        "the camera that was calibrated."
        for n in dropped
    ]
    absent = [_nobody(sight) for n, sight in enumerate(viewing.views) if n not in rig.views]
    moved = (one.transformed(world.scale, world.rotation, world.translation) for one in chosen)
    people, seen, videos = [], dict[int, BodyFit](), [viewing.readings[n].video for n in rig.views]
    for id_, one in enumerate(moved, start=1):
        own = seen_of(one, sights)
        people.append(_person(Person(id_, (*one.views, *absent), own.motion, one.repairs), sights[0]))
        seen |= {id_: own} if sensing else {}
    if sensing:
        offsets = [sight.offset for sight in sights]
        footage = {one.id: list(zip(videos, one.views, offsets, strict=False)) for one in people}
        sensed = sensing.apply(seen, footage, progress)
        notes += sensed.notes
        for at, person in enumerate(people):
            if motion := sensed.motions.get(person.id):
                people[at] = _person(
                    replace(person, motion=motion, sensors=sensed.calibrations.get(person.id, ())), sights[0]
                )
    if repairs := sum(len(person.repairs) for person in people):
        notes.append(f"Left and right were put right {repairs} time(s).")
    capture = _capture(viewing, rig, tuple(people), notes, options, dropped)
    return replace(capture, models=capture.models | {lifter.network.name: lifter.network.sha256})


def _triangulated(
    viewing: ViewSet, lifter: Lifter, options: CaptureOptions, progress: Progress
) -> tuple[clocks.SyncedViews, Reconstruction]:
    progress("Putting views in step", 0, None)
    if viewing.posed:
        rig = clocks.with_calibration(viewing.views, viewing.audio_offsets, lifter)
    else:
        rig = clocks.from_person(viewing.views, viewing.audio_offsets, viewing.focal_stds, lifter)
    if rig and options.start is None and options.end is None:
        rig = clocks.on_the_best_clock(rig)
    progress("Triangulating", 0, None)
    found = reconstruct(list(rig.views.values())) if rig else None
    agreement = np.sort(np.delete(found.inlier_ratios, found.dropped)) if found else np.zeros(2)
    at_odds = found and (np.delete(found.errors, found.dropped) > _AT_ODDS * np.fmin.reduce(found.errors)).any()
    if rig and found and found.people and agreement[-2] >= _LEAST_AGREEMENT and not at_odds:
        return rig, found
    raise clocks.disagreement(
        viewing.views, viewing.audio_offsets, lifter, options.calibration if viewing.posed else None
    )


def _chosen(people: Sequence[TriangulatedPerson], wanted: People) -> Sequence[TriangulatedPerson]:
    """With several views, who is tallest is known in 3D, and does not change from frame to frame."""
    if wanted == "tallest":
        return [max(people, key=estimate_stature)]
    return people if wanted == "all" else people[:wanted]


def _nobody(sight: CameraView) -> Keypoints:
    return Keypoints.empty(sight.tracks[0].skeleton if sight.tracks else BLAZEPOSE)


def _person(person: Person, clock: CameraView) -> Person:
    """With what follows from their motion."""
    return replace(
        person, quality=measure_quality(person.motion, len(clock.frames)), angles=joint_angles(person.motion)
    )


def _capture(
    viewing: ViewSet,
    rig: clocks.SyncedViews,
    people: tuple[Person, ...],
    notes: list[str],
    options: CaptureOptions,
    dropped: Sequence[int] = (),
) -> Capture:
    """Views that could not be put in step come last, so that the first is always the clock."""
    views = []
    for n in dict.fromkeys([*rig.views, *range(len(viewing.views))]):
        sight, reading = rig.views.get(n, viewing.views[n]), viewing.readings[n]
        used, where = n in rig.views and n not in dropped, (str(viewing.paths[n]), reading.kind, reading.sha256)
        views.append(
            View(
                *where,
                sight.frames,
                sight.times,
                sight.camera,
                sight.offset,
                used,
                rig.quality.get(n, {}),
                *viewing.spans[n],
            )
        )
    precision = next((reading.precision for reading in viewing.readings if reading.precision), None)
    return Capture(
        views=tuple(views),
        people=people,
        settings={**options.as_settings(), "precision": precision},
        models={name: digest for reading in viewing.readings for name, digest in reading.models.items()},
        notes=(*viewing.notes, *notes),
    )


def _redetect_missed_people(
    sights: list[CameraView],
    readings: list[ViewData],
    found: Reconstruction,
    options: CaptureOptions,
    progress: Progress,
) -> list[CameraView] | None:
    """The views, after a second look wherever one missed a person whom the others saw. None if it changed nothing."""
    result = list(sights)
    for at, (sight, reading) in enumerate(zip(sights, readings, strict=True)):
        if (
            reading.video is None
            or sight.moves_at is not None
            or at in found.dropped
            or len(sights) - len(found.dropped) < 3
        ):
            continue
        progress("Looking again", at, len(sights))
        networks = load_pose_backend(options, progress)
        if not set(LIMB_JOINTS) <= set(networks.skeleton.joints):
            continue
        people = [_expected(person, at, sight, networks.skeleton) for person in found.people]
        if better := reestimate_keypoints(reading.video, networks, sight.frames, sight.times, people):
            tracks = (better.get(n, one.keypoints) for n, one in enumerate(people))
            result[at] = replace(sight, tracks=tuple(track for track in tracks if len(track.frames)))
    return result if any(new is not old for new, old in zip(result, sights, strict=True)) else None


def _expected(person: TriangulatedPerson, view: int, sight: CameraView, skeleton: Skeleton) -> ExpectedKeypoints:
    at = sight.times + sight.offset
    points = np.full((len(at), len(skeleton), 3), np.nan)
    shared = [joint for joint in skeleton.joints if joint in person.skeleton.joints]
    points[:, skeleton.indices(shared)] = interpolate(
        at, person.times, person.points[:, person.skeleton.indices(shared)]
    )
    there = is_covered(at, person.frames, person.times)
    own = person.views[view] if len(person.views[view].frames) else Keypoints.empty(skeleton)
    return ExpectedKeypoints(own, np.where(there[:, None, None], sight.camera.project(points), np.nan))
