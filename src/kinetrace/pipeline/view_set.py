"""The inputs of the multi-view pipeline: checks the views, tracks each one in 2D, and gives each its camera."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.formats import readers
from kinetrace.formats.calibration.matching import derive_camera_names
from kinetrace.formats.calibration.resize import require_keypoints_inside
from kinetrace.formats.calibration.views import Calibration, read_calibration, read_candidate_cameras
from kinetrace.lift.lifter import Lifter
from kinetrace.media.decode.video import Video
from kinetrace.media.metadata.dates import recording_interval
from kinetrace.media.source import open_source, require_exists
from kinetrace.pipeline.inputs import ViewData
from kinetrace.pipeline.networks import load_lifter, load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import read_view
from kinetrace.rig.calibration.viewpoints import THUMBNAIL_SIZE, share_background
from kinetrace.rig.sync.audio import AudioOffset, estimate_audio_offsets
from kinetrace.rig.sync.clocks import RECORDING_ADVICE
from kinetrace.rig.sync.lifted_tracks import lift_tracks
from kinetrace.rig.sync.matching import match_uncalibrated
from kinetrace.rig.view import CameraView, list_names, require_distinct_views

_METADATA_FOCAL_SIGMA = 0.05  # of the logarithm of a focal length that comes from a video's metadata
_RANGE_MARGIN_S = 1.0


@dataclass(frozen=True, eq=False)
class ViewSet:
    """The tracked views of one trial, not yet synchronised. Every list but `notes` has an entry for each view.

    Attributes:
        focal_sigmas: the standard deviation of the logarithm of each focal length; None where it is assumed.
        time_ranges: the start and end between which each view was read.
    """

    paths: Sequence[Path]
    data: list[ViewData]
    views: list[CameraView]
    calibration: Calibration | None
    focal_sigmas: list[float | None]
    audio_offsets: list[AudioOffset | None]
    time_ranges: list[tuple[float | None, float | None]]
    notes: list[str]

    @property
    def posed(self) -> bool:
        """Whether a calibration gave the cameras' extrinsics."""
        return bool(self.calibration and self.calibration.has_extrinsics)

    @property
    def to_scale(self) -> bool:
        """False if the calibration's scale rests on an assumed height."""
        return not self.calibration or self.calibration.to_scale


def track_views(paths: Sequence[Path], options: CaptureOptions, progress: Progress) -> ViewSet:
    """Tracks the people in each view. Whatever can be checked is checked before any video is processed."""
    options.refuse_single_view_options("several cameras")
    for path in paths:
        require_exists(path)
    if len(paths) < 2:
        problem = f"{paths[0]}: there is no other view of this trial" if paths else "No view was given"
        raise InputError(f"{problem}, and fusing needs two or more. For one view, use `kinetrace run`.")
    require_distinct_views(paths)
    names, file = derive_camera_names(paths), options.calibration
    sources = [None if readers.is_recording(path) else open_source(path, options.fps) for path in paths]
    sizes = [source.size if source else None for source in sources]
    # There are candidates only if the file names do not show which calibrated camera filmed each view.
    candidates = read_candidate_cameras(file, paths, sizes) if file else []
    calibration = read_calibration(file, paths, sizes) if file and not candidates else None
    if options.model and not set(LIMB_JOINTS) <= set(load_pose_backend(options, progress).skeleton.joints):
        raise InputError(f"{options.model}: this model lacks the limb joints, so it gives no 3D. Use `kinetrace run`.")
    if not candidates and not (calibration and calibration.has_extrinsics):
        _require_different_spots(names, sources)

    progress("Correlating audio", 0, None)
    audio_offsets = estimate_audio_offsets(sources)
    view_options = [_options_for_view(options, n, offset) for n, offset in enumerate(audio_offsets)]
    data = [_track_view(*view, bool(file), progress) for view in zip(paths, names, view_options, strict=True)]
    views = list(map(_to_camera_view, names, data))

    if file and candidates:
        progress("Matching views to cameras", 0, None)
        camera_names = _identify_cameras(views, audio_offsets, candidates, file, load_lifter(options.lifter))
        calibration = read_calibration(file, paths, sizes, camera_names)
    if calibration:
        views = [replace(view, camera=camera) for view, camera in zip(views, calibration.cameras, strict=True)]
        for path, view, size in zip(paths, views, sizes, strict=True):
            if size is None:
                require_keypoints_inside(view.camera, view.tracks, path)
    if sum(bool(view.tracks) for view in views) == 1:
        raise InputError(
            f"{list_names([view for view in views if not view.tracks])}: nobody was found here, which leaves one view. "
            "Give another view, or use `kinetrace run`."
        )
    sigmas = [0.0 if calibration else _METADATA_FOCAL_SIGMA if view.focal_length_known else None for view in data]
    time_ranges, notes = [(view.start, view.end) for view in view_options], _collect_notes(names, data, calibration)
    return ViewSet(paths, data, views, calibration, sigmas, audio_offsets, time_ranges, notes)


def _require_different_spots(names: Sequence[str], sources: Sequence[object]) -> None:
    """Refuses videos that all have the same background, because self-calibration may find cameras that fit them."""
    videos = [source for source in sources if isinstance(source, Video)]

    def match_at(fraction: float) -> bool:
        thumbnails = []
        for video in videos:
            start = video.start + fraction * (video.expected_frames or 0) / video.clock.rate
            with closing(video.between(start, video.end, 0).frames()) as frames:
                thumbnails += [frame.rgb(THUMBNAIL_SIZE) for frame in islice(frames, 1)]
        return len(thumbnails) == len(videos) and share_background(thumbnails)

    if len(videos) == len(sources) and match_at(0) and match_at(0.5):  # the start alone may be a shared title card
        raise InputError(
            f"{', '.join(names)}: these videos have the same background, so they were filmed from one spot. They are "
            "different trials, not views of one trial. Give them to `kinetrace run`."
        )


def _options_for_view(options: CaptureOptions, index: int, audio_offset: AudioOffset | None) -> CaptureOptions:
    """`start` and `end` are the first view's times. Another view is trimmed to match only if audio gives its offset."""
    options = replace(options, calibration=None)
    if index == 0:
        return options
    if audio_offset is None or options.fps:
        return replace(options, start=None, end=None)
    start = options.start and max(options.start - audio_offset.seconds - _RANGE_MARGIN_S, 0)
    end = options.end and max(options.end - audio_offset.seconds + _RANGE_MARGIN_S, (start or 0) + _RANGE_MARGIN_S)
    return replace(options, start=start, end=end)


def _track_view(path: Path, name: str, options: CaptureOptions, calibrated: bool, progress: Progress) -> ViewData:
    data = read_view(
        path, options, lambda stage, done, total: progress(f"{stage} {name}", done, total), only_view=False
    )
    if data.camera is None or (data.kind == "photo" and not calibrated):
        raise InputError(f"{path}: a view must be a video or a file of 2D keypoints. Give this to `kinetrace run`.")
    return data


def _to_camera_view(name: str, data: ViewData) -> CameraView:
    assert data.camera is not None
    recording = data.recording
    recorded = recording_interval(data.video.path, phones_only=True) if data.video else None
    frames, times, moves_at = recording.frames, recording.times, recording.camera_moves_at
    view = CameraView(name, data.camera, frames, times, recording.keypoints, moves_at=moves_at, recorded=recorded)
    return replace(view, reidentified=data.video is not None)


def _identify_cameras(
    views: list[CameraView],
    audio_offsets: list[AudioOffset | None],
    candidates: list[dict[str, Camera]],
    file: Path,
    lifter: Lifter,
) -> list[str] | None:
    """The names of the views' cameras in the calibration `file`, from a person's motion; None to go by their order."""
    from kinetrace.rig.calibration.camera_assignment import assign_cameras  # scipy.optimize is slow to import

    matches = match_uncalibrated([lift_tracks(view, lifter) for view in views], audio_offsets)
    names = assign_cameras(matches, candidates)
    if not names and len({name for cameras in candidates for name in cameras}) > len(views):
        raise InputError(
            f"{list_names(views)}: neither the file names nor the motion show which cameras of {file} filmed these. "
            "They are from different trials, the cameras have moved, or the person moves too little. In the last case, "
            "put the camera's name in each view's file name."
        )
    return names


def _collect_notes(names: list[str], data: list[ViewData], calibration: Calibration | None) -> list[str]:
    """A note that applies to every view is given once, and any other is prefixed with its view's name."""
    notes = list(calibration.notes if calibration else ())
    for name, view in zip(names, data, strict=True):
        for note in view.recording.notes:
            notes.append(note if all(note in other.recording.notes for other in data) else f"{name}: {note}")
    if not calibration and any(view.camera_notes for view in data):
        notes.append(
            "The keypoint files do not give the image size, so the principal point is a guess. "
            "A board calibration would give it."
        )
    return list(dict.fromkeys(notes))


def mismatch_error(inputs: ViewSet, lifter: Lifter, options: CaptureOptions) -> InputError:
    """Explains why the views agree on nobody: either the calibration is wrong, or the views are."""
    file, names = options.calibration if inputs.posed else None, list_names(inputs.views)
    if file and match_uncalibrated([lift_tracks(view, lifter) for view in inputs.views], inputs.audio_offsets):
        return InputError(
            f"{file}: this calibration does not fit {names}, although they show one scene. Check that each view is "
            "matched to its own camera and that no camera has moved since, or leave out `calibration`."
        )
    cameras = f"the cameras in {file}" if file else "fixed cameras"
    return InputError(
        f"{names}: nobody appears in two of these views at once. They show different scenes, do not overlap in time, "
        f"are different trials, or were not filmed by {cameras}. {RECORDING_ADVICE}"
    )
