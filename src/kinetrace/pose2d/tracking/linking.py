"""Offline re-identification: joins tracklets into people, by their motion and their appearance.

It runs after the whole video has been tracked, so who came out of a crossing helps to tell who went in.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinetrace.core.time_series import frame_period, rows_by_shot
from kinetrace.pose2d.appearance import descriptor_distance, trunk_distance
from kinetrace.pose2d.config import LinkingConfig
from kinetrace.pose2d.tracking.tracklet import Tracklet, remove_jitter

_MIN_PIECE_FRAMES = 3  # on either side of a split
_REMEMBERED_SHOTS = 4
_SMOOTH_INTERVAL_S = 0.04  # the time in which keypoints may move by `LinkingConfig.smooth_distance`


def link_tracklets(
    tracklets: list[Tracklet],
    duration_s: float,
    config: LinkingConfig,
    confirmed: bool = False,
    cuts: Sequence[int] = (),
) -> list[Tracklet]:
    """Returns one tracklet for each person, whose `keypoints` are final. Brief and unconvincing ones are dropped.

    Tracklets that a detector has `confirmed` are people however low the confidence of their keypoints.
    `cuts` are the first frames of the shots after the first.
    """
    by_shot: dict[int, list[Tracklet]] = {}
    for tracklet in tracklets:
        for shot, rows in rows_by_shot(tracklet.keypoints.frames, cuts).items():
            by_shot.setdefault(shot, []).append(tracklet.take(rows))
    min_duration_s = min(config.min_duration_s, duration_s / 2)
    identities = [
        _Identity([person], person.descriptors.sum(axis=0), {shot})
        for shot, in_shot in sorted(by_shot.items())
        for person in _link_within_shot(in_shot, config, confirmed)
        if person.times[-1] - person.times[0] >= min_duration_s and (confirmed or _is_convincing(person, config))
    ]
    return [identity.join() for identity in _merge_returns(identities, config)]


def _link_within_shot(tracklets: list[Tracklet], config: LinkingConfig, confirmed: bool) -> list[Tracklet]:
    if not confirmed:
        tracklets = [tracklet.take(rows) for tracklet in tracklets if (rows := _confident_span(tracklet, config))]
    pieces = sorted((piece for tracklet in tracklets for piece in _split_by_appearance(tracklet, config)), key=_start)
    people = (identity.join() for identity in _merge_greedily(pieces, config))
    return [
        replace(
            person, keypoints=remove_jitter(person.second_pass or person.keypoints, config.max_jitter), second_pass=None
        )
        for person in people
    ]


def _start(tracklet: Tracklet) -> float:
    return tracklet.times[0]


def _confident_span(tracklet: Tracklet, config: LinkingConfig) -> slice | None:
    """Returns the rows without the low-scoring ends, or None if no row scores well enough."""
    scores = tracklet.keypoints.scores
    usable = scores >= config.trim_score
    if len(convincing := np.flatnonzero(scores >= config.convincing_score)):
        # Once most of someone has left the image, the network may fit a whole, wrong skeleton to what remains.
        outside = np.flatnonzero(np.isnan(tracklet.keypoints.points[..., 0]).mean(axis=1) > config.max_outside_fraction)
        usable[: max(outside[outside < convincing[0]], default=0)] = False
        usable[min(outside[outside > convincing[-1]], default=len(usable)) + 1 :] = False
    rows = np.flatnonzero(usable)
    return slice(rows[0], rows[-1] + 1) if len(rows) else None


def _is_convincing(person: Tracklet, config: LinkingConfig) -> bool:
    return bool(np.mean(person.keypoints.scores >= config.convincing_score) >= config.min_convincing_fraction)


def _split_by_appearance(tracklet: Tracklet, config: LinkingConfig) -> list[Tracklet]:
    """Splits wherever the ROI may have moved to another person. Linking mends a needless split."""
    count = len(tracklet.times)
    if count < 2 * _MIN_PIECE_FRAMES:
        return [tracklet]
    window = max(_MIN_PIECE_FRAMES, round(config.window_s / frame_period(tracklet.times)))
    totals = np.concatenate([np.zeros_like(tracklet.descriptors[:1]), tracklet.descriptors.cumsum(axis=0)])
    rows = np.arange(_MIN_PIECE_FRAMES, count - _MIN_PIECE_FRAMES + 1)
    before = totals[rows] - totals[np.maximum(rows - window, 0)]
    after = totals[np.minimum(rows + window, count)] - totals[rows]
    change = descriptor_distance(before, after)
    peaks = np.lib.stride_tricks.sliding_window_view(np.pad(change, window), 2 * window + 1).argmax(axis=1) == window
    splits = rows[peaks & (change > config.split_appearance)].tolist()
    return [tracklet.take(slice(start, stop)) for start, stop in zip([0, *splits], [*splits, count], strict=True)]


@dataclass(eq=False)
class _Identity:
    """Tracklets that are one person, the sum of their descriptors, and the numbers of the shots that they are in."""

    tracklets: list[Tracklet]
    descriptor: np.ndarray
    shots: set[int] = field(default_factory=set)

    @property
    def start_s(self) -> float:
        return min(tracklet.times[0] for tracklet in self.tracklets)

    @property
    def end_s(self) -> float:
        return max(tracklet.times[-1] for tracklet in self.tracklets)

    @property
    def side(self) -> float:
        """The median side of the first tracklet's ROI, in pixels."""
        return float(np.median(self.tracklets[0].rois[:, 2]))

    def distance(self, other: "_Identity") -> float:
        return float(descriptor_distance(self.descriptor, other.descriptor))

    def matches_across_cut(self, arrival: "_Identity", config: LinkingConfig) -> bool:
        """Drawn lines may come and go, so either may also be matched as they were at the start or end of a shot."""
        mine, theirs = self._appearances(config)[:, None], arrival._appearances(config)
        return bool(
            self.distance(arrival) <= config.cut_appearance
            or descriptor_distance(mine, theirs).min() <= config.shot_end_appearance
            or trunk_distance(mine, theirs).min() <= config.trunk_appearance
        )

    def _appearances(self, config: LinkingConfig) -> np.ndarray:
        ends = (
            tracklet.descriptors[np.abs(tracklet.times - end) <= window_s].sum(axis=0)
            for tracklet in self.tracklets[-_REMEMBERED_SHOTS:]
            for end in tracklet.times[[0, -1]]
            for window_s in (config.window_s, config.window_s / 2)  # lines may appear within the longer one
        )
        return np.stack([self.descriptor, *ends])

    def join(self) -> Tracklet:
        return Tracklet.join(sorted(self.tracklets, key=_start))

    def absorb(self, other: "_Identity") -> None:
        self.tracklets += other.tracklets
        self.descriptor, self.shots = self.descriptor + other.descriptor, self.shots | other.shots

    def overlaps_in_time(self, other: "_Identity") -> bool:
        spans = sorted((tracklet.times[0], tracklet.times[-1]) for tracklet in self.tracklets + other.tracklets)
        return any(start <= end for (_, end), (start, _) in pairwise(spans))


def _merge_greedily(pieces: list[Tracklet], config: LinkingConfig) -> list[_Identity]:
    """Makes the cheapest link first. The appearance gate compares everything that each side has been merged with."""
    identities = [_Identity([piece], piece.descriptors.sum(axis=0)) for piece in pieces]  # of each piece
    members = {identity: [index] for index, identity in enumerate(identities)}
    starts, ends = (np.array([piece.times[row] for piece in pieces]) for row in (0, -1))
    entries = [_end_state(piece, 0, config) for piece in pieces]
    exits = [_end_state(piece, -1, config) for piece in pieces]

    def appearance_distance(first: int, second: int) -> float:
        return identities[first].distance(identities[second])

    def is_alike(first: int, second: int, gate: float) -> bool:
        if appearance_distance(first, second) <= gate:
            return True
        if pieces[second].keypoints.frames[0] != pieces[first].keypoints.frames[-1] + 1:
            return False
        around = np.flatnonzero((starts < starts[second] + config.alone_s) & (ends > starts[second] - config.alone_s))
        others = [pieces[index] for index in around if index not in (first, second)]
        return _continues_alone(pieces[first], pieces[second], others, config)

    links = []
    for first, piece in enumerate(pieces):
        for second in range(*np.searchsorted(starts, piece.times[-1] + np.array([0, config.max_gap_s]), "right")):
            motion_cost, gate = _motion_cost(exits[first], entries[second], starts[second] - piece.times[-1], config)
            if gate > 0:
                cost = motion_cost + appearance_distance(first, second) / config.appearance_unit
                links.append((cost, gate, first, second))
    for _, gate, first, second in sorted(links):
        survivor, absorbed = identities[first], identities[second]
        is_new = survivor is not absorbed
        if is_new and is_alike(first, second, gate) and not survivor.overlaps_in_time(absorbed):
            survivor.absorb(absorbed)
            members[survivor] += members[absorbed]
            for index in members.pop(absorbed):
                identities[index] = survivor
    return list(members)


def _continues_alone(before: Tracklet, after: Tracklet, others: list[Tracklet], config: LinkingConfig) -> bool:
    """Returns whether a pose goes on smoothly with nobody else near, so that only lighting or drawn lines changed."""
    now, (*centre, side) = after.times[0], after.rois[0]
    for other in others:
        rows = slice(*np.searchsorted(other.times, [now - config.alone_s, now + config.alone_s]))
        if (np.linalg.norm(other.rois[rows, :2] - centre, axis=1) < side).any():
            return False
    # At a low frame rate, the same speed moves the keypoints further.
    steps = max((now - before.times[-1]) / _SMOOTH_INTERVAL_S, 1)
    return bool(before.distance_to(-1, after, 0) < config.smooth_distance * steps)


def _merge_returns(identities: list[_Identity], config: LinkingConfig) -> list[_Identity]:
    """Links each person who appears to the closest match among those who left before a cut, or too long ago."""
    arrivals, limit = sorted(identities, key=lambda identity: identity.start_s), config.max_return_candidates
    people: list[_Identity] = []  # in order of their latest appearance
    for index, arrival in enumerate(arrivals):
        recent = people[-limit:]
        rivals = [other for other in arrivals[index + 1 : index + limit] if other.start_s <= arrival.end_s]
        matches = (
            person
            for person in sorted(recent, key=arrival.distance)
            if _may_be_return(person, arrival, recent, config)
            and all(person.distance(rival) >= person.distance(arrival) for rival in rivals)
        )
        if person := next(matches, None):
            person.absorb(arrival)
            people.remove(person)
        people.append(person or arrival)
    return people


def _may_be_return(person: _Identity, arrival: _Identity, others: list[_Identity], config: LinkingConfig) -> bool:
    distance = person.distance(arrival)
    if person.shots.isdisjoint(arrival.shots):
        return person.matches_across_cut(arrival, config)
    if arrival.start_s - person.end_s <= config.max_gap_s or distance > config.return_appearance:
        return False
    # Where people take turns, two may well be dressed alike. Someone small is a passer-by, and takes no turn.
    min_side = config.min_turn_size * person.side
    taking_turns = any(other.start_s > person.end_s and other.side > min_side for other in others)
    return not taking_turns or distance <= config.strict_return_appearance


class _EndState(NamedTuple):
    """The ROI at one end of a tracklet: (2,) pixels, (2,) pixels per second, and its side in pixels."""

    position: np.ndarray
    velocity: np.ndarray
    side: float


def _end_state(piece: Tracklet, row: int, config: LinkingConfig) -> _EndState:
    offsets = piece.times - piece.times[row]
    near = np.abs(offsets) <= config.window_s
    offsets, rois = offsets[near], piece.rois[near]
    centred = offsets - offsets.mean()
    velocity = centred @ rois[:, :2] / (centred @ centred + config.velocity_prior_s2)
    return _EndState(rois[:, :2].mean(axis=0) - velocity * offsets.mean(), velocity, float(np.median(rois[:, 2])))


def _motion_cost(before: _EndState, after: _EndState, gap_s: float, config: LinkingConfig) -> tuple[float, float]:
    """Returns the cost of a link, and the largest appearance distance allowed across it: 0 if it is impossible.

    The cost grows with the gap, and with the errors in the predicted position, velocity and size.
    """

    def after_gap(limit: tuple[float, float]) -> float:
        return limit[0] + limit[1] * gap_s

    side = (before.side + after.side) / 2
    predicted = before.position + (before.velocity + after.velocity) / 2 * min(gap_s, config.max_coast_s)
    spread = after_gap(config.position_spread)
    position_error = math.dist(predicted, after.position) / side / spread
    velocity_error = math.dist(before.velocity, after.velocity) / side / after_gap(config.velocity_spread)
    size_error = math.log(after.side / before.side) / after_gap(config.size_spread)
    gap_cost = config.gap_weight * math.log(spread / config.position_spread[0])
    cost = gap_cost + sum(math.log1p(error * error) for error in (position_error, velocity_error, size_error))
    distance = min(math.dist(predicted, after.position), math.dist(before.position, after.position)) / side
    if distance > after_gap(config.max_travel) or abs(size_error) > config.max_size_spreads:
        return cost, 0.0
    # People do not appear from nowhere: one who turns up just where another vanished is most likely the same.
    gate = float(np.interp(gap_s, config.gate_gaps_s, config.gate_appearance))
    return cost, gate + (config.immediate_gate_appearance - gate) * math.exp(-gap_s - distance)
