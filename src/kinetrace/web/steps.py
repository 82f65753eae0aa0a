"""The work that a take's settings call for.

Each step fills a folder that is named by all that it depends on. So what is done can be read off the disk, a change
redoes only what it touches, and a new person or height needs no second pass over the video.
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

from kinetrace.core.capture import Capture, Person
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.formats import capture_npz, exports
from kinetrace.formats.writers import WRITERS
from kinetrace.pipeline import fusing, scoring, single_view
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.sizing import with_height
from kinetrace.report import capture_page
from kinetrace.report.performer import Performer
from kinetrace.web.people import people_in
from kinetrace.web.takes import Library, Take, Upload
from kinetrace.web.wording import reworded

PEOPLE, NOTES, TRACKING = "people.json", ".notes.json", "tracking"
DOWNLOADS = (*WRITERS, "score", "capture")


@dataclass(frozen=True)
class Step:
    """`make` fills a scratch folder, which then becomes `folder`. It may start once the `needs` exist."""

    folder: Path
    make: Callable[[Path, Progress], None]
    needs: tuple[Path, ...] = ()

    @property
    def done(self) -> bool:
        return self.folder.exists()


def plan(library: Library, take: Take) -> dict[str, Step]:
    """By kind: tracking, report, score if there is a reference, and `download-FORMAT` for each that was asked for."""
    settings, place, tracking = take.settings, library.place(take), _tracking(library, take)
    side = _Side(take, tracking.folder)
    report = _named(place, "report", side.key)
    steps = {TRACKING: tracking, "report": Step(report, side.write_report, (side.tracked,))}
    if settings.reference:
        other = library.takes.get(settings.reference)
        reference = _Side(other, _tracking(library, other).folder) if other else settings.reference
        key, needs = (reference, ()) if isinstance(reference, str) else (reference.key, (reference.tracked,))
        folder = _named(place, "score", side.key, key, settings.rubric, settings.mirror)
        steps["score"] = Step(folder, partial(side.write_score, reference), (side.tracked, *needs))
    for name in take.downloads:
        if page := steps.get(name):
            folder = _named(place, f"download-{name}", page.folder.name)
            steps[f"download-{name}"] = Step(folder, partial(_zip, page.folder), (page.folder,))
        elif name != "score":
            folder = _named(place, f"download-{name}", side.key)
            steps[f"download-{name}"] = Step(folder, partial(side.write_export, name), (side.tracked,))
    return steps


def _named(place: Path, kind: str, *key: object) -> Path:
    return place / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"


def _tracking(library: Library, take: Take) -> Step:
    paths, settings = [library.file_of(take, view) for view in take.views], take.settings

    def make(folder: Path, progress: Progress) -> None:
        options = Options(settings.quality, fps=settings.fps)
        capture = fusing.run(paths, options, progress) if paths[1:] else single_view.run(paths[0], options, progress)
        capture_npz.write(capture, folder / capture_npz.NAME)
        progress("Taking thumbnails", 0, None)
        (folder / PEOPLE).write_text(json.dumps(people_in(capture)))

    key = [path.name for path in paths], settings.quality, settings.fps
    return Step(_named(library.place(take), TRACKING, key), make)


@dataclass(frozen=True)
class _Side:
    """The chosen person of a take, once it is tracked."""

    take: Take
    tracked: Path

    @property
    def key(self) -> tuple:
        return self.tracked.name, self.take.settings.person, self.take.settings.height

    def read(self) -> tuple[Capture, int | None]:
        """The capture at its true size, and the person's ID if there is anyone."""
        capture, settings = capture_npz.read(self.tracked / capture_npz.NAME), self.take.settings
        person: Person | None = next((one for one in capture.people if settings.person in (None, one.id)), None)
        if person is None and capture.people:
            raise InputError(f"There is no person {settings.person} in this take. Pick one of the thumbnails.")
        if person and settings.height:
            capture = with_height(capture, person, settings.height)
        return capture, person.id if person else None

    def write_report(self, folder: Path, progress: Progress) -> None:
        capture, person = self.read()
        progress("Writing the report", 0, None)
        people = tuple(one for one in capture.people if one.id == person)
        capture_page.write(replace(capture, people=people), folder, progress, keep=self.tracked)
        _reword(folder / "report.html", self.take.views)

    def write_score(self, reference: "_Side | str", folder: Path, progress: Progress) -> None:
        (attempt, person), settings, uploads = self.read(), self.take.settings, self.take.views
        model: Capture | str
        if isinstance(reference, str):
            model, their_person = reference, None
        else:
            (model, their_person), uploads = reference.read(), uploads + reference.take.views
        result = scoring.score(
            attempt,
            model,
            rubric=settings.rubric,
            mirror=settings.mirror,
            person=person,
            reference_person=their_person,
            progress=progress,
        )
        result = replace(result, attempt=self._shown(result.attempt))
        if isinstance(reference, _Side) and isinstance(result.reference, Performer):
            result = replace(result, reference=reference._shown(result.reference))
        result.export(folder, progress)
        _reword(folder / "score.html", uploads)

    def _shown(self, performer: Performer) -> Performer:
        return replace(performer, name=reworded(performer.name, self.take.views), videos=self.tracked)

    def write_export(self, name: str, folder: Path, progress: Progress) -> None:
        """One file, zipped if the format has several."""
        capture, person = self.read()
        progress("Exporting", 0, None)
        loose, formats = folder / "loose", [] if name == "capture" else exports.chosen(name)
        written, notes = exports.write(capture, loose, formats, progress, person, with_capture=not formats)
        if not written:
            raise InputError(" ".join(notes) or "This take has nothing to write in that format.")
        if written[1:] or written[0].is_dir():
            _zip(loose, folder, progress)
        else:
            written[0].rename(folder / written[0].name)
        shutil.rmtree(loose)
        (folder / NOTES).write_text(json.dumps([reworded(note, self.take.views) for note in notes]))


def _reword(page: Path, uploads: list[Upload]) -> None:
    page.write_bytes(reworded(page.read_bytes().decode(), uploads, html.escape).encode())


def _zip(source: Path, folder: Path, progress: Progress) -> None:
    files = sorted(path for path in source.rglob("[!.]*") if path.is_file())
    with zipfile.ZipFile(folder / "files.zip", "w") as archive:
        for count, path in enumerate(files):
            progress("Packing", count, len(files))
            is_video = path.suffix in (".mp4", ".webm")
            archive.write(path, path.relative_to(source), zipfile.ZIP_STORED if is_video else zipfile.ZIP_DEFLATED)
