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

_RECORD = "take.json"
_ID = re.compile(r"[0-9a-f]{12}")


class Upload(BaseModel):
    """`name` is the user's, and only ever text. `stored` is ours, and names the file."""

    name: str
    stored: str


class Settings(BaseModel):
    """`height` is the chosen person's. `reference` is the ID of another take, or the name of shipped targets."""

    model_config = ConfigDict(extra="forbid")

    quality: Quality = DEFAULT_QUALITY
    fps: float | None = None
    person: int | None = None
    height: float | None = None
    reference: str | None = None
    rubric: Rubric = "dance"
    mirror: bool | None = None


class Take(BaseModel):
    """One scene from one camera or more. `failures` are messages, by the name of the step that failed."""

    id: str
    created: float
    touched: float
    views: list[Upload]
    settings: Settings = Settings()
    downloads: list[str] = []
    failures: dict[str, str] = {}


class Library:
    """Takes are replaced, never changed in place. Hold `changed` to read one and put it back."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.changed = threading.Condition()
        self.takes: dict[str, Take] = {}
        for record in self.folder.glob(f"*/{_RECORD}"):
            with suppress(OSError, ValueError):  # a damaged take is left as it is, and does not stop the rest
                take = Take.model_validate_json(record.read_bytes())
                if _ID.fullmatch(take.id) and take.id == record.parent.name:
                    self.takes[take.id] = take

    def place(self, take: Take) -> Path:
        return self.folder / take.id

    def file_of(self, take: Take, upload: Upload) -> Path:
        return self.place(take) / "uploads" / upload.stored

    def add_view(self, take: Take | None, name: str, file: Path) -> Take:
        """Moves the file in. With no take, it starts one."""
        take = take or Take(id=secrets.token_hex(6), created=time.time(), touched=0, views=[])
        upload = Upload(name=name, stored=f"{secrets.token_hex(8)}{file.suffix}")
        self.place(take).mkdir(mode=0o700, exist_ok=True)  # footage is not for the machine's other users
        self.file_of(take, upload).parent.mkdir(exist_ok=True)
        file.rename(self.file_of(take, upload))
        return self.with_views(take, [*take.views, upload])

    def with_views(self, take: Take, views: list[Upload]) -> Take:
        """People are numbered afresh, so the one who was chosen is forgotten."""
        changed = self.put(take, views=views, settings=take.settings.model_copy(update={"person": None}), downloads=[])
        for gone in (upload for upload in take.views if upload not in views):
            with suppress(OSError):  # Windows keeps a file that is being read
                self.file_of(take, gone).unlink()
        return changed

    def put(self, take: Take, **changes: object) -> Take:
        take = take.model_copy(update={"touched": time.time(), **changes})
        with self.changed:
            self.takes[take.id] = take
            self.changed.notify_all()
            with exports.writing(self.place(take)) as stage:
                (stage / _RECORD).write_text(take.model_dump_json(), encoding="utf-8")
        return take

    def remove(self, take: Take) -> None:
        with self.changed:
            del self.takes[take.id]
            shutil.rmtree(self.place(take), ignore_errors=True)
            for other in [other for other in self.takes.values() if other.settings.reference == take.id]:
                self.put(other, settings=other.settings.model_copy(update={"reference": None}))
