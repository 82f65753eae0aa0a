"""The user's corrections of a recording: making, undoing and redoing them, and the data that the editor shows.

An edit is checked against the keypoints and stored at once. The bodies are fitted again by a step, in the background.
"""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from kinetrace.core.capture import CaptureData, Edit
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import SWAP_GROUPS
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline.corrections.tracks import EditedTracks
from kinetrace.report.page_data import Json, pack_array, track_data
from kinetrace.web.steps import people_ids, tracking_folder
from kinetrace.web.store import AppRecording, EditHistory, RecordingStore

HistoryStep = Literal["undo", "redo"]
_LEGS, _ARMS, *_ = (parts + followers for parts, followers in SWAP_GROUPS)


@functools.lru_cache(maxsize=1)  # A tracking result never changes.
def read_tracked(folder: Path) -> CaptureData:
    if not folder.exists():
        raise InputError("This recording has not been tracked yet, so it cannot be corrected.")
    return capture_npz.read(folder / capture_npz.FILENAME)


def change_history(store: RecordingStore, recording: AppRecording, change: Edit | HistoryStep) -> None:
    """Adds an edit, or undoes or redoes one. Raises InputError if it does not fit. The caller holds `store.changed`."""
    tracked = tracking_folder(store, recording)
    history = recording.history_of(tracked)
    edits, undone = list(history.edits), list(history.undone)
    if isinstance(change, Edit):
        edits, undone = [*edits, change], []
    elif change == "undo" and edits:
        undone.append(edits.pop())
    elif change == "redo" and undone:
        edits.append(undone.pop())
    else:
        return
    tracks = EditedTracks(read_tracked(tracked), edits)
    if not (ids := tracks.ids):
        raise InputError("That would leave nobody in the recording.")
    edit, previous_ids = undone[-1] if change == "undo" else tracks.edits[-1], people_ids(recording, tracked)

    def follow(selected: int | None) -> int | None:
        """A selection stays with its person when their ID is joined to another, or their split is undone."""
        person = previous_ids[0] if selected is None else selected
        if person not in ids and person in (edit.person, edit.other):
            person = next((id_ for id_ in (edit.person, edit.other) if id_ in ids), person)
        return None if selected is None and person == ids[0] else person

    for pupil in list(store.recordings.values()):
        if pupil.settings.reference == recording.id and pupil.reference_people_from == tracked.name:
            settings = pupil.settings.model_copy(update={"reference_person": follow(pupil.settings.reference_person)})
            store.update(pupil, settings=settings, touched=pupil.touched)
    settings, heights = recording.settings, dict(recording.heights)
    if recording.people_from == tracked.name:
        person = follow(settings.person)
        height = settings.height or heights.pop(person or ids[0], None)
        settings = settings.model_copy(update={"person": person, "height": height})
    histories = recording.histories | {tracked.name: EditHistory(edits=tracks.edits, undone=undone, ids=ids)}
    store.update(recording, histories=histories, settings=settings, heights=heights, downloads=[])


def describe_keypoints(recording: AppRecording, tracked: Path) -> Json:
    """Everyone's corrected keypoints in each view, and the edits, for `scripts/editor.js`."""
    tracks = EditedTracks(read_tracked(tracked), recording.history_of(tracked).edits)
    views = [
        [_describe_track(id_, track) for id_ in tracks.ids if len((track := tracks.people[id_][index]).frames)]
        for index in range(len(tracks.views))
    ]
    edits = [vars(replace(edit, points=())) for edit in tracks.edits]
    return {"tracks": views, "ids": tracks.ids, "edits": edits, "undone": len(recording.history_of(tracked).undone)}


def _describe_track(id_: int, track: Keypoints) -> Json:
    data, joints = track_data(id_, track), track.skeleton.joints
    columns = track.skeleton.indices(data["joints"])  # type: ignore[arg-type]
    edited = track.edited_or_blank[:, columns]
    limbs = {
        name: [joint for joint in joints if joint.partition("_")[2] in parts]
        for name, parts in (("legs", _LEGS), ("arms", _ARMS))
    }
    return data | {"edited": pack_array(edited.astype(np.uint8), 1), "limbs": limbs}
