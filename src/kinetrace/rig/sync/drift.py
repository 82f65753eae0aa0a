"""Clock drift: a view whose clock runs faster or slower than another's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.time_series import frame_period
from kinetrace.rig.sync.config import SyncConfig
from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.view import CameraView


@dataclass(frozen=True)
class ClockDrift:
    """The anchor's clock reads `rate * time + offset`. Over the tracks' overlap, it gains `total_s` seconds."""

    rate: float
    offset: float
    total_s: float

    def correct_view(self, view: CameraView) -> CameraView:
        """Scales the view's times to the anchor's rate."""
        tracks = tuple(replace(track, times=self.rate * track.times) for track in view.tracks)
        moves_at = view.moves_at and self.rate * view.moves_at
        return replace(view, times=self.rate * view.times, tracks=tracks, moves_at=moves_at)

    def correct_track(self, track: LiftedTrack) -> LiftedTrack:
        """Scales the track's times to the anchor's rate."""
        return replace(track, lifted=replace(track.lifted, times=self.rate * track.times))


def estimate_drift(
    anchor: LiftedTrack, tracks: Sequence[LiftedTrack], offset: float, config: SyncConfig
) -> ClockDrift | None:
    """Fits a line to local offsets between the anchor and another view's `tracks`, by the Theil-Sen estimator.

    `offset` must be right at some time in the trial. Returns None for a short trial or insignificant drift.
    """
    pairs = {track: EpipolarPair(anchor, track, False, offset) for track in tracks}
    min_duration_s = config.min_drift_segments * config.drift_segment_s
    if not (long_tracks := [track for track, pair in pairs.items() if pair.duration_s >= min_duration_s]):
        return None
    track = min(long_tracks, key=lambda candidate: pairs[candidate].error(offset))
    duration_s, min_drift_s = pairs[track].duration_s, max(frame_period(anchor.times) / 2, config.min_drift_s)
    count = min(int(duration_s / config.drift_segment_s), config.max_drift_segments)
    segments = [EpipolarPair(anchor, track, False, offset, (n / count, (n + 1) / count)) for n in range(count)]

    # Usually the first and last segments agree, and the others need not be measured.
    (early, late), sharpness = zip(*(segments[end].refine(offset) for end in (0, -1)), strict=True)
    if min(sharpness) > config.min_drift_sharpness and abs(late - early) < 0.75 * min_drift_s:
        return None

    times, offsets = _local_offsets(segments, offset, config)
    if len(times) < config.min_drift_segments:
        return None
    earlier, later = np.triu_indices(len(times), 1)
    slope = float(np.median((offsets[later] - offsets[earlier]) / (times[later] - times[earlier])))
    intercept = float(np.median(offsets - slope * times))
    scatter, total_s = np.median(np.abs(offsets - slope * times - intercept)), slope * duration_s
    significant = abs(total_s) > max(min_drift_s, config.min_drift_to_scatter * scatter)
    return ClockDrift(1 + slope, intercept, total_s) if significant else None


def _local_offsets(segments: list[EpipolarPair], offset: float, config: SyncConfig) -> tuple[np.ndarray, np.ndarray]:
    """The times, on the second track's clock, and the offsets of the segments whose error has a sharp minimum.

    The search goes outwards from the segment that fits best, and each segment starts from its neighbour's offset,
    so it follows a drift of any size.
    """
    best, offsets = int(np.argmin([segment.error(offset) for segment in segments])), dict[int, float]()
    for indices in (range(best, len(segments)), range(best - 1, -1, -1)):
        guess = offsets.get(best, offset)
        for n in indices:
            local, sharpness = segments[n].refine(guess)
            if sharpness > config.min_drift_sharpness:
                offsets[n] = guess = local
    return np.array([segments[n].mean_time - local for n, local in offsets.items()]), np.array(list(offsets.values()))
