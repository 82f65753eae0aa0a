"""One video, photo, keypoint file or motion file, from start to finish."""

import os
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.capture import Person, View
from kinetrace.core.options import DEFAULT_QUALITY, People, Progress, Quality, no_progress
from kinetrace.core.recording import Recording
from kinetrace.formats import capture_npz
from kinetrace.formats.calibration import camera_for, read_cameras
from kinetrace.pipeline import people as assembling
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.reading import Reading, read
from kinetrace.pipeline.result import Capture
from kinetrace.pipeline.selection import ANOTHER_BODY

_COMMON_SIZES = ((640, 480), (1280, 720), (1920, 1080), (2704, 1520), (3840, 2160))

PathLike = str | os.PathLike[str]


def capture(
    source: PathLike,
    *,
    quality: Quality = DEFAULT_QUALITY,
    people: People = "all",
    height: float | None = None,
    fps: float | None = None,
    start: float | None = None,
    end: float | None = None,
    calibration: PathLike | None = None,
    lifter: PathLike | None = None,
    progress: Progress = no_progress,
) -> Capture:
    """The people in a video, a photo, a folder of photos taken at `fps`, or a file of keypoints or of motion.

    Args:
        quality: "fast", "balanced" or "best".
        people: "all", the N most prominent, or "tallest" for the tallest in each frame.
        height: of person 1, in metres.
        fps: the true capture rate, for slow motion and for files that state a wrong one or none.
        start: seconds, as a player shows them, of the first frame to read.
        end: seconds at which to stop.
        calibration: a TOML file of Anipose or Pose2Sim.
        lifter: a file from `kinetrace train lifter`, in place of the shipped one.
        progress: called with a stage's name, the work done, and the work in all or None.

    Raises:
        InputError: the source or an option cannot be used.
        ModelError: weights are missing and cannot be fetched.
    """
    files = (None if path is None else Path(path) for path in (calibration, lifter))
    return run(Path(source), Options(quality, people, height, fps, start, end, *files), progress)


def load(path: PathLike) -> Capture:
    """Reads a `capture.npz`, given the file or its folder. Anything else is run through `capture`."""
    stored = stored_capture(Path(path))
    return Capture(**vars(capture_npz.read(stored))) if stored else capture(path)


def stored_capture(path: Path) -> Path | None:
    """The capture file that a path stands for, if it stands for one."""
    return path if path.suffix.lower() == ".npz" else next(path.glob(capture_npz.NAME), None)


def run(source: Path, options: Options, progress: Progress) -> Capture:
    path = source.absolute()
    lifter = assembling.lifter_for(options.lifter)
    if options.calibration:
        read_cameras(options.calibration)  # a bad file is refused before the work, not after it
    reading = read(path, options, progress)
    recording, models = reading.recording, dict(reading.models)
    notes = list(recording.notes)
    people: list[Person] = []
    camera = None
    if recording.motions:
        people = assembling.from_motions(recording, options)
    else:
        camera, camera_notes = _camera(path, reading, options)
        if recording.keypoints:
            lens_known = not camera.assumed or reading.focal is not None
            people, scene = assembling.from_keypoints(recording, camera, lens_known, lifter, options)
            camera, notes = scene.camera, [*notes, *camera_notes, *scene.notes]
            models[lifter.network.name] = lifter.network.sha256
    return Capture(
        views=(View(str(path), reading.kind, reading.sha256, recording.frames, recording.times, camera),),
        people=tuple(people),
        settings={**options.as_settings(), "precision": reading.precision},
        models=models,
        notes=(*notes, *_notes_on(people)),
    )


def _camera(path: Path, reading: Reading, options: Options) -> tuple[Camera, list[str]]:
    size = reading.recording.size
    if options.calibration:
        return camera_for(options.calibration, path, size)
    if size:
        return Camera.assume(size, reading.focal), []
    size = _likely_size(reading.recording)
    return Camera.assume(size), [
        f"The file gives no picture size; {size[0]} x {size[1]} is assumed. Give --calibration."
    ]


def _likely_size(recording: Recording) -> tuple[int, int]:
    """The smallest common picture that holds the keypoints."""
    points = np.concatenate([np.zeros((1, 2)), *(keypoints.points.reshape(-1, 2) for keypoints in recording.keypoints)])
    width, height = np.ceil(np.nanpercentile(points, 99.9, axis=0)).astype(int).tolist()
    sizes = (size for wide in _COMMON_SIZES for size in (wide, wide[::-1]))
    return next((size for size in sizes if size[0] >= width and size[1] >= height), (max(width, 1), max(height, 1)))


def _notes_on(people: list[Person]) -> list[str]:
    if not people:
        return ["Nobody was found in view."]
    kinds = [repair.kind for person in people for repair in person.repairs]
    changes = kinds.count(ANOTHER_BODY)
    notes = [f"Who is tallest changes {changes} time(s); --people 1 stays with one person."] * (changes > 0)
    return notes + [f"Left and right were put right {len(kinds) - changes} time(s)."] * (len(kinds) > changes)
