"""Every view's 2D poses as rays, at the instants of the first view."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.geometry import unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY, LIMB_JOINTS, SIDES, Skeleton, both_sides
from kinetrace.core.time_series import frame_period
from kinetrace.rig.triangulation import backproject
from kinetrace.rig.view import CameraView

MAIN = Skeleton((*LIMB_JOINTS, "nose", *both_sides("ear")))  # every 2D model has these, so they match people up
FEWEST_JOINTS = 4
_GLIMPSED = 0.15  # confidence, under which a keypoint is not used
_SAME_INSTANT = 0.05  # of a frame
_LEAP, _LEAP_PER_S = 0.05, 3.0  # statures between frames, beyond which a keypoint has jumped and not moved
_LONGEST_STEP = 2.5  # usual frame periods
_FORESHORTENED = 0.87  # the least that the median bone usually looks, so that a stature errs on the tall side

_CHAINS = ("shoulder elbow", "elbow wrist", "shoulder hip", "hip knee", "knee ankle")
_BONES = [[f"{side}_{end}" for end in chain.split()] for chain in _CHAINS for side in SIDES]
_BONES.append(list(both_sides("shoulder")))
BONES = np.array([MAIN.indices(bone) for bone in _BONES])
_STANDING = positions_from_bones(BODY, standard_offsets(1.0))
BONE_STATURES = np.array([np.linalg.norm(np.subtract(*_STANDING[BODY.indices(bone)])) for bone in _BONES])


@dataclass(frozen=True, eq=False)
class RayDetections:
    """N poses, in order of instant and then of view. The first joints of `skeleton` are `MAIN`'s.

    Attributes:
        times: (T,) seconds of the instants.
        origins: (C, 3) the cameras' centres.
        instants, views: (N,) indices.
        tracks: (N,) which 2D track, counted through all views.
        rays: (N, J, 3) unit vectors in the world; 0 where missing.
        weights: (N, J) squared confidence; 0 where missing.
        spans: (N,) the person's stature over their distance from the camera.
    """

    skeleton: Skeleton
    times: np.ndarray
    origins: np.ndarray
    instants: np.ndarray
    views: np.ndarray
    tracks: np.ndarray
    rays: np.ndarray
    weights: np.ndarray
    spans: np.ndarray

    def of(self, members: np.ndarray, joints: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """(M, J, C, 3) rays and (M, J, C) weights of (M, C) detections, -1 for none; perhaps the first joints only."""
        weights = self.weights[members, :joints] * (members >= 0)[..., None]
        return self.rays[members, :joints].swapaxes(1, 2), weights.swapaxes(1, 2)


def detections_of(sights: Sequence[CameraView]) -> RayDetections:
    names = (joint for sight in sights for track in sight.tracks for joint in track.skeleton.joints)
    skeleton, times = Skeleton(tuple(dict.fromkeys((*MAIN.joints, *names)))), sights[0].times + sights[0].offset
    none, nothing = np.empty(0, int), np.empty((0, len(skeleton), 3), np.float32)
    parts, periods = (
        [(none, none, none, nothing, nothing[..., 0], np.empty(0))],
        [frame_period(s.times) for s in sights],
    )
    for number, (view, track) in enumerate((n, track) for n, sight in enumerate(sights) for track in sight.tracks):
        if len(track.frames):
            instants, rays, weights, spans = _at_instants(sights[view], track, periods[view], skeleton, times)
            parts.append((instants, np.full(len(instants), view), np.full(len(instants), number), rays, weights, spans))
    order = np.argsort(np.concatenate([part[0] for part in parts]), kind="stable")
    origins = np.array([sight.camera.centre for sight in sights])
    return RayDetections(
        skeleton, times, origins, *(np.concatenate(field)[order] for field in zip(*parts, strict=True))
    )


def _at_instants(
    sight: CameraView, track: Keypoints, period: float, skeleton: Skeleton, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The instants that fall on the track's frames or between consecutive ones, and its rays, weights and spans."""
    weights = np.zeros((len(track.frames), len(skeleton)), np.float32)
    rays = np.zeros((*weights.shape, 3), np.float32)
    own, columns = backproject(sight.camera, track.points), skeleton.indices(track.skeleton.joints)
    usable = (track.confidence >= _GLIMPSED) & ~np.isnan(own[..., 0])
    rays[:, columns], weights[:, columns] = np.where(usable[..., None], own, 0), usable * track.confidence**2
    spans = _spans(rays, weights)

    clock, last = track.times + sight.offset, len(track.frames) - 1
    slack = _SAME_INSTANT * period
    instants = np.arange(*np.searchsorted(times, [clock[0] - slack, clock[-1] + slack]))
    before = np.clip(np.searchsorted(clock, times[instants] + slack, "right") - 1, 0, last)
    after = np.where(times[instants] - clock[before] <= slack, before, np.minimum(before + 1, last))
    steps, places = clock[after] - clock[before], np.searchsorted(sight.frames, track.frames)
    unbroken = (places[after] - places[before] <= 1) & (steps <= _LONGEST_STEP * period)
    instants, before, after, steps = (values[unbroken] for values in (instants, before, after, steps))

    share = (times[instants] - clock[before]) / np.where(steps > 0, steps, np.inf)
    nearer = np.where(share > 0.5, after, before)
    result, trust, between = rays[nearer], weights[nearer], np.flatnonzero(steps > 0)
    first, second = rays[before[between]], rays[after[between]]
    # Halfway to an outlier, to the other side's limb or to another person is a point that nobody saw.
    reach = spans[nearer[between]] * (_LEAP + _LEAP_PER_S * steps[between])
    smooth = np.linalg.norm(second - first, axis=-1, keepdims=True) < np.minimum(reach, 0.9)[:, None, None]
    result[between] = np.where(
        smooth, unit_vector(first + share[between, None, None] * (second - first)), result[between]
    )
    whole = (np.count_nonzero(trust[:, : len(MAIN)], axis=1) >= FEWEST_JOINTS) & (spans[nearer] > 0)
    return instants[whole], result[whole], trust[whole], spans[nearer][whole]


def _spans(rays: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(T,) radians that the person would fill if they stood up; 0 if no bone is seen."""
    seen = (weights[:, BONES] > 0).all(axis=-1)
    ratios = np.linalg.norm(rays[:, BONES[:, 0]] - rays[:, BONES[:, 1]], axis=-1) / BONE_STATURES
    return np.nan_to_num(row_medians(np.where(seen, ratios, np.nan))) / _FORESHORTENED


def row_medians(values: np.ndarray) -> np.ndarray:
    """Along the last axis, passing over NaN. numpy's own is slow on short rows, and warns of empty ones."""
    ordered, counts = np.sort(values).reshape(-1, values.shape[-1]), np.count_nonzero(values == values, axis=-1).ravel()
    rows = np.arange(len(ordered))
    return ((ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2).reshape(values.shape[:-1])
