"""Estimates the scale, the up direction and the floor of a rig's world frame from a triangulated person."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik.foot_contacts import CONTACT_POINTS, detect_foot_contacts
from kinetrace.body.model.shape import ASSUMED_HEIGHT_NOTE, estimate_midline, estimate_offsets, estimate_stature
from kinetrace.body.monocular import ground_plane
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import frame_from_axes, rotation_between, rotation_from_vector, unit_vector
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, both_sides
from kinetrace.core.time_series import frame_period, interpolate_gaps
from kinetrace.rig.person import TriangulatedPerson

_MIN_STATURE_M, _MAX_STATURE_M = 0.75, 2.4  # any other size shows that a calibration is in another unit
_UNIT_NAMES = {1e-3: "millimetres", 1e-2: "centimetres", 1.0: "metres"}
_HEIGHT_TOLERANCE = 0.08  # the log ratio of the given and measured heights that needs no note
_MAX_DEPTH_BELOW_FLOOR_M, _MAX_HEIGHT_ABOVE_FLOOR_M = 0.2, 1.2  # of the feet; the latter allows for a stage
# A calibration's axis is accepted as up within 15 degrees if its floor is plausible, and within 3 degrees if not.
_MIN_UP_COSINE, _MIN_UP_COSINE_WITHOUT_FLOOR = np.cos(np.radians([15.0, 3.0]))
_AT_ORIGIN_M = 1e-3
_MAX_ROLL_SINE = np.sin(np.radians(7.0))  # of a camera that counts as level
# Whether cameras lie on their sides. The sigmas are in radians, and the costs are chi-squared values.
_QUARTER_TURNS = rotation_from_vector(np.outer(np.arange(4), [0, 0, np.pi / 2])).round()
_ROLL_SIGMA, _PITCH_SIGMA, _SHARED_PITCH_SIGMA = np.radians([12.0, 12.0, 40.0])
_MAX_CAMERA_COST = 16.0  # so that one overhead camera does not decide
_LYING_COST, _TURNED_CAMERAS_COST = 4.0, 5.0  # where the geometry allows both, the images are taken to be upright
_MIN_UPRIGHT_COSINE = np.cos(np.radians(35.0))
_MIN_PITCH_COSINE = np.cos(np.radians(60.0))  # cameras do not all look down more steeply than this
_MIN_UPRIGHT_S = 0.3
_THORAX = BODY.index("thorax")
_ANKLES = BODY.indices(both_sides("ankle"))


@dataclass(frozen=True, eq=False)
class WorldTransform:
    """The similarity X' = scale * rotation @ X + translation into metres, with Z up and the floor at Z = 0."""

    scale: float
    rotation: np.ndarray
    translation: np.ndarray
    notes: tuple[str, ...]

    def apply_to_camera(self, camera: Camera) -> Camera:
        return camera.with_world_frame(self.rotation.T, -self.translation @ self.rotation / self.scale, self.scale)

    def apply_to_person(self, person: TriangulatedPerson) -> TriangulatedPerson:
        return person.transformed(self.scale, self.rotation, self.translation)


def estimate_world(
    person: TriangulatedPerson, cameras: Sequence[Camera], calibrated: bool, height: float | None, to_scale: bool = True
) -> WorldTransform:
    """Finds the output world frame. A calibration's own frame is kept as far as the person is consistent with it.

    Without one, X points to the first camera's right, Y away from it, and the origin is under the person's first
    position. The person's `height` in metres gives the scale then, and also if the calibration is not `to_scale`.
    """
    scale, notes = _estimate_scale(person_stature(person), calibrated and to_scale, height)
    body = _to_body(person, scale)
    positions, has_feet = body.positions, bool(body.states[:, _ANKLES].any())
    up, floor_height = _estimate_ground(positions, body.times, cameras)

    if not calibrated:
        rotation = frame_from_axes(np.cross(up, cameras[0].rotation[0]), up).T
        start = rotation @ interpolate_gaps(positions[:, :1], body.times)[0, 0]
        translation = -np.array([start[0], start[1], floor_height(up)])
    else:
        axes = np.vstack([np.eye(3), -np.eye(3)])
        up_axis = axes[np.argmax(axes @ up)]
        floor_fits = not has_feet or -_MAX_DEPTH_BELOW_FLOOR_M < floor_height(up_axis) < _MAX_HEIGHT_ABOVE_FLOOR_M
        # A frame whose origin is a camera is only as level as that camera was.
        surveyed = min(float(np.linalg.norm(camera.centre)) for camera in cameras) * scale > _AT_ORIGIN_M
        min_cosine = _MIN_UP_COSINE if floor_fits else _MIN_UP_COSINE_WITHOUT_FLOOR
        keep_axis = (surveyed or not has_feet) and up_axis @ up > min_cosine
        rotation = ground_plane.rotation_to_z_up(up_axis)
        if not keep_axis:
            rotation = rotation_between(rotation @ up, np.array([0.0, 0, 1])) @ rotation
        translation = np.array([0, 0, 0.0 if keep_axis and floor_fits else -floor_height(rotation[2])])
        if not np.allclose(rotation, np.eye(3)):
            notes.append("The calibration's world frame was rotated so that Z is up.")
        if translation.any():
            notes.append("The calibration's floor is not where the person stands, so their feet define the floor.")
    if not has_feet and translation.any():
        notes.append(ground_plane.NO_FEET_NOTE)
    return WorldTransform(scale, rotation, translation, tuple(notes))


def person_stature(person: TriangulatedPerson) -> float:
    """The person's standing height from their bone lengths, in the unit of their points."""
    sizes = np.linalg.norm(np.fmax.reduce(person.points, axis=1) - np.fmin.reduce(person.points, axis=1), axis=1)
    rough_scale = DEFAULT_STATURE_M / np.nanpercentile(sizes, 75)  # the body model's priors need roughly metres
    return estimate_stature(estimate_offsets(_to_body(person, rough_scale).positions)) / rough_scale


def _to_body(person: TriangulatedPerson, scale: float) -> Motion:
    by_name = dict(zip(person.skeleton.joints, scale * person.points.swapaxes(0, 1), strict=True))
    return Motion.from_joints(by_name | estimate_midline(by_name), person.frames, person.times)


def _estimate_scale(stature: float, calibrated: bool, height: float | None) -> tuple[float, list[str]]:
    """Metres per world unit, and notes. `stature` is in world units."""
    units = (size for size in _UNIT_NAMES if calibrated and _MIN_STATURE_M < stature * size < _MAX_STATURE_M)
    scale, notes = next(units, None), []
    if scale is None:
        if calibrated:
            notes.append("The calibration's unit of length is unknown, so the person's height gives the scale.")
        if not height:
            notes.append(ASSUMED_HEIGHT_NOTE)
        return (height or DEFAULT_STATURE_M) / stature, notes
    if scale != 1:
        notes.append(f"The person's size shows that the calibration is in {_UNIT_NAMES[scale]}.")
    if height and abs(math.log(stature * scale / height)) > _HEIGHT_TOLERANCE:
        notes.append(
            f"The calibration makes person 1 about {stature * scale:.2f} m tall, not {height:g} m. Its scale is kept."
        )
    return scale, notes


def _estimate_ground(
    positions: np.ndarray, times: np.ndarray, cameras: Sequence[Camera]
) -> tuple[np.ndarray, Callable[[np.ndarray], float]]:
    """The (3,) up direction, and a function that gives the floor's height along any direction near it.

    `positions` are (T, J, 3) metres, NaN where missing. The evidence is the cameras being roughly level, the person's
    balance while standing, and their foot contacts.
    """
    visible = ~np.isnan(positions[..., 0])
    filled = interpolate_gaps(positions, times)
    for joint in np.flatnonzero(~visible.any(axis=0)):  # parents come first
        filled[:, joint] = filled[:, BODY.parents[joint]] if joint else np.nanmean(filled, axis=1)
    trunk = np.mean(unit_vector(filled[:, _THORAX] - filled[:, 0]), axis=0)
    rotations = _upright_rotations(cameras, trunk)
    rough_up = unit_vector(-rotations[:, 1].mean(axis=0))
    across = np.eye(3)[np.abs(rough_up).argmin()]
    # `ground_plane` works in the frame of a roughly level camera.
    level_camera = ground_plane.world_to_camera_rotation(ground_plane.LEVEL_CAMERA_UP)
    to_level = frame_from_axes(np.cross(rough_up, across), rough_up) @ level_camera.T
    local, rotations, period = filled @ to_level, rotations @ to_level, frame_period(times)
    camera_prior = ground_plane.level_camera_prior(rotations).sum(axis=0)
    up = ground_plane.most_likely_up(camera_prior)
    # If cameras that face each other are rolled, the only direction without roll is along their optical axes.
    upright_in_images = trunk @ rough_up > _MIN_UPRIGHT_COSINE > trunk @ to_level @ up
    if upright_in_images or up @ ground_plane.LEVEL_CAMERA_UP < _MIN_PITCH_COSINE:
        up = ground_plane.LEVEL_CAMERA_UP

    def detect_contacts(up: np.ndarray) -> np.ndarray:
        return detect_foot_contacts(local @ ground_plane.world_to_camera_rotation(up), times, visible).planted

    # Someone who sits or lies gives no evidence of up, which then rests on the cameras alone.
    ankles = local[:, _ANKLES].mean(axis=1)
    leg_lengths = np.linalg.norm(local[:, 0] - ankles, axis=1)
    upright = (unit_vector(local[:, _THORAX] - ankles) @ up > _MIN_UPRIGHT_COSINE) & (
        leg_lengths > 0.6 * np.max(leg_lengths)
    )
    upright &= (unit_vector(local[:, 0] - ankles) @ up > _MIN_UPRIGHT_COSINE) & visible[:, _ANKLES].any(axis=1)
    planted, prior = detect_contacts(up), 0.01 * camera_prior / len(rotations)
    for _ in range(2) if upright.sum() * period > _MIN_UPRIGHT_S else ():
        standing = upright & planted.any(axis=1)
        up, information = ground_plane.up_from_balance(local, times, standing if standing.any() else upright, prior)
        planted = detect_contacts(up)
        if planted.any():
            up = ground_plane.refine_up_from_contacts(local[:, CONTACT_POINTS][planted], period, up, information)
        # Cameras on tripods have no roll, but laboratory cameras are often rolled to cover more of the volume.
        level = rotations[np.abs(rotations[:, 0] @ up) < _MAX_ROLL_SINE]
        if len(level) >= max(2, len(rotations) / 2):
            prior = prior + ground_plane.level_camera_prior(level).sum(axis=0)
    return to_level @ up, lambda direction: ground_plane.estimate_ground_height(filled @ direction, planted, period)


def _upright_rotations(cameras: Sequence[Camera], trunk: np.ndarray) -> np.ndarray:
    """(C, 3, 3) the cameras' rotations, each rolled by the multiple of 90 degrees that makes its image upright.

    `trunk` is the person's (3,) mean trunk direction. If it does not point up in every image, either the person lies
    down or some cameras do. The explanation that makes the cameras the most nearly level is chosen.
    """
    options = _QUARTER_TURNS @ np.array([camera.rotation for camera in cameras])[:, None]  # (C, 4, 3, 3)
    rows, unturned = np.arange(len(cameras)), options[:, 0]
    candidates = [np.argmin(options[:, :, 1] @ up, axis=1) for up in (trunk, *-unturned[:, 1])]
    if not candidates[0].any():
        return unturned

    def cost(turns: np.ndarray) -> float:
        up, tilt_cost = _fit_level_cameras(options[rows, turns])
        return tilt_cost + _TURNED_CAMERAS_COST * turns.any() + _LYING_COST * (1 - max(trunk @ up, 0))

    return options[rows, min([np.zeros_like(rows), *candidates], key=cost)]


def _fit_level_cameras(rotations: np.ndarray) -> tuple[np.ndarray, float]:
    """The (3,) up direction of cameras with (C, 3, 3) rotations, and the chi-squared of their roll and pitch.

    A rig's cameras have little roll, and a similar pitch, which may be large.
    """
    rows = np.vstack([rotations[:, 0] / _ROLL_SIGMA, rotations[:, 2] / (2 * _PITCH_SIGMA)])
    up = np.linalg.eigh(rows.T @ rows)[1][:, 0]
    up = -up if rotations[:, 1].sum(axis=0) @ up > 0 else up
    right, down, forward = (rotations @ up).T
    roll, pitch = np.arctan2(right, -down), np.arcsin(forward.clip(-1, 1))
    shared = np.median(pitch)
    each = (roll / _ROLL_SIGMA) ** 2 + ((pitch - shared) / _PITCH_SIGMA) ** 2
    return up, float(each.clip(max=_MAX_CAMERA_COST).sum() + (shared / _SHARED_PITCH_SIGMA) ** 2)
