"""From whatever a user gives as one side of a score, to the person who is scored."""

import os
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.scoring.bones import BoneDirections, is_seen
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.core.capture import CaptureData, Person, Recording, View
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import DEFAULT_QUALITY, Progress, Quality, no_progress
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.formats import readers
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.selection import select_motions

ScoreInput = Person | CaptureData | str | os.PathLike[str]


@dataclass(frozen=True)
class PerformerLoader:
    """How a side is read.

    Attributes:
        role: names the side when it has no file.
        option: the one that chooses its person.
        cache_folder: a folder for the captures of videos, none of which is then tracked twice.
        needs_angles: whether joint angles are needed.
    """

    role: str
    option: str
    person: int | None = None
    quality: Quality = DEFAULT_QUALITY
    progress: Progress = no_progress
    cache_folder: Path | None = None
    needs_angles: bool = False

    def load(self, side: ScoreInput) -> list[Performer]:
        """The person who was asked for, or else everyone. Raises InputError if there is nobody, or no such person."""
        if isinstance(side, Person):
            return [Performer(self.role, side)]
        capture, kept = (side, None) if isinstance(side, CaptureData) else self._read_capture(Path(side))
        name = Path(capture.views[0].source).name if capture.views else self.role
        where = name if isinstance(side, CaptureData) else side
        if not capture.people:
            raise InputError(
                f"{where}: nobody was found in it, so there is nothing to score. Give another {self.role}."
            )
        if people := [person for person in capture.people if self.person in (None, person.id)]:
            return [Performer(name, person, capture, kept, picked=len(people) > 1) for person in people]
        ids = [person.id for person in capture.people]
        raise InputError(f"{where}: there is no person {self.person} for {self.option}; the IDs are {ids}.")

    def _read_capture(self, path: Path) -> tuple[CaptureData, Path | None]:
        """And where it is kept."""
        if stored := capture_npz.find(path):
            return capture_npz.read(stored), None
        recording = readers.read(path) if readers.is_recording(path) else None
        if recording and not self.needs_angles and (whole := _capture_without_fit(path, recording)):
            return whole, None
        from kinetrace.pipeline import (
            inputs,
            single_view,  # what came before needs no decoder and no network
        )

        options = CaptureOptions.from_keywords(quality=self.quality)
        if recording is None and self.cache_folder and path.is_file():
            folder = self._track_with_cache(path.absolute(), options, self.cache_folder)
            return capture_npz.read(folder / capture_npz.FILENAME), folder
        found = inputs.view_of_recording(path, recording, options) if recording else None
        return single_view.capture_view(path, options, self._progress_for(path), found), None

    def _track_with_cache(self, path: Path, options: CaptureOptions, keep: Path) -> Path:
        """As one clip of a batch, which stands until the video, the quality or the weights change."""
        from kinetrace.batch import cache_keys, discovery, manifests, tasks

        folder = keep / f"{path.stem[:40]}-{manifests.hash_values(path)[:6]}"  # phones reuse names
        key = cache_keys.settings_key(options, cache_keys.input_kind([path]), self.progress)
        order = tasks.Task(discovery.BatchInput(path.name, (path,), folder), options, (), key, in_batch=True)
        tasks.run_task(order, self._progress_for(path))
        return folder

    def _progress_for(self, path: Path) -> Progress:
        return lambda stage, done, total: self.progress(f"{path.name}: {stage}", done, total)


def _capture_without_fit(path: Path, recording: Recording) -> CaptureData | None:
    """A motion file that has every bone, as it is. A fit would take longer than the score, and move the bones."""
    whole = (is_seen(BoneDirections.from_motion(motion).directions).any(axis=0).all() for motion in recording.motions)
    if not recording.motions or not all(whole):
        return None
    motions = select_motions(recording, "all")
    people = tuple(Person(id_, (Keypoints.empty(BLAZEPOSE),), motion) for id_, motion in motions.items())
    return CaptureData((View(str(path.absolute()), "motion", "", recording.frames, recording.times, None),), people)


def is_reference_folder(path: Path) -> bool:
    """Whether this is a folder of several recordings, and not itself one."""
    return os.path.isdir(path) and not capture_npz.find(path) and not readers.is_recording(path)  # noqa: PTH112


def list_references(folder: Path) -> dict[str, Path]:
    """The captures and recordings under a folder, by their paths in it."""
    from kinetrace.batch import discovery

    stored = [path.parent if path.name == capture_npz.FILENAME else path for path in sorted(folder.rglob("*.npz"))]
    others = [
        path for path in discovery.find_recordings(folder, photo_sequences=False) if not set(path.parents) & set(stored)
    ]
    names = {path.relative_to(folder).as_posix(): path for path in stored + others}
    if found := {name: path for name, path in names.items() if not any(p[0] == "." for p in name.split("/"))}:
        return found
    raise InputError(f"{folder}: there is no capture, video or motion file in this folder to be a reference.")
