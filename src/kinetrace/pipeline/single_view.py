"""One video, photo, keypoint file or motion file, from start to finish."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from kinetrace.body.monocular import slow_motion
from kinetrace.core.capture import Person, Recording, View
from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.pipeline import networks
from kinetrace.pipeline import people as assembling
from kinetrace.pipeline.inputs import ViewData, read_view
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.pipeline.result import Capture
from kinetrace.pipeline.selection import TALLEST_CHANGED

_MAX_FALL_SLOWDOWN = 1.7


def capture(source: PathLike, *, progress: Progress = no_progress, **options: Unpack[CaptureKeywords]) -> Capture:
    """The people in a video, a photo, a folder of photos taken at `fps`, or a file of keypoints or of motion.

    Args:
        quality: "fast", "balanced" or "best".
        people: "all", the N most prominent, or "tallest" for the tallest in each frame.
        height: of person 1, in metres.
        mass: of person 1, in kilograms, for scaling an OpenSim model.
        fps: the true capture rate, for slow motion and for files that state a wrong one or none.
        start: seconds, as a player shows them, of the first frame to read.
        end: seconds at which to stop.
        calibration: ours, or another program's: see docs/calibration.md.
        lifter: a file from `kinetrace train lifter`, in place of the shipped one.
        model: the pose network: an ONNX file, a Hugging Face name, or a short name from `kinetrace models`.
        detector: the network that finds people, named likewise.
            Each of those three may be a Python object instead: see docs/for-researchers.md.
        decoder, flip_test, colour_order: how that model is read: see docs/models.md.
        device: "cpu" or "cuda".
        part: seconds of video that are read at a time: see docs/scale.md.
        imu: a file or folder of body-worn sensors' readings: see docs/imu.md.
        fusion: "auto", or a published heatmap method such as "orn+,orpsm+".
        progress: called with a stage's name, the work done, and the work in all or None.

    Raises:
        InputError: the source or an option cannot be used.
        ModelError: weights are missing and cannot be fetched.
    """
    return capture_view(Path(source), CaptureOptions.from_keywords(**options), progress)


def capture_view(source: Path, options: CaptureOptions, progress: Progress, data: ViewData | None = None) -> Capture:
    """`data` is of a source that has been read already."""
    path = source.absolute()
    lifter = networks.load_lifter(options.lifter)
    sensing = assembling.load_sensor_fusion(options, [path])
    data = data or read_view(path, options, progress)
    recording, models = data.recording, dict(data.models)
    notes = list(recording.notes)
    people: list[Person] = []
    camera = data.camera
    if camera is None and sensing:
        raise InputError(
            f"{path}: sensors are fused with a video or with 2D keypoints, and this is 3D. Leave out --imu."
        )
    if camera is None:
        people = assembling.people_from_motions(recording, options)
    elif recording.keypoints:
        people, scene = assembling.people_from_keypoints(
            recording, camera, data.focal_length_known, lifter, options, progress, sensing, data.video
        )
        camera, notes = scene.camera, [*notes, *data.camera_notes, *scene.notes]
        models[lifter.network.name] = lifter.network.sha256
    view = View(str(path), data.kind, data.sha256, recording.frames, recording.times, camera)
    return Capture(
        views=(replace(view, start=options.start, end=options.end),),
        people=tuple(people),
        settings={**options.as_settings(), "precision": data.precision},
        models=models,
        notes=(*notes, *_describe_people(people, recording)),
    )


def _describe_people(people: list[Person], recording: Recording) -> list[str]:
    if not people:
        return ["Nobody was found in view."]
    kinds = [repair.kind for person in people for repair in person.repairs]
    changes = kinds.count(TALLEST_CHANGED)
    notes = []
    if changes:
        notes.append(f"Who is tallest changes {changes} time(s); --people 1 stays with one person.")
    if len(kinds) > changes:
        notes.append(f"Left and right were put right {len(kinds) - changes} time(s).")
    if recording.camera_moves_at is not None:
        notes.append(
            f"The camera moves, from about {recording.camera_moves_at:.1f} s, so travel and jump height are unknown: "
            "each body stays on the spot. Angles hold."
        )
    if (slowness := slow_motion.slow_motion_factor(people[0].motion) or 1) > _MAX_FALL_SLOWDOWN:
        notes.append(f"Person 1 falls {slowness:.1f} times too slowly. If this is slow motion, give its true --fps.")
    return notes
