"""Fits a capture's bodies again to edited keypoints, with the capture's own cameras and options."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import cast

from kinetrace.body.people import TALLEST_CHANGED, add_uncertainty, assemble_person, describe_swaps
from kinetrace.core.camera import Camera
from kinetrace.core.capture import CaptureData, Edit, FitContext, Person, Recording
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.options import DIRECT_LIFTER, PathLike, Progress, Quality, lifter_name, no_progress
from kinetrace.core.version import VERSION
from kinetrace.lift.lifter import Lifter
from kinetrace.media.frame import Reorientation
from kinetrace.media.source import FrameSource, reopen_source
from kinetrace.pipeline import networks, single_view
from kinetrace.pipeline.adjustments import carry_adjustments, carry_parts
from kinetrace.pipeline.corrections.table import apply_table
from kinetrace.pipeline.corrections.tracks import EDITED_PREFIX, EditedTracks, describe_edits
from kinetrace.pipeline.inputs import ViewData
from kinetrace.pipeline.modalities.depth import find_depth_of
from kinetrace.pipeline.options import CaptureOptions

_EARLIER_RELEASE_NOTE = (
    "This capture is from an earlier release and was fitted again by this one, so unedited frames have changed too."
)
# How the notes begin that release 0.1 made in the fit. A new fit replaces them.
_EARLIER_FIT_NOTES = ("Metres assume", "Left and right were", "Person 1 falls", "Person 1's size", "No feet are seen")


def apply_edits(
    capture: CaptureData,
    edits: Iterable[Edit | PathLike],
    lifter: PathLike | OwnLifter | None = None,
    progress: Progress = no_progress,
) -> CaptureData:
    """Applies edits, and edited tables, in order. If they change nothing, the capture itself is returned."""
    tracks = EditedTracks(capture)
    for edit in edits:
        tracks.apply(edit) if isinstance(edit, Edit) else apply_table(tracks, Path(edit))
    return refit(capture, tracks, lifter, progress) if tracks.edits else capture


def refit(
    capture: CaptureData,
    tracks: EditedTracks,
    lifter: PathLike | OwnLifter | None = None,
    progress: Progress = no_progress,
) -> CaptureData:
    """Repeats every step after tracking, except the automatic correction of swaps and outliers, which is done."""
    require_editable(capture)
    if not tracks.ids:
        raise InputError("These edits leave nobody in the capture.")
    # The height was given for the first person.
    height = capture.settings.get("height") if tracks.ids[0] == capture.people[0].id else None
    named = lifter_name(Path(str(capture.settings.get("lifter"))))
    options = CaptureOptions.from_keywords(height=height, lifter=lifter or named, depth=find_depth_of(capture))
    if named == DIRECT_LIFTER == lifter_name(options.lifter):
        options = replace(options, quality=cast(Quality, capture.settings.get("quality")))
        images = reopen_source(capture, capture.views[0], "an edit of this capture")
        result = _refit_single_view(capture, tracks, options, progress, images)
    elif len(capture.views) == 1:
        _load_same_lifter(capture, options)
        result = _refit_single_view(capture, tracks, options, progress)
    else:
        result = _refit_views(capture, tracks, _load_same_lifter(capture, options), progress)
    people = tuple(
        replace(person, repairs=tuple(sorted(tracks.repairs[person.id], key=lambda repair: repair.first_frame)))
        for person in result.people
    )
    edits = (*capture.edits, *tracks.edits)
    notes = [note for note in result.notes if note != describe_edits(capture.edits)]
    notes = [describe_edits(edits), *notes] if edits else notes
    if capture.settings.get("version", VERSION) != VERSION and _EARLIER_RELEASE_NOTE not in notes:
        notes.append(_EARLIER_RELEASE_NOTE)
    settings = capture.settings | {"height": height} if "height" in capture.settings else capture.settings
    return replace(result, people=people, settings=settings, edits=edits, notes=tuple(notes))


def require_editable(capture: CaptureData) -> None:
    """Raises InputError if the capture depends on something that it does not hold."""
    name = Path(capture.views[0].source).name
    if any(person.sensors for person in capture.people) or capture.settings.get("fusion", "auto") != "auto":
        raise InputError(
            f"{name}: a capture made with IMUs or heatmap fusion cannot be edited, as it does not hold their data. "
            "Make it without `imu` and `fusion`, edit that, and give a copy of its keypoints as the input."
        )
    if any(repair.kind == TALLEST_CHANGED for person in capture.people for repair in person.repairs):
        raise InputError(
            f"{name}: its one track changes from person to person, so it cannot be edited. Make the capture with "
            "`people=all`, and edit that."
        )


def _load_same_lifter(capture: CaptureData, options: CaptureOptions) -> Lifter:
    """A capture stores only its lifter's name and hash, and another lifter would change every frame."""
    name, lifter = capture.settings.get("lifter"), networks.load_lifter(options.lifter)
    if name and (options.lifter is None or lifter.network.sha256 not in capture.models.values()):
        raise InputError(f"This capture was made with the lifter {name}. Give that same file as `lifter`.")
    if options.lifter and not name:
        raise InputError("This capture was made with the default lifter. Leave out `lifter`.")
    return lifter


def _refit_single_view(
    capture: CaptureData,
    tracks: EditedTracks,
    options: CaptureOptions,
    progress: Progress,
    images: FrameSource | None = None,
) -> CaptureData:
    """Everyone is fitted again, because they share the ground plane and the focal length."""
    (view,), ids = capture.views, tracks.ids
    context = view.fit_context or _infer_context(capture)
    keypoints = tuple(tracks.people[id_][0] for id_ in ids)
    recording = replace(context.recording, keypoints=keypoints, ids=tuple(ids), cleaned=True)
    data = ViewData(recording, view.kind, view.sha256, context.camera, context.focal_length_known)
    data = replace(data, reorientation=Reorientation(view.rotation, view.mirrored), images=images)
    result = single_view.capture_view(Path(view.source), options, progress, data)

    swaps = sum(not repair.kind.startswith(EDITED_PREFIX) for id_ in ids for repair in tracks.repairs[id_])
    fit_notes = (*result.notes, *([describe_swaps(swaps)] if swaps else []))
    notes = [note for note in capture.notes if note not in context.notes]
    fitted, context = result.views[0], replace(context, notes=fit_notes)
    return replace(
        capture,
        views=(replace(view, camera=fitted.camera, camera_path=fitted.camera_path, fit_context=context),),
        people=tuple(
            _adjust_as_before(capture, carry_parts(capture, person, result.views)) for person in result.people
        ),
        models=capture.models | result.models,
        notes=tuple(dict.fromkeys([*notes, *fit_notes])),
    )


def _infer_context(capture: CaptureData) -> FitContext:
    """For a capture from an earlier release, whose focal length is kept as it was estimated."""
    (view,) = capture.views
    assert view.camera is not None
    camera = Camera.assume(view.camera.size, view.camera.matrix[0, 0]) if view.camera.assumed else view.camera
    moved = any(person.motion.origin == "pelvis" for person in capture.people)
    moves_at = float(view.times[0]) if moved else None
    recording = Recording(view.frames, view.times, size=camera.size, camera_moves_at=moves_at, cuts=view.cuts)
    notes = tuple(note for note in capture.notes if note.startswith(_EARLIER_FIT_NOTES))
    return FitContext(recording, camera, True, notes)


def _refit_views(capture: CaptureData, tracks: EditedTracks, lifter: Lifter, progress: Progress) -> CaptureData:
    """The cameras and their clocks are kept, so only the people who were edited are triangulated again."""
    from kinetrace.rig.refit import refit_person  # numba is slow to import

    people, frame_count = {person.id: person for person in capture.people}, len(capture.views[0].frames)
    for count, id_ in enumerate(changed := sorted(tracks.changed.intersection(tracks.ids))):
        progress("Fitting bodies", count, len(changed))
        if (motion := refit_person(capture.views, tracks.people[id_], lifter)) is None:
            raise InputError(f"These edits leave person {id_} in no two cameras at once. Remove them from all or none.")
        person = assemble_person(id_, tuple(tracks.people[id_]), motion, frame_count)
        person = carry_parts(capture, add_uncertainty(person, capture.views), capture.views)
        people[id_] = _adjust_as_before(capture, person)
    return replace(capture, people=tuple(people[id_] for id_ in tracks.ids))


def _adjust_as_before(capture: CaptureData, person: Person) -> Person:
    """Everyone is filtered alike, but a standing trial belongs to one ID."""
    if (original := next((other for other in capture.people if other.id == person.id), None)) is None:
        first = capture.people[0]
        original = replace(first, angles=first.angles and replace(first.angles, standing=None))
    return carry_adjustments(original, person)
