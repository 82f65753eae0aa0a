"""Loads the performers for a score from people, captures, files or folders, and caches the captures of videos."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kinetrace.analysis.scoring.bones import BoneDirections, is_seen
from kinetrace.analysis.scoring.performers import Performer, rank_performers
from kinetrace.body.people import select_motions
from kinetrace.core.capture import CaptureData, Person, Recording, View
from kinetrace.core.custom_stages import CustomStage
from kinetrace.core.errors import InputError, translate_to_flags
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.formats import exports, output_folder, readers
from kinetrace.formats.capture import capture_npz, source_paths
from kinetrace.models.store import cache_folder
from kinetrace.pipeline.options import CaptureOptions

ScoreInput = Person | CaptureData | str | os.PathLike[str]
References = Mapping[str, ScoreInput] | str | os.PathLike[str]

CACHE_MAX_AGE_DAYS = 7
_DEFAULT_OPTIONS = CaptureOptions()


@dataclass(frozen=True)
class PerformerLoader:
    """Loads the attempt or the reference.

    Attributes:
        person: the ID that the user asked for, or None to load everyone.
        options: how a video or keypoint file is captured.
        cache_folder: a folder for the captures of videos, so that no video is tracked twice.
        needs_angles: whether to fit the body model to a motion file, to get its joint angles.
    """

    role: Literal["attempt", "reference"]
    person: int | None = None
    options: CaptureOptions = _DEFAULT_OPTIONS
    progress: Progress = no_progress
    cache_folder: PathLike | None = None
    needs_angles: bool = False

    def load(self, source: ScoreInput) -> list[Performer]:
        """Returns the requested person, or else everyone. Raises InputError if there is nobody, or no such person."""
        if isinstance(source, Person):
            return [Performer(self.role, source)]
        capture, cached_in = (source, None) if isinstance(source, CaptureData) else self._read_capture(Path(source))
        name = Path(capture.views[0].source).name if capture.views else self.role
        label = name if isinstance(source, CaptureData) else source
        if not capture.people:
            raise InputError(f"{label}: nobody was found in it, so there is nothing to score. Use another {self.role}.")
        if people := [person for person in capture.people if self.person in (None, person.id)]:
            return [Performer(name, person, capture, cached_in, auto_selected=len(people) > 1) for person in people]
        argument = "person" if self.role == "attempt" else "reference_person"
        ids = [person.id for person in capture.people]
        raise InputError(f"{label}: there is no person {self.person} for `{argument}`; the IDs are {ids}.")

    def _read_capture(self, path: Path) -> tuple[CaptureData, Path | None]:
        """Returns the capture of a file, and the folder in which it is cached, if any."""
        if stored := capture_npz.find(path):
            return capture_npz.read(stored), None
        recording = readers.read(path) if readers.is_recording(path) and not readers.is_imu_data(path) else None
        if recording and not self.needs_angles and (capture := _capture_without_fit(path, recording)):
            return capture, None

        # The cases above need no video decoder and no network, which are slow to import.
        from kinetrace.pipeline import inputs, single_view

        options = self.options
        is_cacheable = not any(isinstance(value, CustomStage) for value in vars(options).values())
        if recording is None and self.cache_folder is not None and path.is_file() and is_cacheable:
            folder = self._track_with_cache(path.absolute(), options, Path(self.cache_folder))
            return capture_npz.read(folder / capture_npz.FILENAME), folder
        view = inputs.view_of_recording(path, recording, options) if recording else None
        return single_view.capture_view(path, options, self._progress_for(path), view), None

    def _track_with_cache(self, path: Path, options: CaptureOptions, cache: Path) -> Path:
        """Runs the video as a batch task, whose result is reused until the video, options or weights change."""
        from kinetrace.batch import cache_keys, discovery, manifests, tasks

        folder = cache / f"{path.stem[:40]}-{manifests.hash_values(path)[:6]}"  # Phones reuse file names.
        key = cache_keys.settings_key(options, cache_keys.input_kind([path]), self.progress)
        task = tasks.Task(discovery.BatchInput(path.name, (path,), folder), options, (), key, in_batch=True)
        tasks.run_task(task, self._progress_for(path))
        return folder

    def _progress_for(self, path: Path) -> Progress:
        return lambda stage, done, total: self.progress(f"{path.name}: {stage}", done, total)


def _capture_without_fit(path: Path, recording: Recording) -> CaptureData | None:
    """Wraps a motion file unchanged if it has every bone. A fit would be slower than the score, and move the bones."""
    directions = (BoneDirections.from_motion(motion).directions for motion in recording.motions)
    if not recording.motions or not all(is_seen(bones).any(axis=0).all() for bones in directions):
        return None
    motions = select_motions(recording, "all")
    people = tuple(Person(id_, (Keypoints.empty(BLAZEPOSE),), motion) for id_, motion in motions.items())
    return CaptureData((View(str(path.absolute()), "motion", "", recording.frames, recording.times, None),), people)


def is_folder_of_recordings(path: Path) -> bool:
    """Whether this is a folder of several recordings, rather than one recording stored as a folder."""
    if not os.path.isdir(path) or capture_npz.find(path) or readers.is_recording(path):  # noqa: PTH112
        return False
    return not readers.is_imu_data(path) or bool(_find_recordings(path))


def load_references(
    references: References, loader: PerformerLoader, attempt: ScoreInput
) -> tuple[dict[str, Performer], list[str]]:
    """Loads the best-ranked performer of each reference in a mapping or a folder.

    In a folder, the attempt itself and cached captures are ignored, and files that cannot be scored are skipped.

    Returns:
        The performers by name, and a note for each file that was skipped.
    """
    if isinstance(references, Mapping):
        if not references:
            raise InputError("there are no references to choose from. Pass at least one.")
        return {name: load_reference(source, loader, name) for name, source in references.items()}, []

    attempt_path = Path(attempt).resolve() if isinstance(attempt, str | os.PathLike) else None
    cache = None if loader.cache_folder is None else Path(loader.cache_folder).resolve()
    performers, notes = {}, []
    for name, path in list_recordings(Path(references), "a reference").items():
        resolved = path.resolve()
        if attempt_path in (resolved, resolved / capture_npz.FILENAME) or cache in resolved.parents:
            continue
        try:
            performers[name] = load_reference(path, loader, name)
        except InputError as error:
            notes.append(f"Skipped {describe_failure(error, path)}")
    if not performers:
        raise InputError(" ".join([f"{references}: nothing else in this folder can be used as a reference.", *notes]))
    return performers, notes


def load_reference(source: ScoreInput, loader: PerformerLoader, name: str | None = None) -> Performer:
    """Loads a reference's best-ranked performer, and builds their routine. Raises InputError if it cannot be scored."""
    performer = rank_performers(loader.load(source))[0]
    performer = replace(performer, name=name or performer.name)
    with prefix_errors(performer.name):
        _ = performer.routine
    return performer


def describe_failure(error: InputError, source: ScoreInput) -> str:
    """Why an input cannot be used, for a page that may be shared, and so without the folders that hold it."""
    paths = [Path(source), Path(source).absolute()] if isinstance(source, str | os.PathLike) else []
    return translate_to_flags(source_paths.hide_folders(str(error), paths))


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Starts any InputError's message with the name of the input that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from error


def list_recordings(folder: Path, role: str) -> dict[str, Path]:
    """The captures and recordings under a folder, keyed by their relative paths. Ignores hidden files and backups."""
    if recordings := _find_recordings(folder):
        return recordings
    raise InputError(f"{folder}: there is no capture, video or motion file in this folder to use as {role}.")


def _find_recordings(folder: Path) -> dict[str, Path]:
    from kinetrace.batch import discovery

    stored = sorted(
        path for path in filter(capture_npz.find, folder.rglob("*.npz")) if not output_folder.is_in_backup(path, folder)
    )
    captures = [path.parent if path.name == capture_npz.FILENAME else path for path in stored]
    recordings = discovery.find_recordings(folder, photo_sequences=False)
    paths = captures + [path for path in recordings if set(captures).isdisjoint(path.parents)]
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    return {name: path for name, path in named.items() if not any(part[0] == "." for part in name.split("/"))}


def make_unique(names: Iterable[str]) -> Iterator[str]:
    """Numbers the names that repeat, whatever their case, which some file systems ignore."""
    used: set[str] = set()
    for name in names:
        unique, number = name, 1
        while unique.casefold() in used:
            number += 1
            unique = f"{name}-{number}"
        used.add(unique.casefold())
        yield unique


def prepare_cache_folder() -> Path | None:
    """Returns the folder in which `kinetrace score` caches captures, or None if it is not writable.

    It is separate from the score's output folder, which people share. Captures unused for a while are evicted.
    """
    from kinetrace.batch import manifests

    folder = cache_folder() / "scored"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        exports.probe_writable(folder)
    except OSError:
        return None
    for entry in folder.iterdir():
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > CACHE_MAX_AGE_DAYS * 86400:  # Each use rewrites the manifest.
                for name in (capture_npz.FILENAME, manifests.MANIFEST_NAME, output_folder.LEDGER_NAME):
                    (entry / name).unlink(missing_ok=True)
                for backup in filter(output_folder.is_backup, entry.iterdir()):  # from before the video changed
                    if {path.name for path in backup.glob("[!.]*")} <= {capture_npz.FILENAME}:
                        shutil.rmtree(backup)
                output_folder.remove_staging_folders(entry)
                shutil.rmtree(entry / exports.CHECKPOINT_FOLDER, ignore_errors=True)
                entry.rmdir()  # This fails, and so keeps the folder, if the user has exported files into it.
    return folder
