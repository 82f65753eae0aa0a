"""Multi-person tracking in 3D: frame-to-frame matching into tracklets, then tracklet linking across absences.

The views' 2D tracks break and switch identity, so they serve only as a hint in linking. Distances are in statures.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from kinetrace.core.time_series import frame_period, true_runs
from kinetrace.rig.association.config import AssociationConfig
from kinetrace.rig.association.cross_view import PoseGroups, group_detections, pose_centres, pose_distances
from kinetrace.rig.association.detections import BONE_STATURES, BONES, COMMON_JOINT_COUNT, RayDetections, row_medians

_STATURE_WINDOW_FRAMES = 10  # of an active track's running mean


@dataclass(frozen=True, eq=False)
class Track3D:
    """One person's `groups` of detections, at (T,) increasing indices into the detections' times."""

    frames: np.ndarray
    groups: PoseGroups

    @cached_property
    def stature(self) -> float:
        return float(np.median(self.groups.statures))

    @classmethod
    def join(cls, tracklets: list["Track3D"]) -> "Track3D":
        """Concatenates tracklets. Where they overlap, the earlier in the list is used."""
        frames, first = np.unique(np.concatenate([tracklet.frames for tracklet in tracklets]), return_index=True)
        return cls(frames, PoseGroups.join([tracklet.groups for tracklet in tracklets]).take(first))


def track_people(detections: RayDetections, usable: np.ndarray, config: AssociationConfig) -> list[Track3D]:
    """Tracks the people whom two or more of the (C,) usable views show at the same time."""
    period = frame_period(detections.times)
    min_frames = min(config.min_track_s / period, len(detections.times) / 2)
    tracklets = [
        tracklet
        for tracklet in _build_tracklets(detections, usable, period, config)
        if _has_plausible_bones(tracklet, config) and len(tracklet.frames) >= min_frames * config.min_tracklet_fraction
    ]
    return [track for track in _link_tracklets(detections, tracklets, config) if len(track.frames) >= min_frames]


@dataclass(eq=False)
class _ActiveTrack3D:
    """The constant-velocity state of a tracklet that is being built."""

    time: float
    pose: np.ndarray
    stature: float
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    rows: list[int] = field(default_factory=list)  # its groups, among those of all frames

    def update(self, time: float, pose: np.ndarray, stature: float, smoothing_s: float) -> None:
        gap, step = time - self.time, np.nan_to_num(pose_centres(pose - self.pose))
        self.velocity += (step / gap - self.velocity) * max(gap / (gap + smoothing_s), 1 / len(self.rows))
        self.pose = np.where(np.isnan(pose), self.pose + step, pose)
        self.stature += (stature - self.stature) / min(len(self.rows) + 1, _STATURE_WINDOW_FRAMES)
        self.time = time


def _build_tracklets(
    detections: RayDetections, usable: np.ndarray, period: float, config: AssociationConfig
) -> list[Track3D]:
    """Groups each frame's detections and matches the groups from frame to frame. Tracklets are sorted by start."""
    all_tracks, active = list[_ActiveTrack3D](), list[_ActiveTrack3D]()
    all_groups, frames = list[PoseGroups](), list[int]()
    rows = np.flatnonzero(usable[detections.views])
    bounds = np.searchsorted(detections.frames[rows], np.arange(len(detections.times) + 1)).tolist()
    for frame, (start, stop) in enumerate(pairwise(bounds)):
        if stop - start < 2:
            continue
        time = float(detections.times[frame])
        active = [track for track in active if time - track.time <= max(config.max_coast_s, 1.5 * period)]
        predicted = np.array([track.pose + track.velocity * (time - track.time) for track in active])
        predicted, statures = predicted.reshape(-1, COMMON_JOINT_COUNT, 3), np.array([t.stature for t in active])
        groups = group_detections(detections, rows[start:stop], predicted, statures, config)
        matched = _match_to_tracks(active, predicted, groups.poses, time, config)
        for n, (pose, stature) in enumerate(zip(groups.poses, groups.statures.tolist(), strict=True)):
            if n in matched:
                matched[n].update(time, pose, stature, config.velocity_smoothing_s)
            else:
                matched[n] = _ActiveTrack3D(time, pose, stature)
                all_tracks.append(matched[n])
                active.append(matched[n])
            matched[n].rows.append(len(frames))
            frames.append(frame)
        all_groups.append(groups)
    if not all_tracks:
        return []
    joined, group_frames = PoseGroups.join(all_groups), np.array(frames)
    return [Track3D(group_frames[track.rows], joined.take(track.rows)) for track in all_tracks]


def _match_to_tracks(
    active: list[_ActiveTrack3D], predicted: np.ndarray, poses: np.ndarray, time: float, config: AssociationConfig
) -> dict[int, _ActiveTrack3D]:
    """Greedily matches (G, J, 3) poses to the active tracks' predicted poses. The result is keyed by pose index."""
    if not active or not len(poses):
        return {}
    gaps, statures = np.array([(time - track.time, track.stature) for track in active]).T[..., None]
    distances = pose_distances(predicted, poses) / statures
    costs = distances + gaps * config.coast_cost_per_s
    gated = np.nonzero(distances < config.gate + config.gate_per_s * gaps)
    matched: dict[int, _ActiveTrack3D] = {}
    for _, track, pose in sorted(zip(costs[gated].tolist(), *(axis.tolist() for axis in gated), strict=True)):
        if pose not in matched and active[track] not in matched.values():
            matched[pose] = active[track]
    return matched


def _has_plausible_bones(tracklet: Track3D, config: AssociationConfig) -> bool:
    """Two different people's rays may intersect by chance, but the triangulated bones are then stretched."""
    poses = tracklet.groups.poses
    lengths = np.linalg.norm(poses[:, BONES[:, 0]] - poses[:, BONES[:, 1]], axis=-1)
    log_ratios = np.abs(np.log(lengths / (BONE_STATURES * tracklet.stature) + 1e-12))
    return bool(row_medians(log_ratios.ravel()) < config.max_bone_log_ratio)


@dataclass(frozen=True, eq=False)
class _TrackletEnd3D:
    """A person's state at the first or last frame of a tracklet, with the 2D tracks that show them near that frame."""

    time: float
    position: np.ndarray
    velocity: np.ndarray
    stature: float
    track_ids: set[int]
    reidentifying_views: set[int]


def _tracklet_end(detections: RayDetections, tracklet: Track3D, end: int, config: AssociationConfig) -> _TrackletEnd3D:
    """`end` is 0 for the first frame and -1 for the last."""
    times = detections.times[tracklet.frames]
    rows = np.abs(times - times[end]) <= 3 * config.velocity_smoothing_s
    groups = tracklet.groups.take(rows)
    centres, centred_times = pose_centres(groups.poses), times[rows] - times[rows].mean()
    velocity = centred_times @ centres / (centred_times @ centred_times + 1e-3)
    track_ids = set(detections.track_ids[groups.members[groups.members >= 0]].tolist())
    views = set(np.flatnonzero((groups.members >= 0).any(axis=0) & detections.reidentified).tolist())
    return _TrackletEnd3D(float(times[end]), centres[end], velocity, tracklet.stature, track_ids, views)


def _link_tracklets(detections: RayDetections, tracklets: list[Track3D], config: AssociationConfig) -> list[Track3D]:
    """Greedily links the end of each tracklet to the start of a later one. `tracklets` are sorted by start."""
    starts, ends = ([_tracklet_end(detections, tracklet, end, config) for tracklet in tracklets] for end in (0, -1))
    start_times, links = np.array([start.time for start in starts]), []
    next_by_track_id: dict[int, int] = {}  # for each 2D track, the next tracklet that starts with it
    for earlier, end in reversed(list(enumerate(ends))):
        window = [end.time - config.max_coast_s, end.time + config.max_absence_s]
        first, last = np.searchsorted(start_times, window, "right").tolist()
        for later in {*range(first, last), *(next_by_track_id.get(track_id, -1) for track_id in end.track_ids)}:
            if later >= max(first, earlier + 1) and ends[later].time > end.time:
                links.append((_link_cost(end, starts[later], config), earlier, later))
        next_by_track_id |= dict.fromkeys(starts[earlier].track_ids, earlier)
    successors, linked = dict[int, int](), set[int]()
    for cost, earlier, later in sorted(links):
        if cost < np.inf and earlier not in successors and later not in linked:
            successors[earlier] = later
            linked.add(later)
    tracks = []
    for head in sorted(set(range(len(tracklets))) - linked):
        chain = [head]
        while chain[-1] in successors:
            chain.append(successors[chain[-1]])
        tracks.append(Track3D.join([tracklets[n] for n in chain]))
    return tracks


def _link_cost(end: _TrackletEnd3D, start: _TrackletEnd3D, config: AssociationConfig) -> float:
    """The cost by position, stature, shared 2D tracks and time; inf if the tracklets cannot be one person."""
    gap, shared_ids = max(start.time - end.time, 0), len(end.track_ids & start.track_ids) * config.link_by_track_ids
    both_ends = end.reidentifying_views & start.reidentifying_views
    if gap > config.min_newcomer_gap_s and len(both_ends) >= 2 and end.track_ids.isdisjoint(start.track_ids):
        return np.inf
    travel = (end.velocity + start.velocity) / 2 * gap
    gate = (config.link_gate + config.link_gate_per_s * gap) * end.stature
    onward, back = (float(np.linalg.norm(start.position - end.position - move)) / gate for move in (travel, 0))
    distance = min(onward, back + config.turn_back_cost)
    size = abs(np.log(start.stature / end.stature)) / config.max_stature_log_ratio
    id_overlap = shared_ids / min(len(end.track_ids), len(start.track_ids))
    if max(distance, size) > 1 + id_overlap or (gap > config.max_absence_s and shared_ids < 2):
        return np.inf
    return distance + size / 2 - id_overlap / 4 + gap / config.max_absence_s


def assign_detections(
    detections: RayDetections, tracks: list[Track3D], config: AssociationConfig
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each person's (T,) frame indices and (T, C) detection indices, including frames that only one view shows."""
    person_ids = np.full(len(detections.frames), -1)
    for person, track in enumerate(tracks):
        person_ids[track.groups.members[track.groups.members >= 0]] = person
    grouped = person_ids >= 0
    if config.extend_along_2d_tracks:
        _extend_along_2d_tracks(detections, person_ids, config)
    people, order = [], np.argsort(person_ids, kind="stable")
    for rows in np.split(order, np.searchsorted(person_ids[order], np.arange(len(tracks))))[1:]:
        frames, frame_rows = np.unique(detections.frames[rows], return_inverse=True)
        members = np.full((len(frames), len(detections.origins)), -1)
        for chosen in (~grouped[rows], grouped[rows]):  # grouped detections overwrite the others
            members[frame_rows[chosen], detections.views[rows[chosen]]] = rows[chosen]
        people.append((frames, members))
    return people


def _extend_along_2d_tracks(detections: RayDetections, person_ids: np.ndarray, config: AssociationConfig) -> None:
    """Fills each run of -1 in (N,) `person_ids` that a continuous 2D track connects to exactly one person."""
    order = np.argsort(detections.track_ids, kind="stable")
    rays, visible = detections.rays[order, :COMMON_JOINT_COUNT], detections.weights[order, :COMMON_JOINT_COUNT] > 0
    steps = row_medians(np.where(visible[1:] & visible[:-1], np.linalg.norm(np.diff(rays, axis=0), axis=-1), np.nan))
    continuous = np.diff(detections.track_ids[order]) == 0
    continuous &= steps < config.max_track_jump * detections.angular_heights[order[1:]]
    continuous &= np.diff(detections.times[detections.frames[order]]) <= config.max_coast_s
    for segment in true_runs(continuous):
        rows = order[segment.start : segment.stop + 1]
        for run in true_runs(person_ids[rows] < 0):
            neighbours = {int(person_ids[rows[n]]) for n in (run.start - 1, run.stop) if 0 <= n < len(rows)}
            if len(neighbours) == 1:
                person_ids[rows[run]] = neighbours.pop()
