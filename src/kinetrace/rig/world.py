"""Metres, up and the floor of a rig's world, from the person in it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.body.ik import foot_contacts
from kinetrace.body.model.shape import estimate_midline, estimate_offsets
from kinetrace.body.model.shape import estimate_stature as shape_estimate_stature
from kinetrace.body.monocular import ground_plane
from kinetrace.body.monocular.ground_plane import rotation_to_z_up
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import frame_from_axes, rotation_between, unit_vector
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, both_sides
from kinetrace.core.time_series import frame_period, interpolate_gaps
from kinetrace.rig.person import TriangulatedPerson

_STATURES = (0.75, 2.4)  # metres. Any other size shows that a calibration is in another unit
_UNITS = {1e-3: "millimetres", 1e-2: "centimetres", 1.0: "metres"}
_SAME_HEIGHT, _SAME_FLOOR = 0.08, 0.2  # as a share, and in metres
# How near the up that is found an axis must be to be the calibration's up: if its floor is right too, and if not.
_ITS_UP, _ITS_UP_ALONE = np.cos(np.radians([15.0, 3.0]))
_AT_A_CAMERA = 1e-3  # metres
_LEVEL = np.sin(np.radians(7.0))
_STANDS, _MOMENT_S = np.cos(np.radians(35.0)), 0.3
_HIGHEST_STAGE = 1.2  # metres over a calibration's floor at which someone may stand throughout
_THORAX = BODY.index("thorax")
_ANKLES = BODY.indices(both_sides("ankle"))


@dataclass(frozen=True, eq=False)
class WorldTransform:
    """X' = scale * rotation @ X + translation is in metres, with Z up and the floor at 0."""

    scale: float
    rotation: np.ndarray
    translation: np.ndarray
    notes: tuple[str, ...]

    def camera(self, camera: Camera) -> Camera:
        return camera.with_world_frame(self.rotation.T, -self.translation @ self.rotation / self.scale, self.scale)


def estimate_world(
    person: TriangulatedPerson, cameras: Sequence[Camera], calibrated: bool, height: float | None, to_scale: bool = True
) -> WorldTransform:
    """A calibration's own world is kept as far as the person bears it out.

    Otherwise X is to the first camera's right, Y is away from it, and the origin is under where the person starts.
    The person also gives the scale to a calibration that is not `to_scale`.
    """
    scale, notes = _scale(estimate_stature(person), calibrated and to_scale, height)
    body = _body(person, scale)
    positions, footed = body.positions, bool(body.states[:, _ANKLES].any())
    up, level = _ground(positions, body.times, cameras)

    if not calibrated:
        rotation = frame_from_axes(np.cross(up, cameras[0].rotation[0]), up).T
        start = rotation @ interpolate_gaps(positions[:, :1], body.times)[0, 0]
        translation = -np.array([start[0], start[1], level(up)])
    else:
        axes = np.vstack([np.eye(3), -np.eye(3)])
        their_up = axes[np.argmax(axes @ up)]
        floored = not footed or -_SAME_FLOOR < level(their_up) < _HIGHEST_STAGE
        # A world that starts at a camera is only as level as that was held.
        measured = min(float(np.linalg.norm(camera.centre)) for camera in cameras) * scale > _AT_A_CAMERA
        keep = (measured or not footed) and their_up @ up > (_ITS_UP if floored else _ITS_UP_ALONE)
        rotation = (
            rotation_to_z_up(their_up)
            if keep
            else rotation_between(rotation_to_z_up(their_up) @ up, np.array([0.0, 0, 1])) @ rotation_to_z_up(their_up)
        )
        translation = np.array([0, 0, 0.0 if keep and floored else -level(rotation[2])])
        if not np.allclose(rotation, np.eye(3)):
            notes.append("The calibration's world is turned so that Z is up.")
        if translation.any():
            notes.append("The calibration has no floor where the person stands, so the floor is found from their feet.")
    if not footed and translation.any():
        notes.append("No feet are seen, so the floor is a guess.")
    return WorldTransform(scale, rotation, translation, tuple(notes))


def estimate_stature(person: TriangulatedPerson) -> float:
    """In the unit of the person's points."""
    spread = np.linalg.norm(np.fmax.reduce(person.points, axis=1) - np.fmin.reduce(person.points, axis=1), axis=1)
    rough = DEFAULT_STATURE_M / np.nanpercentile(spread, 75)  # near enough to metres for the body's own rules of thumb
    return shape_estimate_stature(estimate_offsets(_body(person, rough).positions)) / rough


def _body(person: TriangulatedPerson, scale: float) -> Motion:
    named = dict(zip(person.skeleton.joints, scale * person.points.swapaxes(0, 1), strict=True))
    return Motion.from_joints(named | estimate_midline(named), person.frames, person.times)


def _scale(stature: float, calibrated: bool, height: float | None) -> tuple[float, list[str]]:
    """`stature` is in the world's present unit."""
    known = next((size for size in _UNITS if calibrated and _STATURES[0] < stature * size < _STATURES[1]), None)
    if known is None:
        notes = ["The calibration is in no known unit, so the person gives the scale."] if calibrated else []
        notes += (
            []
            if height
            else [f"Metres assume that person 1 is {DEFAULT_STATURE_M:.2f} m tall; give --height for their true size."]
        )
        return (height or DEFAULT_STATURE_M) / stature, notes
    notes = [] if known == 1 else [f"By the person's size, the calibration is in {_UNITS[known]}."]
    if height and abs(math.log(stature * known / height)) > _SAME_HEIGHT:
        notes.append(
            f"By the calibration, which is kept, person 1 is about {stature * known:.2f} m tall, not {height:g}."
        )
    return known, notes


def _ground(
    positions: np.ndarray, times: np.ndarray, cameras: Sequence[Camera]
) -> tuple[np.ndarray, Callable[[np.ndarray], float]]:
    """The (3,) up, from (T, J, 3) metres with NaN, and the floor's height along any direction near it."""
    seen = ~np.isnan(positions[..., 0])
    whole = interpolate_gaps(positions, times)
    for joint in np.flatnonzero(~seen.any(axis=0)):  # parents come first
        whole[:, joint] = whole[:, BODY.parents[joint]] if joint else np.nanmean(whole, axis=1)
    turns = _upright_turns(cameras, np.mean(unit_vector(whole[:, _THORAX] - whole[:, 0]), axis=0))
    overhead = unit_vector(-turns[:, 1].mean(axis=0))
    across = np.eye(3)[np.abs(overhead).argmin()]
    to_level = (
        frame_from_axes(np.cross(overhead, across), overhead)
        @ ground_plane.world_to_camera_rotation(ground_plane.LEVEL_CAMERA_UP).T
    )
    local, turns, period = whole @ to_level, turns @ to_level, frame_period(times)  # as in a level camera's axes
    by_cameras = ground_plane.level_camera_prior(turns).sum(axis=0)
    up = ground_plane.most_likely_up(by_cameras)
    # Someone who sits or lies says nothing of up, and then the cameras alone must.
    legs = np.linalg.norm(local[:, 0] - local[:, _ANKLES].mean(axis=1), axis=1)
    upright = (unit_vector(local[:, _THORAX] - local[:, _ANKLES].mean(axis=1)) @ up > _STANDS) & (
        legs > 0.6 * np.max(legs)
    )
    upright &= (unit_vector(local[:, 0] - local[:, _ANKLES].mean(axis=1)) @ up > _STANDS) & seen[:, _ANKLES].any(axis=1)
    planted = foot_contacts.detect_foot_contacts(local @ ground_plane.world_to_camera_rotation(up), times, seen).planted
    prior = 0.01 * by_cameras / len(turns)
    for _ in range(2) if upright.sum() * period > _MOMENT_S else ():
        standing = upright & planted.any(axis=1)
        up, information = ground_plane.up_from_balance(local, times, standing if standing.any() else upright, prior)
        planted = foot_contacts.detect_foot_contacts(
            local @ ground_plane.world_to_camera_rotation(up), times, seen
        ).planted
        if planted.any():
            up = ground_plane.refine_up_from_contacts(
                local[:, foot_contacts.CONTACT_POINTS][planted], period, up, information
            )
        # Cameras on tripods are level from side to side, but those in a laboratory are often turned to fit more in.
        level = turns[np.abs(turns[:, 0] @ up) < _LEVEL]
        if len(level) >= max(2, len(turns) / 2):
            prior = prior + ground_plane.level_camera_prior(level).sum(axis=0)
    return to_level @ up, lambda direction: ground_plane.estimate_ground_height(whole @ direction, planted, period)


def _upright_turns(cameras: Sequence[Camera], trunk: np.ndarray) -> np.ndarray:
    """(C, 3, 3) the cameras' rotations, or what they would be if upright, where all lie on their sides.

    Cameras round a scene agree on the picture's axis that is vertical, and not on the other.
    """
    turns = np.array([camera.rotation for camera in cameras])
    signs = np.sign(turns[:, 0] @ trunk)[:, None]
    sideways = np.stack([signs * turns[:, 1], -signs * turns[:, 0], turns[:, 2]], axis=1)
    as_they_are, on_their_sides = (np.linalg.norm(option[:, 1].mean(axis=0)) for option in (turns, sideways))
    return sideways if on_their_sides > as_they_are + 0.05 and np.linalg.norm(trunk) > 0.5 else turns
