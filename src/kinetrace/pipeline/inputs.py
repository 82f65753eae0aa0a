"""From any source to what it shows: keypoints or motion."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from kinetrace.batch.checkpoints import ChunkCheckpoints
from kinetrace.batch.manifests import hash_values
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Recording, SourceKind
from kinetrace.core.errors import InputError
from kinetrace.core.files import combined_sha256, file_sha256
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.version import VERSION
from kinetrace.formats import readers
from kinetrace.formats.calibration import read_camera
from kinetrace.media.chunks import ChunkedVideo, ChunkRange
from kinetrace.media.decode.video import Video
from kinetrace.media.metadata.focal_length import focal_length_px
from kinetrace.media.source import FrameSource, open_source, require_exists
from kinetrace.pipeline.networks import _loaded_backends, load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pose2d import loader
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.estimation import cache_chunk, estimate_keypoints

_COMMON_IMAGE_SIZES = ((640, 480), (1280, 720), (1920, 1080), (2704, 1520), (3840, 2160))
_CameraChoice = tuple[Camera, bool, tuple[str, ...]]  # the camera, whether its focal length is known, and notes
_UNLOAD_NETWORKS_ABOVE_FRAMES = (
    20_000  # from which the bodies need the networks' memory, and loading those again costs nothing
)


@dataclass(frozen=True, eq=False)
class ViewData:
    """`camera` is None for a file of motion. `models` are the networks' hashes. `video` can be read again."""

    recording: Recording
    kind: SourceKind
    sha256: str
    camera: Camera | None = None
    focal_length_known: bool = False
    camera_notes: tuple[str, ...] = ()
    models: dict[str, str] = field(default_factory=dict)
    precision: str | None = None
    video: Video | None = None


def read_view(path: Path, options: CaptureOptions, progress: Progress, only_view: bool = True) -> ViewData:
    """A view that is not `only_view` is searched less hard, since the others show where to look for whom it missed."""
    require_exists(path)
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path}: this is a finished capture. For more formats, give it to `kinetrace export`.")
    if readers.is_recording(path):
        return view_of_recording(path, readers.read(path, options.fps), options)
    media, camera = _opened(path, options)
    networks = load_pose_backend(options, progress)
    if not only_view and isinstance(networks, BlazePoseBackend) and not networks.effort.thorough:
        networks = replace(networks, effort=replace(networks.effort, crowds=False))
    sha256 = media.sha256()
    recording = estimate_keypoints(media, networks, progress, options.part, _checkpoints(sha256, networks, options))
    if len(recording.frames) > _UNLOAD_NETWORKS_ABOVE_FRAMES:
        _loaded_backends.clear()
    video = media if isinstance(media, Video) else None
    return ViewData(recording, media.kind, sha256, *camera, networks.hashes, networks.precision, video)


def view_of_recording(path: Path, recording: Recording, options: CaptureOptions) -> ViewData:
    """Of what a keypoint or motion file holds."""
    recording = _trim(path, recording, options)
    if recording.motions:
        return ViewData(recording, "motion", _hash_source(path))
    return ViewData(recording, "keypoints", _hash_source(path), *_camera_of_keypoints(path, recording, options))


def spans_to_read(path: Path, options: CaptureOptions) -> list[Callable[[], None]]:
    """Work for any processes, which leaves checkpoints for `read`. There is none if it cannot be shared."""
    if path.suffix.lower() == ".npz":  # `read` says what to do with it
        return []
    media, _ = _opened(path, options)
    reel = ChunkedVideo(media, options.part)
    if len(reel.ranges) == 1 or reel.ranges[0].start is None:
        return []
    shelf = _checkpoints(media.sha256(), load_pose_backend(options, no_progress), options)
    assert shelf is not None
    return [partial(_read_span, reel, span, options, shelf) for span in reel.ranges]


def _read_span(reel: ChunkedVideo, span: ChunkRange, options: CaptureOptions, shelf: ChunkCheckpoints) -> None:
    cache_chunk(reel, span, load_pose_backend(options, no_progress), shelf)


def _opened(path: Path, options: CaptureOptions) -> tuple[FrameSource, _CameraChoice]:
    """A calibration that does not fit is refused before the work."""
    media = open_source(path, options.fps, options.start, options.end)
    return media, choose_camera(path, media.size, options, focal_length_px(path, media.size))


def _checkpoints(sha256: str, networks: loader.PoseBackend, options: CaptureOptions) -> ChunkCheckpoints | None:
    settings = options.fps, options.start, options.end, options.part, options.networks, networks.effort.crowds
    key = hash_values(VERSION, sha256, networks.hashes, settings)
    return ChunkCheckpoints(options.checkpoints / key) if options.checkpoints else None


def choose_camera(
    path: Path, size: tuple[int, int] | None, options: CaptureOptions, focal: float | None = None
) -> _CameraChoice:
    if options.calibration:
        camera, notes = read_camera(options.calibration, path, size)
        return camera, True, tuple(notes)
    assert size is not None
    return Camera.assume(size, focal), focal is not None, ()


def _camera_of_keypoints(path: Path, recording: Recording, options: CaptureOptions) -> _CameraChoice:
    if recording.size or options.calibration:
        return choose_camera(path, recording.size, options)
    points = np.concatenate([np.zeros((1, 2)), *(keypoints.points.reshape(-1, 2) for keypoints in recording.keypoints)])
    size = _guess_image_size(points)
    note = f"Keypoints do not show the camera: a fixed one of {size[0]} x {size[1]} is assumed. Give --calibration."
    return Camera.assume(size), False, (note,)


def _guess_image_size(points: np.ndarray) -> tuple[int, int]:
    """A common size that holds (N, 2) pixels, less any strays: a small one, and one that has them near its middle."""
    middle, far = np.nanpercentile(points, (50, 97), axis=0)
    sizes = [size for wide in _COMMON_IMAGE_SIZES for size in (wide, wide[::-1]) if (far <= size).all()]
    sizes = sizes or [(math.ceil(far[0]) + 1, math.ceil(far[1]) + 1)]
    return min(sizes, key=lambda size: math.dist(middle, np.divide(size, 2)) / max(size) + 0.35 * math.log(max(size)))


def _trim(path: Path, recording: Recording, options: CaptureOptions) -> Recording:
    """Only the frames from --start to --end, and the people who are in them."""

    def wanted(times: np.ndarray) -> np.ndarray:
        return (times >= (options.start or -math.inf) - 1e-6) & (times < (options.end or math.inf) - 1e-6)

    inside = wanted(recording.times)
    if len(inside) and not inside.any():
        span = f"{recording.times[0]:.2f} to {recording.times[-1]:.2f} s"
        raise InputError(f"{path}: there is no frame to read between --start and --end; the file has {span}.")
    keypoints = [k.take(wanted(k.times) & (k.confidence > 0).any(axis=1)) for k in recording.keypoints]
    motions = [m.take(wanted(m.times)) for m in recording.motions]
    kept = [len(k.frames) > 0 for k in keypoints] or [bool(m.states.any()) for m in motions]
    return replace(
        recording,
        frames=recording.frames[inside],
        times=recording.times[inside],
        keypoints=tuple(compress(keypoints, kept)),
        motions=tuple(compress(motions, kept)),
        ids=recording.ids and tuple(compress(recording.ids, kept)),
    )


def _hash_source(path: Path) -> str:
    if path.is_file():
        return file_sha256(path)
    return combined_sha256(sorted(file for file in path.iterdir() if file.is_file()))
