"""A second look at the frames in which one view missed a person whom the others saw."""

from dataclasses import replace

import numpy as np

from kinetrace.core.options import Progress
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.core.timeline import covered, interpolate
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.reading import Reading, networks_for
from kinetrace.pose2d.guided import Expected, reread
from kinetrace.rig.reconstruction import Reconstruction, Triangulated
from kinetrace.rig.sight import Sight


def guided(
    sights: list[Sight], readings: list[Reading], found: Reconstruction, options: Options, progress: Progress
) -> list[Sight] | None:
    """The views, after a second look wherever one missed a person whom the others saw. None if it changed nothing."""
    result = list(sights)
    for at, (sight, reading) in enumerate(zip(sights, readings, strict=True)):
        if reading.video is None or at in found.dropped or len(sights) - len(found.dropped) < 3:
            continue
        progress("Looking again", at, len(sights))
        people = [Expected(person.views[at], _expected(person, sight)) for person in found.people]
        if better := reread(reading.video, networks_for(options, progress), sight.frames, sight.times, people):
            tracks = (better.get(n, one.keypoints) for n, one in enumerate(people))
            result[at] = replace(sight, tracks=tuple(track for track in tracks if len(track.frames)))
    return result if any(new is not old for new, old in zip(result, sights, strict=True)) else None


def _expected(person: Triangulated, sight: Sight) -> np.ndarray:
    """(T, 33, 2) pixels in each of the view's frames."""
    at = sight.times + sight.offset
    points = interpolate(at, person.times, person.points[:, person.skeleton.indices(BLAZEPOSE.joints)])
    there = covered(at, person.frames, person.times)
    return np.where(there[:, None, None], sight.camera.project(points), np.nan)
