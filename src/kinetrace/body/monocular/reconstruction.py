"""The one-camera path: from the 2D keypoint tracks of one view to rigid bodies on a ground plane."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.ik.edited_keypoints import enforce_edits
from kinetrace.body.ik.fit import fit_body
from kinetrace.body.ik.foot_contacts import CONTACT_POINTS
from kinetrace.body.ik.observations import Observation, Points2D, Points3D, Ranges
from kinetrace.body.ik.windows import fit_in_windows
from kinetrace.body.model import shape
from kinetrace.body.monocular import camera_travel, depth, ground_plane
from kinetrace.body.monocular.depth import DepthSampler, JointRanges
from kinetrace.body.monocular.ground_plane import GroundPlane
from kinetrace.body.monocular.stabilisation import Stabilisation
from kinetrace.body.monocular.trajectory import CameraSpacePoses, TrajectorySolver
from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.camera import Camera, CameraPath
from kinetrace.core.capture import Recording, Repair
from kinetrace.core.geometry import look_along, unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, both_sides
from kinetrace.core.time_series import frame_period, moving_average, overlapping_windows, spread_excerpts
from kinetrace.lift.lifter import LiftedPoses, lift_in_blocks
from kinetrace.lift.outliers import replace_outliers
from kinetrace.lift.swaps import correct_swaps

_LIFTED_SIGMA_M, _KEYPOINT_SIGMA_M = 0.03, 0.025
# A lifter that knows the 2D model's errors has already weighed the keypoints, so the fit relies less on them.
_CORRECTED_KEYPOINT_SIGMA_M = 0.06
_LIFTED_PRIOR_SIGMA_M = 0.06  # in a later refit with IMUs
_AIRBORNE_FOOT_SIGMA_M, _AIRBORNE_RADIUS_S = 0.09, 0.15  # of a lifted foot in flight, and this long before and after
_LIFTED_SHAPE_WEIGHT = 0.5  # the share of a body's proportions that comes from the lifted poses; the rest is standard
# The largest weight that walking in depth has in the focal length, and the distance at which it has half of that.
_MAX_FOCAL_WEIGHT, _HALF_FOCAL_WEIGHT_M = 0.5, 1.5
_MIN_STATURE_M, _MAX_STATURE_M = 0.9, 2.2
_MIN_CAMERA_HEIGHT_M = 0.5  # from lower down, where feet meet the ground says too little about their distance
_MIN_STAGE_HEIGHT_M = 0.7
_ANKLES = BODY.indices(both_sides("ankle"))
_FOOT_JOINTS = BODY.indices(both_sides("ankle", "heel", "toe"))


@dataclass(frozen=True, eq=False)
class MonocularScene:
    """The result of `reconstruct`. The lists, other than `notes`, have one entry for each track.

    Attributes:
        camera: with its pose in the world frame of the motions.
        keypoints: the tracks, with their left/right swaps and outliers corrected.
        repairs: the corrections of swaps.
        fits: what a refit with IMUs starts from.
        notes: the assumptions that the user should know of.
        camera_path: of a moving camera, in each frame of the recording, if it is known.
    """

    camera: Camera
    keypoints: list[Keypoints]
    repairs: list[tuple[Repair, ...]]
    motions: list[Motion]
    fits: list[BodyFit]
    notes: list[str]
    camera_path: CameraPath | None = None


def reconstruct(
    tracks: Sequence[Keypoints],
    recording: Recording,
    camera: Camera,
    lift: Callable[..., LiftedPoses],
    *,
    intrinsics_known: bool,
    height: float | None = None,
    shared_skeleton: bool = False,
    skeletons: Sequence[np.ndarray | None] = (),
    fit: Callable[..., Motion] = fit_body,
    sample_depth: DepthSampler | None = None,
    progress: Progress = no_progress,
) -> MonocularScene:
    """Turns each 2D track into a `Motion`. There must be at least one track.

    Args:
        recording: gives the frames and times of the whole view, and how its camera moves.
        lift, fit: `Lifter.lift` and `fit_body`, or cached versions of them.
        intrinsics_known: if not, the focal length is refined from the motion.
        height: of the first person, in metres.
        shared_skeleton: gives everyone the first person's skeleton.
        skeletons: each person's (J, 3) offsets, where another shot has given them.
        sample_depth: reads the view's depth images, which then give each person's size and distance.
    """
    # 1. Correct left/right swaps and outliers in 2D.
    keypoints, repairs = zip(*((track, ()) if recording.cleaned else _clean(track) for track in tracks), strict=True)

    # 2. Stabilise each track if the camera moves, lift it to 3D poses about the pelvis, and estimate proportions.
    people: list[_LiftedPerson] = []
    # A keypoint file has no image size, so the focal length that is assumed for it says nothing of the perspective.
    lifter_camera = camera if intrinsics_known or recording.size else None

    def lift_track(track: Keypoints, stabilisation: Stabilisation | None = None) -> LiftedPoses:
        points = camera.undistort(track.points)
        points = stabilisation.at(track.frames).stabilise(points, camera) if stabilisation else points
        return lift_in_blocks(lift, replace(track, points=points), recording, lifter_camera)

    sample = spread_excerpts(len(keypoints[0].frames))
    stabilisation = _stabilise(recording, camera, intrinsics_known, lambda: lift_track(keypoints[0].take(sample)))
    for track in keypoints:
        progress("Lifting", len(people), len(tracks))
        stature = height if height and not people else DEFAULT_STATURE_M
        people.append(_LiftedPerson.from_poses(lift_track(track, stabilisation), stature))
    if sample_depth:
        people = _apply_depth(people, camera, stabilisation, sample_depth)
    known = {index: person.offsets for index, person in enumerate(people) if person.ranges}
    known |= {index: offsets for index, offsets in enumerate(skeletons) if offsets is not None}
    people = [replace(person, offsets=known.get(index, person.offsets)) for index, person in enumerate(people)]

    # 3. Find the ground plane and the world frame, from the first person whose feet are visible.
    progress("Fitting bodies", 0, None)
    with_feet = [index for index, person in enumerate(people) if person.feet_visible]
    reference = with_feet[0] if with_feet else 0
    travel_known, camera_notes = recording.camera_moves_at is None or recording.background_motion is not None, []
    if stabilisation:
        stabilisation, unknown = _follow_camera(stabilisation, [people[index] for index in with_feet], camera)
        unknown &= (in_view := np.isin(recording.frames, np.concatenate([track.frames for track in tracks])))
        travel_known = camera_travel.is_travel_known(unknown[in_view])
        camera_notes = camera_travel.describe_camera_motion(stabilisation, unknown)
    if travel_known and not intrinsics_known and (not stabilisation or stabilisation.is_virtual_camera_fixed):
        refined = _refine_focal_length(people[reference].excerpts(), camera)
        if stabilisation:  # The camera's angles depend on the focal length.
            old, stabilisation = stabilisation, Stabilisation.estimate(recording, refined, intrinsics_known)
            people = [person.restabilised(old, camera, stabilisation, refined) for person in people]
        camera = refined
    ground, roots = _estimate_ground_plane(
        people[reference].excerpts().trajectory_solver(camera, stabilisation), travel_known
    )
    if travel_known:
        ground = _lower_ground(ground, [people[index] for index in with_feet[1:]], camera, stabilisation)
    size_known = not with_feet or reference in known or (height is not None and reference == 0)
    camera, ground, scale = ground_plane.choose_world_frame(camera, ground, roots, size_known)

    # 4. Scale each person so that their feet are on that plane.
    people[reference] = people[reference].scaled(scale)
    stabilisation = stabilisation and replace(stabilisation, centres=stabilisation.centres * scale)
    for index in range(1, len(people)):
        if shared_skeleton:
            people[index] = replace(people[index], offsets=people[0].offsets)
        elif travel_known and index in with_feet[1:] and index not in known:
            people[index] = _scale_to_ground(people[index], camera, stabilisation, ground)

    # 5. Solve for each person's path over the ground, and fit the skeleton by inverse kinematics.
    fits = [_fit_person(person, camera, stabilisation, ground, travel_known, fit) for person in people]
    fits = [enforce_edits(body_fit, [track]) for body_fit, track in zip(fits, keypoints, strict=True)]
    if not travel_known and not shared_skeleton:
        fits = camera_travel.keep_on_the_spot(fits)
    motions = [body_fit.to_output(body_fit.motion) for body_fit in fits]

    height = shape.estimate_stature(people[0].offsets) if people[0].ranges else height
    notes = _assumption_notes(camera, ground, height, scale != 1 and reference == 0, bool(with_feet))
    notes += depth.describe_coverage([person.ranges for person in people]) if sample_depth else []
    notes += camera_notes if travel_known else [camera_travel.UNKNOWN_TRAVEL_NOTE]
    path = stabilisation.real_path(camera) if stabilisation and travel_known else None
    return MonocularScene(camera, list(keypoints), list(repairs), motions, fits, notes, path)


def _clean(track: Keypoints) -> tuple[Keypoints, tuple[Repair, ...]]:
    relabelled, repairs = correct_swaps(track)
    return replace_outliers(relabelled), repairs


@dataclass(frozen=True, eq=False)
class _LiftedPerson:
    """A person's lifted poses, the (J, 3) offsets of their skeleton, and what depth images measured of them."""

    lifted: LiftedPoses
    offsets: np.ndarray
    ranges: JointRanges | None = None

    @classmethod
    def from_poses(cls, lifted: LiftedPoses, stature: float | None) -> "_LiftedPerson":
        """Without a `stature`, the poses are at their true size."""
        offsets = shape.estimate_offsets(np.where((lifted.states != State.UNSEEN)[..., None], lifted.poses, np.nan))
        symmetric = (offsets + offsets[BODY.mirror] * [1, -1, 1]) / 2
        lifted_part = _LIFTED_SHAPE_WEIGHT * symmetric * DEFAULT_STATURE_M / shape.estimate_stature(symmetric)
        offsets = lifted_part + (1 - _LIFTED_SHAPE_WEIGHT) * shape.standard_offsets()
        return cls(lifted, offsets * (stature or shape.estimate_stature(symmetric)) / DEFAULT_STATURE_M)

    @property
    def feet_visible(self) -> bool:
        return bool(np.mean(self.lifted.states[:, _ANKLES] != State.UNSEEN) > 0.1)

    def take(self, rows: np.ndarray | slice) -> "_LiftedPerson":
        ranges = self.ranges and JointRanges(*(array[rows] for array in vars(self.ranges).values()))
        return replace(self, lifted=self.lifted.take(rows), ranges=ranges)

    def excerpts(self) -> "_LiftedPerson":
        """Enough of a long track to estimate the focal length, the ground plane or the person's size."""
        return self.take(spread_excerpts(len(self.lifted.times)))

    def scaled(self, scale: float) -> "_LiftedPerson":
        return replace(self, offsets=self.offsets * scale)

    def restabilised(
        self, old: Stabilisation, old_camera: Camera, new: Stabilisation, new_camera: Camera
    ) -> "_LiftedPerson":
        """With the keypoints of another virtual camera. The poses look at the person, and so stay as they are."""
        lifted = self.lifted
        old, new = old.at(lifted.frames), new.at(lifted.frames)
        pixels, centres = (
            new.stabilise(old.restore(points, old_camera), new_camera)
            for points in (lifted.pixels, lifted.centres[:, None])
        )
        return replace(self, lifted=replace(lifted, pixels=pixels, centres=centres[:, 0]))

    def trajectory_solver(self, camera: Camera, stabilisation: Stabilisation | None = None) -> TrajectorySolver:
        lifted = self.lifted
        poses = apply_in_chunks(
            lambda chunk: shape.apply_bone_lengths(chunk, self.offsets), lifted.in_camera_axes(camera)
        )
        rays = apply_in_chunks(lambda pixels: unit_vector(camera.rays(pixels)), lifted.pixels)
        visible, origins = lifted.states != State.UNSEEN, None
        if moving := stabilisation and stabilisation.at(lifted.frames):
            poses, rays, origins = poses @ moving.pan.swapaxes(1, 2), rays @ moving.pan.swapaxes(1, 2), moving.centres
        weights, root_ranges = lifted.confidence**2, self.ranges.of_root if self.ranges else None
        return TrajectorySolver(CameraSpacePoses(lifted.times, poses, rays, weights, visible, origins, root_ranges))


def _apply_depth(
    people: list[_LiftedPerson], camera: Camera, stabilisation: Stabilisation | None, sample: DepthSampler
) -> list[_LiftedPerson]:
    """Gives their true size and pose to those whom the depth images show."""
    tracks = [(person.lifted.frames, person.trajectory_solver(camera).track) for person in people]
    result = []
    for person, measured in zip(people, depth.measure_people(tracks, camera, stabilisation, sample), strict=True):
        if measured:
            lifted, (poses, ranges) = person.lifted, measured
            lifted = replace(lifted, poses=poses @ look_along(camera.rays(lifted.centres)))
            person = replace(_LiftedPerson.from_poses(lifted, None), ranges=ranges)
        result.append(person)
    return result


def _stabilise(
    recording: Recording, camera: Camera, intrinsics_known: bool, lift_unstabilised: Callable[[], LiftedPoses]
) -> Stabilisation | None:
    """None for a fixed camera. A travelling one is kept as level as the first person shows it to be held."""
    if recording.background_motion is None:
        return None
    stabilisation = Stabilisation.estimate(recording, camera, intrinsics_known)
    if not stabilisation.travelling.any():
        return None if stabilisation.is_camera_fixed else stabilisation
    lifted = lift_unstabilised()
    standing = stabilisation.at(lifted.frames).travelling & (lifted.states[:, _ANKLES] != State.UNSEEN).any(axis=1)
    up, _ = ground_plane.up_from_balance(lifted.in_camera_axes(camera), lifted.times, standing)
    return Stabilisation.estimate(recording, camera, intrinsics_known, up)


def _follow_camera(
    stabilisation: Stabilisation, people: list[_LiftedPerson], camera: Camera
) -> tuple[Stabilisation, np.ndarray]:
    """`estimate_camera_travel`, from these people with visible feet."""
    unmeasured = stabilisation.travelling | stabilisation.lost
    if not people or not unmeasured.any():
        return stabilisation, unmeasured
    track = people[0].excerpts().trajectory_solver(camera, stabilisation).track
    up, _ = ground_plane.up_from_balance(track.poses, track.times, track.visible[:, _ANKLES].max(axis=1))

    def windows(person: _LiftedPerson) -> Iterator[tuple[np.ndarray, TrajectorySolver]]:
        for _, rows in overlapping_windows(person.lifted.times):
            yield person.lifted.frames[rows], person.take(rows).trajectory_solver(camera, stabilisation)

    return camera_travel.estimate_camera_travel(stabilisation, map(windows, people), up)


def _refine_focal_length(person: _LiftedPerson, camera: Camera) -> Camera:
    """Steps towards the camera must add up to the change in apparent size, which depends on the focal length."""
    if len(person.lifted.times) < 2:
        return camera
    solver, level = person.trajectory_solver(camera), GroundPlane(ground_plane.LEVEL_CAMERA_UP)
    ratio, distance = solver.stride_depth_ratio(solver.solve(level), solver.solve_with_contacts(level)[1])
    weight = _MAX_FOCAL_WEIGHT * distance / (distance + _HALF_FOCAL_WEIGHT_M)
    return Camera.assume(camera.size, camera.matrix[0, 0] * float(np.clip(ratio, 0.4, 2.5)) ** weight)


def _estimate_ground_plane(solver: TrajectorySolver, travel_known: bool) -> tuple[GroundPlane, np.ndarray]:
    """The ground plane and the (T, 3) path of the pelvis, both in camera axes."""
    times, poses = solver.track.times, solver.track.poses
    up, information = ground_plane.up_from_balance(poses, times, solver.track.visible[:, _ANKLES].max(axis=1))
    roots, contacts = solver.solve_with_contacts(GroundPlane(up))
    planted = contacts.planted & travel_known
    positions, period = roots[:, None] + poses, frame_period(times)
    if planted.any():
        up, information = ground_plane.up_from_balance(poses, times, planted.max(axis=1))
        up = ground_plane.refine_up_from_contacts(positions[:, CONTACT_POINTS][planted], period, up, information)
    return GroundPlane(up, -ground_plane.estimate_ground_height(positions @ up, planted, period)), roots


def _camera_height_above(
    person: _LiftedPerson, camera: Camera, stabilisation: Stabilisation | None, up: np.ndarray
) -> float | None:
    """Metres above the level that the person usually stands on, given their size. None if they never stand."""
    solver = person.excerpts().trajectory_solver(camera, stabilisation)
    roots, contacts = solver.solve_with_contacts(GroundPlane(up))
    points = (roots[:, None] + solver.track.poses[:, CONTACT_POINTS])[contacts.planted]
    return shape.SOLE_HEIGHT_M - float(np.median(points @ up)) if len(points) else None


def _lower_ground(
    ground: GroundPlane, others: list[_LiftedPerson], camera: Camera, stabilisation: Stabilisation | None
) -> GroundPlane:
    """Someone whose feet are about as high as the camera stands on a wall or a stage, if the next person is lower."""
    height = ground.camera_height
    if not others or height is None or height >= _MIN_CAMERA_HEIGHT_M:
        return ground
    lower = _camera_height_above(others[0], camera, stabilisation, ground.up)
    return replace(ground, camera_height=lower) if lower and lower > height + _MIN_STAGE_HEIGHT_M else ground


def _scale_to_ground(
    person: _LiftedPerson, camera: Camera, stabilisation: Stabilisation | None, ground: GroundPlane
) -> _LiftedPerson:
    """Someone twice as tall would be twice as far away, so only one size puts their feet on the ground plane."""
    if ground.camera_height is None or ground.camera_height < _MIN_CAMERA_HEIGHT_M:
        return person
    if (implied := _camera_height_above(person, camera, stabilisation, ground.up)) is None:
        return person
    scale = ground.camera_height / max(implied, 1e-6)
    return person.scaled(scale) if _MIN_STATURE_M < scale * DEFAULT_STATURE_M < _MAX_STATURE_M else person


def _fit_person(
    person: _LiftedPerson,
    camera: Camera,
    stabilisation: Stabilisation | None,
    ground: GroundPlane,
    travel_known: bool,
    fit: Callable[..., Motion],
) -> BodyFit:
    """Places the lifted poses in the world, and fits the skeleton to both those and the keypoints."""
    lifted, path = person.lifted, None
    if stabilisation and not stabilisation.is_virtual_camera_fixed:
        path = stabilisation.at(lifted.frames).virtual_path(camera)

    def fit_rows(rows: slice) -> tuple[Motion, np.ndarray]:
        return _fit_window(
            person.take(rows), camera, stabilisation, path and path.take(rows), ground, travel_known, fit
        )

    motion, positions = fit_in_windows(fit_rows, lifted.times)
    weights = np.where(lifted.states == State.MEASURED, _LIFTED_PRIOR_SIGMA_M**-2, 0).astype(positions.dtype)
    view = Points2D(camera, lifted.pixels, lifted.confidence**2, path)
    return BodyFit(motion, (view,), Points3D(positions, weights), travel_known=travel_known)


def _fit_window(
    person: _LiftedPerson,
    camera: Camera,
    stabilisation: Stabilisation | None,
    path: CameraPath | None,
    ground: GroundPlane,
    travel_known: bool,
    fit: Callable[..., Motion],
) -> tuple[Motion, np.ndarray]:
    """The fitted motion, and the (T, J, 3) lifted joints in the world."""
    lifted, solver = person.lifted, person.trajectory_solver(camera, stabilisation)
    roots, contacts = solver.solve_with_contacts(ground) if travel_known else (solver.solve(ground), None)
    contacts = contacts and contacts.rotated(camera.rotation)
    positions = apply_in_chunks(
        lambda root, pose: camera.camera_to_world(root[:, None] + pose), roots, solver.track.poses
    )
    initial = Motion(BODY, lifted.frames, lifted.times, positions, lifted.states, "world")
    keypoint_sigma = _CORRECTED_KEYPOINT_SIGMA_M if lifted.offsets_removed.all() else _KEYPOINT_SIGMA_M
    observations: list[Observation] = [
        Points3D(positions, _lifted_weights(lifted.times, contacts.planted if contacts else None)),
        Points2D(camera, lifted.pixels, (lifted.confidence / keypoint_sigma) ** 2, path),
    ]
    if person.ranges:
        centres = path.centres if path else np.tile(camera.centre, (len(positions), 1))
        observations.append(Ranges(centres, person.ranges.of_joints, person.ranges.weights))
    return fit(initial, person.offsets, observations, contacts), positions


def _lifted_weights(times: np.ndarray, planted: np.ndarray | None) -> np.ndarray:
    """(T, J) weights of the lifted joints.

    The lifter makes pointed feet too flat, which lengthens a flight, so they have less weight in the air.
    """
    weights = np.full((len(times), len(BODY)), _LIFTED_SIGMA_M**-2)
    if planted is not None:
        airborne = np.clip(3 * moving_average(np.where(planted.any(axis=1), 0.0, 1.0), times, _AIRBORNE_RADIUS_S), 0, 1)
        weights[:, _FOOT_JOINTS] *= (_LIFTED_SIGMA_M / _AIRBORNE_FOOT_SIGMA_M) ** (2 * airborne[:, None])
    return weights


def _assumption_notes(
    camera: Camera, ground: GroundPlane, height: float | None, scaled_by_calibration: bool, feet_visible: bool
) -> list[str]:
    notes = []
    if height is None and scaled_by_calibration:
        notes.append("Person 1's height was estimated from where their feet meet the calibration's ground plane.")
    elif height is None:
        notes.append(shape.ASSUMED_HEIGHT_NOTE)
    if ground.estimated and not camera.assumed:
        notes.append(
            "The calibration has no ground plane where the person stands, so only its intrinsics and heading are used."
        )
    if ground.estimated and not feet_visible:
        notes.append(ground_plane.NO_FEET_NOTE)
    return notes
