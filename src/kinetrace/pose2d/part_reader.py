"""Reads the parts of a video, with whichever networks, unless they have been read before."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from kinetrace.core.options import Progress
from kinetrace.media.reel import Excerpt, Reel, Span
from kinetrace.media.video import NoFrames
from kinetrace.pose2d import stretches
from kinetrace.pose2d.brought import AnyNetworks, Brought
from kinetrace.pose2d.camera_watch import CameraWatch
from kinetrace.pose2d.in_boxes import searcher_of
from kinetrace.pose2d.networks import Networks
from kinetrace.pose2d.parts import Part
from kinetrace.pose2d.rereading import read_again
from kinetrace.pose2d.thumbnails import Thumbnails
from kinetrace.pose2d.tracker import Enough, Tracker
from kinetrace.pose2d.tracklet import Tracklet

_WATCH_EVERY_S = 0.4
# A part ends after so many poses, about half a minute's work. A count, unlike a clock, is the same on any machine.
_MOST_POSES, _MOST_DEAR_POSES = 4000, 800

_Found = tuple[list[Tracklet], dict[int, float], CameraWatch]


class Shelf(Protocol):
    """Parts by the place of their first frame."""

    def get(self, place: int, /) -> Part | None: ...

    def __setitem__(self, place: int, part: Part, /) -> None: ...


@dataclass(frozen=True)
class PartReader:
    reel: Reel
    networks: AnyNetworks
    shelf: Shelf
    pool: Executor
    progress: Progress

    def parts_of(self, span: Span) -> Iterator[Part]:
        """One, or more where a crowd or a slow network makes the span too much to lose."""
        while True:
            if (part := self.shelf.get(span.place)) is None:
                self.shelf[span.place] = part = self._read(span)
            yield part
            if not part.cut_short:
                return
            span = span.after(len(part.stored_times), float(part.stored_times[-1]))

    def _read(self, span: Span) -> Part:
        excerpt, cut_short = self.reel.excerpt(span), False
        most = _most_poses(self.networks) if span.start is not None and self.reel.seconds is None else np.inf

        def enough(frames: int, poses: int) -> bool:
            nonlocal cut_short
            cut_short = max(frames, poses) >= most and span.frames > 1.25 * frames
            return cut_short

        try:
            tracklets, times, camera = self._follow(excerpt, self.networks, enough, self._progress_in(span))
        except NoFrames:
            if not span.place:
                raise
            return Part()
        stored_times, notes = excerpt.source.stored_times(list(times)), tuple(excerpt.source.notes)
        return Part(min(times), stored_times, tuple(tracklets), camera.glimpses, camera.moves_at, notes, cut_short)

    def _progress_in(self, span: Span) -> Progress:
        """Counts the frames of the whole video."""
        return lambda stage, done, _: self.progress(stage, span.place + done, self.reel.expected_frames or None)

    def _follow(self, excerpt: Excerpt, networks: AnyNetworks, enough: Enough, progress: Progress) -> _Found:
        if isinstance(networks, Networks):
            tracker = Tracker(excerpt, searcher_of(networks, self.pool), networks)
            return tracker.run(progress, enough), tracker.times, tracker.camera
        if isinstance(networks.finder, Networks) and networks.reader:
            tracklets, times, camera = self._follow(excerpt, networks.finder, enough, progress)
            read = read_again(excerpt, [one.keypoints for one in tracklets], networks.reader, self.pool, progress)
            return [replace(one, reread=again) for one, again in zip(tracklets, read, strict=True)], times, camera
        return self._by_boxes(excerpt, networks, enough, progress)

    def _by_boxes(self, excerpt: Excerpt, networks: Brought, enough: Enough, progress: Progress) -> _Found:
        linker, camera = stretches.Linker(), CameraWatch(Thumbnails(excerpt.size))
        times, watched, poses = dict[int, float](), -np.inf, 0
        with closing(stretches.sightings(excerpt, networks, self.pool)) as sightings:
            for seen in sightings:
                linker.add(seen)
                times[seen.frame.index], poses = seen.frame.time, poses + len(seen.poses)
                if seen.frame.time >= watched + _WATCH_EVERY_S:
                    camera.see(seen.frame, seen.poses)
                    watched = seen.frame.time
                progress("Tracking", len(times), excerpt.expected_frames)
                if enough(len(times), poses):
                    break
        return [Tracklet.of(track, times) for track in linker.sure_tracks()], times, camera


def _most_poses(networks: AnyNetworks) -> int:
    cheap = isinstance(networks, Networks) and not (networks.effort.thorough or networks.finder)
    return _MOST_POSES if cheap else _MOST_DEAR_POSES
