"""The processing steps that a recording needs: tracking, corrections, the report, the score and any downloads.

Each step writes a folder whose name is a hash of all its inputs. So the disk shows which steps are done, a change
reruns only the steps that depend on it, and selecting another person or height does not track the video again.
"""

import hashlib
import json
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from kinetrace.analysis.kinematics.zeroing import standing_angles
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.writers import WRITERS
from kinetrace.pipeline import multi_view, single_view
from kinetrace.pipeline.adjustments import filter_capture, select_person, zero_capture
from kinetrace.pipeline.corrections.refit import apply_edits
from kinetrace.pipeline.corrections.tracks import ID_EDITS, require_keypoints
from kinetrace.pipeline.edit import scale_to_height
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.parts.adding import add_parts
from kinetrace.pipeline.score import score
from kinetrace.pipeline.sessions import ChangeReport, GaitReport, SessionTrial, report_changes, report_gait
from kinetrace.report import capture_page, score_page
from kinetrace.report.colours import person_colour
from kinetrace.report.footage import prepare_footage
from kinetrace.report.thumbnails import capture_thumbnails
from kinetrace.web.class_table import write_class_table
from kinetrace.web.messages import restore_file_names, translate_message, translate_page
from kinetrace.web.store import AppRecording, RecordingStore

TRACKING = "tracking"
PARTS = "parts"
CORRECTED = "corrected"
PEOPLE_FILE = "people.json"
VIEWS_FILE = "views.json"
NOTES_FILE = ".notes.json"
EXACT_SCORE_FILE = ".score.json"  # The numbers in score.json are rounded, and the list must not round them again.
_OPTIONAL_PAGES = ("score", "class", "gait", "changes")
DOWNLOADS = (*WRITERS, *_OPTIONAL_PAGES, "capture")


@dataclass(frozen=True)
class AppStep:
    """One unit of work.

    Attributes:
        run: writes the results into a scratch folder, which is then renamed to `folder`.
        dependencies: the folders of other steps, which must exist first.
    """

    folder: Path
    run: Callable[[Path, Progress], None]
    dependencies: tuple[Path, ...] = ()

    @property
    def done(self) -> bool:
        return self.folder.exists()

    @property
    def files(self) -> list[Path]:
        return [path for path in sorted(self.folder.glob("[!.]*")) if path.is_file() and not path.is_symlink()]


def plan_steps(store: RecordingStore, recording: AppRecording) -> dict[str, AppStep]:
    """The steps by kind: "tracking", any for corrections, "report", any optional pages, and any "download-FORMAT"."""
    settings, root, tracking = recording.settings, store.folder_of(recording), _tracking_step(store, recording)
    subject, *_ = session = _session(store, recording)
    tracked = subject.dependencies
    steps = {
        TRACKING: tracking,
        **_parts_steps(recording, tracking.folder),
        **_correction_steps(recording, tracking.folder),
        "report": AppStep(_step_folder(root, "report", subject.key), subject.write_report, tracked),
    }
    if settings.reference:
        steps["score"] = _score_step(store, recording)
    pupils = [other for other in store.recordings.values() if other.settings.reference == recording.id]
    if len(pupils) > 1:
        steps["class"] = _class_step(store, recording, pupils)
    if session[1:]:
        steps["gait"] = _session_step(root, "gait", report_gait, session)
    if earlier := store.recordings.get(settings.before or ""):
        before = [replace(person, cutoff=settings.cutoff) for person in _session(store, earlier)]
        steps["changes"] = _session_step(root, "changes", report_changes, before, session)
    for name in recording.downloads:
        kind = f"download-{name}"
        if page := steps.get(name):
            steps[kind] = AppStep(
                _step_folder(root, kind, page.folder.name), partial(_zip, page.folder), (page.folder,)
            )
        elif name not in _OPTIONAL_PAGES:
            folder = _step_folder(root, kind, subject.key, *(settings.angles if name == "overlay" else ()))
            steps[kind] = AppStep(folder, partial(subject.write_export, name), tracked)
    return steps


def _parts_steps(recording: AppRecording, tracked: Path) -> dict[str, AppStep]:
    """The hands and the face are a step of their own, so that asking for them keeps the IDs and the corrections."""
    settings, folder = recording.settings, _parts_folder(recording, tracked)

    def write(output: Path, progress: Progress) -> None:
        capture = add_parts(capture_npz.read(tracked / capture_npz.FILENAME), settings.hands, settings.face, progress)
        capture_npz.write(capture, output / capture_npz.FILENAME)

    return {} if folder == tracked else {PARTS: AppStep(folder, write, (tracked,))}


def _parts_folder(recording: AppRecording, tracked: Path) -> Path:
    """The folder with the capture before any edits, which is the tracking step's own without hands and face."""
    wanted = recording.settings.hands, recording.settings.face
    return _step_folder(tracked.parent, PARTS, tracked.name, wanted) if any(wanted) else tracked


def _correction_steps(recording: AppRecording, tracked: Path) -> dict[str, AppStep]:
    """The editor's videos, the capture after the edits, and new thumbnails if the edits change who has which ID."""
    history, corrected, steps = recording.history_of(tracked), corrected_folder(recording, tracked), {}
    unedited = _parts_folder(recording, tracked)

    def read(folder: Path) -> CaptureData:
        return capture_npz.read(folder / capture_npz.FILENAME)

    def write_footage(folder: Path, progress: Progress) -> None:
        require_keypoints(capture := read(tracked))
        views = [
            prepare_footage(capture, index, (), folder / f"view{index + 1}", progress, (), (), tracked)
            for index in range(len(capture.views))
        ]
        names = [view and view.data | {"name": restore_file_names(view.name, recording.views)} for view in views]
        (folder / VIEWS_FILE).write_text(json.dumps(names))

    def write_capture(folder: Path, progress: Progress) -> None:
        capture_npz.write(apply_edits(read(unedited), history.edits, progress=progress), folder / capture_npz.FILENAME)

    if recording.editor_opened:
        steps["footage"] = AppStep(_step_folder(tracked.parent, "footage", tracked.name), write_footage, (tracked,))
    if history.edits:
        steps[CORRECTED] = AppStep(corrected, write_capture, (unedited,))
        id_edits = [edit for edit in history.edits if edit.kind in ID_EDITS]
        if id_edits or tuple(history.ids) != read_people(tracked):
            folder = _step_folder(tracked.parent, "people", tracked.name, id_edits, history.ids)
            steps["people"] = AppStep(folder, lambda *where: _write_people(read(corrected), *where), (corrected,))
    return steps


def _score_step(store: RecordingStore, recording: AppRecording) -> AppStep:
    settings, subject = recording.settings, _session(store, recording)[0]
    other = store.recordings.get(settings.reference or "")
    reference = _reference_person(store, recording, other) if other else str(settings.reference)
    key, needed = (reference, ()) if isinstance(reference, str) else (reference.key, reference.dependencies)
    criteria = (settings.rubric, settings.mirror, *([settings.parts] if settings.parts else []))
    folder = _step_folder(store.folder_of(recording), "score", subject.key, key, *criteria)
    return AppStep(folder, partial(subject.write_score, reference), (*subject.dependencies, *needed))


def _class_step(store: RecordingStore, reference: AppRecording, pupils: list[AppRecording]) -> AppStep:
    """The table of the scores that exist so far. It is written again as each further one arrives."""
    steps = [(pupil.title, _score_step(store, pupil)) for pupil in pupils]
    scored = [(title, step.folder if step.done else None) for title, step in steps]
    folder = _step_folder(store.folder_of(reference), "class", reference.title, [(t, f and f.name) for t, f in scored])
    first_score = [path for _, path in scored if path][:1] or [steps[0][1].folder]
    return AppStep(folder, partial(write_class_table, reference.title, scored), tuple(first_score))


def _session(store: RecordingStore, recording: AppRecording) -> list["_SelectedPerson"]:
    """The selected person of a recording and of those pooled with it. All are filtered and zeroed as it is."""

    def select(trial: AppRecording, height: float | None) -> _SelectedPerson:
        return _SelectedPerson(trial, tracking_folder(store, trial), trial.settings.person, height, trial.people_from)

    settings = recording.settings
    standing = select(other, None) if (other := store.recordings.get(settings.standing or "")) else None
    trials = [recording, *(store.recordings[id_] for id_ in settings.pooled if id_ in store.recordings)]
    people = (select(trial, settings.height or trial.settings.height) for trial in trials)
    return [replace(person, cutoff=settings.cutoff, standing=standing) for person in people]


def _session_step(
    root: Path, kind: str, analyse: Callable[..., GaitReport | ChangeReport], *sessions: list["_SelectedPerson"]
) -> AppStep:
    """`analyse` takes the trials of each session."""
    people = [person for session in sessions for person in session]

    def write(folder: Path, progress: Progress) -> None:
        progress("Writing the report", 0, None)
        report = analyse(*([person.read_trial() for person in session] for session in sessions))
        files, _ = report.export(folder, progress)
        for page in (path for path in files if path.suffix == ".html"):
            translate_page(page, [upload for person in people for upload in person.recording.views])

    key = [[(person.key, person.recording.title) for person in session] for session in sessions]
    return AppStep(_step_folder(root, kind, key), write, tuple(path for each in people for path in each.dependencies))


def tracking_folder(store: RecordingStore, recording: AppRecording) -> Path:
    key = [view.stored for view in recording.active_views], *recording.settings.tracking_key
    return _step_folder(store.folder_of(recording), TRACKING, key)


def corrected_folder(recording: AppRecording, tracked: Path) -> Path:
    """The folder with the capture after the user's edits, which is that of the step before if there are none."""
    edits, unedited = recording.history_of(tracked).edits, _parts_folder(recording, tracked)
    return _step_folder(tracked.parent, CORRECTED, unedited.name, edits) if edits else unedited


def people_ids(recording: AppRecording, tracked: Path) -> tuple[int, ...]:
    """The IDs in a tracking result after the user's edits, or none if it does not exist."""
    history = recording.history_of(tracked)
    return tuple(history.ids) if history.edits and tracked.exists() else read_people(tracked)


def read_selected(store: RecordingStore, recording: AppRecording) -> Person:
    """The selected person, as the report shows them."""
    return _session(store, recording)[0].read_trial().person


def read_people(tracked: Path) -> tuple[int, ...]:
    """The IDs of the people in a tracking step's folder, or none if it does not exist."""
    return _read_ids(tracked / PEOPLE_FILE) if (tracked / PEOPLE_FILE).exists() else ()


@cache
def _read_ids(path: Path) -> tuple[int, ...]:
    return tuple(person["id"] for person in json.loads(path.read_bytes()))


def _reference_person(store: RecordingStore, recording: AppRecording, reference: AppRecording) -> "_SelectedPerson":
    """The person whom `recording` is compared with, who need not be the one selected in the reference itself."""
    tracked, person, height = tracking_folder(store, reference), recording.settings.reference_person, None
    if reference.people_from == tracked.name and (ids := people_ids(reference, tracked)):
        compared, selected = (ids[0] if id_ is None else id_ for id_ in (person, reference.settings.person))
        height = reference.settings.height if compared == selected else reference.heights.get(compared)
    return _SelectedPerson(reference, tracked, person, height, recording.reference_people_from, "Compare with")


def _step_folder(root: Path, kind: str, *key: object) -> Path:
    return root / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"


def _tracking_step(store: RecordingStore, recording: AppRecording) -> AppStep:
    paths, settings = [store.upload_path(recording, view) for view in recording.active_views], recording.settings

    def track(folder: Path, progress: Progress) -> None:
        options = CaptureOptions(settings.quality, fps=settings.fps, rotate=settings.rotate, mirrored=settings.mirrored)
        if len(paths) > 1:
            capture = multi_view.fuse_views(paths, options, progress)
        else:
            capture = single_view.capture_view(paths[0], options, progress, video_cache=folder)
        capture_npz.write(capture, folder / capture_npz.FILENAME)
        _write_people(capture, folder, progress)

    return AppStep(tracking_folder(store, recording), track)


def _write_people(capture: CaptureData, folder: Path, progress: Progress) -> None:
    progress("Making thumbnails", 0, None)
    thumbnails, ids = capture_thumbnails(capture), [person.id for person in capture.people]
    people = [{"id": id_, "colour": person_colour(id_), "portrait": thumbnails.get(id_)} for id_ in ids]
    (folder / PEOPLE_FILE).write_text(json.dumps(people))


@dataclass(frozen=True)
class _SelectedPerson:
    """A person of a recording, and the steps that follow tracking.

    Attributes:
        people_from: the name of the tracking folder in which the person was selected.
        control: the label of the control that selects them.
        standing: the person in the standing trial.
    """

    recording: AppRecording
    tracking_folder: Path
    person: int | None
    height: float | None
    people_from: str | None
    control: str = "Person"
    cutoff: float | None = None
    standing: "_SelectedPerson | None" = None

    @property
    def capture_folder(self) -> Path:
        return corrected_folder(self.recording, self.tracking_folder)

    @property
    def dependencies(self) -> tuple[Path, ...]:
        return self.capture_folder, *(self.standing.dependencies if self.standing else ())

    @property
    def is_known(self) -> bool:
        return self.people_from == self.tracking_folder.name

    @property
    def key(self) -> tuple:
        selection = (self.person, self.height) if self.is_known else ()
        adjustments = (self.cutoff, self.standing and self.standing.key) if self.cutoff or self.standing else ()
        return self.capture_folder.name, *selection, *adjustments

    def read(self) -> tuple[CaptureData, int | None]:
        """Returns the capture, scaled to the person's height, and the person's ID, or None if nobody was detected."""
        capture = capture_npz.read(self.capture_folder / capture_npz.FILENAME)
        selected = next((person for person in capture.people if self.person in (None, person.id)), None)
        if capture.people and not (selected and self.is_known):
            cause = "corrected" if self.is_known else "tracked again"
            raise InputError(
                f"The selected person was not found when {self.recording.views[0].stored} was {cause}. "
                f"Select a thumbnail under “{self.control}”."
            )
        if selected and self.height:
            capture = scale_to_height(capture, selected, self.height)
        if selected and self.standing:
            trial = self.standing.read_trial()
            capture = zero_capture(capture, selected.id, standing_angles(trial.person, trial.name), trial.name)
        return filter_capture(capture, self.cutoff) if self.cutoff else capture, selected.id if selected else None

    def read_trial(self) -> SessionTrial:
        capture, person_id = self.read()
        return SessionTrial(self.recording.title, select_person(capture, person_id), capture.notes)

    def write_report(self, folder: Path, progress: Progress) -> None:
        (capture, person_id), uploads = self.read(), self.recording.views
        progress("Writing the report", 0, None)
        people = tuple(person for person in capture.people if person.id == person_id)
        capture_page.write(replace(capture, people=people), folder, progress, self.tracking_folder)
        translate_page(folder / capture_page.NAME, uploads)

    def write_score(self, reference: "_SelectedPerson | str", folder: Path, progress: Progress) -> None:
        (attempt, person_id), settings = self.read(), self.recording.settings
        reference_input, reference_id = (reference, None) if isinstance(reference, str) else reference.read()
        uploads = self.recording.views + ([] if isinstance(reference, str) else reference.recording.views)
        result = score(
            attempt,
            reference_input,
            rubric=settings.rubric,
            parts=settings.parts,
            mirror=settings.mirror,
            person=person_id,
            reference_person=reference_id,
            progress=progress,
        )
        notes = tuple(translate_message(note, uploads) for note in result.notes)
        result = replace(result, attempt=self._for_display(result.attempt), notes=notes)
        if isinstance(reference, _SelectedPerson) and isinstance(result.reference, Performer):
            result = replace(result, reference=reference._for_display(result.reference))
        result.export(folder, progress)
        translate_page(folder / score_page.NAME, uploads)
        exact = {name: float(getattr(result, name)) for name in ("score", "covered", "seen")}
        (folder / EXACT_SCORE_FILE).write_text(json.dumps(exact))

    def _for_display(self, performer: Performer) -> Performer:
        name = restore_file_names(performer.name, self.recording.views)
        return replace(performer, name=name, video_cache=self.tracking_folder)

    def write_export(self, name: str, folder: Path, progress: Progress) -> None:
        """Exports one format as a single file, which is a zip archive if the format has several."""
        capture, person_id = self.read()
        progress("Exporting", 0, None)
        if name == "overlay":
            capture = replace(capture, settings=capture.settings | {"angles": ",".join(self.recording.settings.angles)})
        unpacked, formats = folder / "unpacked", [] if name == "capture" else exports.parse_formats(name)
        person_id = None if name == "scene" else person_id
        paths, notes = exports.write(capture, unpacked, formats, progress, person_id, with_capture=not formats)
        if not paths:
            raise InputError(" ".join(notes) or "This recording has no data for that format.")
        if len(paths) > 1 or paths[0].is_dir():
            _zip(unpacked, folder, progress)
        else:
            paths[0].rename(folder / paths[0].name)
        shutil.rmtree(unpacked)
        (folder / NOTES_FILE).write_text(json.dumps([translate_message(note, self.recording.views) for note in notes]))


def _zip(source: Path, folder: Path, progress: Progress) -> None:
    files = sorted(path for path in source.rglob("[!.]*") if path.is_file())
    with zipfile.ZipFile(folder / "files.zip", "w") as archive:
        for count, path in enumerate(files):
            progress("Compressing", count, len(files))
            is_video = path.suffix in (".mp4", ".webm")
            archive.write(path, path.relative_to(source), zipfile.ZIP_STORED if is_video else zipfile.ZIP_DEFLATED)
