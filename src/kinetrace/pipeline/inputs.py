"""Reads what a pipeline needs besides video frames: keypoint files, motion files, the camera, and IMU data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinetrace.core.camera import Camera, CameraPath
from kinetrace.core.capture import Recording, SourceKind
from kinetrace.core.errors import InputError
from kinetrace.core.files import combined_sha256, file_sha256
from kinetrace.formats import readers
from kinetrace.formats.calibration import read_camera
from kinetrace.formats.calibration.resize import require_keypoints_inside
from kinetrace.media.arrays import ArraySequence, Images
from kinetrace.media.decode.video import Video
from kinetrace.media.depth import DepthFrames
from kinetrace.media.frame import NO_REORIENTATION, Reorientation
from kinetrace.media.metadata.focal_length import focal_length_px
from kinetrace.media.source import FrameSource, open_source, require_exists
from kinetrace.pipeline.modalities.depth import is_depth_source, open_depth, require_frame_count
from kinetrace.pipeline.options import CaptureOptions

if TYPE_CHECKING:
    from kinetrace.pipeline.imu_fusion import ImuFusion


_COMMON_IMAGE_SIZES = ((640, 480), (1280, 720), (1920, 1080), (2704, 1520), (3840, 2160))
_TIME_TOLERANCE_S = 1e-6


@dataclass(frozen=True, eq=False)
class ViewData:
    """One view after 2D tracking, or as read from a keypoint or motion file.

    Attributes:
        sha256: of the source.
        camera: None for a motion file.
        models: the sha256 of each network that was run, by file name.
        precision: the number format in which those networks ran.
        video: the source, if its frames can be decoded again.
        reorientation: what was done to the source's images before they were tracked.
        camera_path: of a moving camera, once the bodies are fitted.
        depth_sha256: of the depth images, once they are opened.
        images: the source of a video or photos, for a second pass over them.
        arrays: the source, if its frames are in memory.
    """

    recording: Recording
    kind: SourceKind
    sha256: str
    camera: Camera | None = None
    focal_length_known: bool = False
    camera_notes: tuple[str, ...] = ()
    models: dict[str, str] = field(default_factory=dict)
    precision: str | None = None
    video: Video | None = None
    reorientation: Reorientation = NO_REORIENTATION
    camera_path: CameraPath | None = None
    depth_sha256: str = ""
    images: FrameSource | None = None
    arrays: ArraySequence | None = None


class CameraChoice(NamedTuple):
    """A view's camera, calibrated or assumed. The fields are in the order of `ViewData`'s."""

    camera: Camera
    focal_length_known: bool
    notes: tuple[str, ...] = ()


def open_frames(path: Path, options: CaptureOptions) -> FrameSource:
    """Opens a video or photos, trimmed, rotated and flipped as the options say."""
    is_depth = is_depth_source(path, options)
    return open_source(path, options.fps, options.start, options.end, _reorientation(options), is_depth)


def open_arrays(images: Images, options: CaptureOptions) -> ArraySequence:
    """Like `open_frames`, for an image or frames in memory."""
    return ArraySequence(images, options.fps, options.start or 0, options.end or math.inf, _reorientation(options))


def reopen_frames(source: FrameSource, options: CaptureOptions) -> FrameSource:
    """The same source, rotated and flipped as these options say."""
    if isinstance(source, ArraySequence):
        return source.reoriented(_reorientation(options))
    return open_frames(source.path, options)


def _reorientation(options: CaptureOptions) -> Reorientation:
    return Reorientation(int(options.rotate or 0), bool(options.mirrored))


def read_recording_file(path: Path, options: CaptureOptions) -> ViewData | None:
    """Reads a keypoint or motion file. Returns None for any other source, which is then a video or photos."""
    require_exists(path)
    if readers.is_imu_data(path):
        from kinetrace.pipeline.modalities.imus import read_imu_recording

        return view_of_recording(path, read_imu_recording(path, options), options)
    if path.suffix.lower() == ".npz" and not readers.is_recording(path):
        raise InputError(
            f"{path}: this is not AMASS motion. If it is a finished capture, `kinetrace export` writes more formats."
        )
    return view_of_recording(path, readers.read(path, options.fps), options) if readers.is_recording(path) else None


def view_of_recording(path: Path, recording: Recording, options: CaptureOptions) -> ViewData:
    """Trims the contents of a keypoint or motion file, and adds the camera."""
    recording = _trim(path, recording, options)
    if recording.motions:
        options.refuse_single_view_options("3D motion")
        return ViewData(recording, "motion", _hash_source(path))
    if (reorientation := _reorientation(options)) != NO_REORIENTATION:
        recording = _reorient_keypoints(recording, _camera_of_keypoints(path, recording, options).camera, reorientation)
    camera = _camera_of_keypoints(path, recording, options)
    return ViewData(recording, "keypoints", _hash_source(path), *camera, reorientation=reorientation)


def load_sensor_fusion(options: CaptureOptions, sources: Sequence[Path]) -> "ImuFusion | None":
    """Reads the IMU data. Returns None, and imports no IMU code, if neither IMUs nor a heatmap method is asked for."""
    is_the_source = options.imu is not None and options.imu.resolve() == sources[0].resolve()
    if is_the_source or (options.imu is None and options.fusion == "auto"):
        return None
    from kinetrace.pipeline.imu_fusion import ImuFusion

    return ImuFusion.from_options(options, sources)


def choose_camera(
    path: Path, size: tuple[int, int] | None, options: CaptureOptions, focal: float | None = None
) -> CameraChoice:
    """The camera from the calibration, or else one assumed from the image size. The option overrides this `focal`."""
    if options.calibration:
        camera, notes = read_camera(options.calibration, path, size)
        return CameraChoice(camera, True, tuple(notes))
    assert size is not None
    focal = options.focal or focal
    return CameraChoice(Camera.assume(size, focal), focal is not None)


def camera_of_source(path: Path, source: FrameSource, options: CaptureOptions) -> CameraChoice:
    """The camera of a video or photo, whose metadata may give the focal length."""
    return choose_camera(path, source.size, options, focal_length_px(path, source.size))


def check_source(path: Path, source: FrameSource, options: CaptureOptions) -> None:
    """Refuses a calibration or depth images that do not fit the source, before the work of tracking."""
    if options.calibration is None and options.depth is None:
        return
    camera, focal_length_known, _ = camera_of_source(path, source, options)
    open_depth(path, options, camera, focal_length_known, source.reorientation)


def depth_of_view(path: Path, data: ViewData, options: CaptureOptions) -> DepthFrames | None:
    """The depth images, if any were given. Raises InputError unless there is one for each frame."""
    if options.depth is None or data.camera is None:
        return None
    recording = data.recording
    if not recording.size and data.camera.assumed:
        raise InputError(f"{path}: it has no image size, so `depth` needs `calibration` to find its keypoints.")
    depth = open_depth(path, options, data.camera, data.focal_length_known, data.reorientation)
    # A keypoint file may leave out its last frames, and an edit repeats a fit that was checked.
    whole = options.end is None and data.kind != "keypoints" and not recording.cleaned
    if depth and len(recording.frames):
        require_frame_count(depth, path, int(recording.frames[-1]) + 1, whole)
    return depth


def _camera_of_keypoints(path: Path, recording: Recording, options: CaptureOptions) -> CameraChoice:
    if recording.size or options.calibration:
        choice = choose_camera(path, recording.size, options)
        if not recording.size:
            require_keypoints_inside(choice.camera, recording.keypoints, path)
        return choice
    points = np.concatenate([np.zeros((1, 2)), *(keypoints.points.reshape(-1, 2) for keypoints in recording.keypoints)])
    width, height = _guess_image_size(points)
    note = f"The file has no image size, so a fixed camera of {width} x {height} is assumed. Give --calibration."
    return CameraChoice(Camera.assume((width, height), options.focal), options.focal is not None, (note,))


def _reorient_keypoints(recording: Recording, camera: Camera, reorientation: Reorientation) -> Recording:
    tracks = tuple(reorientation.apply_to_keypoints(track, camera.size) for track in recording.keypoints)
    return replace(recording, keypoints=tracks, size=recording.size and reorientation.apply_to_size(camera.size))


def _guess_image_size(points: np.ndarray) -> tuple[int, int]:
    """A common size that contains (N, 2) pixels, outliers apart. Prefers a small size that centres the points."""
    median, extent = np.nanpercentile(points, (50, 97), axis=0)
    sizes = [
        size for landscape in _COMMON_IMAGE_SIZES for size in (landscape, landscape[::-1]) if (extent <= size).all()
    ]
    sizes = sizes or [(math.ceil(extent[0]) + 1, math.ceil(extent[1]) + 1)]
    return min(sizes, key=lambda size: math.dist(median, np.divide(size, 2)) / max(size) + 0.35 * math.log(max(size)))


def _trim(path: Path, recording: Recording, options: CaptureOptions) -> Recording:
    """Keeps the frames from `options.start` to `options.end`, and the people who appear in them."""
    start, end = (options.start or -math.inf) - _TIME_TOLERANCE_S, (options.end or math.inf) - _TIME_TOLERANCE_S

    def in_range(times: np.ndarray) -> np.ndarray:
        return (times >= start) & (times < end)

    rows = in_range(recording.times)
    if len(rows) and not rows.any():
        span = f"{recording.times[0]:.2f} to {recording.times[-1]:.2f} s"
        raise InputError(f"{path}: there is no frame between `start` and `end`; the file runs from {span}.")
    tracks = [track.take(in_range(track.times) & (track.confidence > 0).any(axis=1)) for track in recording.keypoints]
    motions = [motion.take(in_range(motion.times)) for motion in recording.motions]
    present = [len(track.frames) > 0 for track in tracks] or [bool(motion.states.any()) for motion in motions]
    return replace(
        recording,
        frames=recording.frames[rows],
        times=recording.times[rows],
        keypoints=tuple(compress(tracks, present)),
        motions=tuple(compress(motions, present)),
        ids=recording.ids and tuple(compress(recording.ids, present)),
    )


def _hash_source(path: Path) -> str:
    if not path.exists():  # a recording in memory
        return ""
    if path.is_file():
        return file_sha256(path)
    return combined_sha256(sorted(file for file in path.iterdir() if file.is_file()))
