"""From any source to what it shows: keypoints or motion."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.capture import SourceKind
from kinetrace.core.errors import InputError
from kinetrace.core.files import sha256_of, sha256_of_all
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.recording import Recording
from kinetrace.core.version import VERSION
from kinetrace.formats import imports
from kinetrace.formats.calibration import camera_for
from kinetrace.media.focal import focal_length_px
from kinetrace.media.reel import Reel, Span
from kinetrace.media.source import Source, open_source, require_present
from kinetrace.media.video import Video
from kinetrace.pipeline.checkpoints import Checkpoints
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.receipts import digest
from kinetrace.pose2d import brought
from kinetrace.pose2d.choices import Choices
from kinetrace.pose2d.estimator import estimate, read_span
from kinetrace.pose2d.networks import Networks

_COMMON_SIZES = ((640, 480), (1280, 720), (1920, 1080), (2704, 1520), (3840, 2160))
_Lens = tuple[Camera, bool, tuple[str, ...]]  # the camera, whether its focal length is known, and notes
_MOST_LOADED = 4
_LONG_FRAMES = 20_000  # from which the bodies need the networks' memory, and loading those again costs nothing
_networks: dict[tuple[Choices, tuple[int, ...]], brought.AnyNetworks] = {}


@dataclass(frozen=True, eq=False)
class Reading:
    """`camera` is None for a file of motion. `models` are the networks' hashes. `video` can be read again."""

    recording: Recording
    kind: SourceKind
    sha256: str
    camera: Camera | None = None
    lens_known: bool = False
    camera_notes: tuple[str, ...] = ()
    models: dict[str, str] = field(default_factory=dict)
    precision: str | None = None
    video: Video | None = None


def read(path: Path, options: Options, progress: Progress, alone: bool = True) -> Reading:
    """A view that is not `alone` is searched less hard, since the others show where to look for whom it missed."""
    require_present(path)
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path}: this is a finished capture. For more formats, give it to `kinetrace export`.")
    if imports.is_recording(path):
        return of_recording(path, imports.read(path, options.fps), options)
    media, camera = _opened(path, options)
    networks = networks_for(options, progress)
    if not alone and isinstance(networks, Networks) and not networks.effort.thorough:
        networks = replace(networks, effort=replace(networks.effort, crowds=False))
    sha256 = media.sha256()
    recording = estimate(media, networks, progress, options.part, _checkpoints(sha256, networks, options))
    if len(recording.frames) > _LONG_FRAMES:
        _networks.clear()
    video = media if isinstance(media, Video) else None
    return Reading(recording, media.kind, sha256, *camera, networks.hashes, networks.precision, video)


def of_recording(path: Path, recording: Recording, options: Options) -> Reading:
    """Of what a keypoint or motion file holds."""
    recording = _trimmed(path, recording, options)
    if recording.motions:
        return Reading(recording, "motion", _sha256(path))
    return Reading(recording, "keypoints", _sha256(path), *_camera_of_keypoints(path, recording, options))


def spans_to_read(path: Path, options: Options) -> list[Callable[[], None]]:
    """Work for any processes, which leaves checkpoints for `read`. There is none if it cannot be shared."""
    if path.suffix.lower() == ".npz":  # `read` says what to do with it
        return []
    media, _ = _opened(path, options)
    reel = Reel(media, options.part)
    if len(reel.spans) == 1 or reel.spans[0].start is None:
        return []
    shelf = _checkpoints(media.sha256(), networks_for(options, no_progress), options)
    assert shelf is not None
    return [partial(_read_span, reel, span, options, shelf) for span in reel.spans]


def _read_span(reel: Reel, span: Span, options: Options, shelf: Checkpoints) -> None:
    read_span(reel, span, networks_for(options, no_progress), shelf)


def _opened(path: Path, options: Options) -> tuple[Source, _Lens]:
    """A calibration that does not fit is refused before the work."""
    media = open_source(path, options.fps, options.start, options.end)
    return media, lens_for(path, media.size, options, focal_length_px(path, media.size))


def _checkpoints(sha256: str, networks: brought.AnyNetworks, options: Options) -> Checkpoints | None:
    settings = options.fps, options.start, options.end, options.part, options.choices, networks.effort.crowds
    key = digest(VERSION, sha256, networks.hashes, settings)
    return Checkpoints(options.checkpoints / key) if options.checkpoints else None


def networks_for(options: Options, progress: Progress) -> brought.AnyNetworks:
    """Loaded once, and again if a named file has changed."""
    choices = options.choices
    key = choices, (_changed_at(choices.model), _changed_at(choices.detector))
    _networks[key] = _networks.pop(key) if key in _networks else brought.load(choices, progress)
    if len(_networks) > _MOST_LOADED:
        del _networks[next(iter(_networks))]
    return _networks[key]


def _changed_at(name: object) -> int:
    try:
        return Path(name).stat().st_mtime_ns if isinstance(name, str) else 0
    except OSError:  # a name, not a file
        return 0


def lens_for(path: Path, size: tuple[int, int] | None, options: Options, focal: float | None = None) -> _Lens:
    if options.calibration:
        camera, notes = camera_for(options.calibration, path, size)
        return camera, True, tuple(notes)
    assert size is not None
    return Camera.assume(size, focal), focal is not None, ()


def _camera_of_keypoints(path: Path, recording: Recording, options: Options) -> _Lens:
    if recording.size or options.calibration:
        return lens_for(path, recording.size, options)
    points = np.concatenate([np.zeros((1, 2)), *(keypoints.points.reshape(-1, 2) for keypoints in recording.keypoints)])
    size = _likeliest_size(points)
    note = f"Keypoints do not show the camera: a fixed one of {size[0]} x {size[1]} is assumed. Give --calibration."
    return Camera.assume(size), False, (note,)


def _likeliest_size(points: np.ndarray) -> tuple[int, int]:
    """A common size that holds (N, 2) pixels, less any strays: a small one, and one that has them near its middle."""
    middle, far = np.nanpercentile(points, (50, 97), axis=0)
    sizes = [size for wide in _COMMON_SIZES for size in (wide, wide[::-1]) if (far <= size).all()]
    sizes = sizes or [(math.ceil(far[0]) + 1, math.ceil(far[1]) + 1)]
    return min(sizes, key=lambda size: math.dist(middle, np.divide(size, 2)) / max(size) + 0.35 * math.log(max(size)))


def _trimmed(path: Path, recording: Recording, options: Options) -> Recording:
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


def _sha256(path: Path) -> str:
    if path.is_file():
        return sha256_of(path)
    return sha256_of_all(sorted(file for file in path.iterdir() if file.is_file()))
