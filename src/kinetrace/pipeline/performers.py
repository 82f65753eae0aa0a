"""From whatever a user gives as one side of a score, to the person who is scored."""

import os
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.bones import Pointing, seen
from kinetrace.core.capture import Capture, Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import DEFAULT_QUALITY, Progress, Quality, no_progress
from kinetrace.core.recording import Recording
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.formats import capture_npz, imports
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.selection import chosen_motions
from kinetrace.report.performer import Performer

Side = Person | Capture | str | os.PathLike[str]


@dataclass(frozen=True)
class Casting:
    """How a side is read.

    Attributes:
        role: names the side when it has no file.
        option: the one that chooses its person.
        keep: a folder for the captures of videos, none of which is then tracked twice.
        fitted: whether joint angles are needed.
    """

    role: str
    option: str
    person: int | None = None
    quality: Quality = DEFAULT_QUALITY
    progress: Progress = no_progress
    keep: Path | None = None
    fitted: bool = False

    def performers(self, side: Side) -> list[Performer]:
        """The person who was asked for, or else everyone. Raises InputError if there is nobody, or no such person."""
        if isinstance(side, Person):
            return [Performer(self.role, side)]
        capture, kept = (side, None) if isinstance(side, Capture) else self._read(Path(side))
        name = Path(capture.views[0].source).name if capture.views else self.role
        where = name if isinstance(side, Capture) else side
        if not capture.people:
            raise InputError(
                f"{where}: nobody was found in it, so there is nothing to score. Give another {self.role}."
            )
        if people := [person for person in capture.people if self.person in (None, person.id)]:
            return [Performer(name, person, capture, kept, picked=len(people) > 1) for person in people]
        ids = [person.id for person in capture.people]
        raise InputError(f"{where}: there is no person {self.person} for {self.option}; the IDs are {ids}.")

    def _read(self, path: Path) -> tuple[Capture, Path | None]:
        """And where it is kept."""
        if stored := capture_npz.stored_at(path):
            return capture_npz.read(stored), None
        recording = imports.read(path) if imports.is_recording(path) else None
        if recording and not self.fitted and (whole := _as_measured(path, recording)):
            return whole, None
        from kinetrace.pipeline import reading, single_view  # what came before needs no decoder and no network

        options = Options.of(quality=self.quality)
        if recording is None and self.keep and path.is_file():
            folder = self._tracked(path.absolute(), options, self.keep)
            return capture_npz.read(folder / capture_npz.NAME), folder
        found = reading.of_recording(path, recording, options) if recording else None
        return single_view.run(path, options, self._naming(path), found), None

    def _tracked(self, path: Path, options: Options, keep: Path) -> Path:
        """As one clip of a batch, which stands until the video, the quality or the weights change."""
        from kinetrace.pipeline import batch, orders, receipts, setups

        folder = keep / f"{path.stem[:40]}-{receipts.digest(path)[:6]}"  # phones reuse names
        key = setups.key_of(options, setups.kind_of([path]), self.progress)
        order = orders.Order(batch.Job(path.name, (path,), folder), options, (), key, in_batch=True)
        orders.finish(order, self._naming(path))
        return folder

    def _naming(self, path: Path) -> Progress:
        return lambda stage, done, total: self.progress(f"{path.name}: {stage}", done, total)


def _as_measured(path: Path, recording: Recording) -> Capture | None:
    """A motion file that has every bone, as it is. A fit would take longer than the score, and move the bones."""
    whole = (seen(Pointing.of(motion).directions).any(axis=0).all() for motion in recording.motions)
    if not recording.motions or not all(whole):
        return None
    motions = chosen_motions(recording, "all")
    people = tuple(Person(id_, (Keypoints.empty(BLAZEPOSE),), motion) for id_, motion in motions.items())
    return Capture((View(str(path.absolute()), "motion", "", recording.frames, recording.times, None),), people)


def is_library(path: Path) -> bool:
    """Whether this is a folder of several recordings, and not itself one."""
    return os.path.isdir(path) and not capture_npz.stored_at(path) and not imports.is_recording(path)  # noqa: PTH112


def library(folder: Path) -> dict[str, Path]:
    """The captures and recordings under a folder, by their paths in it."""
    from kinetrace.pipeline import batch

    stored = [path.parent if path.name == capture_npz.NAME else path for path in sorted(folder.rglob("*.npz"))]
    others = [path for path in batch.recordings(folder, photo_sequences=False) if not set(path.parents) & set(stored)]
    names = {path.relative_to(folder).as_posix(): path for path in stored + others}
    if found := {name: path for name, path in names.items() if not any(p[0] == "." for p in name.split("/"))}:
        return found
    raise InputError(f"{folder}: there is no capture, video or motion file in this folder to be a reference.")
