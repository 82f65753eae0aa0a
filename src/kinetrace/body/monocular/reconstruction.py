"""From the people that one camera saw, to rigid bodies on a floor."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.ik import foot_contacts
from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.fit import fit_body
from kinetrace.body.ik.observations import Observation, Points2D, Points3D
from kinetrace.body.model.shape import (
    SOLE_HEIGHT_M,
    apply_bone_lengths,
    estimate_offsets,
    estimate_stature,
    standard_offsets,
)
from kinetrace.body.monocular import ground_plane
from kinetrace.body.monocular.ground_plane import GroundPlane, choose_world_frame
from kinetrace.body.monocular.trajectory import CameraSpacePoses, TrajectorySolver
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, both_sides
from kinetrace.core.time_series import frame_period, moving_average
from kinetrace.lift.lifter import LiftedPoses

_LIFTED, _KEYPOINT, _LIFTED_DEPTH = 0.03, 0.025, 0.06  # metres of error
_LIFTED_FOOT, _ALOFT_S = 0.09, 0.15  # likewise, in the air; and how long before and after it too
_OWN_SHAPE = 0.5  # how far a body's proportions are those lifted, and not the standard ones
_LENS_TRUST, _LENS_METRES = 0.5, 1.5  # the most that steps say of the lens, and the walk at which they say half that
_STATURES = (0.9, 2.2)
_FEET = BODY.indices(("left_ankle", "right_ankle"))
_WHOLE_FEET = BODY.indices(both_sides("ankle", "heel", "toe"))


@dataclass(frozen=True, eq=False)
class MonocularScene:
    """The camera in the world that was found, each person's motion, what was assumed, and what was fitted."""

    camera: Camera
    motions: list[Motion]
    notes: list[str]
    fits: list[BodyFit]


@dataclass(frozen=True, eq=False)
class _LiftedPerson:
    lifted: LiftedPoses
    offsets: np.ndarray

    @classmethod
    def of(cls, lifted: LiftedPoses, stature: float) -> "_LiftedPerson":
        seen = np.where((lifted.states != State.UNSEEN)[..., None], lifted.poses, np.nan)
        own = estimate_offsets(seen)
        own = (own + own[BODY.mirror] * [1, -1, 1]) / 2
        offsets = _OWN_SHAPE * own * DEFAULT_STATURE_M / estimate_stature(own) + (1 - _OWN_SHAPE) * standard_offsets()
        return cls(lifted, offsets * stature / DEFAULT_STATURE_M)

    def path(self, camera: Camera) -> TrajectorySolver:
        lifted = self.lifted
        poses = apply_in_chunks(lambda own: apply_bone_lengths(own, self.offsets), lifted.in_camera_axes(camera))
        rays = apply_in_chunks(lambda pixels: unit_vector(camera.rays(pixels)), lifted.pixels)
        return TrajectorySolver(
            CameraSpacePoses(lifted.times, poses, rays, lifted.confidence**2, lifted.states != State.UNSEEN)
        )


def build_scene(
    people: list[LiftedPoses],
    camera: Camera,
    height: float | None,
    lens_known: bool,
    fixed: bool,
    alike: bool = False,
    fit: Callable[..., Motion] = fit_body,
) -> MonocularScene:
    """The first person has this height. The first whose feet are seen shows where the floor is.

    Args:
        fixed: whether the camera stood still.
        alike: everyone gets one skeleton.
        fit: `fit_body`, or what gives the same answers.
    """
    subjects = [
        _LiftedPerson.of(lifted, (height if n == 0 else None) or DEFAULT_STATURE_M) for n, lifted in enumerate(people)
    ]
    footed = [n for n, lifted in enumerate(people) if np.mean(lifted.states[:, _FEET] != State.UNSEEN) > 0.1]
    surveyor = footed[0] if footed else 0
    if fixed and not lens_known:
        camera = _with_likeliest_lens(subjects[surveyor], camera)
    ground, roots = _survey(subjects[surveyor].path(camera), fixed)
    size_known = not footed or (height is not None and surveyor == 0)
    camera, ground, scale = choose_world_frame(camera, ground, roots, size_known)
    subjects[surveyor] = replace(subjects[surveyor], offsets=subjects[surveyor].offsets * scale)
    for n in range(1, len(subjects)):
        if alike:
            subjects[n] = replace(subjects[n], offsets=subjects[0].offsets)
        elif fixed and n in footed[1:]:
            subjects[n] = _sized_by_floor(subjects[n], camera, ground)
    seen = [_fitted(subject, camera, ground, fixed, fit) for subject in subjects]

    notes = []
    if height is None and scale != 1 and surveyor == 0:
        notes.append("Person 1's size is what puts their feet on the calibration's floor.")
    elif height is None:
        notes.append(
            f"Metres assume that person 1 is {DEFAULT_STATURE_M:.2f} m tall; give --height for their true size."
        )
    if ground.estimated and not camera.assumed:
        notes.append(
            "The calibration's world has no floor where the person stands: only its lens and heading are used."
        )
    if ground.estimated and not footed:
        notes.append("No feet are seen, so the floor is a guess.")
    return MonocularScene(camera, [one.to_output(one.motion) for one in seen], notes, seen)


def _footing(path: TrajectorySolver, ground: GroundPlane) -> tuple[np.ndarray, np.ndarray]:
    """(T, 3) pelvis and (T, 4) planted points. Each helps to find the other."""
    roots = path.solve(ground)
    for _ in range(2):
        planted = path.footing(roots, ground.up).planted
        roots = path.solve(ground, planted)
    return roots, planted


def _survey(path: TrajectorySolver, fixed: bool) -> tuple[GroundPlane, np.ndarray]:
    """The floor, and the (T, 3) pelvis."""
    times, poses = path.sighted.times, path.sighted.poses
    on_feet = path.sighted.visible[:, _FEET].max(axis=1)
    up, information = ground_plane.up_from_balance(poses, times, on_feet)
    roots, planted = _footing(path, GroundPlane(up))
    planted = planted & fixed
    positions, period = roots[:, None] + poses, frame_period(times)
    if planted.any():
        up, information = ground_plane.up_from_balance(poses, times, planted.max(axis=1))
        up = ground_plane.refine_up_from_contacts(
            positions[:, foot_contacts.CONTACT_POINTS][planted], period, up, information
        )
    return GroundPlane(up, -ground_plane.estimate_ground_height(positions @ up, planted, period)), roots


def _with_likeliest_lens(subject: _LiftedPerson, camera: Camera) -> Camera:
    """Steps towards the camera must add up to the change in size, and how much that is depends on the lens."""
    path = subject.path(camera)
    level = GroundPlane(ground_plane.LEVEL_CAMERA_UP)
    ratio, metres = path.stride_against_size(path.solve(level), _footing(path, level)[1])
    trust = _LENS_TRUST * metres / (metres + _LENS_METRES)
    return Camera.assume(camera.size, camera.matrix[0, 0] * float(np.clip(ratio, 0.4, 2.5)) ** trust)


def _sized_by_floor(subject: _LiftedPerson, camera: Camera, ground: GroundPlane) -> _LiftedPerson:
    """Someone twice as tall would be twice as far away, and only one size puts their feet on the floor."""
    if ground.camera_height is None or ground.camera_height < 0.5:
        return subject
    path = subject.path(camera)
    roots, planted = _footing(path, GroundPlane(ground.up))
    if not planted.any():
        return subject
    drop = SOLE_HEIGHT_M - float(
        np.median((roots[:, None] + path.sighted.poses[:, foot_contacts.CONTACT_POINTS])[planted] @ ground.up)
    )
    scale = ground.camera_height / max(drop, 1e-6)
    return (
        replace(subject, offsets=subject.offsets * scale)
        if _STATURES[0] < scale * DEFAULT_STATURE_M < _STATURES[1]
        else subject
    )


def _fitted(
    subject: _LiftedPerson, camera: Camera, ground: GroundPlane, fixed: bool, fit: Callable[..., Motion]
) -> BodyFit:
    lifted, path = subject.lifted, subject.path(camera)
    roots, planted = _footing(path, ground) if fixed else (path.solve(ground), None)
    footing = None if planted is None else foot_contacts.FootContacts(planted, path.sight @ camera.rotation)
    positions = apply_in_chunks(
        lambda root, pose: camera.camera_to_world(root[:, None] + pose), roots, path.sighted.poses
    )
    del path  # of an hour it is 300 MB
    rough = Motion(BODY, lifted.frames, lifted.times, positions, lifted.states, "world")
    observations: list[Observation] = [
        Points3D(positions, _lifted_weights(lifted.times, planted)),
        Points2D(camera, lifted.pixels, (lifted.confidence / _KEYPOINT) ** 2),
    ]
    motion = fit(rough, subject.offsets, observations, footing)
    del observations
    guesses = Points3D(positions, np.where(lifted.states == State.MEASURED, _LIFTED_DEPTH**-2, 0))
    return BodyFit(motion, (Points2D(camera, lifted.pixels, lifted.confidence**2),), guesses, static_camera=fixed)


def _lifted_weights(times: np.ndarray, planted: np.ndarray | None) -> np.ndarray:
    """(T, J). A lifter leaves pointed feet too flat, which lengthens a flight, so there keypoints have more say."""
    weights = np.full((len(times), len(BODY)), _LIFTED**-2)
    if planted is not None:
        aloft = np.clip(3 * moving_average(np.where(planted.any(axis=1), 0.0, 1.0), times, _ALOFT_S), 0, 1)
        weights[:, _WHOLE_FEET] *= (_LIFTED / _LIFTED_FOOT) ** (2 * aloft[:, None])
    return weights
