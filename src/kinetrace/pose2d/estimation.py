"""The 2D stage from top to bottom: decode, detect, estimate poses, and link the tracklets into people."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from typing import Protocol

import numpy as np

from kinetrace.core.capture import Recording
from kinetrace.core.options import Progress, no_progress
from kinetrace.media.chunks import ChunkedVideo, ChunkRange
from kinetrace.media.decode.video import NoFramesError
from kinetrace.media.source import FrameSource, read_ahead
from kinetrace.pose2d.backend import PoseBackend, inference_pool
from kinetrace.pose2d.tracking.chunks import ChunkResult, join_chunks
from kinetrace.pose2d.tracking.cuts import ChangeMeter
from kinetrace.pose2d.tracking.linking import link_tracklets

_MIN_LENGTH_RATIO = 1.25  # a chunk ends early only if it is this many times as long as the part that is done
# While a person is hard to follow, only one core can work on them. With room to decode ahead, the others have work.
_READ_AHEAD_FRAMES, _READ_AHEAD_PIXELS = 64, 50_000_000


class ChunkCache(Protocol):
    """Finished chunks, by the offset of their first frame."""

    def get(self, offset: int, /) -> ChunkResult | None: ...

    def __setitem__(self, offset: int, result: ChunkResult, /) -> None: ...


def estimate_keypoints(
    source: FrameSource,
    backend: PoseBackend,
    progress: Progress = no_progress,
    chunk_s: float | None = None,
    cache: ChunkCache | None = None,
) -> Recording:
    """Returns each person's 2D keypoints in a video or photo.

    A long video is tracked in chunks, of `chunk_s` seconds if that is given. Chunks in the `cache` are not run again.
    """
    if source.kind == "photo":
        (frame,) = source.frames()
        people = tuple(filter(None, backend.estimate_keypoints(frame)))
        recording = Recording(np.array([frame.index]), np.array([frame.time]), people, size=source.size)
    else:
        video, cache = ChunkedVideo(source, chunk_s), {} if cache is None else cache
        with inference_pool() as pool:
            # Decode, detect and estimate poses: see `track_chunk`.
            chunks = [
                chunk for part in video.ranges for chunk in _track_range(video, part, backend, cache, pool, progress)
            ]
            # Link the tracklets of the whole video into people, by motion and appearance.
            recording, tracklets = join_chunks(chunks, source, backend.config)
            del chunks, cache  # linking copies the tracklets again, and an hour's take 150 MB for each person
            duration = recording.times[-1] - recording.times[0]
            linked = link_tracklets(
                tracklets, duration, backend.config.linking, backend.detector_confirms_people, recording.cuts
            )
            recording = replace(recording, keypoints=tuple(person.keypoints for person in linked))
            if any(person.interpolated is not None for person in linked):
                # The IDs fix the order, so that no later stage takes a sparsely followed bystander for a subject.
                people = tuple(backend.complete_subjects(linked, source, pool))
                recording = replace(recording, keypoints=people, ids=tuple(range(1, len(people) + 1)))
        progress("Tracking", len(recording.frames), len(recording.frames))
    return replace(recording, notes=tuple(dict.fromkeys((*source.notes, *recording.notes, *backend.notes))))


def track_chunk(
    video: ChunkedVideo, part: ChunkRange, backend: PoseBackend, pool: Executor, progress: Progress
) -> ChunkResult:
    """Returns the tracklets of one chunk. It starts afresh, so any process can run any chunk at any time.

    A crowd or a slow network may make the chunk too much work to lose. It then ends early, if the video is seekable.
    """

    def report(stage: str, done: int, _: int | None) -> None:
        progress(stage, part.offset + done, video.expected_frames or None)

    chunk, ends_early = video.open_chunk(part), False
    max_poses = backend.max_chunk_poses if part.start is not None and video.seconds is None else math.inf
    tracker, changes = backend.create_tracker(chunk, pool), ChangeMeter(backend.config.cuts)
    depth = max(tracker.block_frames, min(_READ_AHEAD_FRAMES, _READ_AHEAD_PIXELS // math.prod(chunk.size)))
    with closing(read_ahead(changes.measure(chunk.frames()), depth)) as frames:  # decode, on a thread
        tracker.detect_people(next(frames))  # detect
        for pose_count in tracker.track(frames):  # estimate poses, and detect people who come in
            done = len(tracker.times)
            report("Tracking", done, None)
            if ends_early := max(done, pose_count) >= max_poses and part.frame_count > _MIN_LENGTH_RATIO * done:
                break
    tracklets = tuple(tracker.finish(report))
    media_times, (motion, background) = chunk.source.media_times(list(tracker.times)), tracker.camera.finish(report)
    return ChunkResult(
        first_frame=min(tracker.times),
        media_times=media_times,
        tracklets=tracklets,
        background=background,
        camera_moves_at=tracker.camera.detector.moves_at,
        notes=tuple(chunk.source.notes),
        ends_early=ends_early,
        background_motion=motion,
        changes=changes.result(len(media_times)),
    )


def cache_chunk(video: ChunkedVideo, part: ChunkRange, backend: PoseBackend, cache: ChunkCache) -> None:
    """Tracks one range of a video into the cache, where `estimate_keypoints` will find it."""
    with inference_pool() as pool:
        list(_track_range(video, part, backend, cache, pool, no_progress))


def _track_range(
    video: ChunkedVideo, part: ChunkRange, backend: PoseBackend, cache: ChunkCache, pool: Executor, progress: Progress
) -> Iterator[ChunkResult]:
    """Yields the range's result from the cache or from `track_chunk`; several, if chunks end early."""
    while True:
        if (result := cache.get(part.offset)) is None:
            try:
                result = track_chunk(video, part, backend, pool, progress)
            except NoFramesError:
                if not part.offset:
                    raise
                result = ChunkResult()
            cache[part.offset] = result
        yield result
        if not result.ends_early:
            return
        part = part.remainder(len(result.media_times), float(result.media_times[-1]))
