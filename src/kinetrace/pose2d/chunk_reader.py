"""Reads the parts of a video, with whichever networks, unless they have been read before."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from kinetrace.core.options import Progress
from kinetrace.media.chunks import Chunk, ChunkedVideo, ChunkRange
from kinetrace.media.decode.video import NoFramesError
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.box_search import searcher_of
from kinetrace.pose2d.loader import NamedModelBackend, PoseBackend
from kinetrace.pose2d.tracking import box_tracker
from kinetrace.pose2d.tracking.camera_motion import CameraMotionDetector
from kinetrace.pose2d.tracking.chunks import ChunkResult
from kinetrace.pose2d.tracking.roi_tracker import Enough, RoiTracker
from kinetrace.pose2d.tracking.thumbnails import Thumbnailer
from kinetrace.pose2d.tracking.tracklet import Tracklet
from kinetrace.pose2d.tracking.two_pass import read_again

_WATCH_EVERY_S = 0.4
# A part ends after so many poses, about half a minute's work. A count, unlike a clock, is the same on any machine.
_MOST_POSES, _MOST_DEAR_POSES = 4000, 800

_Found = tuple[list[Tracklet], dict[int, float], CameraMotionDetector]


class ChunkCache(Protocol):
    """Parts by the place of their first frame."""

    def get(self, place: int, /) -> ChunkResult | None: ...

    def __setitem__(self, place: int, part: ChunkResult, /) -> None: ...


@dataclass(frozen=True)
class PartReader:
    reel: ChunkedVideo
    networks: PoseBackend
    shelf: ChunkCache
    pool: Executor
    progress: Progress

    def parts_of(self, span: ChunkRange) -> Iterator[ChunkResult]:
        """One, or more where a crowd or a slow network makes the span too much to lose."""
        while True:
            if (part := self.shelf.get(span.offset)) is None:
                self.shelf[span.offset] = part = self._read(span)
            yield part
            if not part.cut_short:
                return
            span = span.remainder(len(part.stored_times), float(part.stored_times[-1]))

    def _read(self, span: ChunkRange) -> ChunkResult:
        excerpt, cut_short = self.reel.open_chunk(span), False
        most = _most_poses(self.networks) if span.start is not None and self.reel.seconds is None else np.inf

        def enough(frames: int, poses: int) -> bool:
            nonlocal cut_short
            cut_short = max(frames, poses) >= most and span.frame_count > 1.25 * frames
            return cut_short

        try:
            tracklets, times, camera = self._follow(excerpt, self.networks, enough, self._progress_in(span))
        except NoFramesError:
            if not span.offset:
                raise
            return ChunkResult()
        stored_times, notes = excerpt.source.media_times(list(times)), tuple(excerpt.source.notes)
        return ChunkResult(
            min(times), stored_times, tuple(tracklets), camera.glimpses, camera.moves_at, notes, cut_short
        )

    def _progress_in(self, span: ChunkRange) -> Progress:
        """Counts the frames of the whole video."""
        return lambda stage, done, _: self.progress(stage, span.offset + done, self.reel.expected_frames or None)

    def _follow(self, excerpt: Chunk, networks: PoseBackend, enough: Enough, progress: Progress) -> _Found:
        if isinstance(networks, BlazePoseBackend):
            tracker = RoiTracker(excerpt, searcher_of(networks, self.pool), networks)
            return tracker.run(progress, enough), tracker.times, tracker.camera
        if isinstance(networks.finder, BlazePoseBackend) and networks.reader:
            tracklets, times, camera = self._follow(excerpt, networks.finder, enough, progress)
            read = read_again(excerpt, [one.keypoints for one in tracklets], networks.reader, self.pool, progress)
            return [replace(one, reread=again) for one, again in zip(tracklets, read, strict=True)], times, camera
        return self._by_boxes(excerpt, networks, enough, progress)

    def _by_boxes(self, excerpt: Chunk, networks: NamedModelBackend, enough: Enough, progress: Progress) -> _Found:
        linker, camera = box_tracker.BoxLinker(), CameraMotionDetector(Thumbnailer(excerpt.size))
        times, watched, poses = dict[int, float](), -np.inf, 0
        with closing(box_tracker.sightings(excerpt, networks, self.pool)) as sightings:
            for seen in sightings:
                linker.add(seen)
                times[seen.frame.index], poses = seen.frame.time, poses + len(seen.poses)
                if seen.frame.time >= watched + _WATCH_EVERY_S:
                    camera.update(seen.frame, seen.poses)
                    watched = seen.frame.time
                progress("Tracking", len(times), excerpt.expected_frames)
                if enough(len(times), poses):
                    break
        return [Tracklet.from_poses(track, times) for track in linker.sure_tracks()], times, camera


def _most_poses(networks: PoseBackend) -> int:
    cheap = isinstance(networks, BlazePoseBackend) and not (networks.effort.thorough or networks.finder)
    return _MOST_POSES if cheap else _MOST_DEAR_POSES
