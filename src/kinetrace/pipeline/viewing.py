"""Reads each of several views by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.formats import imports
from kinetrace.formats.calibration import cameras_for, names_for
from kinetrace.media.source import open_source, require_present
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.reading import Reading, networks_for, read
from kinetrace.rig.sight import Sight
from kinetrace.rig.sound import Offset, offsets_by_sound

MOST_VIEWS = 64
_TAGGED_LENS, _CALIBRATED_LENS = 0.05, 0.0  # how far the logarithm of the true focal length may be
_SLACK_S = 1.0


@dataclass(frozen=True, eq=False)
class Viewing:
    """An entry for each view in every list.

    Attributes:
        posed: whether a calibration gave the sights' cameras their places.
        lenses: how far each focal length may be off; None where it is assumed.
        heard: offsets by sound.
        spans: the start and end between which each was read.
    """

    paths: Sequence[Path]
    readings: list[Reading]
    sights: list[Sight]
    posed: bool
    lenses: list[float | None]
    heard: list[Offset | None]
    spans: list[tuple[float | None, float | None]]
    notes: list[str]


def read_views(paths: Sequence[Path], options: Options, progress: Progress) -> Viewing:
    """What can be refused is, before any video is worked on."""
    _require_views(paths)
    names = list(names_for(paths))
    sizes = [None if imports.is_recording(path) else open_source(path, options.fps).size for path in paths]
    calibration = cameras_for(options.calibration, paths, sizes) if options.calibration else None
    if options.model and not set(LIMB_JOINTS) <= set(networks_for(options, progress).skeleton.joints):
        raise InputError(
            f"{options.model}: this model lacks the limbs' joints, so it gives no 3D. Use `kinetrace run`."
        )
    progress("Listening", 0, None)
    heard = offsets_by_sound(paths, options.fps)

    readings, own = [], [_of_view(options, n, one) for n, one in enumerate(heard)]
    for n, path in enumerate(paths):

        def of_view(stage: str, done: int, total: int | None, name: str = names[n]) -> None:
            progress(f"{stage} {name}", done, total)

        readings.append(read(path, own[n], of_view, alone=False))
        if readings[-1].camera is None or (readings[-1].kind == "photo" and not calibration):
            raise InputError(f"{path}: a view is a video or a file of 2D keypoints. Give this one to `kinetrace run`.")

    sights, notes = [], list(calibration.notes if calibration else ())
    for n, (name, reading) in enumerate(zip(names, readings, strict=True)):
        recording, camera = reading.recording, calibration.cameras[n] if calibration else reading.camera
        assert camera is not None
        sights.append(Sight(name, camera, recording.frames, recording.times, recording.keypoints))
        notes += [
            note if all(note in r.recording.notes for r in readings) else f"{name}: {note}" for note in recording.notes
        ]
        if recording.camera_moves_at is not None:
            notes.append(
                f"{name} seems to move, from about {recording.camera_moves_at:.1f} s. Cameras must stand still."
            )
    if not calibration and any(reading.camera_notes for reading in readings):
        notes.append("Keypoints do not show the size of the picture, so its centre is a guess. A board would tell.")
    lenses = [_CALIBRATED_LENS if calibration else _TAGGED_LENS if r.lens_known else None for r in readings]
    return Viewing(
        paths,
        readings,
        sights,
        bool(calibration and calibration.posed),
        lenses,
        heard,
        [(one.start, one.end) for one in own],
        list(dict.fromkeys(notes)),
    )


def _require_views(paths: Sequence[Path]) -> None:
    for path in paths:
        require_present(path)
    if not 2 <= len(paths) <= MOST_VIEWS:
        first = f"{paths[0]}: " if paths else ""
        raise InputError(
            f"{first}fusing takes from 2 to {MOST_VIEWS} views; got {len(paths)}. For one, use `kinetrace run`."
        )
    real = [path.resolve() for path in paths]
    if twice := next((path for path, where in zip(paths, real, strict=True) if real.count(where) > 1), None):
        raise InputError(f"{twice}: this view is given twice. Give each camera's once.")


def _of_view(options: Options, view: int, heard: Offset | None) -> Options:
    """--start and --end are the first view's times. Another is cut to match only if its offset is known by now."""
    own = replace(options, calibration=None)
    if view == 0:
        return own
    if heard is None or options.fps:
        return replace(own, start=None, end=None)
    start = options.start and max(options.start - heard.seconds - _SLACK_S, 0)
    end = options.end and max(options.end - heard.seconds + _SLACK_S, (start or 0) + _SLACK_S)
    return replace(own, start=start, end=end)
