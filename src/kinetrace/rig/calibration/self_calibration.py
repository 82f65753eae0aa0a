"""Cameras from a moving person alone: their lifted poses give a start, and bundle adjustment does the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinetrace.body.model.shape import standard_offsets
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import nearest_rotation, unit_vector
from kinetrace.core.kinematics import positions_from_bones
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, SIDES, both_sides
from kinetrace.core.time_series import interpolate
from kinetrace.rig.calibration.bundle_adjustment import ImageObservations, PriorTerms, bundle_adjust
from kinetrace.rig.calibration.camera_parameters import CameraPrior
from kinetrace.rig.sync.lifted_tracks import IN_BODY, JOINTS, LiftedTrack
from kinetrace.rig.sync.pairwise import TrackMatch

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
# (N, J, 3) where one view alone puts the joints, in its camera's axes; and (N, J) about 1 where it sees them.
_Alone = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class _SelfCalibration:
    """In the first camera's world and about a person of `DEFAULT_STATURE_M`.

    Attributes:
        offsets: (C,) the links' offsets, made more exact.
        errors: (C,) each camera's median reprojection error, as a share of the body.
        turn_doubts: (C,) radians.
    """

    cameras: list[Camera]
    offsets: np.ndarray
    errors: np.ndarray
    turn_doubts: np.ndarray


def calibrate_from_people(
    links: Sequence[TrackMatch], others: Sequence[Sequence[LiftedTrack | None]], lenses: Sequence[float | None]
) -> _SelfCalibration:
    """From one person in every view, and `others` in some. Each sequence has an entry for each view.

    `lenses` are how far each focal length may be from its camera's, as a logarithm; None for an assumed one.
    """
    first, offsets = [one.trail for one in links], np.array([one.offset for one in links])
    people = [first, *others]
    instants = [_instants(trails, offsets, _INSTANTS // len(people)) for trails in people]
    views = [
        [_alone(trail, at - offset) for trail, offset in zip(trails, offsets, strict=True)]
        for trails, at in zip(people, instants, strict=True)
    ]
    cameras = _first_guess(first, views[0])
    points = np.concatenate([_in_world(cameras, own) for own in views])
    # The origin goes to the people, about whom the cameras turn as they are adjusted.
    middle = points.mean(axis=(0, 1))
    cameras = [one.with_world_frame(np.eye(3), middle) for one in cameras]

    # The priors count as they would against instants whose errors had nothing in common.
    seconds = sum(np.diff(at).clip(max=_MEMORY_S).sum() + _MEMORY_S for at in instants)
    boost = np.sqrt(max(len(points) * _MEMORY_S / seconds, 1))
    freedom = [
        CameraPrior(focal=(_LENS if lens is None else lens) / boost, delay=0.0 if one.by_sound else 0.05 / boost)
        for one, lens in zip(links, lenses, strict=True)
    ]
    parts = (_sightings(trails, offsets, at) for trails, at in zip(people, instants, strict=True))
    sightings = ImageObservations(*map(np.concatenate, zip(*parts, strict=True)))
    owners = np.repeat(np.arange(len(people)), [len(at) for at in instants])
    bodies = _BoneStructure(points - middle, owners, np.tile(_standard_lengths(), (len(people), 1)), boost)
    result = bundle_adjust(cameras, bodies, sightings, freedom, steps=60)
    errors = np.nanmedian(result.errors[owners == 0], axis=(0, 2)) / [trail.extent for trail in first]
    cameras = [_undone(camera, trail.camera) for camera, trail in zip(result.cameras, first, strict=True)]
    return _SelfCalibration(cameras, offsets - result.delays, errors, result.turn_doubts * boost)


def _instants(trails: Sequence[LiftedTrack | None], offsets: np.ndarray, most: int) -> np.ndarray:
    """Spread over the time that each camera shares with another."""
    pairs = [(trail, offset) for trail, offset in zip(trails, offsets, strict=True) if trail]
    spans = np.array([trail.times[[0, -1]] + offset for trail, offset in pairs])
    grid = np.arange(spans.min(), spans.max(), _STEP_S)
    present = np.array([trail.present(grid - offset) for trail, offset in pairs])
    present &= present.sum(axis=0) > 1
    shares = np.cumsum((present / np.maximum(present.sum(axis=1, keepdims=True), 1)).max(axis=0))
    return grid[np.unique(np.searchsorted(shares, (np.arange(most) + 0.5) / most * shares[-1]))]


def _alone(trail: LiftedTrack | None, times: np.ndarray) -> _Alone:
    if trail is None:
        return np.zeros((len(times), len(JOINTS), 3)), np.zeros((len(times), len(JOINTS)))
    joints = trail.roots[:, None] + trail.lifted.in_camera_axes(trail.camera)[:, IN_BODY]
    return interpolate(times, trail.times, joints), ~np.isnan(trail.at(times)[..., 0]) + 1e-6


def _in_world(cameras: Sequence[Camera], views: Sequence[_Alone]) -> np.ndarray:
    """(N, J, 3), the mean of what the views say."""
    points = np.array([one.camera_to_world(own) for one, (own, _) in zip(cameras, views, strict=True)])
    weights = np.array([seen for _, seen in views])[..., None]
    return (points * weights).sum(axis=0) / weights.sum(axis=0)


def _first_guess(trails: Sequence[LiftedTrack], views: Sequence[_Alone]) -> list[Camera]:
    """Each camera is turned by the poses, which do not depend on its lens, and placed by where the person is."""
    bare = [
        replace(trail.camera, distortion=np.zeros(5), rotation=np.eye(3), translation=np.zeros(3)) for trail in trails
    ]
    placed = {0: bare[0]}
    while len(placed) < len(views):
        known = np.max([views[n][1] for n in placed], axis=0) > 0.5
        view = max(sorted(set(range(len(views))) - set(placed)), key=lambda n: (views[n][1] * known).sum())
        local, world = views[view][0], _in_world(list(placed.values()), [views[n] for n in placed])
        both = (views[view][1] * known)[..., None]
        ours, theirs = (((side - side.mean(axis=1, keepdims=True)) * both).reshape(-1, 3) for side in (local, world))
        rotation = nearest_rotation(ours.T @ theirs)
        translation = ((local - world @ rotation.T) * both).sum(axis=(0, 1)) / max(both.sum(), 1)
        placed[view] = replace(bare[view], rotation=rotation, translation=translation)
    return [placed[n] for n in range(len(views))]


def _sightings(
    trails: Sequence[LiftedTrack | None], offsets: np.ndarray, instants: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The fields of `ImageObservations`."""
    before, pixels, after = np.full((3, len(instants), len(trails), len(JOINTS), 2), np.nan)
    weights = np.zeros(pixels.shape[:3])
    for view, trail in enumerate(trails):
        if trail:
            at = instants - offsets[view]
            before[:, view], pixels[:, view], after[:, view] = (trail.at(at + way * _STEP_S) for way in (-1, 0, 1))
            weights[:, view] = ~np.isnan(pixels[:, view, :, 0]) / (_KEYPOINT * trail.extent) ** 2
    shared = (weights > 0).sum(axis=1, keepdims=True) > 1
    return pixels, weights * shared, np.nan_to_num(after - before) / (2 * _STEP_S)


def _undone(camera: Camera, given: Camera) -> Camera:
    """With the distortion that was taken out of its trail."""
    return replace(camera, distortion=given.distortion, assumed=False)


def _standard_lengths() -> np.ndarray:
    joints = positions_from_bones(BODY, standard_offsets(DEFAULT_STATURE_M)[None])[0, IN_BODY]
    lengths = np.linalg.norm(joints[_FAR] - joints[_NEAR], axis=1)
    return np.bincount(_KIND, lengths) / np.bincount(_KIND)


@dataclass(frozen=True, eq=False)
class _BoneStructure:
    """Free joints, held by bars whose lengths all of a person's instants share. Those tell depth from a change of lens.

    Attributes:
        owners: (N,) whose each instant is.
        lengths: (people, kinds of bar). Only the first person is taken to be of about the standard size.
    """

    points: np.ndarray
    owners: np.ndarray
    lengths: np.ndarray
    boost: float

    def basis(self) -> np.ndarray:
        size = 3 * len(JOINTS)
        return np.broadcast_to(np.eye(size).reshape(len(JOINTS), 3, size), (len(self.points), len(JOINTS), 3, size))

    def terms(self) -> PriorTerms:
        (count, bars), kinds = (len(self.points), np.arange(len(_BARS))), self.lengths.shape[1]
        spans, lengths = self.points[:, _FAR] - self.points[:, _NEAR], self.lengths[self.owners]
        stretch = (np.linalg.norm(spans, axis=-1) - lengths[:, _KIND]) / _SLACK
        slopes = 1 / np.sqrt(1 + stretch**2 / 4) / _SLACK  # a bar to a misplaced joint gives way
        standard = _standard_lengths()
        firmness = self.boost / (_BUILD * np.maximum(standard, 0.4)) / np.sqrt(np.bincount(self.owners))[:, None]
        firmness = firmness[self.owners] * np.where(self.owners == 0, 1, 0.1)[:, None]

        by_own = np.zeros((count, len(bars) + kinds, len(JOINTS), 3))
        by_own[:, bars, _FAR] = unit_vector(spans) * slopes[..., None]
        by_own[:, bars, _NEAR] = -by_own[:, bars, _FAR]
        by_shared = np.zeros((count, len(bars) + kinds, *self.lengths.shape))
        rows, whose = np.arange(count)[:, None], self.owners[:, None]
        by_shared[rows, bars, whose, _KIND] = -slopes
        by_shared[rows, len(bars) + np.arange(kinds), whose, np.arange(kinds)] = firmness
        residuals = np.column_stack([2 * np.arcsinh(stretch / 2), (lengths - standard) * firmness])
        return PriorTerms(residuals, *(by.reshape(*residuals.shape, -1) for by in (by_own, by_shared)))

    def stepped(self, own: np.ndarray, shared: np.ndarray) -> Self:
        points, lengths = (
            self.points + own.reshape(self.points.shape),
            self.lengths + shared.reshape(self.lengths.shape),
        )
        return replace(self, points=points, lengths=lengths)
