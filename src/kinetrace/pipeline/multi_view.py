"""The multi-view pipeline, `kinetrace fuse`: from the videos of several fixed cameras to people in 3D.

`fuse_views` shows it from top to bottom. The algorithms are in `kinetrace.rig`.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.body.people import assemble_person, describe_swaps, with_uncertainty
from kinetrace.core.capture import Person, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.options import PathLike, People, Progress, no_progress
from kinetrace.core.sensors import ImuCalibration
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS, Skeleton
from kinetrace.core.time_series import interpolate, is_covered
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.adjustments import adjust, check_standing_trial
from kinetrace.pipeline.inputs import load_sensor_fusion
from kinetrace.pipeline.networks import describe_method, load_lifter, load_part_step, load_pose_backend
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.pipeline.result import Capture
from kinetrace.pipeline.view_set import ViewSet, mismatch_error, track_views
from kinetrace.pose2d.guided import ExpectedKeypoints, reestimate_keypoints
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.calibration.self_calibration import self_calibrate
from kinetrace.rig.person import TriangulatedPerson
from kinetrace.rig.reconstruction import Reconstruction, reconstruct
from kinetrace.rig.sync.clocks import SyncedViews, apply_alignment, choose_reference_clock, synchronise
from kinetrace.rig.view import CameraView
from kinetrace.rig.world import estimate_world, person_stature

if TYPE_CHECKING:
    from kinetrace.pipeline.imu_fusion import ImuFusion

_FittedPerson = tuple[Motion, tuple[ImuCalibration, ...]]


def fuse(views: Sequence[PathLike], *, progress: Progress = no_progress, **options: Unpack[CaptureKeywords]) -> Capture:
    """Captures the people whom two or more fixed cameras filmed, from videos or keypoint files.

    The views need not start together. The first is the reference clock, unless it misses much of the trial, and `start`
    and `end` are its times. Without a `calibration`, the cameras are calibrated from a moving person. The other
    options are those of `capture`.

    Raises:
        InputError: a view or an option cannot be used, or the views do not show one scene.
        ModelError: weights are missing and cannot be downloaded.
    """
    paths = [Path(views)] if isinstance(views, str | os.PathLike) else [Path(view) for view in views]
    return fuse_views(paths, CaptureOptions.from_keywords(**options), progress)


def fuse_views(sources: Sequence[Path], options: CaptureOptions, progress: Progress) -> Capture:
    """Runs the pipeline."""
    lifter, imu_fusion = load_lifter(options.lifter), load_sensor_fusion(options, sources) if sources else None
    check_standing_trial(options)
    add_parts = load_part_step(options, progress)

    # 1. Track the people in each view, in 2D.
    inputs = track_views([source.absolute() for source in sources], options, progress)
    if not any(view.tracks for view in inputs.views):
        return _build_capture(inputs, SyncedViews(notes=["Nobody was found in view."]), options)

    # 2. Synchronise the views' clocks.
    progress("Synchronising views", 0, None)
    if (alignment := synchronise(inputs.views, inputs.audio_offsets, lifter, inputs.posed)) is None:
        raise mismatch_error(inputs, lifter, options)
    # 3. Calibrate the cameras from the people, unless a file gave their extrinsics.
    synced = apply_alignment(alignment if inputs.posed else self_calibrate(alignment, inputs.focal_sigmas))
    if options.start is None and options.end is None:
        synced = choose_reference_clock(synced)
    views, videos = list(synced.views.values()), [inputs.data[n].video for n in synced.views]

    # 4. Associate the people across views and time, and triangulate their keypoints.
    progress("Triangulating", 0, None)
    if not (reconstruction := reconstruct(views)).is_consistent:
        raise mismatch_error(inputs, lifter, options)
    if improved := _reestimate_missed_people(views, videos, reconstruction, options, progress):
        views, reconstruction = improved, reconstruct(improved)

    # 5. Fit a skeleton to each person by inverse kinematics, in a world frame of metres with Z up.
    progress("Fitting bodies", 0, None)
    selected, cameras = _select_people(reconstruction.people, options.people), [view.camera for view in views]
    world = estimate_world(selected[0], cameras, inputs.posed, options.height, inputs.to_scale)
    views = [replace(view, camera=world.apply_to_camera(view.camera)) for view in views]
    fits = (seen_of(world.apply_to_person(person), views, lifter) for person in selected)
    fitted, imu_notes = _fuse_sensors(imu_fusion, fits, selected, views, videos, progress)

    # 6. Measure the joint angles.
    people = _measure_people(selected, fitted, inputs, synced)
    synced, dropped = _record_errors(synced, views, reconstruction, world.scale, world.notes)
    capture = _build_capture(inputs, replace(synced, notes=[*synced.notes, *imu_notes]), options, people, dropped)
    return adjust(add_parts(with_uncertainty(replace(capture, models=capture.models | lifter.hashes))), options)


def _reestimate_missed_people(
    views: list[CameraView],
    videos: list[Video | None],
    reconstruction: Reconstruction,
    options: CaptureOptions,
    progress: Progress,
) -> list[CameraView] | None:
    """Runs the pose model again where a view missed a person whom the others show, in ROIs projected from 3D.

    Returns the views with their new tracks, or None if nothing changed.
    """
    if len(views) - len(reconstruction.dropped) < 3:
        return None
    improved: dict[int, CameraView] = {}
    for n, (view, video) in enumerate(zip(views, videos, strict=True)):
        if video is None or view.moves_at is not None or n in reconstruction.dropped:
            continue
        progress("Recovering missed people", n, len(views))
        backend = load_pose_backend(options, progress)
        if not set(LIMB_JOINTS) <= set(backend.skeleton.joints):
            continue
        people = [_project_person(person, n, view, backend.skeleton) for person in reconstruction.people]
        if changed := reestimate_keypoints(video, backend, view.frames, view.times, people):
            tracks = (changed.get(index, person.keypoints) for index, person in enumerate(people))
            improved[n] = replace(view, tracks=tuple(track for track in tracks if len(track.frames)))
    return [improved.get(n, view) for n, view in enumerate(views)] if improved else None


def _project_person(person: TriangulatedPerson, index: int, view: CameraView, skeleton: Skeleton) -> ExpectedKeypoints:
    """The person's detected keypoints in one view, and their triangulated keypoints projected into its every frame."""
    times = view.times + view.offset
    points = np.full((len(times), len(skeleton), 3), np.nan)
    shared = [joint for joint in skeleton.joints if joint in person.skeleton.joints]
    triangulated = person.points[:, person.skeleton.indices(shared)]
    points[:, skeleton.indices(shared)] = interpolate(times, person.times, triangulated)
    present = is_covered(times, person.frames, person.times)
    detected = person.views[index] if len(person.views[index].frames) else Keypoints.empty(skeleton)
    return ExpectedKeypoints(detected, np.where(present[:, None, None], view.camera.project(points), np.nan))


def _select_people(people: Sequence[TriangulatedPerson], wanted: People) -> Sequence[TriangulatedPerson]:
    """With several views, stature is known in 3D, so the tallest person is the same in every frame."""
    if wanted == "tallest":
        return [max(people, key=person_stature)]
    return people if wanted == "all" else people[:wanted]


def _fuse_sensors(
    imu_fusion: "ImuFusion | None",
    fits: Iterable[BodyFit],
    people: Sequence[TriangulatedPerson],
    views: list[CameraView],
    videos: list[Video | None],
    progress: Progress,
) -> tuple[list[_FittedPerson], list[str]]:
    """Each person's motion and sensors, and notes. Without IMUs, the fits' large observations are freed one by one."""
    if imu_fusion is None:
        return [(fit.motion, ()) for fit in fits], []
    fits_by_id, offsets = dict(enumerate(fits, start=1)), [view.offset for view in views]
    footage = {id_: list(zip(videos, person.views, offsets, strict=True)) for id_, person in enumerate(people, start=1)}
    fused = imu_fusion.apply(fits_by_id, footage, (views[0].frames, views[0].times + views[0].offset), progress)
    fitted = [(fused.motions.get(id_, fit.motion), fused.calibrations.get(id_, ())) for id_, fit in fits_by_id.items()]
    return fitted, fused.notes


def _measure_people(
    people: Sequence[TriangulatedPerson], fitted: list[_FittedPerson], inputs: ViewSet, synced: SyncedViews
) -> tuple[Person, ...]:
    """`assemble_person` measures the joint angles. Each person gets empty keypoints for the unsynchronised views."""
    unsynced = [view for n, view in enumerate(inputs.views) if n not in synced.views]
    empty = [Keypoints.empty(view.tracks[0].skeleton if view.tracks else BLAZEPOSE) for view in unsynced]
    frame_count = len(next(iter(synced.views.values())).frames)
    return tuple(
        assemble_person(id_, (*person.views, *empty), motion, frame_count, repairs=person.repairs, sensors=sensors)
        for id_, (person, (motion, sensors)) in enumerate(zip(people, fitted, strict=True), start=1)
    )


def _record_errors(
    synced: SyncedViews, views: list[CameraView], reconstruction: Reconstruction, scale: float, notes: Sequence[str]
) -> tuple[SyncedViews, list[int]]:
    """Stores the final `views`, their reprojection errors and `notes`. Also returns the dropped views' input indices.

    `scale` is the metres in each of the reconstruction's world units.
    """
    indices, quality = list(synced.views), {}
    for n, error_px, error in zip(indices, reconstruction.errors_px, reconstruction.errors, strict=True):
        errors = {"error_px": error_px, "error_mm": 1000 * scale * error}
        quality[n] = synced.quality[n] | {name: float(value) for name, value in errors.items() if np.isfinite(value)}
    dropped_notes = [
        f"{views[position].name} is left out: it disagrees with the other views. The camera has moved, is not "
        "synchronised, or is not the one that was calibrated."
        for position in reconstruction.dropped
    ]
    final = SyncedViews(dict(zip(indices, views, strict=True)), quality, [*synced.notes, *notes, *dropped_notes])
    return final, [indices[position] for position in reconstruction.dropped]


def _build_capture(
    inputs: ViewSet,
    synced: SyncedViews,
    options: CaptureOptions,
    people: tuple[Person, ...] = (),
    dropped: Sequence[int] = (),
) -> Capture:
    """Views that could not be synchronised come last, so that the first view is always the reference clock."""
    views = []
    for n in dict.fromkeys([*synced.views, *range(len(inputs.views))]):
        view, data, (start, end) = synced.views.get(n, inputs.views[n]), inputs.data[n], inputs.time_ranges[n]
        used, quality = n in synced.views and n not in dropped, synced.quality.get(n, {})
        source = str(inputs.paths[n]), data.kind, data.sha256
        views.append(View(*source, view.frames, view.times, view.camera, view.offset, used, quality, start, end))
    swaps = sum(len(person.repairs) for person in people)
    precision = next((data.precision for data in inputs.data if data.precision), None)
    method_notes = describe_method(options, tracks=any(data.models for data in inputs.data), fuses=True)
    return Capture(
        views=tuple(views),
        people=people,
        settings={**options.as_settings(), "precision": precision},
        models={name: sha256 for data in inputs.data for name, sha256 in data.models.items()},
        notes=(*method_notes, *inputs.notes, *synced.notes, *([describe_swaps(swaps)] if swaps else [])),
    )
