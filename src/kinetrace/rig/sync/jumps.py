"""A clock that jumps, as it does where a camera drops frames and their absence is not recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinetrace.core.time_series import frame_period
from kinetrace.rig.sync.config import SyncConfig
from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.view import CameraView

_SEARCH_STEP_S = 0.1
_MAX_BINS = 12


@dataclass(frozen=True)
class ClockJump:
    """The seconds to add to a view's times to get the anchor's are `offset`, and later `offset + size`.

    They change somewhere within `span`, which is on the view's own clock.
    """

    offset: float
    size: float
    span: tuple[float, float]

    def correct_view(self, view: CameraView) -> CameraView:
        """Shifts the times after the jump, and discards the keypoints whose times are uncertain."""
        certain = (track.take((track.times <= self.span[0]) | (track.times >= self.span[1])) for track in view.tracks)
        tracks = tuple(replace(track, times=self._correct(track.times)) for track in certain if len(track.frames))
        moves_at = view.moves_at and float(self._correct(np.array(view.moves_at)))
        return replace(view, times=self._correct(view.times), tracks=tracks, moves_at=moves_at)

    def correct_track(self, track: LiftedTrack) -> LiftedTrack:
        pixels = np.where(
            ((track.times > self.span[0]) & (track.times < self.span[1]))[:, None, None], np.nan, track.pixels
        )
        return replace(track, lifted=replace(track.lifted, times=self._correct(track.times)), pixels=pixels)

    def _correct(self, times: np.ndarray) -> np.ndarray:
        return times + np.interp(times, self.span, (0, self.size))


def estimate_jump(anchor: LiftedTrack, track: LiftedTrack, offset: float, config: SyncConfig) -> ClockJump | None:
    """Finds one step in the offset between two tracks of a person. `offset` must be about right at one of their ends.

    Returns None if both ends fit one offset, or if a steady drift explains their difference better.
    """
    posed = not anchor.camera.assumed and not track.camera.assumed

    def pairs(edges: Sequence[float]) -> list[EpipolarPair]:
        return [EpipolarPair(anchor, track, posed, offset, segment) for segment in pairwise(edges)]

    duration_s = pairs((0, 1))[0].duration_s
    if duration_s < 3 * config.jump_end_s:
        return None
    first, _, last = pairs((0, config.jump_end_s / duration_s, 1 - config.jump_end_s / duration_s, 1))
    if (ends := _find_end_offsets(first, last, offset, config)) is None:
        return None
    before, after = ends
    if abs(after - before) < config.min_jump_frames * max(frame_period(anchor.times), frame_period(track.times)):
        return None

    # The bins on either side of the best place for the step are divided again, until they are short.
    start, end = 0.0, 1.0
    while (count := min(int((end - start) * duration_s / config.jump_bin_s), _MAX_BINS)) > 2:
        edges = np.linspace(start, end, count + 1)
        bins = pairs(edges.tolist())
        drifting = np.interp([pair.mean_time for pair in bins], (first.mean_time, last.mean_time), ends)
        errors = np.array(
            [[pair.error(at) for at in (*ends, local)] for pair, local in zip(bins, drifting, strict=True)]
        )
        errors[np.isinf(errors).any(axis=1)] = 0  # the person was not seen there
        costs = errors[:, 1].sum() + np.cumsum(errors[:, 0] - errors[:, 1])[:-1]
        if (start, end) == (0, 1) and costs.min() >= errors[:, 2].sum():
            return None
        start, end = edges[costs.argmin()], edges[costs.argmin() + 2]
    (span,) = pairs((start, end))
    # The span is longer than the jump, so that the corrected times still increase.
    half_s = max(span.duration_s / 2, abs(after - before))
    middle = span.mean_time - (before + after) / 2
    return ClockJump(before, after - before, (middle - half_s, middle + half_s))


def _find_end_offsets(
    first: EpipolarPair, last: EpipolarPair, offset: float, config: SyncConfig
) -> tuple[float, float] | None:
    """The offsets at the start and at the end, if each is distinct and clearly fits its end better than the other."""
    ends, ratio = (first, last), config.jump_error_ratio
    offsets, sharpness = map(list, zip(*(pair.refine(offset) for pair in ends), strict=True))
    errors = [pair.error(local) for pair, local in zip(ends, offsets, strict=True)]
    if not np.isfinite(errors).all():
        return None
    if max(errors) > ratio * min(errors):
        worse = int(np.argmax(errors))
        candidates = offset + np.arange(-config.max_jump_s, config.max_jump_s, _SEARCH_STEP_S)
        # Where a movement repeats, several offsets fit, and the nearest is the most likely.
        fits = np.array([ends[worse].error(candidate) for candidate in candidates])
        nearest = min(candidates[fits <= ratio * fits.min()], key=lambda candidate: abs(candidate - offset))
        offsets[worse], sharpness[worse] = ends[worse].refine(nearest)
    distinct = all(pair.error(offsets[1 - n]) > ratio * pair.error(offsets[n]) for n, pair in enumerate(ends))
    return (offsets[0], offsets[1]) if distinct and min(sharpness) > config.min_drift_sharpness else None
