"""Follows people through time in 3D. A view's own tracks break and change people, so they are only a hint."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from kinetrace.core.time_series import frame_period, true_runs
from kinetrace.rig.association.cross_view import PoseGroups, apart, grouped, middle_of
from kinetrace.rig.association.detections import BONE_STATURES, BONES, MAIN, RayDetections, row_medians

# Distances are in statures.
_COAST_S, _MOMENT_S = 0.25, 0.1  # how long someone lost is expected, and over what time their velocity is averaged
_STEP, _STEP_PER_S = 0.15, 2.0  # how far from where they were expected
_HINT = 0.05  # what it is worth that all views' own tracks say so too
_LONGEST_ABSENCE_S = 3.5
_RETURN, _RETURN_PER_S = 0.3, 0.7
_TURNING_BACK = 0.1  # of that reach, for coming back where they left and not where they were heading
_BRIEFEST_S = 0.4
_SIZE_RATIO = 0.25  # its logarithm, between two sightings of one person
_MISSHAPEN = 0.3  # median log ratio of the bones to those of a person who looks this tall
_LEAP = 0.3  # between a 2D track's consecutive poses, beyond which it has changed people


@dataclass(frozen=True, eq=False)
class Track3D:
    """One person's `groups` at (T,) rising instants."""

    instants: np.ndarray
    groups: PoseGroups

    @cached_property
    def stature(self) -> float:
        return float(np.median(self.groups.statures))

    @classmethod
    def join(cls, parts: list["Track3D"]) -> "Track3D":
        instants, first = np.unique(np.concatenate([part.instants for part in parts]), return_index=True)
        return cls(instants, PoseGroups.join([part.groups for part in parts]).take(first))


@dataclass(eq=False)
class _ActiveTrack3D:
    time: float
    pose: np.ndarray
    stature: float
    tracks: np.ndarray  # (C,) the 2D track that each view last gave
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    rows: list[int] = field(default_factory=list)

    def update(self, time: float, pose: np.ndarray, stature: float, tracks: np.ndarray) -> None:
        gap, step = time - self.time, np.nan_to_num(middle_of(pose - self.pose))
        self.velocity += (step / gap - self.velocity) * max(gap / (gap + _MOMENT_S), 1 / len(self.rows))
        self.pose = np.where(np.isnan(pose), self.pose + step, pose)
        self.stature += (stature - self.stature) / min(len(self.rows) + 1, 10)
        self.time, self.tracks = time, np.where(tracks >= 0, tracks, self.tracks)


@dataclass(frozen=True, eq=False)
class _TrackletEnd3D:
    """A person at the first or the last instant of a piece of their trail."""

    time: float
    place: np.ndarray
    velocity: np.ndarray
    stature: float
    tracks: set[int]

    @classmethod
    def of(cls, detections: RayDetections, piece: Track3D, end: int) -> "_TrackletEnd3D":
        times = detections.times[piece.instants]
        near = piece.groups.take(rows := np.abs(times - times[end]) <= 3 * _MOMENT_S)
        middles, clock = middle_of(near.poses), times[rows] - times[rows].mean()
        tracks = set(detections.tracks[near.members[near.members >= 0]].tolist())
        return cls(float(times[end]), middles[end], clock @ middles / (clock @ clock + 1e-3), piece.stature, tracks)


def follow(detections: RayDetections, usable: np.ndarray) -> list[Track3D]:
    """The people whom two or more of the (C,) usable views see together."""
    period = frame_period(detections.times)
    pieces = [piece for piece in _pieces(detections, usable, period) if _is_shaped_like_a_person(piece)]
    briefest = min(_BRIEFEST_S / period, len(detections.times) / 2)
    trails = _linked(detections, [piece for piece in pieces if len(piece.instants) >= briefest / 4])
    return [trail for trail in trails if len(trail.instants) >= briefest]


def _pieces(detections: RayDetections, usable: np.ndarray, period: float) -> list[Track3D]:
    """Stretches in which there is no doubt of who is who."""
    everyone, present, found, instants = list[_ActiveTrack3D](), list[_ActiveTrack3D](), list[PoseGroups](), list[int]()
    wanted = np.flatnonzero(usable[detections.views])
    bounds = np.searchsorted(detections.instants[wanted], np.arange(len(detections.times) + 1)).tolist()
    for instant, (start, stop) in enumerate(pairwise(bounds)):
        if stop - start < 2:
            continue
        time = float(detections.times[instant])
        present = [one for one in present if time - one.time <= max(_COAST_S, 1.5 * period)]
        expected = np.array([one.pose + one.velocity * (time - one.time) for one in present]).reshape(-1, len(MAIN), 3)
        groups = grouped(detections, wanted[start:stop], expected, np.array([one.stature for one in present]))
        tracks = np.where(groups.members >= 0, detections.tracks[groups.members], -1)
        owners = _owners(present, expected, groups.poses, tracks, time)
        for row, sighting in enumerate(zip(groups.poses, groups.statures.tolist(), tracks, strict=True)):
            if row in owners:
                owners[row].update(time, *sighting)
            else:
                owners[row] = _ActiveTrack3D(time, *sighting)
                everyone.append(owners[row])
                present.append(owners[row])
            owners[row].rows.append(len(instants))
            instants.append(instant)
        found.append(groups)
    if not everyone:
        return []
    whole, at = PoseGroups.join(found), np.array(instants)
    return [Track3D(at[one.rows], whole.take(one.rows)) for one in everyone]


def _owners(
    present: list[_ActiveTrack3D], expected: np.ndarray, poses: np.ndarray, tracks: np.ndarray, time: float
) -> dict[int, _ActiveTrack3D]:
    """Who each of (G, J, 3) poses is, nearest first."""
    if not present or not len(poses):
        return {}
    gaps, statures = np.array([(time - one.time, one.stature) for one in present]).T[..., None]
    same = (np.array([one.tracks for one in present])[:, None] == tracks) & (tracks >= 0)
    distances = apart(expected, poses) / statures
    costs = distances - _HINT * same.sum(axis=-1) / (tracks >= 0).sum(axis=-1) + gaps / 2
    near = np.nonzero(distances < _STEP + _STEP_PER_S * gaps)
    owners: dict[int, _ActiveTrack3D] = {}
    for _, one, row in sorted(zip(costs[near].tolist(), *(axis.tolist() for axis in near), strict=True)):
        if row not in owners and present[one] not in owners.values():
            owners[row] = present[one]
    return owners


def _is_shaped_like_a_person(piece: Track3D) -> bool:
    """Two people's rays may meet by chance, but then the bones come out stretched."""
    poses = piece.groups.poses
    lengths = np.linalg.norm(poses[:, BONES[:, 0]] - poses[:, BONES[:, 1]], axis=-1)
    errors = np.abs(np.log(lengths / (BONE_STATURES * piece.stature) + 1e-12))
    return bool(row_medians(errors.ravel()) < _MISSHAPEN)


def _linked(detections: RayDetections, pieces: list[Track3D]) -> list[Track3D]:
    """Joins the end of each piece to the start of the likeliest later one. `pieces` are in order of their starts."""
    starts, ends = ([_TrackletEnd3D.of(detections, piece, end) for piece in pieces] for end in (0, -1))
    start_times, links = np.array([start.time for start in starts]), []
    next_with: dict[int, int] = {}  # of each 2D track, the next piece that starts with it
    for earlier, end in reversed(list(enumerate(ends))):
        first, last = np.searchsorted(
            start_times, [end.time - _COAST_S, end.time + _LONGEST_ABSENCE_S], "right"
        ).tolist()
        for later in {*range(first, last), *(next_with.get(track, -1) for track in end.tracks)}:
            if later >= max(first, earlier + 1) and ends[later].time > end.time:
                links.append((_link_cost(end, starts[later]), earlier, later))
        next_with |= dict.fromkeys(starts[earlier].tracks, earlier)
    successors, continued = dict[int, int](), set[int]()
    for cost, earlier, later in sorted(links):
        if cost < np.inf and earlier not in successors and later not in continued:
            successors[earlier] = later
            continued.add(later)
    trails = []
    for head in sorted(set(range(len(pieces))) - continued):
        chain = [head]
        while chain[-1] in successors:
            chain.append(successors[chain[-1]])
        trails.append(Track3D.join([pieces[link] for link in chain]))
    return trails


def _link_cost(end: _TrackletEnd3D, start: _TrackletEnd3D) -> float:
    """After a long absence, where someone is says nothing, and two views' own tracks must know them again."""
    gap, shared = max(start.time - end.time, 0), len(end.tracks & start.tracks)
    travel, reach = (end.velocity + start.velocity) / 2 * gap, (_RETURN + _RETURN_PER_S * gap) * end.stature
    onward, back = (float(np.linalg.norm(start.place - end.place - way)) / reach for way in (travel, 0))
    distance, size = min(onward, back + _TURNING_BACK), abs(np.log(start.stature / end.stature)) / _SIZE_RATIO
    hint = shared / min(len(end.tracks), len(start.tracks))
    if max(distance, size) > 1 + hint or (gap > _LONGEST_ABSENCE_S and shared < 2):
        return np.inf
    return distance + size / 2 - hint / 4 + gap / _LONGEST_ABSENCE_S


def with_lone_views(detections: RayDetections, trails: list[Track3D]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each person's (T,) instants and (T, C) detections, with those that only a view's own track vouches for."""
    owners = np.full(len(detections.instants), -1)
    for person, trail in enumerate(trails):
        owners[trail.groups.members[trail.groups.members >= 0]] = person
    sure, order = owners >= 0, np.argsort(detections.tracks, kind="stable")
    rays, seen = detections.rays[order, : len(MAIN)], detections.weights[order, : len(MAIN)] > 0
    moves = row_medians(np.where(seen[1:] & seen[:-1], np.linalg.norm(np.diff(rays, axis=0), axis=-1), np.nan))
    unbroken = (np.diff(detections.tracks[order]) == 0) & (moves < _LEAP * detections.spans[order[1:]])
    unbroken &= np.diff(detections.times[detections.instants[order]]) <= _COAST_S
    for stretch in true_runs(unbroken):
        rows = order[stretch.start : stretch.stop + 1]
        for run in true_runs(~sure[rows]):
            beside = {int(owners[rows[at]]) for at in (run.start - 1, run.stop) if 0 <= at < len(rows)}
            if len(beside) == 1:
                owners[rows[run]] = beside.pop()
    people, order = [], np.argsort(owners, kind="stable")
    for rows in np.split(order, np.searchsorted(owners[order], np.arange(len(trails))))[1:]:
        instants, places = np.unique(detections.instants[rows], return_inverse=True)
        members = np.full((len(instants), len(detections.origins)), -1)
        for chosen in (~sure[rows], sure[rows]):
            members[places[chosen], detections.views[rows[chosen]]] = rows[chosen]
        people.append((instants, members))
    return people
