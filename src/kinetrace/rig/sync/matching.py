"""Puts all the views in step, through a person whom they share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.rig.sync.audio import AudioOffset
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.pairwise import TrackMatch, match_track

_MOST_ANCHORS, _MOST_OTHERS, _SAME_S = 8, 3, 0.06


def through_one_person(
    trails: Sequence[list[LiftedTrack]], heard: Sequence[AudioOffset | None]
) -> dict[int, TrackMatch]:
    """With no calibration. By view, the trails of the person whom most views see; offsets are to one view's clock."""
    best: dict[int, TrackMatch] = {}
    for view, anchor in _anchors(trails):
        links = _links_to(view, anchor, trails, heard, posed=False, views=range(len(trails)))
        best = max(best, links, key=lambda found: (len(found), sum(one.evidence for one in found.values())))
        if len(best) == len(trails):
            break
    return best if len(best) > 1 else {}


def other_people(trails: Sequence[list[LiftedTrack]], links: dict[int, TrackMatch]) -> list[dict[int, LiftedTrack]]:
    """More people whom two or more of the linked views share at the same offsets, each with their trails by view."""
    free = [[trail for trail in own if n in links and trail is not links[n].trail] for n, own in enumerate(trails)]
    people: list[dict[int, LiftedTrack]] = []
    for view, anchor in _anchors(free):
        if anchor not in free[view] or len(people) == _MOST_OTHERS:
            continue
        found = _links_to(view, anchor, free, [None] * len(trails), posed=False, views=list(links))
        same = {
            n: one.trail for n, one in found.items() if abs(one.offset - links[n].offset + links[view].offset) < _SAME_S
        }
        if len(same) > 1:
            people.append(same)
            free = [[trail for trail in own if trail is not same.get(n)] for n, own in enumerate(free)]
    return people


def through_anyone(trails: Sequence[list[LiftedTrack]], heard: Sequence[AudioOffset | None]) -> dict[int, TrackMatch]:
    """With posed cameras. By view, for those that anybody links to the others; offsets are to one view's clock."""
    found: dict[int, TrackMatch] = {}
    for view, anchor in _anchors(trails):
        if found and view not in found:
            continue
        wanted = [other for other in range(len(trails)) if other not in found or found[other].confidence < 0.5]
        links = _links_to(view, anchor, trails, heard, posed=True, views=wanted)
        shift = found[view].offset if found else 0.0
        for other, one in links.items() if len(links) > 1 else ():
            if other not in found or (other != view and one.confidence > found[other].confidence):
                found[other] = shifted(one, shift)
        if len(found) == len(trails) and min(one.confidence for one in found.values()) >= 0.5:
            break
    return found


def shifted(one: TrackMatch, seconds: float) -> TrackMatch:
    return replace(one, offset=one.offset + seconds, rival=None if one.rival is None else one.rival + seconds)


def _anchors(trails: Sequence[list[LiftedTrack]]) -> list[tuple[int, LiftedTrack]]:
    """The first view's people, then those who stand out most in the other views."""
    ranked = [
        (min(view, 1), rank, -trail.prominence, view)
        for view, own in enumerate(trails)
        for rank, trail in enumerate(own)
    ]
    return [(view, trails[view][rank]) for _, rank, _, view in sorted(ranked)[:_MOST_ANCHORS]]


def _links_to(
    view: int,
    anchor: LiftedTrack,
    trails: Sequence[list[LiftedTrack]],
    heard: Sequence[AudioOffset | None],
    posed: bool,
    views: Sequence[int],
) -> dict[int, TrackMatch]:
    links = {}
    for other in (other for other in views if other != view):
        ours, theirs = heard[view], heard[other]
        between = (
            ours and theirs and AudioOffset(theirs.seconds - ours.seconds, min(ours.confidence, theirs.confidence))
        )
        if found := match_track(anchor, trails[other], posed, between):
            links[other] = found
    surest = float(np.max([one.confidence for one in links.values()], initial=0))
    return {view: TrackMatch(anchor, 0.0, surest, 0.0, any(one.by_sound for one in links.values())), **links}
