"""Reads each of several views by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinetrace.core import limits
from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.formats import readers
from kinetrace.formats.calibration.matching import derive_camera_names
from kinetrace.formats.calibration.views import Calibration, read_calibration, read_candidate_cameras
from kinetrace.media.metadata.dates import recording_interval
from kinetrace.media.source import open_source, require_exists
from kinetrace.pipeline.inputs import ViewData, read_view
from kinetrace.pipeline.networks import load_lifter, load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.rig.sync.audio import AudioOffset, estimate_audio_offsets
from kinetrace.rig.sync.lifted_tracks import lift_tracks
from kinetrace.rig.sync.matching import through_one_person
from kinetrace.rig.view import CameraView

_TAGGED_LENS, _CALIBRATED_LENS = 0.05, 0.0  # how far the logarithm of the true focal length may be
_SLACK_S = 1.0


@dataclass(frozen=True, eq=False)
class ViewSet:
    """An entry for each view in every list.

    Attributes:
        focal_stds: how far each focal length may be off; None where it is assumed.
        audio_offsets: offsets by sound.
        spans: the start and end between which each was read.
    """

    paths: Sequence[Path]
    readings: list[ViewData]
    views: list[CameraView]
    calibration: Calibration | None
    focal_stds: list[float | None]
    audio_offsets: list[AudioOffset | None]
    spans: list[tuple[float | None, float | None]]
    notes: list[str]

    @property
    def posed(self) -> bool:
        """Whether a calibration gave the sights' cameras their places."""
        return bool(self.calibration and self.calibration.has_extrinsics)


def track_views(paths: Sequence[Path], options: CaptureOptions, progress: Progress) -> ViewSet:
    """What can be refused is, before any video is worked on."""
    _require_views(paths)
    names, file = derive_camera_names(paths), options.calibration
    sources = [None if readers.is_recording(path) else open_source(path, options.fps) for path in paths]
    sizes = [source.size if source else None for source in sources]
    choices = read_candidate_cameras(file, paths, sizes) if file else []
    calibration = read_calibration(file, paths, sizes) if file and not choices else None
    if options.model and not set(LIMB_JOINTS) <= set(load_pose_backend(options, progress).skeleton.joints):
        raise InputError(
            f"{options.model}: this model lacks the limbs' joints, so it gives no 3D. Use `kinetrace run`."
        )
    progress("Listening", 0, None)
    heard = estimate_audio_offsets(sources)

    own = [_of_view(options, n, one) for n, one in enumerate(heard)]
    readings = [_read(*view, bool(file), progress) for view in zip(paths, names, own, strict=True)]
    sights = list(map(_sight, names, readings))
    if file and choices:
        progress("Telling the cameras apart", 0, None)
        shown = _shown(sights, heard, choices, options)
        if not shown and len({name for own in choices for name in own}) > len(paths):
            raise InputError(
                f"{', '.join(names)}: neither their names nor anybody's movement shows which cameras of {file} filmed "
                "these. They are not of one take, the cameras have moved, or the person moves too little: then put "
                "its camera's name in the name of each view."
            )
        calibration = read_calibration(file, paths, sizes, shown)
    if calibration:
        sights = [replace(sight, camera=camera) for sight, camera in zip(sights, calibration.cameras, strict=True)]
    lenses = [_CALIBRATED_LENS if calibration else _TAGGED_LENS if r.focal_length_known else None for r in readings]
    spans = [(one.start, one.end) for one in own]
    return ViewSet(paths, readings, sights, calibration, lenses, heard, spans, _notes(names, readings, calibration))


def _read(path: Path, name: str, options: CaptureOptions, calibrated: bool, progress: Progress) -> ViewData:
    reading = read_view(
        path, options, lambda stage, done, total: progress(f"{stage} {name}", done, total), only_view=False
    )
    if reading.camera is None or (reading.kind == "photo" and not calibrated):
        raise InputError(f"{path}: a view is a video or a file of 2D keypoints. Give this one to `kinetrace run`.")
    return reading


def _sight(name: str, reading: ViewData) -> CameraView:
    assert reading.camera is not None
    own = reading.recording
    recorded = recording_interval(reading.video.path, phones_only=True) if reading.video else None
    return CameraView(name, reading.camera, own.frames, own.times, own.keypoints, 0.0, own.camera_moves_at, recorded)


def _shown(
    sights: list[CameraView], heard: list[AudioOffset | None], choices: list[dict[str, Camera]], options: CaptureOptions
) -> list[str] | None:
    """The names of the views' cameras, if somebody's movement shows them."""
    from kinetrace.rig.calibration.camera_assignment import assign_cameras  # scipy.optimize is slow to import

    lifter = load_lifter(options.lifter)
    return assign_cameras(through_one_person([lift_tracks(sight, lifter) for sight in sights], heard), choices)


def _notes(names: list[str], readings: list[ViewData], calibration: Calibration | None) -> list[str]:
    notes = list(calibration.notes if calibration else ())
    for name, reading in zip(names, readings, strict=True):
        own = reading.recording.notes
        notes += [note if all(note in r.recording.notes for r in readings) else f"{name}: {note}" for note in own]
    if not calibration and any(reading.camera_notes for reading in readings):
        notes.append("Keypoints do not show the size of the picture, so its centre is a guess. A board would tell.")
    return list(dict.fromkeys(notes))


def _require_views(paths: Sequence[Path]) -> None:
    for path in paths:
        require_exists(path)
    if len(paths) < 2:
        first = f"{paths[0]}: there is no other view of this take" if paths else "There is no view"
        raise InputError(f"{first}, and fusing needs two or more. For one, use `kinetrace run`.")
    limits.require_within(limits.CAMERAS, len(paths), paths[0])
    real = [path.resolve() for path in paths]
    if twice := next((path for path, where in zip(paths, real, strict=True) if real.count(where) > 1), None):
        raise InputError(f"{twice}: this view is given twice. Give each camera's once.")


def _of_view(options: CaptureOptions, view: int, heard: AudioOffset | None) -> CaptureOptions:
    """--start and --end are the first view's times. Another is cut to match only if its offset is known by now."""
    own = replace(options, calibration=None)
    if view == 0:
        return own
    if heard is None or options.fps:
        return replace(own, start=None, end=None)
    start = options.start and max(options.start - heard.seconds - _SLACK_S, 0)
    end = options.end and max(options.end - heard.seconds + _SLACK_S, (start or 0) + _SLACK_S)
    return replace(own, start=start, end=end)
