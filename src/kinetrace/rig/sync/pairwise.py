"""Matches a person between two views, and estimates the offset between the views' clocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.rig.sync.audio import AudioOffset
from kinetrace.rig.sync.config import DEFAULT_SYNC, SyncConfig
from kinetrace.rig.sync.epipolar import SHARPNESS_RADIUS_S, EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.motion_correlation import CorrelationPeak, MotionCorrelation


@dataclass(frozen=True, eq=False)
class TrackMatch:
    """The track of one view that shows the same person as an anchor track of another view.

    Attributes:
        offset: seconds to add to the track's times to get the anchor's.
        confidence: in the offset, from 0 to 1.
        evidence: as in `CorrelationPeak`.
        from_audio: whether the offset came from audio rather than motion.
        alternative: another offset that fits nearly as well, such as one that is a stride away.
    """

    track: LiftedTrack
    offset: float
    confidence: float
    evidence: float
    from_audio: bool = False
    alternative: float | None = None

    def shifted(self, seconds: float) -> "TrackMatch":
        """The same match on a clock that reads `seconds` more."""
        alternative = None if self.alternative is None else self.alternative + seconds
        return replace(self, offset=self.offset + seconds, alternative=alternative)


@dataclass(frozen=True, eq=False)
class _OffsetCandidate:
    """A verified correlation peak. `sharpness_score`, from 0 to 1, is how distinct its least epipolar error is."""

    track: LiftedTrack
    peak: CorrelationPeak
    offset: float
    error: float
    sharpness_score: float

    @property
    def cost(self) -> float:
        """The epipolar error, penalised for little evidence, because a short overlap can fit well by chance."""
        return self.error / np.sqrt(self.peak.evidence * np.sqrt(self.peak.overlap_s))


def match_track(
    anchor: LiftedTrack,
    tracks: Sequence[LiftedTrack],
    posed: bool,
    audio: AudioOffset | None,
    config: SyncConfig = DEFAULT_SYNC,
) -> TrackMatch | None:
    """Finds the anchor's person among another view's `tracks`; None if they are not there.

    `posed` says whether the cameras' extrinsics are known. The `audio` offset is used if any track fits at it.
    """
    correlations = [(track, MotionCorrelation(anchor, track)) for track in tracks]
    match = _match_at_audio_offset(anchor, correlations, posed, audio, config) if audio else None
    return match or _match_by_motion(anchor, correlations, posed, config)


def _match_at_audio_offset(
    anchor: LiftedTrack,
    correlations: list[tuple[LiftedTrack, MotionCorrelation]],
    posed: bool,
    audio: AudioOffset,
    config: SyncConfig,
) -> TrackMatch | None:
    peaks = [(track, peak) for track, correlation in correlations if (peak := correlation.at(audio.seconds))]
    peaks = [(track, peak) for track, peak in peaks if posed or peak.correlation >= config.min_correlation]
    candidates = _verify(anchor, peaks, posed, refine=False, config=config)
    if not candidates:
        return None
    best = min(candidates, key=lambda candidate: candidate.error / max(candidate.peak.correlation, 0.1))
    return TrackMatch(best.track, audio.seconds, audio.confidence, best.peak.evidence, from_audio=True)


def _match_by_motion(
    anchor: LiftedTrack, correlations: list[tuple[LiftedTrack, MotionCorrelation]], posed: bool, config: SyncConfig
) -> TrackMatch | None:
    peaks = [(track, peak) for track, correlation in correlations for peak in correlation.peaks(config.peaks_per_track)]
    peaks = sorted(peaks, key=lambda pair: -pair[1].evidence)[: config.max_candidates * (1 + posed)]
    peaks = [(track, peak) for track, peak in peaks if peak.correlation >= config.min_correlation]
    candidates = [c for c in _verify(anchor, peaks, posed, refine=True, config=config) if _is_significant(c, config)]
    if not candidates:
        return None
    best, *others = sorted(candidates, key=lambda candidate: candidate.cost)
    if _is_another_trial(anchor, best.track, best.offset, config):
        return None
    runner_up = next((other for other in others if abs(other.offset - best.offset) > SHARPNESS_RADIUS_S), None)
    margin = np.clip((runner_up.cost / best.cost - 1) / (config.full_margin - 1), 0, 1) if runner_up else 1.0
    alternative = runner_up.offset if runner_up and margin < 0.5 else None
    confidence = float(margin * best.sharpness_score)
    return TrackMatch(best.track, best.offset, confidence, best.peak.evidence, alternative=alternative)


def _verify(
    anchor: LiftedTrack, peaks: list[tuple[LiftedTrack, CorrelationPeak]], posed: bool, refine: bool, config: SyncConfig
) -> list[_OffsetCandidate]:
    """The peaks at which the epipolar constraint holds, optionally with their offsets refined."""
    candidates = []
    for track, peak in peaks:
        if posed and contradicts_extrinsics(peak.rotation, anchor.camera, track.camera, config):
            continue
        offset, sharpness = peak.offset, 1.0
        pair = EpipolarPair(anchor, track, posed, offset)
        if pair.error(offset) > config.max_unrefined_error_ratio * config.max_error_calibrated:
            continue
        if refine:
            # Calibration errors would bias the offset, so the fundamental matrix is fitted even when it is known.
            offset, sharpness = EpipolarPair(anchor, track, False, offset).refine(offset)
        error = max(pair.error(offset), 1e-6)
        if error < (config.max_error_calibrated if posed else config.max_error_uncalibrated):
            score = np.clip((sharpness - 1) * np.sqrt(peak.overlap_s) / (config.full_sharpness - 1), 0, 1)
            candidates.append(_OffsetCandidate(track, peak, offset, error, float(score)))
    return candidates


def _is_significant(candidate: _OffsetCandidate, config: SyncConfig) -> bool:
    """Guards against chance: at some offset, short stretches of any two movements correlate somewhat."""
    peak = candidate.peak
    strong = peak.correlation > config.strong_correlation and peak.overlap_s > config.strong_overlap_s
    return candidate.sharpness_score > config.min_sharpness_score or strong


def _is_another_trial(anchor: LiftedTrack, track: LiftedTrack, offset: float, config: SyncConfig) -> bool:
    """Whether the tracks show two performances of one movement, which differ by a time warp.

    A camera with uneven frame times also gives a slight warp, and a phone's date may be wrong. So either the warp
    must be large, or the dates must differ as well.
    """
    overlap_s = EpipolarPair(anchor, track, False, offset).duration_s
    half = config.warp_window_s / max(overlap_s, config.warp_window_s) / 2
    middle = EpipolarPair(anchor, track, False, offset, (0.5 - half, 0.5 + half))
    fraction, warp_s = middle.time_warp(offset)
    if fraction < config.min_warp_fraction or warp_s < config.min_warp_s:
        return False
    if not (anchor.moves(config.min_motion) and track.moves(config.min_motion)):
        return False
    first, second = anchor.recorded, track.recorded
    dates_differ = first and second and max(first[0] - second[1], second[0] - first[1]) > config.max_date_gap_s
    return bool(dates_differ or np.sqrt(fraction) * middle.error(offset) > config.conclusive_warp_error)


def contradicts_extrinsics(rotation: np.ndarray, first: Camera, second: Camera, config: SyncConfig) -> bool:
    """Whether the (3, 3) rotation from the second camera to the first, from lifted poses, is far from the calibrated.

    The epipolar error cannot tell a camera from the one opposite, whose keypoints fit a mirror image of the person.
    """
    min_trace = 1 + 2 * np.cos(np.radians(config.max_rotation_error_deg))
    return bool(np.trace(rotation @ second.rotation @ first.rotation.T) < min_trace)


def fits_at_offset(first: LiftedTrack, second: LiftedTrack, offset: float, config: SyncConfig) -> bool:
    """Whether two cameras with known extrinsics show one person at this offset, however little the person moves."""
    error = EpipolarPair(first, second, True, offset).error(offset)
    return error < config.max_error_static and not _is_another_trial(first, second, offset, config)
