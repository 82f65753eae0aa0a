"""Self-calibration: extrinsics, focal lengths and exact clock offsets from moving people.

The lifted poses initialise the cameras. Bundle adjustment then refines them, with constant bone lengths as a prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import nearest_rotation, unit_vector
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, SIDES, both_sides
from kinetrace.core.time_series import interpolate
from kinetrace.rig.calibration.bundle_adjustment import CameraPrior, ImageObservations, PriorTerms, bundle_adjust
from kinetrace.rig.calibration.viewpoints import widest_parallax
from kinetrace.rig.sync.clocks import RECORDING_ADVICE, ClockAlignment, unmatched_note
from kinetrace.rig.sync.config import DEFAULT_SYNC, SyncConfig
from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import SYNC_JOINTS_IN_BODY, SYNC_SKELETON, LiftedTrack
from kinetrace.rig.sync.matching import match_extra_people
from kinetrace.rig.sync.pairwise import TrackMatch
from kinetrace.rig.view import list_names

_MAX_ERROR = 0.025  # a camera's median reprojection error, as a fraction of the person's size
_WARN_ROTATION_SIGMA, _MAX_ROTATION_SIGMA = np.radians([4.0, 12.0])
_MIN_PARALLAX_SINE = np.sin(np.radians(10.0))
# The epipolar error over the sine of the parallax: the error in depth, as a fraction of the person's size.
_WARN_DEPTH_ERROR, _MAX_DEPTH_ERROR = 0.025, 0.05
_MAX_INSTANTS, _TIME_STEP_S, _MAX_ITERATIONS = 160, 0.03, 60
_KEYPOINT_SIGMA = 0.01  # as a fraction of the person's size
_ERROR_CORRELATION_S = 0.3  # a keypoint's error persists for this long, so closer instants add little information
_ASSUMED_FOCAL_SIGMA = 0.3  # of the logarithm of a focal length that is not known
_DELAY_SIGMA_S = 0.05  # of an offset from motion; one from audio is fixed
# Of a bone's length from the standard body's, as a fraction. Keypoints are not joint centres, and a tighter prior
# would stretch the scene in depth to give them standard proportions.
_BUILD_SIGMA = 0.2

# The joints that stay a constant distance apart, with the standard deviation of that distance in metres.
_LIMB_SIGMAS_M = {
    ("shoulder", "elbow"): 0.02,
    ("elbow", "wrist"): 0.02,
    ("hip", "knee"): 0.04,  # a hip keypoint slides as the hip flexes
    ("knee", "ankle"): 0.02,
    ("hip", "shoulder"): 0.08,
    ("ankle", "toe"): 0.03,
    ("ankle", "heel"): 0.03,
}
# Each bone is its joints, the index of its length parameter, which left and right share, and its sigma.
_BONES: list[tuple[tuple[str, ...], int, float]] = [
    ((f"{side}_{a}", f"{side}_{b}"), n, sigma)
    for n, ((a, b), sigma) in enumerate(_LIMB_SIGMAS_M.items())
    for side in SIDES
]
_BONES += [(both_sides(joint), len(_LIMB_SIGMAS_M) + n, 0.03) for n, joint in enumerate(("hip", "shoulder"))]
_BONE_STARTS, _BONE_ENDS = (SYNC_SKELETON.indices(joints[end] for joints, _, _ in _BONES) for end in (0, 1))
_LENGTH_INDICES, _BONE_SIGMAS_M = np.array([bone[1] for bone in _BONES]), np.array([bone[2] for bone in _BONES])
_JOINT_COUNT = len(SYNC_SKELETON)


@dataclass(frozen=True, eq=False)
class _SelfCalibration:
    """Cameras with the first camera's axes as the world's, scaled to a person of the default stature.

    Attributes:
        offsets: (C,) the refined clock offsets in seconds.
        errors: (C,) median reprojection errors, as fractions of the person's size.
        rotation_sigmas: (C,) radians.
        points: (N, J, 3) metres, the first person's joints.
    """

    cameras: list[Camera]
    offsets: np.ndarray
    errors: np.ndarray
    rotation_sigmas: np.ndarray
    points: np.ndarray


class _MonocularPoses(NamedTuple):
    """One view's (N, J, 3) joints in metres in its camera frame, and (N, J) weights: about 1 if visible, else 0."""

    joints: np.ndarray
    weights: np.ndarray


def self_calibrate(
    alignment: ClockAlignment, focal_sigmas: Sequence[float | None], config: SyncConfig = DEFAULT_SYNC
) -> ClockAlignment:
    """Gives the matched views calibrated cameras and refined offsets. Views that do not fit are left out.

    `focal_sigmas` are the standard deviations of the logarithm of each view's focal length; None if it is assumed.

    Raises:
        InputError: fewer than two views fit one moving person, the motion does not determine the cameras, or the views
            have no parallax.
    """
    views, matches, names = list(alignment.views), dict(alignment.matches), list_names(alignment.views)
    if not any(track.moves(config.min_motion) for tracks in alignment.tracks for track in tracks):
        raise InputError(
            f"{names}: nobody moves enough to calibrate the cameras. "
            "Film the person walking about and waving their arms, or pass `calibration`."
        )
    while len(matches) > 1:
        extra = [[person.get(n) for n in matches] for person in match_extra_people(alignment.tracks, matches, config)]
        result = _calibrate(list(matches.values()), extra, [focal_sigmas[n] for n in matches])
        if result.errors.max() <= _MAX_ERROR:
            break
        del matches[list(matches)[result.errors.argmax()]]
    else:
        raise InputError(
            f"{names}: no two of these views show one person making the same movement. They show different scenes, "
            f"do not overlap in time, are different trials, or were filmed with moving cameras. {RECORDING_ADVICE}"
        )
    notes, rotation_sigma = list(alignment.notes), result.rotation_sigmas.max()
    if rotation_sigma > _MAX_ROTATION_SIGMA:
        raise InputError(
            f"{names}: the cameras cannot be calibrated, because the person moves too little or the cameras are nearly "
            "in line with them. Spread the cameras out and film the person walking about, or pass `calibration`."
        )
    notes += _check_parallax(result, [match.track for match in matches.values()], names)
    if rotation_sigma > _WARN_ROTATION_SIGMA:
        notes.append(
            f"The cameras' orientations are known only to about {np.degrees(rotation_sigma):.0f}°. "
            "To improve on that, calibrate on a trial in which the person walks all over the floor."
        )
    for n, camera in zip(matches, result.cameras, strict=True):
        views[n] = replace(views[n], camera=camera)
        matches[n] = replace(matches[n], track=replace(matches[n].track, camera=camera)).shifted(-result.offsets[0])
    notes += [unmatched_note(view) for n, view in enumerate(views) if n not in matches]
    offsets = dict(zip(matches, (result.offsets - result.offsets[0]).tolist(), strict=True))
    return replace(alignment, views=views, matches=matches, offsets=offsets, notes=notes)


def _check_parallax(result: _SelfCalibration, tracks: Sequence[LiftedTrack], names: str) -> list[str]:
    """Refuses views that differ by hardly more than their errors, and returns a note if they are close to that."""
    a, b, sine = widest_parallax(result.cameras, result.points.reshape(-1, 3))
    offset = result.offsets[b] - result.offsets[a]
    error = EpipolarPair(tracks[a], tracks[b], False, offset).error(offset)
    depth_error = error / max(sine, 1e-6) if np.isfinite(error) else 0.0  # these two may not overlap in time
    if sine < _MIN_PARALLAX_SINE or depth_error > _MAX_DEPTH_ERROR:
        raise InputError(
            f"{names}: these views have too little parallax to give depth. They are different trials filmed from one "
            "spot, or the cameras are side by side or in line with the person. Place the cameras 30° to 150° apart, "
            "or give each view to `kinetrace run`."
        )
    if depth_error > _WARN_DEPTH_ERROR:
        return ["The views agree poorly for the angle between them. Check that they show the same trial."]
    return []


def _calibrate(
    matches: Sequence[TrackMatch],
    extra_people: Sequence[Sequence[LiftedTrack | None]],
    focal_sigmas: Sequence[float | None],
) -> _SelfCalibration:
    """Calibrates from one person in every view and `extra_people` in some. Each has an entry for each view."""
    main, offsets = [match.track for match in matches], np.array([match.offset for match in matches])
    people = [main, *extra_people]
    instants = [_choose_instants(tracks, offsets, _MAX_INSTANTS // len(people)) for tracks in people]
    poses = [
        [_monocular_poses(track, times - offset) for track, offset in zip(tracks, offsets, strict=True)]
        for tracks, times in zip(people, instants, strict=True)
    ]
    cameras = _initial_cameras(main, poses[0])
    points = np.concatenate([_average_in_world(cameras, person) for person in poses])
    # Bundle adjustment rotates the cameras about the origin, so that is moved to the people.
    centre = points.mean(axis=(0, 1))
    cameras = [camera.with_world_frame(np.eye(3), centre) for camera in cameras]

    # Nearby instants have correlated errors and so count for too much. The priors are strengthened to match.
    seconds = sum(np.diff(times).clip(max=_ERROR_CORRELATION_S).sum() + _ERROR_CORRELATION_S for times in instants)
    inflation = np.sqrt(max(len(points) * _ERROR_CORRELATION_S / seconds, 1))
    priors = [
        CameraPrior(
            focal=(_ASSUMED_FOCAL_SIGMA if sigma is None else sigma) / inflation,
            delay=0.0 if match.from_audio else _DELAY_SIGMA_S / inflation,
        )
        for match, sigma in zip(matches, focal_sigmas, strict=True)
    ]
    by_person = (_observe(tracks, offsets, times) for tracks, times in zip(people, instants, strict=True))
    observations = ImageObservations(*map(np.concatenate, zip(*by_person, strict=True)))
    person_ids = np.repeat(np.arange(len(people)), [len(times) for times in instants])
    structure = _BoneStructure(points - centre, person_ids, np.tile(_standard_lengths(), (len(people), 1)), inflation)
    result = bundle_adjust(cameras, structure, observations, priors, _MAX_ITERATIONS)
    errors = np.nanmedian(result.errors[person_ids == 0], axis=(0, 2)) / [track.extent for track in main]
    cameras = [  # with the lens distortion that was removed from the tracks
        replace(camera, distortion=track.camera.distortion, assumed=False)
        for camera, track in zip(result.cameras, main, strict=True)
    ]
    rotation_sigmas, joints = result.sigmas["rotation"] * inflation, result.structure.points[person_ids == 0]
    return _SelfCalibration(cameras, offsets - result.delays, errors, rotation_sigmas, joints)


def _choose_instants(tracks: Sequence[LiftedTrack | None], offsets: np.ndarray, max_count: int) -> np.ndarray:
    """Times on the common clock, spread so that each camera's overlap with the others is well sampled."""
    available = [(track, offset) for track, offset in zip(tracks, offsets, strict=True) if track]
    spans = np.array([track.times[[0, -1]] + offset for track, offset in available])
    times = np.arange(spans.min(), spans.max(), _TIME_STEP_S)
    present = np.array([track.present(times - offset) for track, offset in available])
    present &= present.sum(axis=0) > 1
    cumulative = np.cumsum((present / np.maximum(present.sum(axis=1, keepdims=True), 1)).max(axis=0))
    return times[np.unique(np.searchsorted(cumulative, (np.arange(max_count) + 0.5) / max_count * cumulative[-1]))]


def _monocular_poses(track: LiftedTrack | None, times: np.ndarray) -> _MonocularPoses:
    if track is None:
        return _MonocularPoses(np.zeros((len(times), _JOINT_COUNT, 3)), np.zeros((len(times), _JOINT_COUNT)))
    joints = track.roots[:, None] + track.lifted.in_camera_axes(track.camera)[:, SYNC_JOINTS_IN_BODY]
    return _MonocularPoses(interpolate(times, track.times, joints), ~np.isnan(track.at(times)[..., 0]) + 1e-6)


def _average_in_world(cameras: Sequence[Camera], poses: Sequence[_MonocularPoses]) -> np.ndarray:
    """(N, J, 3) the weighted mean of the views' joints in the world frame."""
    points = np.array([camera.camera_to_world(view.joints) for camera, view in zip(cameras, poses, strict=True)])
    weights = np.array([view.weights for view in poses])[..., None]
    return (points * weights).sum(axis=0) / weights.sum(axis=0)


def _initial_cameras(tracks: Sequence[LiftedTrack], poses: Sequence[_MonocularPoses]) -> list[Camera]:
    """Registers the cameras one by one, each time the one that shares the most joints with those registered so far.

    The rotation comes from the centred poses, which do not depend on the focal length, and the translation from the
    person's position.
    """
    unposed = [
        replace(track.camera, distortion=np.zeros(5), rotation=np.eye(3), translation=np.zeros(3)) for track in tracks
    ]
    cameras = {0: unposed[0]}
    while len(cameras) < len(poses):
        known = np.max([poses[n].weights for n in cameras], axis=0) > 0.5
        view = max(sorted(set(range(len(poses))) - set(cameras)), key=lambda n: (poses[n].weights * known).sum())
        local, world = poses[view].joints, _average_in_world(list(cameras.values()), [poses[n] for n in cameras])
        weights = (poses[view].weights * known)[..., None]
        centred_local, centred_world = (
            ((joints - joints.mean(axis=1, keepdims=True)) * weights).reshape(-1, 3) for joints in (local, world)
        )
        rotation = nearest_rotation(centred_local.T @ centred_world)
        translation = ((local - world @ rotation.T) * weights).sum(axis=(0, 1)) / max(weights.sum(), 1)
        cameras[view] = replace(unposed[view], rotation=rotation, translation=translation)
    return [cameras[n] for n in range(len(poses))]


def _observe(
    tracks: Sequence[LiftedTrack | None], offsets: np.ndarray, instants: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One person's pixels, weights and velocities, as in `ImageObservations`. A joint needs two views to count."""
    before, pixels, after = np.full((3, len(instants), len(tracks), _JOINT_COUNT, 2), np.nan)
    weights = np.zeros(pixels.shape[:3])
    for n, track in enumerate(tracks):
        if track:
            times = instants - offsets[n]
            before[:, n], pixels[:, n], after[:, n] = (track.at(times + sign * _TIME_STEP_S) for sign in (-1, 0, 1))
            weights[:, n] = ~np.isnan(pixels[:, n, :, 0]) / (_KEYPOINT_SIGMA * track.extent) ** 2
    shared = (weights > 0).sum(axis=1, keepdims=True) > 1
    return pixels, weights * shared, np.nan_to_num(after - before) / (2 * _TIME_STEP_S)


def _standard_lengths() -> np.ndarray:
    """The standard body's value for each length parameter, in metres."""
    joints = positions_from_bones(BODY, standard_offsets(DEFAULT_STATURE_M)[None])[0, SYNC_JOINTS_IN_BODY]
    lengths = np.linalg.norm(joints[_BONE_ENDS] - joints[_BONE_STARTS], axis=1)
    return np.bincount(_LENGTH_INDICES, lengths) / np.bincount(_LENGTH_INDICES)


@dataclass(frozen=True, eq=False)
class _BoneStructure:
    """A `SceneStructure` of free joints with constant bone lengths, which separate depth from focal length.

    Attributes:
        points: (N, J, 3) metres.
        person_ids: (N,) the person of each instant.
        lengths: (people, length parameters) metres. Only the first person is held near the standard size.
        inflation: the factor by which the prior on the lengths is strengthened.
    """

    points: np.ndarray
    person_ids: np.ndarray
    lengths: np.ndarray
    inflation: float

    def jacobian(self) -> np.ndarray:
        size = 3 * _JOINT_COUNT
        return np.broadcast_to(np.eye(size).reshape(_JOINT_COUNT, 3, size), (len(self.points), _JOINT_COUNT, 3, size))

    def priors(self) -> PriorTerms:
        """A residual for each bone's stretch, and one for each length's difference from the standard body's."""
        count, bones, parameters = len(self.points), np.arange(len(_BONES)), np.arange(self.lengths.shape[1])
        vectors, lengths = self.points[:, _BONE_ENDS] - self.points[:, _BONE_STARTS], self.lengths[self.person_ids]
        stretch = (np.linalg.norm(vectors, axis=-1) - lengths[:, _LENGTH_INDICES]) / _BONE_SIGMAS_M
        slopes = 1 / np.sqrt(1 + stretch**2 / 4) / _BONE_SIGMAS_M  # of the arcsinh below, which tolerates outliers
        standard, instants_per_person = _standard_lengths(), np.bincount(self.person_ids)
        weights = self.inflation / (_BUILD_SIGMA * np.maximum(standard, 0.4)) / np.sqrt(instants_per_person)[:, None]
        weights = weights[self.person_ids] * np.where(self.person_ids == 0, 1, 0.1)[:, None]

        by_local = np.zeros((count, len(bones) + len(parameters), _JOINT_COUNT, 3))
        by_local[:, bones, _BONE_ENDS] = unit_vector(vectors) * slopes[..., None]
        by_local[:, bones, _BONE_STARTS] = -by_local[:, bones, _BONE_ENDS]
        by_shared = np.zeros((count, len(bones) + len(parameters), *self.lengths.shape))
        rows, person = np.arange(count)[:, None], self.person_ids[:, None]
        by_shared[rows, bones, person, _LENGTH_INDICES] = -slopes
        by_shared[rows, len(bones) + parameters, person, parameters] = weights
        residuals = np.column_stack([2 * np.arcsinh(stretch / 2), (lengths - standard) * weights])
        return PriorTerms(residuals, *(jacobian.reshape(*residuals.shape, -1) for jacobian in (by_local, by_shared)))

    def apply_step(self, local: np.ndarray, shared: np.ndarray) -> Self:
        points = self.points + local.reshape(self.points.shape)
        return replace(self, points=points, lengths=self.lengths + shared.reshape(self.lengths.shape))
