"""A video is read in parts, each from a fresh start, so that it makes no difference who reads one or when."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from kinetrace.core.capture import Recording
from kinetrace.media.source import FrameSource
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample, CameraMotionDetector
from kinetrace.pose2d.tracking.linking import link_tracklets
from kinetrace.pose2d.tracking.thumbnails import Thumbnailer
from kinetrace.pose2d.tracking.tracklet import Tracklet

_SAME_BODY = 0.08  # of a crop's side: how far most joints move across a cut
_CLEARLY = 2  # times as far, for any other body


@dataclass(frozen=True, eq=False)
class ChunkResult:
    """What was found in consecutive frames.

    Attributes:
        first: the number that the tracklets give to its first frame.
        stored_times: (T,) of its frames, of which there may be none.
        cut_short: whether it ends before its span does.
    """

    first: int = 0
    stored_times: np.ndarray = field(default_factory=lambda: np.zeros(0))
    tracklets: tuple[Tracklet, ...] = ()
    glimpses: tuple[BackgroundSample, ...] = ()
    camera_moves_at: float | None = None
    notes: tuple[str, ...] = ()
    cut_short: bool = False


def join_chunks(parts: Sequence[ChunkResult], source: FrameSource, vouched: bool = False) -> Recording:
    """Frames are numbered anew, since no part knows how many before it would decode. `vouched` is for `link_tracklets`."""
    parts = [part for part in parts if len(part.stored_times)]
    starts = np.cumsum([0, *(len(part.stored_times) for part in parts)]).tolist()
    frames = parts[0].first + np.arange(starts[-1])
    times = source.real_times(frames, np.concatenate([part.stored_times for part in parts]))
    groups = [
        [tracklet.on_timeline(frames[start:], times[start:], part.first) for tracklet in part.tracklets]
        for part, start in zip(parts, starts, strict=False)
    ]
    people = link_tracklets(_stitched(groups, frames[starts[1:-1]].tolist()), times[-1] - times[0], vouched)
    notes = tuple(note for part in parts for note in part.notes)
    moves_at = _camera_moves_at(parts, source.size)
    return Recording(frames, times, tuple(people), size=source.size, notes=notes, camera_moves_at=moves_at)


def _stitched(groups: list[list[Tracklet]], cuts: list[int]) -> list[Tracklet]:
    """Makes one tracklet of those that plainly go on across a cut. The doubtful ones are left to `link_tracklets`."""
    chains = {tracklet: [tracklet] for group in groups for tracklet in group}  # by their last link
    for (before, after), cut in zip(pairwise(groups), cuts, strict=True):
        leaving = [tracklet for tracklet in before if tracklet.keypoints.frames[-1] == cut - 1]
        arriving = [tracklet for tracklet in after if tracklet.keypoints.frames[0] == cut]
        steps = np.array([[_step(one, other) for other in arriving] for one in leaving])
        for row, column in np.argwhere(steps.reshape(len(leaving), len(arriving)) < _SAME_BODY).tolist():
            rivals = np.concatenate([np.delete(steps[row], column), np.delete(steps[:, column], row)])
            if (rivals > _CLEARLY * steps[row, column]).all():
                chains[arriving[column]] = [*chains.pop(leaving[row]), arriving[column]]
    return [Tracklet.join(chain) for chain in chains.values()]


def _step(leaving: Tracklet, arriving: Tracklet) -> float:
    """How far the joints move from one to the other, in sides of the crop, whichever way round left and right are."""
    last, first = leaving.keypoints.points[-1], arriving.keypoints.points[0]
    ways = (np.linalg.norm(last - points, axis=1) for points in (first, first[leaving.keypoints.skeleton.mirror]))
    medians = [float(np.nanmedian(distances)) for distances in ways if np.isfinite(distances).any()]
    return min(medians, default=np.inf) / float(leaving.places[-1, 2])


def _camera_moves_at(parts: Sequence[ChunkResult], size: tuple[int, int]) -> float | None:
    """A slow drift, or a knock just before a cut, shows only from one part to another."""
    across = CameraMotionDetector(Thumbnailer(size))
    for glimpse in (glimpse for part in parts for glimpse in part.glimpses if len(parts) > 1):
        across.judge(glimpse)
    times = (across.moves_at, *(part.camera_moves_at for part in parts))
    return min((time for time in times if time is not None), default=None)
