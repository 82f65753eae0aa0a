"""Puts all views on one clock.

`synchronise` estimates the offsets, self-calibration may then refine them, and `apply_alignment` writes them into the
views. Views are identified throughout by their index in the list that was given.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kinetrace.core.time_series import frame_period
from kinetrace.lift.lifter import Lifter
from kinetrace.rig.sync.audio import AudioOffset
from kinetrace.rig.sync.camera_shift import trim_shifted_view
from kinetrace.rig.sync.config import DEFAULT_SYNC, SyncConfig
from kinetrace.rig.sync.drift import estimate_drift
from kinetrace.rig.sync.jumps import estimate_jump
from kinetrace.rig.sync.lifted_tracks import LiftedTrack, lift_tracks
from kinetrace.rig.sync.matching import AudioOffsets, TracksByView, match_calibrated, match_uncalibrated
from kinetrace.rig.sync.pairwise import TrackMatch, fits_at_offset
from kinetrace.rig.view import CameraView, list_names

RECORDING_ADVICE = "Film one person's whole body from fixed cameras at the same time, moving about for a few seconds."
_COVERAGE_STEP_S = 0.1


@dataclass(frozen=True, eq=False)
class ClockAlignment:
    """The estimated offsets of the views' clocks, with the evidence for them.

    Attributes:
        views, tracks: every view and its lifted tracks, with clock drift corrected.
        audio_offsets: as `estimate_audio_offsets` gave them.
        matches: for each view that was matched to the others, the person through whom it was.
        offsets: for each usable view, the seconds to add to its times. A view with no match may have one too.
    """

    views: list[CameraView]
    tracks: list[list[LiftedTrack]]
    audio_offsets: AudioOffsets
    matches: dict[int, TrackMatch]
    offsets: dict[int, float]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class SyncedViews:
    """The usable views with their offsets set, and each one's quality figures. The first is the reference clock."""

    views: dict[int, CameraView] = field(default_factory=dict)
    quality: dict[int, dict[str, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def synchronise(
    views: Sequence[CameraView],
    audio_offsets: AudioOffsets,
    lifter: Lifter,
    posed: bool,
    config: SyncConfig = DEFAULT_SYNC,
) -> ClockAlignment | None:
    """Estimates each view's clock offset and drift, from audio where the images confirm it and otherwise from motion.

    `posed` says whether the cameras' extrinsics are known. If they are, the result is None when no two views fit them.
    If they are not, the alignment must go through `self_calibrate`, which refuses one with too few matches.
    """
    tracks = [lift_tracks(view, lifter, config) for view in views]
    if not posed:
        matches = dict(sorted(match_uncalibrated(tracks, audio_offsets, config).items()))
        alignment = _correct_drift(views, tracks, audio_offsets, matches, config)
        return replace(alignment, offsets={n: match.offset for n, match in alignment.matches.items()})

    matches = match_calibrated(tracks, audio_offsets, config)
    if any(tracks) and not matches and not _any_pair_fits(tracks, audio_offsets, config):
        return None
    if matches and len(matches) < len(views) and config.retry_uncalibrated:
        # A camera that has moved since its calibration can still be synchronised.
        uncalibrated = match_uncalibrated(tracks, audio_offsets, config)
        if shared := set(uncalibrated) & set(matches):
            shift = matches[min(shared)].offset - uncalibrated[min(shared)].offset
            matches = {n: match.shifted(shift) for n, match in uncalibrated.items()} | matches
    return _complete_offsets(_correct_drift(views, tracks, audio_offsets, matches, config), config)


def _any_pair_fits(tracks: TracksByView, audio_offsets: AudioOffsets, config: SyncConfig) -> bool:
    """Whether any two views show one person at their audio offset, or else at none, as they do for a still person."""
    indexed = [(n, track) for n, view_tracks in enumerate(tracks) for track in view_tracks]
    return any(
        fits_at_offset(first, second, _seconds(audio_offsets[m]) - _seconds(audio_offsets[n]), config)
        for (n, first), (m, second) in itertools.combinations(indexed, 2)
        if n != m
    )


def _correct_drift(
    views: Sequence[CameraView],
    tracks: TracksByView,
    audio_offsets: AudioOffsets,
    matches: dict[int, TrackMatch],
    config: SyncConfig,
) -> ClockAlignment:
    """Corrects each matched view's times for a jump or drift against the first's. The result has no `offsets` yet."""
    views, tracks, matches, notes = list(views), list(tracks), dict(matches), []
    for n in sorted(matches)[1:]:
        anchor = matches[min(matches)]
        matched = tracks[n].index(matches[n].track)
        if jump := estimate_jump(anchor.track, matches[n].track, matches[n].offset - anchor.offset, config):
            views[n], tracks[n] = jump.correct_view(views[n]), list(map(jump.correct_track, tracks[n]))
            matches[n] = replace(matches[n], track=tracks[n][matched], offset=anchor.offset + jump.offset)
            notes.append(
                f"{views[n if jump.size > 0 else min(matches)].name} seems to skip {abs(jump.size):.2f} s, as when "
                f"frames are dropped. {views[n].name} is not used from {jump.span[0]:.1f} to {jump.span[1]:.1f} s, and "
                "is synchronised again after that."
            )
        if drift := estimate_drift(anchor.track, tracks[n], matches[n].offset - anchor.offset, config):
            views[n], tracks[n] = drift.correct_view(views[n]), list(map(drift.correct_track, tracks[n]))
            matches[n] = replace(matches[n], track=tracks[n][matched], offset=anchor.offset + drift.offset)
            notes.append(
                f"The clock of {views[n].name} drifts by {1000 * abs(drift.total_s):.0f} ms over the trial. "
                f"Its times are corrected to match {views[min(matches)].name}."
            )
    return ClockAlignment(views, tracks, audio_offsets, matches, {}, notes)


def _complete_offsets(alignment: ClockAlignment, config: SyncConfig) -> ClockAlignment:
    """Gives offsets to views with known extrinsics: from a match, else from audio, else 0 if that is plausible."""
    views, matches, audio, notes = alignment.views, alignment.matches, alignment.audio_offsets, list(alignment.notes)
    start = matches[min(matches)].offset - _seconds(audio[min(matches)]) if matches else 0.0
    offsets = {n: matches[n].offset - start if n in matches else _seconds(audio[n]) for n in range(len(views))}
    unknown = [n for n in offsets if n not in matches and not (audio[n] and any(audio[1:]))]
    for n in unknown if matches and config.drop_unmatched_views else ():
        # A view whose frame times differ from the others' was started by hand, so an offset of 0 must be verified.
        same_times = any(np.array_equal(views[n].times, views[m].times) for m in matches)
        if not same_times and not any(
            fits_at_offset(matches[m].track, track, offsets[n] - offsets[m], config)
            for m in matches
            for track in alignment.tracks[n]
        ):
            notes.append(unmatched_note(views[n]))
            del offsets[n]
    if assumed := list_names([views[n] for n in unknown if n in offsets]):
        notes.append(
            f"The start time of {assumed} could not be found from audio or motion, "
            "so the views are assumed to start together."
        )
    first = offsets[min(offsets)]
    matches = {n: match.shifted(-start - first) for n, match in matches.items()}
    offsets = {n: offset - first for n, offset in offsets.items()}
    return replace(alignment, matches=matches, offsets=offsets, notes=notes)


def unmatched_note(view: CameraView) -> str:
    """The note for a view that is left out because it could not be matched to the others."""
    cause = "it does not show the same movement as the other views" if view.tracks else "nobody was found in it"
    return f"{view.name} is left out: {cause}."


def apply_alignment(alignment: ClockAlignment, config: SyncConfig = DEFAULT_SYNC) -> SyncedViews:
    """Sets the offsets of the usable views, whose extrinsics must be known by now, and trims any whose camera moved."""
    views, matches, offsets, synced = alignment.views, alignment.matches, alignment.offsets, SyncedViews()
    reference, triggered = min(offsets), _share_a_trigger(alignment, config)
    for n, offset in offsets.items():
        view, match, audio = views[n], matches.get(n), alignment.audio_offsets[n]
        synced.views[n] = replace(view, offset=0.0 if triggered else offset)
        confidence = 1.0 if n == reference else match.confidence if match else audio.confidence if audio else 0.0
        from_audio = match.from_audio if match else bool(n and audio)
        synced.quality[n] = {"sync_confidence": confidence, "sync_by_sound": float(from_audio)}
        if match and match.alternative is not None and n != reference:
            synced.notes.append(
                f"The offset of {view.name} from {views[reference].name} is estimated as {offset:+.2f} s, but "
                f"{match.alternative:+.2f} s fits nearly as well, as happens when a stride repeats. Angles are valid "
                "if it repeats exactly. Clap, or start from standing, to remove the ambiguity."
            )
        elif match and confidence < config.low_confidence and not triggered:
            synced.notes.append(
                f"The motion gives only a rough start time for {view.name}. Clap at the start for a precise one."
            )
        if match and view.moves_at is not None:
            others = [(other.track, other.offset - match.offset) for other in matches.values() if other is not match]
            synced.views[n], note = trim_shifted_view(synced.views[n], match.track, others, config)
            synced.notes.append(note)
        elif view.moves_at is not None:
            synced.notes.append(f"{view.name} seems to move at about {view.moves_at:.1f} s. Cameras must stay fixed.")
    synced.notes.extend(alignment.notes)
    return synced


def _share_a_trigger(alignment: ClockAlignment, config: SyncConfig) -> bool:
    """Whether the views seem to be synchronised in hardware: the same frame times, and offsets well under a frame."""
    times = alignment.views[min(alignment.offsets)].times
    return (
        all(np.array_equal(alignment.views[n].times, times) for n in alignment.offsets)
        and not any(match.from_audio for match in alignment.matches.values())
        and max(map(abs, alignment.offsets.values())) < config.trigger_tolerance_frames * frame_period(times)
    )


def choose_reference_clock(synced: SyncedViews, config: SyncConfig = DEFAULT_SYNC) -> SyncedViews:
    """Makes another view the reference clock if the first misses much of the time in which two views show somebody."""
    coverage = dict(zip(synced.views, _coverage_s(list(synced.views.values())), strict=True))
    first, best = next(iter(coverage)), max(coverage, key=coverage.__getitem__)
    needed = max(config.reference_coverage_ratio * coverage[first], coverage[first] + config.reference_coverage_gain_s)
    if coverage[best] < needed:
        return synced
    old, new = synced.views[first], synced.views[best]
    views = {n: replace(synced.views[n], offset=synced.views[n].offset - new.offset) for n in (best, *coverage)}
    quality = synced.quality | {first: synced.quality[best], best: synced.quality[first]}
    missed = coverage[best] - coverage[first]
    note = f"{new.name} is the reference clock, because {old.name} misses {missed:.1f} s of the trial."
    return SyncedViews(views, quality, [*synced.notes, note])


def _coverage_s(views: Sequence[CameraView]) -> list[float]:
    """The seconds that each view recorded of the time in which two or more views show somebody."""
    spans = np.array([view.times[[0, -1]] + view.offset for view in views])
    times = np.arange(spans.min(), spans.max(), _COVERAGE_STEP_S)
    occupied = np.zeros((len(views), len(times)), bool)
    for row, view in zip(occupied, views, strict=True):
        for track in (track for track in view.tracks if len(track.times)):
            row[slice(*np.searchsorted(times, track.times[[0, -1]] + view.offset))] = True
    return (_COVERAGE_STEP_S * np.diff(np.searchsorted(times[occupied.sum(axis=0) > 1], spans))[:, 0]).tolist()


def _seconds(offset: AudioOffset | None) -> float:
    return offset.seconds if offset else 0.0
