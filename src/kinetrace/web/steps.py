"""The work that a take's settings call for.

Each step fills a folder that is named by all that it depends on. So what is done can be read off the disk, a change
redoes only what it touches, and a new person or height needs no second pass over the video.

The people in a capture, as the app offers them to pick from.
"""

import hashlib
import html
import json
import shutil
import zipfile
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kinetrace.analysis.scoring.performers import Performer
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.writers import WRITERS
from kinetrace.media.decode.video import Video
from kinetrace.media.encode.browser import BrowserVideo
from kinetrace.media.encode.remux import PacketRange
from kinetrace.media.source import reopen_source
from kinetrace.pipeline import multi_view, score, single_view
from kinetrace.pipeline.edit import scale_to_height
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.report import capture_page
from kinetrace.report.colours import person_colour
from kinetrace.report.page_data import Json
from kinetrace.report.thumbnails import make_thumbnails
from kinetrace.web.messages import translate_message
from kinetrace.web.store import AppRecording, RecordingStore, Upload

PEOPLE_FILE, NOTES_FILE, TRACKING = "people.json", ".notes.json", "tracking"
DOWNLOADS = (*WRITERS, "score", "capture")


@dataclass(frozen=True)
class AppStep:
    """`make` fills a scratch folder, which then becomes `folder`. It may start once the `needs` exist."""

    folder: Path
    make: Callable[[Path, Progress], None]
    needs: tuple[Path, ...] = ()

    @property
    def done(self) -> bool:
        return self.folder.exists()


def plan_steps(library: RecordingStore, take: AppRecording) -> dict[str, AppStep]:
    """By kind: tracking, report, score if there is a reference, and `download-FORMAT` for each that was asked for."""
    settings, place, tracking = take.settings, library.folder_of(take), _tracking_step(library, take)
    side = _SelectedPerson(take, tracking.folder)
    report = _step_folder(place, "report", side.key)
    steps = {TRACKING: tracking, "report": AppStep(report, side.write_report, (side.tracking_folder,))}
    if settings.reference:
        other = library.recordings.get(settings.reference)
        reference = _SelectedPerson(other, _tracking_step(library, other).folder) if other else settings.reference
        key, needs = (reference, ()) if isinstance(reference, str) else (reference.key, (reference.tracking_folder,))
        folder = _step_folder(place, "score", side.key, key, settings.rubric, settings.mirror)
        steps["score"] = AppStep(folder, partial(side.write_score, reference), (side.tracking_folder, *needs))
    for name in take.downloads:
        if page := steps.get(name):
            folder = _step_folder(place, f"download-{name}", page.folder.name)
            steps[f"download-{name}"] = AppStep(folder, partial(_zip, page.folder), (page.folder,))
        elif name != "score":
            folder = _step_folder(place, f"download-{name}", side.key)
            steps[f"download-{name}"] = AppStep(folder, partial(side.write_export, name), (side.tracking_folder,))
    return steps


def _step_folder(place: Path, kind: str, *key: object) -> Path:
    return place / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"


def _tracking_step(library: RecordingStore, take: AppRecording) -> AppStep:
    paths, settings = [library.upload_path(take, view) for view in take.views], take.settings

    def make(folder: Path, progress: Progress) -> None:
        options = CaptureOptions(settings.quality, fps=settings.fps)
        capture = (
            multi_view.fuse_views(paths, options, progress)
            if paths[1:]
            else single_view.capture_view(paths[0], options, progress)
        )
        capture_npz.write(capture, folder / capture_npz.FILENAME)
        progress("Taking thumbnails", 0, None)
        (folder / PEOPLE_FILE).write_text(json.dumps(_list_people(capture)))

    key = [path.name for path in paths], settings.quality, settings.fps
    return AppStep(_step_folder(library.folder_of(take), TRACKING, key), make)


@dataclass(frozen=True)
class _SelectedPerson:
    """The chosen person of a take, once it is tracked."""

    take: AppRecording
    tracking_folder: Path

    @property
    def key(self) -> tuple:
        return self.tracking_folder.name, self.take.settings.person, self.take.settings.height

    def read(self) -> tuple[CaptureData, int | None]:
        """The capture at its true size, and the person's ID if there is anyone."""
        capture, settings = capture_npz.read(self.tracking_folder / capture_npz.FILENAME), self.take.settings
        person: Person | None = next((one for one in capture.people if settings.person in (None, one.id)), None)
        if person is None and capture.people:
            raise InputError(f"There is no person {settings.person} in this take. Pick one of the thumbnails.")
        if person and settings.height:
            capture = scale_to_height(capture, person, settings.height)
        return capture, person.id if person else None

    def write_report(self, folder: Path, progress: Progress) -> None:
        capture, person = self.read()
        progress("Writing the report", 0, None)
        people = tuple(one for one in capture.people if one.id == person)
        capture_page.write(replace(capture, people=people), folder, progress, video_cache=self.tracking_folder)
        _translate_page(folder / "report.html", self.take.views)

    def write_score(self, reference: "_SelectedPerson | str", folder: Path, progress: Progress) -> None:
        (attempt, person), settings, uploads = self.read(), self.take.settings, self.take.views
        model: CaptureData | str
        if isinstance(reference, str):
            model, their_person = reference, None
        else:
            (model, their_person), uploads = reference.read(), uploads + reference.take.views
        result = score.score(
            attempt,
            model,
            rubric=settings.rubric,
            mirror=settings.mirror,
            person=person,
            reference_person=their_person,
            progress=progress,
        )
        result = replace(result, attempt=self._for_display(result.attempt))
        if isinstance(reference, _SelectedPerson) and isinstance(result.reference, Performer):
            result = replace(result, reference=reference._for_display(result.reference))
        result.export(folder, progress)
        _translate_page(folder / "score.html", uploads)

    def _for_display(self, performer: Performer) -> Performer:
        return replace(
            performer, name=translate_message(performer.name, self.take.views), video_cache=self.tracking_folder
        )

    def write_export(self, name: str, folder: Path, progress: Progress) -> None:
        """One file, zipped if the format has several."""
        capture, person = self.read()
        progress("Exporting", 0, None)
        loose, formats = folder / "loose", [] if name == "capture" else exports.parse_formats(name)
        written, notes = exports.write(capture, loose, formats, progress, person, with_capture=not formats)
        if not written:
            raise InputError(" ".join(notes) or "This take has nothing to write in that format.")
        if written[1:] or written[0].is_dir():
            _zip(loose, folder, progress)
        else:
            written[0].rename(folder / written[0].name)
        shutil.rmtree(loose)
        (folder / NOTES_FILE).write_text(json.dumps([translate_message(note, self.take.views) for note in notes]))


def _translate_page(page: Path, uploads: list[Upload]) -> None:
    page.write_bytes(translate_message(page.read_bytes().decode(), uploads, html.escape).encode())


def _zip(source: Path, folder: Path, progress: Progress) -> None:
    files = sorted(path for path in source.rglob("[!.]*") if path.is_file())
    with zipfile.ZipFile(folder / "files.zip", "w") as archive:
        for count, path in enumerate(files):
            progress("Packing", count, len(files))
            is_video = path.suffix in (".mp4", ".webm")
            archive.write(path, path.relative_to(source), zipfile.ZIP_STORED if is_video else zipfile.ZIP_DEFLATED)


def _list_people(capture: CaptureData) -> list[Json]:
    """Each has an ID, a colour, and a portrait from the first view with pictures that saw them, if any did."""
    portraits: dict[int, str] = {}
    for at, view in enumerate(capture.views):
        tracks = {one.id: one.views[at] for one in capture.people if one.id not in portraits}
        if tracks and view.kind in ("video", "photo"):
            portraits |= _view_thumbnails(capture, view, tracks)
    return [
        {"id": one.id, "colour": person_colour(one.id), "portrait": portraits.get(one.id)} for one in capture.people
    ]


def _view_thumbnails(capture: CaptureData, view: View, tracks: dict[int, Keypoints]) -> dict[int, str]:
    source = reopen_source(capture, view, "the thumbnails")
    stretch = PacketRange.from_video(source) if isinstance(source, Video) else None
    if stretch and len(stretch.times) == len(view.frames):
        return make_thumbnails(
            tracks, view, source, BrowserVideo("", stretch.times, stretch.times, stretch.keyframe_offsets, False)
        )
    deque(source.frames(), maxlen=0)  # where packets do not say which frame is where, only decoding does
    return make_thumbnails(tracks, view, source, None)
