"""Cameras from a moving person alone: their lifted poses give a start, and bundle adjustment does the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinetrace.body.shape import standard_offsets
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import nearest_rotation, unit
from kinetrace.core.kinematics import along_tree
from kinetrace.core.skeleton import BODY, SIDES, STATURE, both_sides
from kinetrace.core.timeline import interpolate
from kinetrace.rig.bundle import Freedom, Sightings, Terms, adjust
from kinetrace.rig.links import Link
from kinetrace.rig.trails import IN_BODY, JOINTS, Trail

_INSTANTS, _STEP_S = 160, 0.03
_KEYPOINT = 0.01  # error, as a share of the body
_MEMORY_S = 0.3  # for how long a keypoint's error lasts, so that instants closer than this tell little more
_LENS = 0.3  # how far the logarithm of a focal length may be from an assumed one
_BUILD = 0.07  # how far a bone's length is from the standard body's, as a share
# Joints that stay one distance apart, on both sides alike, and to within how many metres.
_SPANS = {("shoulder", "elbow"): 0.02, ("elbow", "wrist"): 0.02, ("hip", "knee"): 0.02, ("knee", "ankle"): 0.02}
_SPANS |= {("hip", "shoulder"): 0.04, ("ankle", "toe"): 0.03, ("ankle", "heel"): 0.03}
_BARS = [
    ((f"{side}_{a}", f"{side}_{b}"), n, slack) for n, ((a, b), slack) in enumerate(_SPANS.items()) for side in SIDES
]
_BARS += [(both_sides(part), len(_SPANS) + n, 0.03) for n, part in enumerate(("hip", "shoulder"))]  # type: ignore[misc]
_NEAR, _FAR = (JOINTS.indices(ends[end] for ends, _, _ in _BARS) for end in (0, 1))
_KIND, _SLACK = np.array([bar[1] for bar in _BARS]), np.array([bar[2] for bar in _BARS])


@dataclass(frozen=True, eq=False)
class Found:
    """In the first camera's world and about a person of `STATURE`.

    Attributes:
        offsets: (C,) the links' offsets, made more exact.
        errors: (C,) each camera's median reprojection error, as a share of the body.
        turn_doubts: (C,) radians.
    """

    cameras: list[Camera]
    offsets: np.ndarray
    errors: np.ndarray
    turn_doubts: np.ndarray


def calibrate_from_person(links: Sequence[Link], lenses: Sequence[float | None]) -> Found:
    """`lenses` are how far each focal length may be from its camera's, as a logarithm; None for an assumed one."""
    trails, offsets = [one.trail for one in links], np.array([one.offset for one in links])
    instants = _instants(trails, offsets)
    views = [_alone(trail, instants - offset) for trail, offset in zip(trails, offsets, strict=True)]
    cameras, points = _first_guess(trails, views)
    # The priors count as they would against instants whose errors had nothing in common.
    boost = np.sqrt(max(len(instants) * _MEMORY_S / (np.diff(instants).clip(max=_MEMORY_S).sum() + _MEMORY_S), 1))
    freedom = [
        Freedom(focal=(_LENS if lens is None else lens) / boost, delay=0.0 if one.by_sound else 0.05 / boost)
        for one, lens in zip(links, lenses, strict=True)
    ]
    sightings = _sightings(trails, offsets, instants)
    result = adjust(cameras, _Body(points, _standard_lengths(), boost), sightings, freedom, steps=60)
    errors = np.nanmedian(result.errors, axis=(0, 2)) / [trail.extent for trail in trails]
    cameras = [_undone(camera, trail.camera) for camera, trail in zip(result.cameras, trails, strict=True)]
    return Found(cameras, offsets - result.delays, errors, result.turn_doubts * boost)


def _instants(trails: Sequence[Trail], offsets: np.ndarray) -> np.ndarray:
    """Spread over the time that each camera shares with another."""
    spans = np.array([trail.times[[0, -1]] + offset for trail, offset in zip(trails, offsets, strict=True)])
    grid = np.arange(spans.min(), spans.max(), _STEP_S)
    present = np.array([trail.present(grid - offset) for trail, offset in zip(trails, offsets, strict=True)])
    present &= present.sum(axis=0) > 1
    shares = np.cumsum((present / np.maximum(present.sum(axis=1, keepdims=True), 1)).max(axis=0))
    return grid[np.unique(np.searchsorted(shares, (np.arange(_INSTANTS) + 0.5) / _INSTANTS * shares[-1]))]


def _alone(trail: Trail, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, J, 3) where this view alone puts the joints, in its camera's axes; and (N, J) whether it sees them."""
    joints = trail.roots[:, None] + trail.lifted.poses_for(trail.camera)[:, IN_BODY]
    return interpolate(times, trail.times, joints), ~np.isnan(trail.at(times)[..., 0])


def _first_guess(
    trails: Sequence[Trail], views: list[tuple[np.ndarray, np.ndarray]]
) -> tuple[list[Camera], np.ndarray]:
    """Each camera is turned by the poses, which do not depend on its lens, and placed by where the person is."""
    total, weight = views[0][0] * (views[0][1][..., None] + 1e-6), views[0][1] + 1e-6
    poses = {0: (np.eye(3), np.zeros(3))}
    while len(poses) < len(views):
        view = max(set(range(len(views))) - set(poses), key=lambda n: (views[n][1] & (weight > 0.5)).sum())
        (local, seen), world = views[view], total / weight[..., None]
        both = (seen & (weight > 0.5))[..., None]
        centred = [(side - side.mean(axis=1, keepdims=True)) * both for side in (world, local)]
        rotation = nearest_rotation(centred[1].reshape(-1, 3).T @ centred[0].reshape(-1, 3))
        translation = ((local - world @ rotation.T) * both).sum(axis=(0, 1)) / max(both.sum(), 1)
        poses[view] = rotation, translation
        total, weight = total + (local - translation) @ rotation * seen[..., None], weight + seen
    cameras = [
        replace(trail.camera, distortion=np.zeros(5), rotation=poses[n][0], translation=poses[n][1])
        for n, trail in enumerate(trails)
    ]
    # The origin goes to the person, about whom the cameras turn as they are adjusted.
    middle = (points := total / weight[..., None]).mean(axis=(0, 1))
    return [replace(one, translation=one.translation + one.rotation @ middle) for one in cameras], points - middle


def _sightings(trails: Sequence[Trail], offsets: np.ndarray, instants: np.ndarray) -> Sightings:
    before, pixels, after = (
        np.stack([trail.at(instants - offset + shift) for trail, offset in zip(trails, offsets, strict=True)], axis=1)
        for shift in (-_STEP_S, 0, _STEP_S)
    )
    weights = np.array([(_KEYPOINT * trail.extent) ** -2 for trail in trails])[:, None] * ~np.isnan(pixels[..., 0])
    return Sightings(
        pixels, weights * ((weights > 0).sum(axis=1, keepdims=True) > 1), np.nan_to_num(after - before) / (2 * _STEP_S)
    )


def _undone(camera: Camera, given: Camera) -> Camera:
    """With the distortion that was taken out of its trail."""
    return replace(camera, distortion=given.distortion, assumed=False)


def _standard_lengths() -> np.ndarray:
    joints = along_tree(BODY, standard_offsets(STATURE)[None])[0, IN_BODY]
    lengths = np.linalg.norm(joints[_FAR] - joints[_NEAR], axis=1)
    return np.bincount(_KIND, lengths) / np.bincount(_KIND)


@dataclass(frozen=True, eq=False)
class _Body:
    """Free joints, held by bars whose lengths all instants share. Those tell depth from a change of lens."""

    points: np.ndarray
    lengths: np.ndarray
    boost: float

    def basis(self) -> np.ndarray:
        size = 3 * len(JOINTS)
        return np.broadcast_to(np.eye(size).reshape(len(JOINTS), 3, size), (len(self.points), len(JOINTS), 3, size))

    def terms(self) -> Terms:
        count, bars, kinds = len(self.points), np.arange(len(_BARS)), len(self.lengths)
        spans, standard = self.points[:, _FAR] - self.points[:, _NEAR], _standard_lengths()
        stretch = (np.linalg.norm(spans, axis=-1) - self.lengths[_KIND]) / _SLACK
        # A bar to a misplaced joint gives way.
        slope = 1 / np.sqrt(1 + stretch**2 / 4)
        by_own, by_shared = (
            np.zeros((count, len(bars) + kinds, len(JOINTS), 3)),
            np.zeros((count, len(bars) + kinds, kinds)),
        )
        by_own[:, bars, _FAR] = unit(spans) * (slope / _SLACK)[..., None]
        by_own[:, bars, _NEAR] = -by_own[:, bars, _FAR]
        by_shared[:, bars, _KIND] = -slope / _SLACK
        firmness = self.boost / (_BUILD * np.maximum(standard, 0.4) * np.sqrt(count))
        by_shared[:, len(bars) :] = np.diag(firmness)
        residuals = np.column_stack(
            [2 * np.arcsinh(stretch / 2), np.tile((self.lengths - standard) * firmness, (count, 1))]
        )
        return Terms(residuals, by_own.reshape(count, len(bars) + kinds, -1), by_shared)

    def stepped(self, own: np.ndarray, shared: np.ndarray) -> Self:
        return replace(self, points=self.points + own.reshape(self.points.shape), lengths=self.lengths + shared)
