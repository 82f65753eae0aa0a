"""Joins tracklets into people, by where they were heading and what they wore.

This runs after the whole video has been seen, so who came out of a crossing helps to tell who went in.
"""

import heapq
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.time_series import frame_period
from kinetrace.pose2d import appearance
from kinetrace.pose2d.tracking.jitter import remove_jitter
from kinetrace.pose2d.tracking.tracklet import Tracklet

LONGEST_ABSENCE_S = 10.0
_CLOTHING_UNIT = 7.0  # the difference in clothing that costs 1
# The most that clothing may differ after an absence of so many seconds, and from frame to frame in one place.
_ABSENCES_S, _SAME_CLOTHES, _SAME_CLOTHES_AT_ONCE = (2.5, 5.0), (14.0, 5.0), 32.0
_CHANGE_OF_CLOTHES = 16.0  # a difference within one tracklet at which its crop may have changed bodies
_MOMENT_S = 0.4
_CONVINCING = 0.55  # score
_FADED = 0.45  # score
_BRIEFEST_S = 0.3


@dataclass(eq=False)
class _Identity:
    tracklets: list[Tracklet]
    look: np.ndarray

    def overlaps(self, other: "_Identity") -> bool:
        spans = sorted((part.times[0], part.times[-1]) for part in self.tracklets + other.tracklets)
        return any(start <= end for (_, end), (start, _) in pairwise(spans))


def link_tracklets(tracklets: list[Tracklet], duration: float, vouched: bool = False) -> list[Keypoints]:
    """Each person's keypoints. What never looked like a person for long enough is dropped.

    Tracklets that a detector has `vouched` for are people however unclear their joints are.
    """
    clear = tracklets if vouched else [whole.take(rows) for whole in tracklets if (rows := _without_faint_ends(whole))]
    pieces = sorted((piece for whole in clear for piece in _cut_at_changes(whole)), key=lambda t: t.times[0])
    people = (Tracklet.join(sorted(identity.tracklets, key=lambda t: t.times[0])) for identity in _link(pieces))
    kept = (one for one in people if _lasts(one.keypoints, duration) and (vouched or _is_convincing(one.keypoints)))
    return [remove_jitter(one.reread or one.keypoints) for one in kept]


def _cut_at_changes(tracklet: Tracklet) -> list[Tracklet]:
    """Cuts wherever the crop may have slid to someone else. A needless cut is mended by linking."""
    count, times = len(tracklet.times), tracklet.times
    if count < 6:
        return [tracklet]
    reach = max(3, round(_MOMENT_S / frame_period(times)))
    totals = np.concatenate([np.zeros_like(tracklet.looks[:1]), tracklet.looks.cumsum(axis=0)])
    rows = np.arange(3, count - 2)
    before, after = (
        totals[rows] - totals[np.maximum(rows - reach, 0)],
        totals[np.minimum(rows + reach, count)] - totals[rows],
    )
    change = appearance.descriptor_distance(before, after)
    peaks = np.lib.stride_tricks.sliding_window_view(np.pad(change, reach), 2 * reach + 1).argmax(axis=1) == reach
    cuts = rows[peaks & (change > _CHANGE_OF_CLOTHES)].tolist()
    return [tracklet.take(slice(start, stop)) for start, stop in zip([0, *cuts], [*cuts, count], strict=True)]


def _link(pieces: list[Tracklet]) -> list[_Identity]:
    """Makes the cheapest link first. Clothing is judged on all that is known of each side by then."""
    owners = [_Identity([piece], piece.looks.sum(axis=0)) for piece in pieces]
    members = {owner: [number] for number, owner in enumerate(owners)}
    starts = np.array([piece.times[0] for piece in pieces])
    entries, exits = [_heading(piece, 0) for piece in pieces], [_heading(piece, -1) for piece in pieces]

    def unlike(first: int, second: int) -> float:
        return float(appearance.descriptor_distance(owners[first].look, owners[second].look))

    links = []
    for first, piece in enumerate(pieces):
        for second in range(*np.searchsorted(starts, piece.times[-1] + np.array([0, LONGEST_ABSENCE_S]), "right")):
            travel, most_unlike = _travel(exits[first], entries[second], starts[second] - piece.times[-1])
            if most_unlike > 0:
                links.append((travel + unlike(first, second) / _CLOTHING_UNIT, travel, most_unlike, first, second))
    heapq.heapify(links)
    while links:
        was, travel, most_unlike, first, second = heapq.heappop(links)
        kept, joined = owners[first], owners[second]
        if kept is joined or (difference := unlike(first, second)) > most_unlike:
            continue
        if (cost := travel + difference / _CLOTHING_UNIT) > was + 0.05:
            heapq.heappush(links, (cost, travel, most_unlike, first, second))
        elif not kept.overlaps(joined):
            kept.tracklets += joined.tracklets
            kept.look = kept.look + joined.look
            members[kept] += members[joined]
            for number in members.pop(joined):
                owners[number] = kept
    return list(members)


def _heading(piece: Tracklet, end: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Position, velocity and crop side at one end of a tracklet."""
    offsets = piece.times - piece.times[end]
    near = np.abs(offsets) <= _MOMENT_S
    offsets, places = offsets[near], piece.places[near]
    centred = offsets - offsets.mean()
    velocity = centred @ places[:, :2] / (centred @ centred + 0.003)  # a few frames say little of speed
    return places[:, :2].mean(axis=0) - velocity * offsets.mean(), velocity, float(np.median(places[:, 2]))


def _travel(
    leaving: tuple[np.ndarray, np.ndarray, float], arriving: tuple[np.ndarray, np.ndarray, float], gap: float
) -> tuple[float, float]:
    """The cost of a link, and the most that clothing may differ across it: 0 if no one could make the journey.

    The cost grows with the gap, and with how far the arrival is from where, how fast and how large it should be.
    """
    (start, start_velocity, start_side), (end, end_velocity, end_side) = leaving, arriving
    side = (start_side + end_side) / 2
    expected = start + (start_velocity + end_velocity) / 2 * min(gap, 1.5)
    spread = 0.12 + 0.45 * gap
    miss = math.dist(expected, end) / side / spread
    swerve = math.dist(start_velocity, end_velocity) / side / (0.8 + 1.5 * gap)
    growth = math.log(end_side / start_side) / (0.3 + 0.2 * gap)
    cost = 0.6 * math.log(spread / 0.12) + sum(math.log1p(x * x) for x in (miss, swerve, growth))
    distance = min(math.dist(expected, end), math.dist(start, end)) / side
    if distance > 0.5 + 2.5 * gap or abs(growth) > 3:
        return cost, 0.0
    # People do not appear from nowhere: one who turns up just where another vanished is most likely the same.
    most = float(np.interp(gap, _ABSENCES_S, _SAME_CLOTHES))
    return cost, most + (_SAME_CLOTHES_AT_ONCE - most) * math.exp(-gap - distance)


def _without_faint_ends(tracklet: Tracklet) -> slice | None:
    """The network goes on seeing a person for a moment after they have gone."""
    clear = np.flatnonzero(tracklet.keypoints.scores >= _FADED)
    return slice(clear[0], clear[-1] + 1) if len(clear) else None


def _is_convincing(person: Keypoints) -> bool:
    return bool(np.mean(person.scores >= _CONVINCING) >= 0.25)


def _lasts(person: Keypoints, duration: float) -> bool:
    return bool(person.times[-1] - person.times[0] >= min(_BRIEFEST_S, duration / 2))
