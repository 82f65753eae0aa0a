"""Checkpoints of a long recording: its tracked chunks, and each person's lifted poses and body fit.

They are kept in a hidden subfolder of the result's folder until the result is written. Each name is a hash of all
that the contents depend on, so a changed run never finds a stale checkpoint.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from kinetrace.batch.manifests import hash_values
from kinetrace.core.camera import BackgroundMotion
from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.core.version import VERSION
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.media.chunks import ChunkedVideo, ChunkRange, is_short_video
from kinetrace.pipeline.inputs import check_source, open_frames
from kinetrace.pipeline.networks import load_pose_backend
from kinetrace.pipeline.options import CaptureOptions, StageCache
from kinetrace.pose2d.backend import PoseBackend
from kinetrace.pose2d.estimation import ChunkCache, cache_chunk
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample
from kinetrace.pose2d.tracking.chunks import ChunkResult
from kinetrace.pose2d.tracking.cuts import FrameChanges
from kinetrace.pose2d.tracking.tracklet import Tracklet

_MIN_CACHED_FRAMES = 10_000  # a track of this length takes a few seconds to fit
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class CheckpointStore(StageCache):
    """The pipeline's cache, on disk."""

    folder: Path

    def chunks(self, source_sha256: str, backend: PoseBackend, options: CaptureOptions) -> "ChunkCheckpoints":
        settings = options.fps, options.start, options.end, options.part, options.rotate or 0, options.mirrored
        source = source_sha256, bool(options.depth)  # depth images are shaded only with that option
        key = hash_values(VERSION, source, backend.hashes, settings, options.networks, backend.config)
        return ChunkCheckpoints(self.folder / key)

    def wrap(
        self, stage: Callable[..., _Result], result_type: type[_Result], weights_sha256: str = ""
    ) -> Callable[..., _Result]:
        def disk_cached(track: Any, *arguments: object) -> _Result:
            if len(track.frames) < _MIN_CACHED_FRAMES:
                return stage(track, *arguments)
            key = capture_npz.sha256_of_value((VERSION, weights_sha256, track, arguments))
            path = self.folder / result_type.__name__.lower() / f"{key}.npz"
            if (result := _read(path, result_type)) is None:
                _write(result := stage(track, *arguments), path)
            return result

        return disk_cached


@dataclass(frozen=True)
class ChunkCheckpoints:
    """A `ChunkCache` with a file for each chunk, named by the offset of the chunk's first frame."""

    folder: Path

    def get(self, offset: int) -> ChunkResult | None:
        return _read(self._path(offset), ChunkResult, Tracklet, BackgroundSample, BackgroundMotion, FrameChanges)

    def __setitem__(self, offset: int, chunk: ChunkResult) -> None:
        _write(chunk, self._path(offset))

    def _path(self, offset: int) -> Path:
        return self.folder / f"{offset:09}.npz"


def split_into_chunks(path: Path, options: CaptureOptions) -> list[Callable[[], None]]:
    """Picklable calls that each track one chunk of a video into `options.cache`, in any process and any order.

    Empty if the video has one chunk, or cannot be decoded from the middle.
    """
    if path.suffix.lower() == ".npz":  # the pipeline explains what to do with a capture
        return []
    if options.part is None and is_short_video(path):
        return []
    source = open_frames(path, options)
    check_source(path, source, options)
    video = ChunkedVideo(source, options.part)
    if len(video.ranges) == 1 or video.ranges[0].start is None:
        return []
    cache = options.cache.chunks(source.sha256(), load_pose_backend(options, no_progress), options)
    assert cache is not None
    return [partial(_track_chunk, video, chunk_range, options, cache) for chunk_range in video.ranges]


def _track_chunk(video: ChunkedVideo, chunk_range: ChunkRange, options: CaptureOptions, cache: ChunkCache) -> None:
    cache_chunk(video, chunk_range, load_pose_backend(options, no_progress), cache)


def _read(path: Path, result_type: type[_Result], *nested_types: type) -> _Result | None:
    """None if the checkpoint is missing or damaged, so that it is computed again."""
    with suppress(InputError):
        return capture_npz.read_value(path, result_type, *nested_types)
    return None


def _write(value: object, path: Path) -> None:
    with exports.atomic_output(path.parent) as staging:
        capture_npz.write(value, staging / path.name)
