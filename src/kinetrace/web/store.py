"""The app's storage: a folder for each recording, with its uploads, settings and results.

The field names of these models are the keys of the stored manifests.
"""

import re
import secrets
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from kinetrace.core.capture import Edit
from kinetrace.core.options import DEFAULT_QUALITY, DEFAULT_RUBRIC, Quality, Rubric
from kinetrace.formats import exports

_MANIFEST = "take.json"
_ID = re.compile(r"[0-9a-f]{12}")


class Upload(BaseModel):
    """An uploaded file. `name` is the user's name for it, and is never used as a path. `stored` is the name on disk."""

    name: str
    stored: str


class RecordingSettings(BaseModel):
    """`height` is that of the selected person. `reference` is another recording's ID, or a built-in set of targets.

    `person` and `reference_person` are None for the first person. `standing`, `pooled` and `before` are the IDs
    of the standing trial, this session's further trials and the earlier session. `angles` are for the overlay.
    `mirrored` flips the picture before it is tracked, whereas `mirror` chooses the side of a comparison.
    """

    model_config = ConfigDict(extra="forbid")

    quality: Quality = DEFAULT_QUALITY
    fps: float | None = None
    rotate: int | None = None
    mirrored: bool = False
    hands: bool = False
    face: bool = False
    person: int | None = None
    height: float | None = None
    reference: str | None = None
    reference_person: int | None = None
    rubric: Rubric = DEFAULT_RUBRIC
    parts: str | None = None
    mirror: bool | None = None
    cutoff: float | None = None
    standing: str | None = None
    pooled: list[str] = []
    before: str | None = None
    angles: list[str] = []

    @property
    def tracking_key(self) -> tuple:
        """What tracking depends on. Defaults add nothing, so that the results of earlier releases are still found."""
        is_reoriented = self.rotate is not None or self.mirrored
        return self.quality, self.fps, *((self.rotate, self.mirrored) if is_reoriented else ())


class EditHistory(BaseModel):
    """The corrections of one tracking result.

    Attributes:
        undone: the edits that can be redone, the next one last.
        ids: the people that the edits leave.
    """

    edits: list[Edit] = []
    undone: list[Edit] = []
    ids: list[int] = []


class AppRecording(BaseModel):
    """One scene, filmed by one or more cameras.

    Attributes:
        created, touched: the Unix times of the first upload and of the user's last change.
        downloads: the export formats that the user has requested.
        failures: an error message for each failed step, keyed by the name of the step's folder.
        name: the user's name for the recording, if they gave one.
        number: tells apart recordings that have the same name.
        people_from: the name of the tracking step's folder whose IDs `settings.person` and `heights` use.
        reference_people_from: the same for `settings.reference_person`, in the reference's folder.
        heights: the heights in metres that were entered for people other than the selected one, by ID.
        rejected_views: the error for each upload that could not be fused with the earlier ones, by its stored name.
        starts: how often each step was started without ending, keyed like `failures`.
        histories: the user's corrections, by the name of the tracking step's folder that they apply to.
        editor_opened: whether the user has asked for the editor, which needs its own videos.
    """

    id: str
    created: float
    touched: float
    views: list[Upload]
    settings: RecordingSettings = RecordingSettings()
    downloads: list[str] = []
    failures: dict[str, str] = {}
    name: str | None = None
    number: int = 1
    people_from: str | None = None
    reference_people_from: str | None = None
    heights: dict[int, float] = {}
    rejected_views: dict[str, str] = {}
    starts: dict[str, int] = {}
    histories: dict[str, EditHistory] = {}
    editor_opened: bool = False

    @property
    def title(self) -> str:
        name = self.name or self.views[0].name
        return name if self.number == 1 else f"{name} ({self.number})"

    @property
    def active_views(self) -> list[Upload]:
        return [view for view in self.views if view.stored not in self.rejected_views]

    def history_of(self, tracked: Path) -> EditHistory:
        return self.histories.get(tracked.name) or EditHistory()


class RecordingStore:
    """All recordings in the app's folder. They are replaced, never mutated. Hold `changed` to read and update one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.changed = threading.Condition()
        self.recordings: dict[str, AppRecording] = {}
        loaded = []
        for manifest in self.folder.glob(f"*/{_MANIFEST}"):
            with suppress(OSError, ValueError):  # A damaged recording is left on disk, and the others still load.
                recording = AppRecording.model_validate_json(manifest.read_bytes())
                if _ID.fullmatch(recording.id) and recording.id == manifest.parent.name and recording.views:
                    loaded.append(recording)
        for recording in sorted(loaded, key=lambda recording: recording.created):
            self.recordings[recording.id] = self._with_unique_title(recording)

    def folder_of(self, recording: AppRecording) -> Path:
        return self.folder / recording.id

    def upload_path(self, recording: AppRecording, upload: Upload) -> Path:
        return self.folder_of(recording) / "uploads" / upload.stored

    def add_view(self, recording: AppRecording | None, name: str, file: Path) -> AppRecording:
        """Moves an uploaded file into a recording, or into a new one if `recording` is None."""
        recording = recording or AppRecording(id=secrets.token_hex(6), created=time.time(), touched=0, views=[])
        upload = Upload(name=name, stored=f"{secrets.token_hex(8)}{file.suffix}")
        self.folder_of(recording).mkdir(mode=0o700, exist_ok=True)  # Other users must not see the footage.
        self.upload_path(recording, upload).parent.mkdir(exist_ok=True)
        file.rename(self.upload_path(recording, upload))
        return self.set_views(recording, [*recording.views, upload])

    def set_views(self, recording: AppRecording, views: list[Upload]) -> AppRecording:
        """Rejected views are tried again, because they may fit the new set of cameras."""
        updated = self.update(recording, views=views, rejected_views={}, downloads=[])
        for upload in recording.views:
            if upload not in views:
                with suppress(OSError):  # Windows cannot delete a file that is being read.
                    self.upload_path(recording, upload).unlink()
        return updated

    def update(self, recording: AppRecording, **changes: object) -> AppRecording:
        """Replaces a recording with a changed copy, saves it, and wakes the threads that wait on `changed`."""
        recording = recording.model_copy(update={"touched": time.time(), **changes})
        with self.changed:
            self.recordings[recording.id] = recording = self._with_unique_title(recording)
            self.changed.notify_all()
            with exports.atomic_output(self.folder_of(recording)) as staging:
                (staging / _MANIFEST).write_text(recording.model_dump_json(), encoding="utf-8")
        return recording

    def remove(self, recording: AppRecording) -> None:
        with self.changed:
            del self.recordings[recording.id]
            shutil.rmtree(self.folder_of(recording), ignore_errors=True)
            for other in [other for other in self.recordings.values() if other.settings.reference == recording.id]:
                settings = other.settings.model_copy(update={"reference": None, "reference_person": None})
                self.update(other, settings=settings, reference_people_from=None)
            for other in list(self.recordings.values()):
                changes: dict[str, object] = {"pooled": [id_ for id_ in other.settings.pooled if id_ != recording.id]}
                changes |= {
                    name: None for name in ("standing", "before") if getattr(other.settings, name) == recording.id
                }
                if (settings := other.settings.model_copy(update=changes)) != other.settings:
                    self.update(other, settings=settings)

    def _with_unique_title(self, recording: AppRecording) -> AppRecording:
        taken = {other.title for other in self.recordings.values() if other.id != recording.id}
        while recording.title in taken:
            recording = recording.model_copy(update={"number": recording.number + 1})
        return recording
