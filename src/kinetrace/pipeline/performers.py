"""From whatever a user gives as one side of a score, to the person who is scored."""

import os
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.bones import Pointing, seen
from kinetrace.core.capture import Capture, Person, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import DEFAULT_QUALITY, Progress, Quality, no_progress
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.formats import capture_npz, imports
from kinetrace.pipeline.selection import chosen_motions
from kinetrace.report.performer import Performer

Side = Person | Capture | str | os.PathLike[str]


@dataclass(frozen=True)
class Casting:
    """How a side is read. `role` names it when it has no file, and `option` is the one that chooses its person."""

    role: str
    option: str
    person: int | None = None
    quality: Quality = DEFAULT_QUALITY
    progress: Progress = no_progress
    fitted: bool = False  # whether joint angles are needed

    def performer(self, side: Side) -> Performer:
        """Raises InputError if there is nobody, or no such person."""
        if isinstance(side, Person):
            return Performer(self.role, side)
        capture = side if isinstance(side, Capture) else self._read(Path(side))
        name = Path(capture.views[0].source).name if capture.views else self.role
        where = name if isinstance(side, Capture) else side
        if not capture.people:
            raise InputError(
                f"{where}: nobody was found in it, so there is nothing to score. Give another {self.role}."
            )
        for person in capture.people:
            if self.person in (None, person.id):
                return Performer(name, person, capture)
        ids = [person.id for person in capture.people]
        raise InputError(f"{where}: there is no person {self.person} for {self.option}; the IDs are {ids}.")

    def _read(self, path: Path) -> Capture:
        if stored := capture_npz.stored_at(path):
            return capture_npz.read(stored)
        if not self.fitted and (whole := _as_measured(path)):
            return whole
        from kinetrace.pipeline import single_view  # a stored capture needs no decoder and no network

        return single_view.capture(path, quality=self.quality, progress=self.progress)


def _as_measured(path: Path) -> Capture | None:
    """A motion file that has every bone, as it is. A fit would take longer than the score, and move the bones."""
    recording = imports.read(path) if imports.is_recording(path) else None
    if not recording or not recording.motions:
        return None
    if not all(seen(Pointing.of(motion).directions).any(axis=0).all() for motion in recording.motions):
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
