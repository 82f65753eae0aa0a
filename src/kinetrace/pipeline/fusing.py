"""Several views of one scene, from start to finish."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from kinetrace.body.angles import joint_angles
from kinetrace.body.seen import Seen
from kinetrace.core.capture import Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import PathLike, People, Progress, no_progress
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.lift.lifter import Lifter
from kinetrace.pipeline import rigging
from kinetrace.pipeline.guiding import guided
from kinetrace.pipeline.options import Given, Options
from kinetrace.pipeline.people import lifter_for, quality_of, sensing_for
from kinetrace.pipeline.result import Capture
from kinetrace.pipeline.viewing import Viewing, read_views
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.reconstruction import Reconstruction, Triangulated, reconstruct
from kinetrace.rig.sight import Sight
from kinetrace.rig.world import stature_in_world, world_of

_LEAST_AGREEMENT = 0.65
_AT_ODDS = 15  # times the best camera's error, in one that could not be outvoted


def fuse(views: Sequence[PathLike], *, progress: Progress = no_progress, **options: Unpack[Given]) -> Capture:
    """The people whom two or more fixed cameras saw, from their videos or keypoint files. See `capture` for options.

    The views need not start together. The first is the clock, unless it lacks much of the take, and `start` and
    `end` are its times. With no `calibration`, the cameras are found from a moving person.

    Raises:
        InputError: a view or an option cannot be used, or the views do not show one scene.
        ModelError: weights are missing and cannot be fetched.
    """
    paths = [Path(views)] if isinstance(views, str | os.PathLike) else [Path(view) for view in views]
    return run(paths, Options.of(**options), progress)


def run(sources: Sequence[Path], options: Options, progress: Progress) -> Capture:
    lifter = lifter_for(options.lifter)
    sensing = sensing_for(options, sources) if sources else None
    viewing = read_views([source.absolute() for source in sources], options, progress)
    if not any(sight.tracks for sight in viewing.sights):
        return _capture(viewing, rigging.Rig({}, {}), (), ["Nobody was found in view."], options)
    if sum(bool(sight.tracks) for sight in viewing.sights) < 2:
        empty = ", ".join(sight.name for sight in viewing.sights if not sight.tracks)
        raise InputError(
            f"{empty}: nobody was found here, which leaves one view. Give another, or use `kinetrace run`."
        )
    rig, found = _triangulated(viewing, lifter, options, progress)
    sights = list(rig.sights.values())
    if better := guided(sights, [viewing.readings[n] for n in rig.sights], found, options, progress):
        sights, found = better, reconstruct(better)

    progress("Fitting bodies", 0, None)
    chosen = _chosen(found.people, options.people)
    to_scale = not viewing.calibration or viewing.calibration.to_scale
    world = world_of(chosen[0], [sight.camera for sight in sights], viewing.posed, options.height, to_scale)
    sights = [replace(sight, camera=world.camera(sight.camera)) for sight in sights]
    notes = [*rig.notes, *world.notes]
    for at, n in enumerate(rig.sights):
        rig.sights[n] = sights[at]
        errors = {"error_px": found.errors_px[at], "error_mm": 1000 * world.scale * found.errors[at]}
        rig.quality[n] |= {name: float(error) for name, error in errors.items() if np.isfinite(error)}
    dropped = [list(rig.sights)[at] for at in found.dropped]
    notes += [
        f"{rig.sights[n].name} is left out: it disagrees with the others. It has moved, is out of step, or is not "
        "the camera that was calibrated."
        for n in dropped
    ]
    absent = [_nobody(sight) for n, sight in enumerate(viewing.sights) if n not in rig.sights]
    moved = (one.transformed(world.scale, world.rotation, world.translation) for one in chosen)
    people, seen, videos = [], dict[int, Seen](), [viewing.readings[n].video for n in rig.sights]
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
                people[at] = _person(replace(person, motion=motion, sensors=sensed.worn.get(person.id, ())), sights[0])
    if repairs := sum(len(person.repairs) for person in people):
        notes.append(f"Left and right were put right {repairs} time(s).")
    capture = _capture(viewing, rig, tuple(people), notes, options, dropped)
    return replace(capture, models=capture.models | {lifter.network.name: lifter.network.sha256})


def _triangulated(
    viewing: Viewing, lifter: Lifter, options: Options, progress: Progress
) -> tuple[rigging.Rig, Reconstruction]:
    progress("Putting views in step", 0, None)
    if viewing.posed:
        rig = rigging.with_calibration(viewing.sights, viewing.heard, lifter)
    else:
        rig = rigging.from_person(viewing.sights, viewing.heard, viewing.lenses, lifter)
    if rig and options.start is None and options.end is None:
        rig = rigging.on_the_best_clock(rig)
    progress("Triangulating", 0, None)
    found = reconstruct(list(rig.sights.values())) if rig else None
    agreement = np.sort(np.delete(found.agreement, found.dropped)) if found else np.zeros(2)
    at_odds = found and (np.delete(found.errors, found.dropped) > _AT_ODDS * np.fmin.reduce(found.errors)).any()
    if rig and found and found.people and agreement[-2] >= _LEAST_AGREEMENT and not at_odds:
        return rig, found
    raise rigging.disagreement(viewing.sights, viewing.heard, lifter, options.calibration if viewing.posed else None)


def _chosen(people: Sequence[Triangulated], wanted: People) -> Sequence[Triangulated]:
    """With several views, who is tallest is known in 3D, and does not change from frame to frame."""
    if wanted == "tallest":
        return [max(people, key=stature_in_world)]
    return people if wanted == "all" else people[:wanted]


def _nobody(sight: Sight) -> Keypoints:
    return Keypoints.empty(sight.tracks[0].skeleton if sight.tracks else BLAZEPOSE)


def _person(person: Person, clock: Sight) -> Person:
    """With what follows from their motion."""
    return replace(person, quality=quality_of(person.motion, len(clock.frames)), angles=joint_angles(person.motion))


def _capture(
    viewing: Viewing,
    rig: rigging.Rig,
    people: tuple[Person, ...],
    notes: list[str],
    options: Options,
    dropped: Sequence[int] = (),
) -> Capture:
    """Views that could not be put in step come last, so that the first is always the clock."""
    views = []
    for n in dict.fromkeys([*rig.sights, *range(len(viewing.sights))]):
        sight, reading = rig.sights.get(n, viewing.sights[n]), viewing.readings[n]
        used, where = n in rig.sights and n not in dropped, (str(viewing.paths[n]), reading.kind, reading.sha256)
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
