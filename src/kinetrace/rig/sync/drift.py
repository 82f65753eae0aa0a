"""A view whose clock runs faster or slower than another's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.time_series import frame_period
from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.pairwise import refined, step_between
from kinetrace.rig.view import CameraView

_PART_S, _FEWEST_PARTS, _MOST_PARTS = 5.0, 4, 12
_SHARP = 1.25  # how much worse a part must fit beside its offset, to show one
_LEAST_S, _TIMES_THE_SCATTER = 0.01, 6.0


@dataclass(frozen=True)
class ClockDrift:
    """The anchor's clock reads `pace * time + offset`. Over the time that the two share, that gains `seconds`."""

    pace: float
    offset: float
    seconds: float

    def sight(self, sight: CameraView) -> CameraView:
        """With times at the anchor's pace."""
        tracks = tuple(replace(track, times=self.pace * track.times) for track in sight.tracks)
        moves_at = sight.moves_at and self.pace * sight.moves_at
        return replace(sight, times=self.pace * sight.times, tracks=tracks, moves_at=moves_at)

    def trail(self, trail: LiftedTrack) -> LiftedTrack:
        return replace(trail, lifted=replace(trail.lifted, times=self.pace * trail.times))


def estimate_drift(anchor: LiftedTrack, trails: Sequence[LiftedTrack], offset: float) -> ClockDrift | None:
    """Of the view with these trails, whose offset is right somewhere in the take. None if under half a frame."""
    wholes = {trail: EpipolarPair(anchor, trail, False, offset) for trail in trails}
    if not (long := [trail for trail, whole in wholes.items() if whole.seconds >= _FEWEST_PARTS * _PART_S]):
        return None
    trail = min(long, key=lambda one: wholes[one].error(offset))
    count, least = min(int(wholes[trail].seconds / _PART_S), _MOST_PARTS), max(frame_period(anchor.times) / 2, _LEAST_S)
    parts = [EpipolarPair(anchor, trail, False, offset, (n / count, (n + 1) / count)) for n in range(count)]
    step = step_between(anchor, trail)
    (early, late), sharpness = zip(*(refined(parts[end], offset, step) for end in (0, -1)), strict=True)
    if min(sharpness) > _SHARP and abs(late - early) < 0.75 * least:  # as it mostly is, which spares the other parts
        return None
    times, offsets = _offsets_along(parts, offset, step)
    if len(times) < _FEWEST_PARTS:
        return None
    earlier, later = np.triu_indices(len(times), 1)
    slope = float(np.median((offsets[later] - offsets[earlier]) / (times[later] - times[earlier])))
    start = float(np.median(offsets - slope * times))
    scatter, seconds = np.median(np.abs(offsets - slope * times - start)), slope * wholes[trail].seconds
    return ClockDrift(1 + slope, start, seconds) if abs(seconds) > max(least, _TIMES_THE_SCATTER * scatter) else None


def _offsets_along(parts: list[EpipolarPair], offset: float, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The trail's times in those parts that show an offset, and those offsets.

    Each part starts from its neighbour's, outwards from the one that fits best, so drift is followed however far.
    """
    best, found = int(np.argmin([part.error(offset) for part in parts])), dict[int, float]()
    for way in (range(best, len(parts)), range(best - 1, -1, -1)):
        guess = found.get(best, offset)
        for n in way:
            own, sharpness = refined(parts[n], guess, step)
            if sharpness > _SHARP:
                found[n] = guess = own
    return np.array([parts[n].middle - own for n, own in found.items()]), np.array(list(found.values()))
