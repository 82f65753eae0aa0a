"""Keeps the user's choice of a person, and their height, when a recording is tracked again and its IDs change."""

import functools
from contextlib import suppress
from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.errors import KinetraceError
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.formats.capture import capture_npz
from kinetrace.media.frame import Reorientation
from kinetrace.web.steps import corrected_folder, people_ids, tracking_folder
from kinetrace.web.store import AppRecording, RecordingStore

_MAX_JOINT_DISTANCE = 0.1  # between two estimates of one person's joint, as a fraction of the person's size
_MIN_SHARED_FRACTION = 0.5  # of the frames of the shorter of two tracks


def follow_people(store: RecordingStore) -> None:
    """Translates the person IDs in every recording's settings to those of the current tracking result.

    IDs that cannot be translated yet, or at all, go on referring to the earlier result, and no step uses them.
    The caller holds `store.changed`.
    """
    for follow in (_follow_own_person, _follow_reference_person):
        for recording in list(store.recordings.values()):
            with suppress(KinetraceError):  # The steps report a damaged result, and a full disk.
                follow(store, recording)


def _follow_own_person(store: RecordingStore, recording: AppRecording) -> None:
    current, settings = tracking_folder(store, recording), recording.settings
    if recording.people_from == current.name or not corrected_folder(recording, current).exists():
        return
    person, heights = settings.person, recording.heights
    if recording.people_from:
        earlier = current.with_name(recording.people_from)
        person = _translate_id(recording, earlier, current, person)
        if person is None and (settings.person is not None or settings.height):
            return
        if settings.person is None and person == _first_id(recording, current):
            person = None
        heights = _translate_heights(recording, earlier, current, heights)
    settings = settings.model_copy(update={"person": person})
    store.update(recording, settings=settings, heights=heights, people_from=current.name, touched=recording.touched)


def _follow_reference_person(store: RecordingStore, recording: AppRecording) -> None:
    if not (reference := store.recordings.get(recording.settings.reference or "")):
        return
    current, person = tracking_folder(store, reference), recording.settings.reference_person
    if recording.reference_people_from == current.name or not corrected_folder(reference, current).exists():
        return
    earlier = current.with_name(recording.reference_people_from or current.name)
    if recording.reference_people_from and people_ids(reference, earlier):
        if (person := _translate_id(reference, earlier, current, person)) is None:
            return
    elif person is None:  # A new comparison starts with the reference's own person, and then stays with them.
        if reference.people_from != current.name:
            return
        person = reference.settings.person
    settings = recording.settings.model_copy(update={"reference_person": person})
    store.update(recording, settings=settings, reference_people_from=current.name, touched=recording.touched)


def select_person(store: RecordingStore, recording: AppRecording, person: int | None) -> AppRecording:
    """Returns the recording with another person selected. Each height stays with the person that it was entered for."""
    current, settings = tracking_folder(store, recording), recording.settings
    if not current.exists():
        return recording
    earlier = current.with_name(recording.people_from or current.name)
    heights = dict(recording.heights)
    previous = _first_id(recording, earlier) if settings.person is None else settings.person
    if settings.height and previous is not None:
        heights[previous] = settings.height
    if earlier != current:
        heights = _translate_heights(recording, earlier, current, heights)
    height = heights.pop(_first_id(recording, current) or 0 if person is None else person, None)
    settings = settings.model_copy(update={"person": person, "height": height})
    return recording.model_copy(update={"settings": settings, "heights": heights, "people_from": current.name})


def _first_id(recording: AppRecording, folder: Path) -> int | None:
    return next(iter(people_ids(recording, folder)), None)


def _translate_id(recording: AppRecording, earlier: Path, current: Path, person: int | None) -> int | None:
    """`person` is None for the first person. Returns None if they are not in the current result."""
    person = _first_id(recording, earlier) if person is None else person
    return None if person is None else _match_corrected(recording, earlier, current).get(person)


def _translate_heights(
    recording: AppRecording, earlier: Path, current: Path, heights: dict[int, float]
) -> dict[int, float]:
    matches = _match_corrected(recording, earlier, current) if heights else {}
    return {matches[id_]: height for id_, height in heights.items() if id_ in matches}


def _match_corrected(recording: AppRecording, earlier: Path, current: Path) -> dict[int, int]:
    """IDs are those after the user's edits. If these were not applied yet, nobody is matched."""
    folders = [
        corrected_folder(recording, one) if recording.history_of(one).edits else one for one in (earlier, current)
    ]
    return _match_results(*folders) if all(folder.exists() for folder in folders) else {}


@functools.cache  # A step's result never changes.
def _match_results(earlier: Path, current: Path) -> dict[int, int]:
    try:
        return match_people(*(capture_npz.read(folder / capture_npz.FILENAME) for folder in (earlier, current)))
    except KinetraceError:
        return {}


def match_people(earlier: CaptureData, current: CaptureData) -> dict[int, int]:
    """Maps IDs in one capture to IDs in another, by the keypoints in the footage that both have.

    A person who has no clear match is left out.
    """
    shared = [
        (old, new)
        for old, old_view in enumerate(earlier.views)
        for new, new_view in enumerate(current.views)
        if old_view.sha256 == new_view.sha256
    ]
    if shared and earlier.views[0].camera is None:  # A motion file numbers its people itself.
        return {person.id: person.id for person in earlier.people}

    def agreeing_frames(first: Person, second: Person) -> int:
        tracks = [
            (_as_stored(first.views[old], earlier.views[old]), _as_stored(second.views[new], current.views[new]))
            for old, new in shared
        ]
        count = sum(_count_agreeing_frames(*pair) for pair in tracks)
        shortest = sum(min(len(track.frames) for track in pair) for pair in tracks)
        return count if count > _MIN_SHARED_FRACTION * shortest else 0

    matches = {}
    for person in earlier.people:
        counts = {other.id: count for other in current.people if (count := agreeing_frames(person, other))}
        if counts:
            matches[person.id] = max(counts, key=counts.__getitem__)
    return matches


def _as_stored(track: Keypoints, view: View) -> Keypoints:
    """The keypoints in the source's own images, before any rotation or flip."""
    assert view.camera is not None
    return Reorientation(view.rotation, view.mirrored).inverse.apply_to_keypoints(track, view.camera.size)


def _count_agreeing_frames(first: Keypoints, second: Keypoints) -> int:
    """The number of frames in which most of the joints that both tracks have seen are in the same place."""
    _, *rows = np.intersect1d(first.frames, second.frames, assume_unique=True, return_indices=True)
    if not len(rows[0]):
        return 0
    joints = [joint for joint in first.skeleton.joints if joint in second.skeleton.joints]
    first, second = first.take(rows[0]), second.take(rows[1])
    columns, other_columns = first.skeleton.indices(joints), second.skeleton.indices(joints)
    seen = np.minimum(first.confidence[:, columns], second.confidence[:, other_columns]) >= CONFIDENCE_THRESHOLD
    distances = np.linalg.norm(first.points[:, columns] - second.points[:, other_columns], axis=-1)
    close = seen & (distances < _MAX_JOINT_DISTANCE * first.extents[:, None])
    return int((2 * close.sum(axis=1) > seen.sum(axis=1)).sum())
