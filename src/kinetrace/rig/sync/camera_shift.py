"""Trims a view whose camera moved during the trial to the period in which its extrinsics are valid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetrace.rig.sync.config import SyncConfig
from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.view import CameraView


def trim_shifted_view(
    view: CameraView, track: LiftedTrack, others: Sequence[tuple[LiftedTrack, float]], config: SyncConfig
) -> tuple[CameraView, str]:
    """Discards the 2D tracks before or after `view.moves_at`, if their epipolar error is clearly higher there.

    `track` is a person in this view. `others` are the same person's tracks in other views with known extrinsics, each
    with the seconds to add to its times to get this view's. Returns the view and a note.
    """
    assert view.moves_at is not None
    errors = []
    for other, offset in others:
        shared_times = track.times[other.present(track.times - offset)]
        split = np.count_nonzero(shared_times < view.moves_at) / max(len(shared_times), 1)
        segments = (0, split), (split, 1)
        errors.append([EpipolarPair(track, other, True, offset, segment).error(offset) for segment in segments])
    before, after = np.min(errors, axis=0)
    note = f"{view.name} seems to move at about {view.moves_at:.1f} s"
    if max(before, after) <= config.shift_error_ratio * min(before, after):
        return view, f"{note}, but it fits the other views equally well afterwards. Cameras must stay fixed."
    trimmed = (points.take((points.times < view.moves_at) == (before < after)) for points in view.tracks)
    view = replace(view, tracks=tuple(points for points in trimmed if len(points.frames)))
    return view, f"{note}, so it is used only {'before' if before < after else 'after'} that time."
