"""From a person's triangulated keypoints to the shared rigid body."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik import foot_contacts
from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.fit import add_implied_joints, fit_body
from kinetrace.body.ik.observations import Direction, Observation, Points2D, Points3D
from kinetrace.body.ik.smoothing import smooth_positions
from kinetrace.body.model.shape import estimate_midline, estimate_offsets
from kinetrace.core.geometry import unit_vector
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.motion import MAX_FILLED_GAP_S, Motion, State
from kinetrace.core.skeleton import BODY, TORSO_JOINTS, both_sides
from kinetrace.core.time_series import frame_period, in_short_gap, interpolate_gaps
from kinetrace.lift.preprocessing import source_keypoints
from kinetrace.rig.person import TriangulatedPerson
from kinetrace.rig.view import CameraView

_KEYPOINT, _GUESSED = 0.025, 0.1  # metres of error
_INFERRED = {"spine": 0.02, "thorax": 0.04, "neck": 0.04, "head": 0.015}
_INFERRED_WEIGHTS = np.array([_INFERRED.get(joint, np.inf) for joint in BODY.joints]) ** -2
_SPINE = BODY.index("spine")
_TILT = 0.02  # radians of error in the line to the spine, which is all that shows the tilt of the pelvis
_ALIKE_S = 2.0  # seen for this long, a bone is half its own length and half the mean of both sides
_ANKLE_OF_EACH_POINT = BODY.indices(both_sides("ankle", "ankle"))


@dataclass(frozen=True, eq=False)
class _JointObservations:
    """As `TriangulatedPerson` has them, for `BODY`'s joints, and with rows for short gaps too."""

    frames: np.ndarray
    times: np.ndarray
    points: np.ndarray
    sightlines: np.ndarray
    weights: np.ndarray
    offered: np.ndarray
    states: np.ndarray


def seen_of(person: TriangulatedPerson, sights: Sequence[CameraView]) -> BodyFit:
    """The fitted motion, and what a fit to sensors needs too. All is in metres, with Z up and the floor at 0."""
    seen = _evidence(person, sights[0])
    times, missing = seen.times, np.isnan(seen.points)
    offsets = estimate_offsets(np.where(missing, np.nan, _calmed(interpolate_gaps(seen.points, times), times)))
    seconds = (~missing[..., :1]).sum(axis=0) * frame_period(times)
    twin = (seconds[BODY.mirror] + 1e-6) / (seconds + seconds[BODY.mirror] + 2e-6) * _ALIKE_S / (_ALIKE_S + seconds)
    offsets += twin * (offsets[BODY.mirror] * [1, -1, 1] - offsets)
    rough = _completed(seen, sights, offsets)

    trust = np.where(missing[..., 0], _GUESSED**-2 * ~np.isnan(rough[..., 0]), _INFERRED_WEIGHTS)
    lumbar = unit_vector(rough[:, _SPINE] - rough[:, BODY.parents[_SPINE]])
    tilt, views = Direction("spine", lumbar, ~missing[:, _SPINE, 0] / _TILT**2), []
    observations: list[Observation] = [Points3D(rough, trust), tilt]
    for view, sight in enumerate(sights):
        lines, weights = seen.sightlines[:, :, view], seen.weights[..., view]
        pixels = (lines / np.maximum(lines[..., 2:], 1e-6) @ sight.camera.matrix.T)[..., :2]
        views.append(Points2D(sight.camera, pixels, seen.offered[..., view]))
        if weights.any():
            observations.append(Points2D(sight.camera, pixels, weights / _KEYPOINT**2))

    calm = _calmed(rough, times)
    soles = calm[:, foot_contacts.CONTACT_POINTS]
    calm[:, foot_contacts.CONTACT_POINTS] = np.where(np.isnan(soles), calm[:, _ANKLE_OF_EACH_POINT], soles)
    footing = foot_contacts.detect_foot_contacts(calm, times, seen.states != State.UNSEEN)
    motion = fit_body(Motion(BODY, seen.frames, times, rough, seen.states, "world"), offsets, observations, footing)
    return BodyFit(motion, tuple(views), Points3D(rough, ~missing[..., 0] * _INFERRED_WEIGHTS), tilt)


def _calmed(positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(positions), np.nan, smooth_positions(np.nan_to_num(positions), times))


def _evidence(person: TriangulatedPerson, first: CameraView) -> _JointObservations:
    clock, present = first.times + first.offset, np.isin(first.frames, person.frames)
    kept = present | in_short_gap(present[:, None], clock, MAX_FILLED_GAP_S)[:, 0]
    rows, shape = np.flatnonzero(present[kept]), (kept.sum(), len(BODY), len(person.views))
    points, sightlines, weights = np.full((*shape[:2], 3), np.nan), np.zeros((*shape, 3)), np.zeros(shape)
    offered, before = np.zeros(shape, np.float32), person.weights if person.offered is None else person.offered
    for joint, name in enumerate(BODY.joints):
        if sources := source_keypoints(name, person.skeleton):
            points[rows, joint] = person.points[:, sources].mean(axis=1)
            sightlines[rows, joint] = person.sightlines[:, sources].mean(axis=1)
            weights[rows, joint] = person.weights[:, sources].min(axis=1)
            offered[rows, joint] = before[:, sources].min(axis=1)
    sure = weights.max(axis=-1) >= CONFIDENCE_THRESHOLD**2
    for name, positions in estimate_midline(
        dict(zip(person.skeleton.joints, person.points.swapaxes(0, 1), strict=True))
    ).items():
        points[rows, BODY.index(name)], sure[:, BODY.index(name)] = positions, True

    states = _states(~np.isnan(points[..., 0]), sure, np.count_nonzero(weights, axis=-1) == 1, clock[kept])
    known = states.any(axis=1) | ~states.any()
    return _JointObservations(
        *(values[known] for values in (first.frames[kept], clock[kept], points, sightlines, weights, offered, states))
    )


def _states(located: np.ndarray, sure: np.ndarray, on_one_ray: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, J). One ray places a joint only if the joint that it hangs from is known: alone, it has no depth."""
    known = add_implied_joints(located | in_short_gap(located, times, MAX_FILLED_GAP_S))
    placed = known[:, BODY.indices(TORSO_JOINTS)].sum(axis=1) >= 2
    for joint, parent in enumerate(BODY.parents):
        known[:, joint] |= on_one_ray[:, joint] & (placed if BODY.joints[joint] in TORSO_JOINTS else known[:, parent])
    known = add_implied_joints(known | in_short_gap(known, times, MAX_FILLED_GAP_S))
    return np.select([located & sure, known], [State.MEASURED, State.FILLED], State.UNSEEN).astype(np.uint8)


def _completed(seen: _JointObservations, sights: Sequence[CameraView], offsets: np.ndarray) -> np.ndarray:
    """(T, J, 3) for the fit to start from. A missing joint rides on its parent, and on its ray if it has one."""
    points, times = seen.points, seen.times
    whole, bones = interpolate_gaps(points, times), interpolate_gaps(points - points[:, BODY.parents], times)
    origins, rotations = (np.array([getattr(s.camera, part) for s in sights]) for part in ("centre", "rotation"))
    for joint, parent in list(enumerate(BODY.parents))[1:]:
        rows = np.flatnonzero(np.isnan(points[:, joint, 0]) & ~np.isnan(whole[:, parent, 0]))
        start, length = whole[rows, parent], np.linalg.norm(offsets[joint])
        guesses = start + bones[rows, joint]
        views = seen.weights[rows, joint].argmax(axis=-1)
        rays = unit_vector((seen.sightlines[rows, joint, views][:, None] @ rotations[views])[:, 0])
        # The ray meets the bone's reach twice. A bone that was never seen whole is taken to carry straight on.
        nearest = origins[views] + rays * ((start - origins[views]) * rays).sum(axis=-1, keepdims=True)
        depth = np.sqrt(np.maximum(length**2 - ((nearest - start) ** 2).sum(axis=-1, keepdims=True), 0))
        heading = np.where(np.isnan(guesses), start - whole[rows, BODY.parents[parent]], guesses - start)
        on_ray = (
            nearest
            + rays * depth * np.clip(3 * (unit_vector(np.nan_to_num(heading)) * rays).sum(axis=-1), -1, 1)[:, None]
        )
        lone = np.count_nonzero(seen.weights[rows, joint], axis=-1) == 1
        lone &= ~in_short_gap(~np.isnan(points[:, joint, :1]), times, MAX_FILLED_GAP_S)[rows, 0]
        guesses = np.where(lone[:, None], on_ray, guesses)
        whole[rows, joint] = np.where(np.isnan(guesses), whole[rows, joint], guesses)
        whole[:, joint] = interpolate_gaps(whole[:, [joint]], times)[:, 0]
    return whole
