"""One video or photo, from frames to people in 3D."""

import functools
import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.motion import State
from kinetrace.core.options import DEFAULT_QUALITY, People, Progress, Quality, no_progress
from kinetrace.core.skeleton import STATURE
from kinetrace.core.version import VERSION
from kinetrace.lift.lifter import SHIPPED, Lifter
from kinetrace.media.source import open_source
from kinetrace.models.runtime import native_precision
from kinetrace.pipeline.result import Capture
from kinetrace.pipeline.selection import by_prominence, tallest_in_each_frame
from kinetrace.pose2d.effort import EFFORTS
from kinetrace.pose2d.estimator import estimate
from kinetrace.pose2d.networks import Networks

FPS_RANGE = (0.1, 10_000)

_networks: dict[Quality, Networks] = {}


def capture(
    source: str | os.PathLike[str],
    *,
    quality: Quality = DEFAULT_QUALITY,
    people: People = "all",
    fps: float | None = None,
    start: float | None = None,
    end: float | None = None,
    lifter: str | os.PathLike[str] | None = None,
    progress: Progress = no_progress,
) -> Capture:
    """Finds, follows and lifts the people in a video, a photo, or a folder of photos taken at `fps`.

    Args:
        quality: "fast", "balanced" or "best".
        people: "all", the N most prominent, or "tallest" for the tallest in each frame.
        fps: the true capture rate, for slow motion and for files that state a wrong one.
        start: seconds, as a player shows them, of the first frame to read.
        end: seconds at which to stop.
        lifter: a file from `kinetrace train lifter`, in place of the shipped one.
        progress: called with a stage's name, the work done, and the work in all or None.

    Raises:
        InputError: the source or an option cannot be used.
        ModelError: weights are missing and cannot be fetched.
    """
    require_valid(quality, people, fps, start, end)
    path = Path(source).absolute()
    media = open_source(path, fps, start, end)
    lifting = Lifter(Path(lifter)) if lifter else _shipped_lifter()
    if quality not in _networks:
        _networks[quality] = Networks.load(quality, progress)
    networks = _networks[quality]
    sightings = estimate(media, networks, progress)

    camera = Camera.assume(media.size)
    view = View(str(path), media.kind, media.sha256(), sightings.frames, sightings.times, camera)
    chosen = by_prominence(sightings.people)[: None if isinstance(people, str) else people]
    found = [
        Person(number, (keypoints,), lifting.lift(keypoints, camera, view.frames, view.times))
        for number, keypoints in enumerate(chosen, start=1)
    ]
    if people == "tallest" and found:
        found = [tallest_in_each_frame(found)]
    settings = {"version": VERSION, "quality": quality, "people": people, "fps": fps, "start": start, "end": end}
    return Capture(
        views=(view,),
        people=tuple(replace(person, quality=_quality_of(person, view)) for person in found),
        settings={**settings, "precision": native_precision()},
        models={**networks.hashes, lifting.network.name: lifting.network.sha256},
        notes=(*media.notes, *networks.notes, *_notes_on(found)),
    )


@functools.cache
def _shipped_lifter() -> Lifter:
    return Lifter(SHIPPED)


def require_valid(quality: Quality, people: People, fps: float | None, start: float | None, end: float | None) -> None:
    """Raises InputError for options that no source could be run with."""
    if fps is not None and not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise InputError(f"--fps is the true capture rate, from {FPS_RANGE[0]} to {FPS_RANGE[1]}; got {fps:g}.")
    if not 0 <= (start or 0) < (math.inf if end is None else end):
        raise InputError(f"--start and --end are seconds, with 0 <= start < end; got {start} and {end}.")
    if quality not in EFFORTS:
        raise InputError(f"--quality is one of {', '.join(EFFORTS)}; got {quality!r}.")
    if people not in ("all", "tallest") and not (isinstance(people, int) and people >= 1):
        raise InputError(f"--people is all, tallest, or a number from 1; got {people!r}.")


def _quality_of(person: Person, view: View) -> dict[str, float]:
    shares = {f"share_{state.name.lower()}": float(np.mean(person.motion.states == state)) for state in State}
    found = len(person.keypoints.frames) / len(view.frames)
    return {"share_of_frames": found, "mean_score": float(person.keypoints.scores.mean()), **shares}


def _notes_on(people: list[Person]) -> list[str]:
    if not people:
        return ["Nobody was found in view."]
    notes = [f"3D is relative to the pelvis, for a person {STATURE:.2f} m tall and a level camera."]
    if changes := len(people[0].repairs):
        notes.append(f"Who is tallest changes {changes} time(s); --people 1 stays with one person.")
    return notes
