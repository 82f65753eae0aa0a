"""From a person's triangulated keypoints to the shared rigid body."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body import feet
from kinetrace.body.fit import fit_body
from kinetrace.body.given import with_implied
from kinetrace.body.midline import midline
from kinetrace.body.observations import Observation, Points2D, Points3D
from kinetrace.body.shape import measured_offsets
from kinetrace.core.motion import LONGEST_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, TORSO_JOINTS
from kinetrace.core.timeline import bridged, in_short_gap
from kinetrace.lift.evidence import sources_of
from kinetrace.rig.sight import Sight
from kinetrace.rig.triangulated import Triangulated

_KEYPOINT, _INFERRED, _BRIDGED = 0.025, 0.02, 0.1  # metres of error


def fitted(person: Triangulated, sights: Sequence[Sight]) -> Motion:
    """The person and the cameras are in metres, with Z up and the floor at 0."""
    frames, times, rows = _timeline(person, sights[0])
    points, sightlines, weights = np.full((len(times), len(BODY), 3), np.nan), *_empty(len(times), len(sights))
    for joint, name in enumerate(BODY.joints):
        if sources := sources_of(name, person.skeleton):
            points[rows, joint] = person.points[:, sources].mean(axis=1)
            sightlines[rows, joint] = person.sightlines[:, sources].mean(axis=1)
            weights[rows, joint] = person.weights[:, sources].min(axis=1)
    inferred = midline(dict(zip(person.skeleton.joints, person.points.swapaxes(0, 1), strict=True)), person.times)
    for name, positions in inferred.items():
        points[rows, BODY.index(name)] = positions

    states = _states(~np.isnan(points[..., 0]), weights.any(axis=-1), times)
    whole = bridged(points, times)
    trust = np.where(np.isnan(points[..., 0]), _BRIDGED**-2, np.isin(BODY.joints, list(inferred)) * _INFERRED**-2)
    observations: list[Observation] = [Points3D(whole, trust * ~np.isnan(whole[..., 0]))]
    for view, sight in enumerate(sights):
        lines = sightlines[:, :, view]
        pixels = (lines / np.maximum(lines[..., 2:], 1e-6) @ sight.camera.matrix.T)[..., :2]
        observations.append(Points2D(sight.camera, pixels, weights[..., view] / _KEYPOINT**2))
    offsets = measured_offsets(points)
    offsets = (offsets + offsets[BODY.mirror] * [1, -1, 1]) / 2
    motion = fit_body(Motion(BODY, frames, times, whole, states, "world"), offsets, observations)
    footing = feet.find_footing(bridged(motion.positions, times), times, states != State.UNSEEN)
    return replace(motion, contacts=footing.contacts).without_empty_rows()


def _empty(count: int, views: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((count, len(BODY), views, 3)), np.zeros((count, len(BODY), views))


def _timeline(person: Triangulated, first: Sight) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The person's frames and those of short gaps between them, their times, and which rows are the person's."""
    times, seen = first.times + first.offset, np.isin(first.frames, person.frames)
    kept = seen | in_short_gap(seen[:, None], times, LONGEST_FILLED_GAP_S)[:, 0]
    return first.frames[kept], times[kept], np.flatnonzero(seen[kept])


def _states(measured: np.ndarray, glimpsed: np.ndarray, times: np.ndarray) -> np.ndarray:
    known = measured | in_short_gap(measured, times, LONGEST_FILLED_GAP_S)
    placed = known[:, BODY.indices(TORSO_JOINTS)].sum(axis=1, keepdims=True) >= 2
    known = with_implied(known | (glimpsed & placed))
    return np.select([measured, known], [State.MEASURED, State.FILLED], State.UNSEEN).astype(np.uint8)
