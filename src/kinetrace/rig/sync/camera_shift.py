"""A camera whose background moved during the take."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.view import CameraView

_WORSE = 1.5  # times the error on the other side of the move


def trim_after_shift(
    sight: CameraView, trail: LiftedTrack, others: Sequence[tuple[LiftedTrack, float]]
) -> tuple[CameraView, str]:
    """Without the side of its move on which it fits worse, if one does; and a note.

    `others` are the same person in other posed views, each with the seconds to add to its times for this view's.
    """
    assert sight.moves_at is not None
    errors = []
    for other, offset in others:
        shared = trail.times[other.present(trail.times - offset)]
        share = np.count_nonzero(shared < sight.moves_at) / max(len(shared), 1)
        errors.append(
            [EpipolarPair(trail, other, True, offset, part).error(offset) for part in ((0, share), (share, 1))]
        )
    before, after = np.min(errors, axis=0)
    start = f"{sight.name} seems to move at about {sight.moves_at:.1f} s"
    if max(before, after) <= _WORSE * min(before, after):
        return sight, f"{start}, but fits the other views as well afterwards. Cameras must stand still."
    tracks = (track.take((track.times < sight.moves_at) == (before < after)) for track in sight.tracks)
    kept = replace(sight, tracks=tuple(track for track in tracks if len(track.frames)))
    return kept, f"{start}, and is left out {'from' if before < after else 'until'} then."
