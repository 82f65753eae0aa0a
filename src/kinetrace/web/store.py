"""What the app keeps: a folder for each take, with its uploads, its settings and its results."""

import re
import secrets
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from kinetrace.core.options import DEFAULT_QUALITY, Quality, Rubric
from kinetrace.formats import exports

_MANIFEST = "take.json"
_ID = re.compile(r"[0-9a-f]{12}")


class Upload(BaseModel):
    """`name` is the user's, and only ever text. `stored` is ours, and names the file."""

    name: str
    stored: str


class RecordingSettings(BaseModel):
    """`height` is the chosen person's. `reference` is the ID of another take, or the name of shipped targets."""

    model_config = ConfigDict(extra="forbid")

    quality: Quality = DEFAULT_QUALITY
    fps: float | None = None
    person: int | None = None
    height: float | None = None
    reference: str | None = None
    rubric: Rubric = "dance"
    mirror: bool | None = None


class AppRecording(BaseModel):
    """One scene from one camera or more. `failures` are messages, by the name of the step that failed."""

    id: str
    created: float
    touched: float
    views: list[Upload]
    settings: RecordingSettings = RecordingSettings()
    downloads: list[str] = []
    failures: dict[str, str] = {}


class RecordingStore:
    """Takes are replaced, never changed in place. Hold `changed` to read one and put it back."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.changed = threading.Condition()
        self.recordings: dict[str, AppRecording] = {}
        for record in self.folder.glob(f"*/{_MANIFEST}"):
            with suppress(OSError, ValueError):  # a damaged take is left as it is, and does not stop the rest
                take = AppRecording.model_validate_json(record.read_bytes())
                if _ID.fullmatch(take.id) and take.id == record.parent.name:
                    self.recordings[take.id] = take

    def folder_of(self, take: AppRecording) -> Path:
        return self.folder / take.id

    def upload_path(self, take: AppRecording, upload: Upload) -> Path:
        return self.folder_of(take) / "uploads" / upload.stored

    def add_view(self, take: AppRecording | None, name: str, file: Path) -> AppRecording:
        """Moves the file in. With no take, it starts one."""
        take = take or AppRecording(id=secrets.token_hex(6), created=time.time(), touched=0, views=[])
        upload = Upload(name=name, stored=f"{secrets.token_hex(8)}{file.suffix}")
        self.folder_of(take).mkdir(mode=0o700, exist_ok=True)  # footage is not for the machine's other users
        self.upload_path(take, upload).parent.mkdir(exist_ok=True)
        file.rename(self.upload_path(take, upload))
        return self.set_views(take, [*take.views, upload])

    def set_views(self, take: AppRecording, views: list[Upload]) -> AppRecording:
        """People are numbered afresh, so the one who was chosen is forgotten."""
        changed = self.update(
            take, views=views, settings=take.settings.model_copy(update={"person": None}), downloads=[]
        )
        for gone in (upload for upload in take.views if upload not in views):
            with suppress(OSError):  # Windows keeps a file that is being read
                self.upload_path(take, gone).unlink()
        return changed

    def update(self, take: AppRecording, **changes: object) -> AppRecording:
        take = take.model_copy(update={"touched": time.time(), **changes})
        with self.changed:
            self.recordings[take.id] = take
            self.changed.notify_all()
            with exports.atomic_output(self.folder_of(take)) as stage:
                (stage / _MANIFEST).write_text(take.model_dump_json(), encoding="utf-8")
        return take

    def remove(self, take: AppRecording) -> None:
        with self.changed:
            del self.recordings[take.id]
            shutil.rmtree(self.folder_of(take), ignore_errors=True)
            for other in [other for other in self.recordings.values() if other.settings.reference == take.id]:
                self.update(other, settings=other.settings.model_copy(update={"reference": None}))
