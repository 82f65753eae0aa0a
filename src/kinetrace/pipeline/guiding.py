"""A second look at the frames in which one view missed a person whom the others saw."""

from dataclasses import replace

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import LIMB_JOINTS, Skeleton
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
        if (
            reading.video is None
            or sight.moves_at is not None
            or at in found.dropped
            or len(sights) - len(found.dropped) < 3
        ):
            continue
        progress("Looking again", at, len(sights))
        networks = networks_for(options, progress)
        if not set(LIMB_JOINTS) <= set(networks.skeleton.joints):
            continue
        people = [_expected(person, at, sight, networks.skeleton) for person in found.people]
        if better := reread(reading.video, networks, sight.frames, sight.times, people):
            tracks = (better.get(n, one.keypoints) for n, one in enumerate(people))
            result[at] = replace(sight, tracks=tuple(track for track in tracks if len(track.frames)))
    return result if any(new is not old for new, old in zip(result, sights, strict=True)) else None


def _expected(person: Triangulated, view: int, sight: Sight, skeleton: Skeleton) -> Expected:
    at = sight.times + sight.offset
    points = np.full((len(at), len(skeleton), 3), np.nan)
    shared = [joint for joint in skeleton.joints if joint in person.skeleton.joints]
    points[:, skeleton.indices(shared)] = interpolate(
        at, person.times, person.points[:, person.skeleton.indices(shared)]
    )
    there = covered(at, person.frames, person.times)
    own = person.views[view] if len(person.views[view].frames) else Keypoints.empty(skeleton)
    return Expected(own, np.where(there[:, None, None], sight.camera.project(points), np.nan))
