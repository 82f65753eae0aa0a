"""The processing steps that a recording needs: tracking, the report, the score and any downloads.

Each step writes a folder whose name is a hash of all its inputs. So the disk shows which steps are done, a change
reruns only the steps that depend on it, and selecting another person or height does not track the video again.
"""

import hashlib
import html
import json
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kinetrace.analysis.scoring.performers import Performer
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.writers import WRITERS
from kinetrace.pipeline import multi_view, single_view
from kinetrace.pipeline.edit import scale_to_height
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.score import score
from kinetrace.report import capture_page, score_page
from kinetrace.report.colours import person_colour
from kinetrace.report.thumbnails import capture_thumbnails
from kinetrace.web.messages import restore_file_names, translate_message
from kinetrace.web.store import AppRecording, RecordingStore, Upload

TRACKING = "tracking"
PEOPLE_FILE = "people.json"
NOTES_FILE = ".notes.json"
DOWNLOADS = (*WRITERS, "score", "capture")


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


def plan_steps(store: RecordingStore, recording: AppRecording) -> dict[str, AppStep]:
    """The steps by kind: "tracking", "report", "score" if there is a reference, and any "download-FORMAT"."""
    settings, root, tracking = recording.settings, store.folder_of(recording), _tracking_step(store, recording)
    subject, tracked = _SelectedPerson(recording, tracking.folder), (tracking.folder,)
    steps = {
        TRACKING: tracking,
        "report": AppStep(_step_folder(root, "report", subject.key), subject.write_report, tracked),
    }
    if settings.reference:
        other = store.recordings.get(settings.reference)
        reference = _SelectedPerson(other, _tracking_step(store, other).folder) if other else settings.reference
        key, needed = (reference, ()) if isinstance(reference, str) else (reference.key, (reference.tracking_folder,))
        folder = _step_folder(root, "score", subject.key, key, settings.rubric, settings.mirror)
        steps["score"] = AppStep(folder, partial(subject.write_score, reference), (*tracked, *needed))
    for name in recording.downloads:
        kind = f"download-{name}"
        if page := steps.get(name):
            steps[kind] = AppStep(
                _step_folder(root, kind, page.folder.name), partial(_zip, page.folder), (page.folder,)
            )
        elif name != "score":
            steps[kind] = AppStep(_step_folder(root, kind, subject.key), partial(subject.write_export, name), tracked)
    return steps


def _step_folder(root: Path, kind: str, *key: object) -> Path:
    return root / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"


def _tracking_step(store: RecordingStore, recording: AppRecording) -> AppStep:
    paths, settings = [store.upload_path(recording, view) for view in recording.views], recording.settings

    def track(folder: Path, progress: Progress) -> None:
        options = CaptureOptions(settings.quality, fps=settings.fps)
        if len(paths) > 1:
            capture = multi_view.fuse_views(paths, options, progress)
        else:
            capture = single_view.capture_view(paths[0], options, progress)
        capture_npz.write(capture, folder / capture_npz.FILENAME)
        progress("Making thumbnails", 0, None)
        thumbnails, ids = capture_thumbnails(capture), [person.id for person in capture.people]
        people = [{"id": id_, "colour": person_colour(id_), "portrait": thumbnails.get(id_)} for id_ in ids]
        (folder / PEOPLE_FILE).write_text(json.dumps(people))

    key = [path.name for path in paths], settings.quality, settings.fps
    return AppStep(_step_folder(store.folder_of(recording), TRACKING, key), track)


@dataclass(frozen=True)
class _SelectedPerson:
    """The selected person of a recording, and the steps that follow tracking."""

    recording: AppRecording
    tracking_folder: Path

    @property
    def key(self) -> tuple:
        return self.tracking_folder.name, self.recording.settings.person, self.recording.settings.height

    def read(self) -> tuple[CaptureData, int | None]:
        """Returns the capture, scaled to the person's height, and the person's ID, or None if nobody was detected."""
        capture, settings = capture_npz.read(self.tracking_folder / capture_npz.FILENAME), self.recording.settings
        selected = next((person for person in capture.people if settings.person in (None, person.id)), None)
        if selected is None and capture.people:
            raise InputError(f"There is no person {settings.person} in this recording. Select one of the thumbnails.")
        if selected and settings.height:
            capture = scale_to_height(capture, selected, settings.height)
        return capture, selected.id if selected else None

    def write_report(self, folder: Path, progress: Progress) -> None:
        (capture, person_id), uploads = self.read(), self.recording.views
        progress("Writing the report", 0, None)
        people = tuple(person for person in capture.people if person.id == person_id)
        notes = tuple(translate_message(note, uploads) for note in capture.notes)
        capture_page.write(replace(capture, people=people, notes=notes), folder, progress, self.tracking_folder)
        _restore_page_names(folder / capture_page.NAME, uploads)

    def write_score(self, reference: "_SelectedPerson | str", folder: Path, progress: Progress) -> None:
        (attempt, person_id), settings = self.read(), self.recording.settings
        reference_input, reference_id = (reference, None) if isinstance(reference, str) else reference.read()
        uploads = self.recording.views + ([] if isinstance(reference, str) else reference.recording.views)
        result = score(
            attempt,
            reference_input,
            rubric=settings.rubric,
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
        _restore_page_names(folder / score_page.NAME, uploads)

    def _for_display(self, performer: Performer) -> Performer:
        name = restore_file_names(performer.name, self.recording.views)
        return replace(performer, name=name, video_cache=self.tracking_folder)

    def write_export(self, name: str, folder: Path, progress: Progress) -> None:
        """Exports one format as a single file, which is a zip archive if the format has several."""
        capture, person_id = self.read()
        progress("Exporting", 0, None)
        unpacked, formats = folder / "unpacked", [] if name == "capture" else exports.parse_formats(name)
        paths, notes = exports.write(capture, unpacked, formats, progress, person_id, with_capture=not formats)
        if not paths:
            raise InputError(" ".join(notes) or "This recording has no data for that format.")
        if len(paths) > 1 or paths[0].is_dir():
            _zip(unpacked, folder, progress)
        else:
            paths[0].rename(folder / paths[0].name)
        shutil.rmtree(unpacked)
        (folder / NOTES_FILE).write_text(json.dumps([translate_message(note, self.recording.views) for note in notes]))


def _restore_page_names(page: Path, uploads: list[Upload]) -> None:
    page.write_bytes(restore_file_names(page.read_bytes().decode(), uploads, html.escape).encode())


def _zip(source: Path, folder: Path, progress: Progress) -> None:
    files = sorted(path for path in source.rglob("[!.]*") if path.is_file())
    with zipfile.ZipFile(folder / "files.zip", "w") as archive:
        for count, path in enumerate(files):
            progress("Compressing", count, len(files))
            is_video = path.suffix in (".mp4", ".webm")
            archive.write(path, path.relative_to(source), zipfile.ZIP_STORED if is_video else zipfile.ZIP_DEFLATED)
