"""Describes the recordings and their steps for the app's page."""

import functools
import json
import shutil
from pathlib import Path

from kinetrace.analysis.scoring.results import FULL_MARKS
from kinetrace.core.errors import KinetraceError
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.scoring import targets_toml
from kinetrace.report import capture_page, class_page, score_page, session_pages
from kinetrace.report.formatting import format_label, format_number
from kinetrace.report.page_data import Json
from kinetrace.web import uploads
from kinetrace.web.jobs import StepRunner
from kinetrace.web.messages import translate_stage
from kinetrace.web.steps import (
    EXACT_SCORE_FILE,
    NOTES_FILE,
    PEOPLE_FILE,
    TRACKING,
    VIEWS_FILE,
    people_ids,
    plan_steps,
    tracking_folder,
)
from kinetrace.web.store import AppRecording, RecordingStore

_MAIN_FILES = {TRACKING: PEOPLE_FILE, "report": capture_page.NAME, "score": score_page.NAME}
_MAIN_FILES |= {"class": class_page.NAME, "gait": session_pages.GAIT_PAGE, "changes": session_pages.CHANGES_PAGE}
_MAIN_FILES |= {"footage": VIEWS_FILE}
_EXCLUDED_CAMERA = (
    "It could not be matched to the other cameras. Check that it shows the same movement, filmed at the same time "
    "from a camera that stood still."
)


def app_state(store: RecordingStore, runner: StepRunner, max_bytes: int) -> Json:
    """The caller holds `store.changed`."""
    newest_first = sorted(store.recordings.values(), key=lambda recording: -recording.created)
    free_bytes = shutil.disk_usage(store.folder).free - uploads.SPARE_BYTES
    return {
        "recordings": [_recording_state(store, runner, recording) for recording in newest_first],
        "targets": list(targets_toml.BUILT_IN),
        "rubrics": {name: f"{format_label(name)}, out of {marks:g}" for name, marks in FULL_MARKS.items()},
        "limits": {"bytes": max_bytes, "free_bytes": free_bytes, "suffixes": uploads.SUFFIXES},
    }


def _recording_state(store: RecordingStore, runner: StepRunner, recording: AppRecording) -> Json:
    """A finished step has a `url`, a running one `progress`, and a failed one a `failure`. The rest are queued."""
    steps: dict[str, Json] = {}
    for kind, step in plan_steps(store, recording).items():
        if step.done:
            name = _MAIN_FILES.get(kind) or step.files[0].name
            steps[kind] = {"url": f"recordings/{recording.id}/{step.folder.name}/{name}"}
            if kind == "score":
                steps[kind] |= _score_summary(step.folder)
            if (notes := step.folder / NOTES_FILE).exists():
                steps[kind]["notes"] = json.loads(notes.read_bytes())
        elif progress := runner.progress.get(step.folder):
            steps[kind] = {"progress": (translate_stage(progress[0], recording.views), *progress[1:])}
        else:
            steps[kind] = {"failure": recording.failures.get(step.folder.name)}

    tracked, reference = tracking_folder(store, recording), store.recordings.get(recording.settings.reference or "")
    excluded = _excluded_cameras(tracked) if len(recording.active_views) > 1 and tracked.exists() else []
    return {
        **recording.model_dump(include={"id", "created", "name", "views", "settings"}),
        "title": recording.title,
        "steps": steps,
        "unused_views": dict.fromkeys(excluded, _EXCLUDED_CAMERA) | recording.rejected_views,
        "person_known": _is_known(store, recording, recording.people_from, recording.settings.person),
        "reference_person_known": bool(
            reference
            and _is_known(store, reference, recording.reference_people_from, recording.settings.reference_person)
        ),
        "tracked": tracked.name,
        "edit_counts": {name: len(history.edits) for name, history in recording.histories.items()},
    }


def _is_known(store: RecordingStore, recording: AppRecording, people_from: str | None, person: int | None) -> bool:
    tracked = tracking_folder(store, recording)
    return people_from == tracked.name and person in (None, *people_ids(recording, tracked))


@functools.cache  # A step's results never change.
def _score_summary(folder: Path) -> Json:
    score = json.loads((folder / "score.json").read_bytes())
    if (exact := folder / EXACT_SCORE_FILE).exists():
        score |= json.loads(exact.read_bytes())
    keys = (
        "score",
        "full_marks",
        "rubric",
        "covered",
        "seen",
        "matches",
        "reference_person",
        "score_low",
        "score_high",
    )
    text = format_number(score["score"], 1 if score["full_marks"] > 10 else 2)
    return {key: score.get(key) for key in keys} | {
        "text": text,
        "parts": [part["name"] for part in score.get("parts", ())],
    }


@functools.cache
def _excluded_cameras(tracked: Path) -> list[str]:
    """The stored names of the views that fusion left out."""
    try:
        capture = capture_npz.read(tracked / capture_npz.FILENAME)
    except KinetraceError:  # The report's step shows this error.
        return []
    return [Path(view.source).name for view in capture.views if capture.people and not view.used]
