"""The pipeline for one video, photo, keypoint file or motion file. `capture_view` shows its stages in order."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from kinetrace.analysis.measures.tempo import describe_slowed_gait
from kinetrace.body.ik.fit import fit_body, fit_motion
from kinetrace.body.monocular.direct import lift_directly, without_3d
from kinetrace.body.monocular.reconstruction import MonocularScene, reconstruct
from kinetrace.body.monocular.shots import reconstruct_shots
from kinetrace.body.monocular.slow_motion import slow_motion_factor
from kinetrace.body.people import (
    TALLEST_CHANGED,
    assemble_person,
    describe_swaps,
    keep_tallest_in_each_frame,
    measure_stature,
    select_motions,
    select_tracks,
    with_uncertainty,
)
from kinetrace.core.camera import Camera
from kinetrace.core.capture import FitContext, Person, Recording, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.options import DIRECT_LIFTER, PathLike, Progress, lifter_name, no_progress
from kinetrace.core.sensors import ImuCalibration
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.core.text import plural
from kinetrace.formats import exports
from kinetrace.lift.lifter import LiftedPoses, Lifter
from kinetrace.media.arrays import ARRAY_SOURCE, Images
from kinetrace.media.decode.video import Video
from kinetrace.media.source import FrameSource
from kinetrace.pipeline import inputs, networks
from kinetrace.pipeline.adjustments import adjust, check_standing_trial
from kinetrace.pipeline.corrections.job import find_exporting_capture
from kinetrace.pipeline.inputs import ViewData
from kinetrace.pipeline.modalities import direct
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.pipeline.result import Capture, rescue_capture
from kinetrace.pipeline.tracking import track_source
from kinetrace.pose2d.prominence import describe_subject
from kinetrace.report.video_cache import cache_while_reading

if TYPE_CHECKING:
    from kinetrace.pipeline.imu_fusion import ImuFusion

_MAX_FALL_SLOWDOWN = 1.7  # a fall that is slower than gravity by more than this factor suggests slow motion
# The body fit of a longer recording needs the networks' memory, and the time to load them again is negligible.
_UNLOAD_NETWORKS_ABOVE_FRAMES = 20_000

_RECORDING_SOURCE = "recording in memory"  # stands for the file's name in a view

_SensorsById = dict[int, tuple[ImuCalibration, ...]]


def capture(
    source: PathLike | Images | Recording, *, progress: Progress = no_progress, **options: Unpack[CaptureKeywords]
) -> Capture:
    """Finds the people in a video, a photo, a folder of photos taken at `fps`, a keypoint file or a motion file.

    Args:
        source: a path; an (H, W, 3) uint8 RGB image; any iterable of those, taken at `fps`; or tracked keypoints.
        progress: called with the name of a stage, the work done, and the total work or None.
        options: those that `kinetrace run --help` lists, with `_` for `-`; `pipeline.options.CaptureOptions` declares
            them. `model`, `detector` and `lifter` may also be an `OwnModel`, `OwnDetector` and `OwnLifter`.

    Raises:
        InputError: the source or an option cannot be used.
        ModelError: weights are missing and cannot be downloaded.
    """
    settings = CaptureOptions.from_keywords(**options)
    if isinstance(source, str | os.PathLike):
        return capture_view(Path(source), settings, progress)
    if isinstance(source, Recording):
        if settings.fps:
            raise InputError("`fps` does not apply to a Recording, which has its own times. Leave it out.")
        name, data = _RECORDING_SOURCE, inputs.view_of_recording(Path(_RECORDING_SOURCE), source, settings)
    else:
        name, data = ARRAY_SOURCE, track_arrays(source, settings, progress)
    result = capture_view(Path(name), settings, progress, data)
    return replace(result, views=(replace(result.views[0], source=name),))


def process_input(
    source: Path, folder: Path, options: CaptureOptions, formats: list[str], progress: Progress
) -> tuple[Capture, list[Path], list[str]]:
    """Does the work of `kinetrace run` for one input. Returns the capture, the files, and notes on the files."""
    video_cache = folder / exports.CHECKPOINT_FOLDER if "report" in formats else None
    result = capture_view(source, options, progress, video_cache=video_cache)
    with rescue_capture(result, folder):
        # This calls each format's writer. That of "csv", formats/capture/csv_writer.py, writes angles.csv.
        files, notes = exports.write(
            result, folder, formats, progress, animation=options.animation, video_cache=video_cache
        )
    return result, files, notes


def capture_view(
    source: Path,
    options: CaptureOptions,
    progress: Progress,
    data: ViewData | None = None,
    video_cache: Path | None = None,
) -> Capture:
    """Runs the pipeline. With `data`, which holds keypoints that are already tracked, it starts at step 3.

    If a page will be written, its `video_cache` can be filled from the frames that are decoded for tracking.
    """
    path = source.absolute()
    if data is None and (exporter := find_exporting_capture(path, options)):
        return exporter.edited(path, lifter=options.lifter, progress=progress)
    lifter = None if lifter_name(options.lifter) == DIRECT_LIFTER else networks.load_lifter(options.lifter)
    imu_fusion = inputs.load_sensor_fusion(options, [path])
    check_standing_trial(options, path)
    add_parts = networks.load_part_step(options, progress)

    data = data or inputs.read_recording_file(path, options)  # a keypoint or motion file needs no tracking
    if data is None:
        # 1. Decode. Frames are decoded as the tracker asks for them, and are not kept.
        frames = inputs.open_frames(path, options)
        if isinstance(frames, Video):
            networks.preload_later_stages(lifter)
        # 2. Track: detect people, estimate their 2D keypoints, and link them through time.
        with cache_while_reading(frames, video_cache) if video_cache else nullcontext():
            data = track_people(path, frames, options, progress)
    method_notes = networks.describe_method(options, tracks=bool(data.models), lifts=data.camera is not None)
    data = replace(data, recording=replace(data.recording, notes=(*method_notes, *data.recording.notes)))
    recording, camera = data.recording, data.camera
    if camera is None:
        return adjust(add_parts(_capture_motion_file(path, data, options, imu_fusion)), options)
    if depth := inputs.depth_of_view(path, data, options):
        data = replace(data, depth_sha256=depth.sha256())
    if not recording.keypoints:
        return _build_capture(path, data, options, [])
    tracks = select_tracks(recording, options.people)
    if lifter:
        lift, models = options.cache.wrap(lifter.lift, LiftedPoses, "".join(lifter.hashes.values())), lifter.hashes
    else:
        lift, (tracks, models) = lift_directly, direct.add_3d(path, data.images, tracks, options.quality, progress)

    reconstruct_shot = partial(
        reconstruct,
        camera=camera,
        # 3. Lift each person's 2D keypoints to 3D poses relative to the pelvis.
        lift=lift,
        # 4. Fit a skeleton to those poses by inverse kinematics, standing on the ground plane.
        fit=options.cache.wrap(fit_body, Motion),
        intrinsics_known=data.focal_length_known,
        shared_skeleton=options.people == "tallest",
        sample_depth=partial(depth.sample, progress=progress) if depth else None,
        progress=progress,
    )
    # IMUs run on one clock, so a video that goes with them is one shot.
    shots = replace(recording, cuts=()) if imu_fusion else recording
    scene = reconstruct_shots(list(tracks.values()), shots, options.height, reconstruct_shot)
    ids, scene = list(tracks), replace(scene, keypoints=list(map(without_3d, scene.keypoints)))
    scene, sensors = _fuse_sensors(imu_fusion, ids, scene, data, progress) if imu_fusion else (scene, {})
    scene = replace(scene, fits=[])  # their observations take as much memory as the motions
    # 5. Measure the joint angles.
    people = _measure_people(ids, scene, sensors, recording, options)

    context = FitContext(replace(recording, keypoints=(), ids=None, notes=()), camera, data.focal_length_known)
    data = replace(data, camera=scene.camera, camera_path=scene.camera_path, models=data.models | models)
    notes = [*data.camera_notes, *scene.notes, *_describe_height(tracks, recording, camera, options)]
    # 6. Estimate each angle's standard deviation.
    result = with_uncertainty(_build_capture(path, data, options, people, notes))
    fit_notes = tuple(note for note in result.notes if note not in (*recording.notes, *data.camera_notes))
    result = replace(result, views=(replace(result.views[0], fit_context=replace(context, notes=fit_notes)),))
    # 7. Add the hands and the face, and filter and zero the angles, if the user asked for that.
    return adjust(add_parts(result, data.arrays), options)


def track_people(
    path: Path, frames: FrameSource, options: CaptureOptions, progress: Progress, only_view: bool = True
) -> ViewData:
    """Runs the 2D networks and the tracker on a video or photo.

    One view of several is searched less thoroughly, because the other views show where a missed person is.
    """
    inputs.check_source(path, frames, options)
    backend = networks.load_pose_backend(options, progress)
    if not only_view:
        backend = backend.for_multi_view()
        backend = backend.with_config(backend.config.override(camera_motion={"stabilise": False}))
    recording, frames = track_source(frames, backend, options, progress, only_view)
    if len(recording.frames) > _UNLOAD_NETWORKS_ABOVE_FRAMES:
        networks.unload_pose_backends()
    video = frames if isinstance(frames, Video) else None
    camera = inputs.camera_of_source(path, frames, options)
    data = ViewData(recording, frames.kind, frames.sha256(), *camera, backend.hashes, backend.precision, video)
    return replace(data, reorientation=frames.reorientation, images=frames)


def _fuse_sensors(
    imu_fusion: "ImuFusion", ids: list[int], scene: MonocularScene, data: ViewData, progress: Progress
) -> tuple[MonocularScene, _SensorsById]:
    """Fits the people who wear IMUs again, with the sensors' orientations."""
    views = {id_: [(data.video, keypoints, 0.0)] for id_, keypoints in zip(ids, scene.keypoints, strict=True)}
    timeline = data.recording.frames, data.recording.times
    fused = imu_fusion.apply(dict(zip(ids, scene.fits, strict=True)), views, timeline, progress)
    motions = [fused.motions.get(id_, motion) for id_, motion in zip(ids, scene.motions, strict=True)]
    return replace(scene, motions=motions, notes=[*scene.notes, *fused.notes]), fused.calibrations


def _measure_people(
    ids: list[int], scene: MonocularScene, sensors: _SensorsById, recording: Recording, options: CaptureOptions
) -> list[Person]:
    """`assemble_person` measures the joint angles, with `body.angles.joint_angles`."""
    tracks, motions = list(zip(scene.keypoints, scene.repairs, strict=True)), scene.motions
    if options.people == "tallest":
        track, motion = keep_tallest_in_each_frame(tracks, motions)
        ids, tracks, motions, sensors = [1], [track], [motion], {1: next(iter(sensors.values()), ())}
    frame_count = len(recording.frames)
    return [
        assemble_person(
            id_, (keypoints,), motion, frame_count, repairs=repairs, sensors=sensors.get(id_, ()), foot_roll=False
        )
        for id_, (keypoints, repairs), motion in zip(ids, tracks, motions, strict=True)
    ]


def _capture_motion_file(
    path: Path, data: ViewData, options: CaptureOptions, imu_fusion: "ImuFusion | None"
) -> Capture:
    if imu_fusion:
        raise InputError(
            f"{path}: IMUs are fused with a video or 2D keypoints, but this is 3D motion. Leave out `imu`."
        )
    return _build_capture(path, data, options, people_from_motions(data.recording, options))


def _build_capture(
    path: Path, data: ViewData, options: CaptureOptions, people: list[Person], notes: Iterable[str] = ()
) -> Capture:
    recording = data.recording
    view = View(str(path), data.kind, data.sha256, recording.frames, recording.times, data.camera, cuts=recording.cuts)
    view = replace(view, rotation=data.reorientation.rotation, mirrored=data.reorientation.mirrored)
    view = replace(view, camera_path=data.camera_path, depth_sha256=data.depth_sha256)
    return Capture(
        views=(replace(view, start=options.start, end=options.end),),
        people=tuple(people),
        settings={**options.as_settings(), "precision": data.precision},
        models=dict(data.models),
        notes=(*recording.notes, *notes, *_describe_people(people)),
    )


def _describe_height(
    tracks: dict[int, Keypoints], recording: Recording, camera: Camera, options: CaptureOptions
) -> list[str]:
    """With several people in view, the user must be able to check who got the height."""
    if options.height is None or len(recording.keypoints) < 2:
        return []
    id_, track = next(iter(tracks.items()))
    return [
        f"The height of {options.height:.2f} m went to person {id_}, who is {describe_subject(track, camera.size)}."
    ]


def _describe_people(people: list[Person]) -> list[str]:
    """The notes on what was corrected, and on what makes the result unreliable."""
    if not people:
        return ["Nobody was found in view."]
    kinds = [repair.kind for person in people for repair in person.repairs]
    notes = []
    if changes := kinds.count(TALLEST_CHANGED):
        notes.append(f"The tallest person changes {plural(changes, 'time')}. Use --people 1 to follow one person.")
    if len(kinds) > changes:
        notes.append(describe_swaps(len(kinds) - changes))
    if slowed_gait := describe_slowed_gait(people[0].motion):
        notes.append(f"Person 1 {slowed_gait}")
    elif (slowdown := slow_motion_factor(people[0].motion) or 1) > _MAX_FALL_SLOWDOWN:
        notes.append(f"Person 1 falls {slowdown:.1f} times too slowly. If this is slow motion, give its true --fps.")
    return notes


# Parts of the pipeline on their own, for the multi-view pipeline, evaluation and training.


def track_arrays(images: Images, options: CaptureOptions, progress: Progress) -> ViewData:
    """Steps 1 and 2 for an image or frames in memory."""
    frames = inputs.open_arrays(images, options)
    data = track_people(frames.path, frames, options, progress)
    return replace(data, arrays=frames.reoriented(data.reorientation))


def read_view(path: Path, options: CaptureOptions, progress: Progress, only_view: bool = True) -> ViewData:
    """Steps 1 and 2: the keypoints of a video or photo, or the contents of a keypoint or motion file."""
    return inputs.read_recording_file(path, options) or track_people(
        path, inputs.open_frames(path, options), options, progress, only_view
    )


def people_from_keypoints(
    recording: Recording, camera: Camera, focal_length_known: bool, lifter: Lifter, options: CaptureOptions
) -> tuple[list[Person], MonocularScene]:
    """Steps 3 to 5, without IMUs. The recording must hold at least one person."""
    tracks = select_tracks(recording, options.people)
    scene = reconstruct(
        list(tracks.values()),
        recording,
        camera,
        lifter.lift,
        intrinsics_known=focal_length_known,
        height=options.height,
        shared_skeleton=options.people == "tallest",
    )
    return _measure_people(list(tracks), scene, {}, recording, options), scene


def people_from_motions(recording: Recording, options: CaptureOptions) -> list[Person]:
    """Steps 4 and 5 for a motion file. With a height, everyone is scaled so that person 1 is that tall."""
    selected = select_motions(recording, 1 if options.people == "tallest" else options.people)
    motions = {id_: fit_motion(motion) for id_, motion in selected.items()}
    if options.height:
        scale = options.height / measure_stature(next(iter(motions.values())))
        motions = {id_: motion.scaled(scale) for id_, motion in motions.items()}
    no_keypoints = (Keypoints.empty(BLAZEPOSE),)
    return [assemble_person(id_, no_keypoints, motion, len(recording.frames)) for id_, motion in motions.items()]
