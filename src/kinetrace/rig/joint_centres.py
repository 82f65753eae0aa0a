"""Moves a triangulated person's points and rays from the 2D model's keypoints onto the joint centres."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.core.arrays import apply_in_chunks
from kinetrace.core.geometry import look_along, unit_vector
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import frame_period, interpolate_gaps
from kinetrace.lift.keypoint_offsets import OFFSET_JOINTS, has_offset_model, keypoint_offsets
from kinetrace.lift.preprocessing import source_keypoints
from kinetrace.rig.person import TriangulatedPerson
from kinetrace.rig.view import CameraView

_FLEXION_RIDGE = 0.01  # added to the variance of 1 - cos(hip flexion), since a small range does not show a slope
_MAX_SLIDE_THIGHS = 0.25  # at 90 degrees of flexion; the crease of the groin is no further from the joint centre
_ERROR_CORRELATION_S = 0.3  # a keypoint's error persists for this long


def has_known_offsets(person: TriangulatedPerson) -> bool:
    """Whether any view of the person comes from a 2D model whose keypoint offsets have been learned."""
    return any(has_offset_model(keypoints.skeleton) for keypoints in person.views)


def remove_keypoint_offsets(
    person: TriangulatedPerson, views: Sequence[CameraView], poses: np.ndarray, scale: float
) -> TriangulatedPerson:
    """Subtracts each view's predicted keypoint offsets from its rays, and triangulates the same inliers again.

    Args:
        poses: (T, J, 3) finite estimates of the `BODY` joints in world metres, one for each of the person's rows.
        scale: the person's height over the default stature.
    """
    pairs = [(j, source) for j in OFFSET_JOINTS for source in source_keypoints(BODY.joints[j], person.skeleton)]
    (joints, keypoints), rays = np.array(pairs).T, person.rays.copy()
    for n, view in enumerate(views):
        if has_offset_model(person.views[n].skeleton):
            shifts = apply_in_chunks(_ray_offsets, view.camera.world_to_camera(poses))
            rays[:, keypoints, n] = unit_vector(rays[:, keypoints, n] - scale * shifts[:, joints])
    points = apply_in_chunks(lambda *chunk: _intersect_rays(views, *chunk), rays, person.weights)
    return replace(person, points=np.where(np.isnan(person.points), np.nan, points), rays=rays)


def _ray_offsets(in_camera: np.ndarray) -> np.ndarray:
    """(T, J, 3) from each joint's unit ray to its keypoint's, for (T, J, 3) joints. Both are in the camera's axes."""
    to_real = look_along(in_camera[:, 0])  # from a virtual camera that looks at the pelvis
    offsets = keypoint_offsets((in_camera - in_camera[:, :1]) @ to_real)
    return offsets @ to_real[..., :2].swapaxes(1, 2) / np.linalg.norm(in_camera, axis=-1, keepdims=True)


def _intersect_rays(views: Sequence[CameraView], rays: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(T, J, 3) the least-squares points of (T, J, C, 3) rays in their cameras' axes, with (T, J, C) weights."""
    centres = np.array([view.camera.centre for view in views])
    in_world = np.stack([np.nan_to_num(rays[:, :, n]) @ view.camera.rotation for n, view in enumerate(views)], axis=2)
    weighted = (weights[..., None] * in_world).swapaxes(2, 3)
    hessian = (weights.sum(axis=-1, dtype=float) + 1e-9)[..., None, None] * np.eye(3) - weighted @ in_world
    rhs = (weights @ centres)[..., None] - weighted @ (in_world * centres).sum(axis=-1, keepdims=True)
    return np.linalg.solve(hessian, rhs)[..., 0]


def remove_hip_slide(person: TriangulatedPerson, views: Sequence[CameraView]) -> TriangulatedPerson:
    """Moves the hip keypoints back along the thighs, by as much as flexion shortens this person's thighs.

    A 2D model marks a flexed hip near the crease of the groin. A rigid skeleton would turn the shorter thigh into knee
    flexion. The slide is regressed on the triangulated lengths, so keypoints that do not slide are left alone.
    """
    hips, knees, shoulders = (person.skeleton.indices(both_sides(part)) for part in ("hip", "knee", "shoulder"))
    thighs = person.points[:, knees] - person.points[:, hips]
    trunks = (person.points[:, shoulders] - person.points[:, hips]).mean(axis=1, keepdims=True)
    flexion = 1 + (unit_vector(thighs) * unit_vector(trunks)).sum(axis=-1)
    if not (slope := _slide_slope(flexion, np.linalg.norm(thighs, axis=-1), frame_period(person.times))):
        return person
    slides = interpolate_gaps(slope * flexion[..., None] * unit_vector(thighs), person.times)
    slides, points, rays = np.nan_to_num(slides), person.points.copy(), person.rays.copy()
    points[:, hips] -= slides
    for n, view in enumerate(views):
        distances = np.linalg.norm(interpolate_gaps(points[:, hips], person.times) - view.camera.centre, axis=-1)
        shifts = np.nan_to_num(slides @ view.camera.rotation.T / distances[..., None])
        rays[:, hips, n] = unit_vector(rays[:, hips, n] - shifts)
    return replace(person, points=points, rays=rays)


def _slide_slope(flexion: np.ndarray, lengths: np.ndarray, period: float) -> float:
    """Metres of shortening for each unit of (T, 2) `flexion`, shrunk to 0 within two standard errors."""
    known = ~np.isnan(flexion)
    if not (count := known.sum()):
        return 0.0
    x, y = (np.where(known, values, 0) for values in (flexion, lengths))
    x, y = ((values - values.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known for values in (x, y))
    spread = (x**2).sum() + _FLEXION_RIDGE * count
    slope = -(x * y).sum() / spread
    variance = ((y + slope * x) ** 2).sum() / count / spread * max(_ERROR_CORRELATION_S / period, 1)
    if slope <= 2 * np.sqrt(variance):
        return 0.0
    return float(min(slope - 4 * variance / slope, _MAX_SLIDE_THIGHS * np.median(lengths[known])))
