"""Matches people over all views, by matching anchor tracks to every other view.

`tracks` holds a list of lifted tracks for each view. Results are keyed by the view's index, and their offsets are
relative to one of the views, which need not be the first.
"""

from collections.abc import Sequence

import numpy as np

from kinetrace.rig.sync.audio import AudioOffset
from kinetrace.rig.sync.config import DEFAULT_SYNC, SyncConfig
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.pairwise import TrackMatch, match_track

TracksByView = Sequence[list[LiftedTrack]]
AudioOffsets = Sequence[AudioOffset | None]


def match_uncalibrated(
    tracks: TracksByView, audio_offsets: AudioOffsets, config: SyncConfig = DEFAULT_SYNC
) -> dict[int, TrackMatch]:
    """Matches the one person whom the most views show, without using extrinsics. Empty if no two views match."""
    best: dict[int, TrackMatch] = {}
    for view, anchor in _choose_anchors(tracks, config):
        matches = _match_anchor(view, anchor, tracks, audio_offsets, False, range(len(tracks)), config)
        best = max(best, matches, key=lambda option: (len(option), sum(match.evidence for match in option.values())))
        if len(best) == len(tracks):
            break
    return best if len(best) > 1 else {}


def match_calibrated(tracks: TracksByView, audio_offsets: AudioOffsets, config: SyncConfig) -> dict[int, TrackMatch]:
    """Matches views with known extrinsics. Different views may be connected through different people."""
    best: dict[int, TrackMatch] = {}
    for view, anchor in _choose_anchors(tracks, config):
        if best and view not in best:
            continue
        unmatched = [n for n in range(len(tracks)) if n not in best]
        matches = _match_anchor(view, anchor, tracks, audio_offsets, True, unmatched, config)
        if len(matches) > 1:
            shift = best[view].offset if best else 0.0
            best |= {n: match.shifted(shift) for n, match in matches.items() if n not in best}
        if len(best) == len(tracks):
            break
    return best


def match_extra_people(
    tracks: TracksByView, matches: dict[int, TrackMatch], config: SyncConfig
) -> list[dict[int, LiftedTrack]]:
    """Finds more people whom two or more of the matched views show at the same offsets; each one's tracks by view."""
    unused = [
        [track for track in view_tracks if n in matches and track is not matches[n].track]
        for n, view_tracks in enumerate(tracks)
    ]
    people: list[dict[int, LiftedTrack]] = []
    for view, anchor in _choose_anchors(unused, config):
        if anchor not in unused[view] or len(people) == config.max_extra_people:
            continue
        person = {
            n: match.track
            for n, match in _match_anchor(view, anchor, unused, [None] * len(tracks), False, [*matches], config).items()
            if abs(match.offset - matches[n].offset + matches[view].offset) < config.max_offset_difference_s
        }
        if len(person) > 1:
            people.append(person)
            unused = [[track for track in left if track is not person.get(n)] for n, left in enumerate(unused)]
    return people


def _choose_anchors(tracks: TracksByView, config: SyncConfig) -> list[tuple[int, LiftedTrack]]:
    """The first view's tracks, then the most prominent of the other views, each with its view's index."""
    ranked = [
        (min(view, 1), rank, -track.prominence, view)
        for view, view_tracks in enumerate(tracks)
        for rank, track in enumerate(view_tracks)
    ]
    return [(view, tracks[view][rank]) for _, rank, _, view in sorted(ranked)[: config.max_anchors]]


def _match_anchor(
    view: int,
    anchor: LiftedTrack,
    tracks: TracksByView,
    audio_offsets: AudioOffsets,
    posed: bool,
    candidates: Sequence[int],
    config: SyncConfig,
) -> dict[int, TrackMatch]:
    """The anchor's matches in the `candidates` views, and the anchor itself at offset 0."""
    matches = {}
    for other in (other for other in candidates if other != view):
        first, second = audio_offsets[view], audio_offsets[other]
        audio = (
            first and second and AudioOffset(second.seconds - first.seconds, min(first.confidence, second.confidence))
        )
        if match := match_track(anchor, tracks[other], posed, audio, config):
            matches[other] = match
    confidence = float(np.max([match.confidence for match in matches.values()], initial=0))
    from_audio = any(match.from_audio for match in matches.values())
    return {view: TrackMatch(anchor, 0.0, confidence, 0.0, from_audio), **matches}
