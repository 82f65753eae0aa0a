"""Runs one input from what its folder already holds to its written result, here, in a worker or on a cluster."""

import os
import shutil
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kinetrace.batch import cache_keys
from kinetrace.batch.discovery import BatchInput
from kinetrace.batch.manifests import FileFingerprint, Manifest, hash_path, list_files
from kinetrace.batch.outcome import Outcome, describe_capture
from kinetrace.core.capture import CaptureData, View
from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.files import cached_sha256
from kinetrace.core.options import Progress, no_progress
from kinetrace.formats import exports, output_folder
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline import locks
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.result import rescue_capture


@dataclass(frozen=True)
class Task:
    """One input and what to do with it.

    Attributes:
        settings_key: `cache_keys.settings_key`, as the process that hands out the work computed it.
        lock_file: a file that that process holds meanwhile. A worker that cannot see it does not share the disk.
        in_batch: the result gets a manifest, and an earlier result is reused as far as it is current.
    """

    input: BatchInput
    options: CaptureOptions
    formats: tuple[str, ...]
    settings_key: str = ""
    lock_file: Path | None = None
    in_batch: bool = False

    @property
    def input_files(self) -> list[Path]:
        return cache_keys.list_input_files(self.input.sources, self.options.imu, self.options.depth)

    @property
    def source_hashes(self) -> list[str]:
        return list(map(hash_path, self.input.sources))

    @property
    def options_with_checkpoints(self) -> CaptureOptions:
        from kinetrace.batch.checkpoints import CheckpointStore  # a batch with nothing to do needs no tracker

        return replace(self.options, cache=CheckpointStore(self.input.output / exports.CHECKPOINT_FOLDER))


def run_task(task: Task, progress: Progress = no_progress) -> Outcome:
    """Does whatever is still to do for the input, and then removes its checkpoints."""
    folder = task.input.output
    with locks.hold_lock(folder / locks.RESULT_LOCK, progress):
        _require_no_other_result(task)
        output_folder.remove_staging_folders(folder)
        manifest = _current_manifest(task)
        inputs = _fingerprint_inputs(task)  # before they are read, so that a file that is still growing has changed
        if manifest is None:
            outcome, formats = _run_pipeline(task, inputs, progress), list(task.formats)
        else:
            outcome, formats = _update_exports(task, manifest, progress)
        _write_manifest(task, inputs, formats, outcome)
        shutil.rmtree(folder / exports.CHECKPOINT_FOLDER, ignore_errors=True)
    return outcome


def _run_pipeline(task: Task, inputs: FileFingerprint, progress: Progress) -> Outcome:
    folder, options, formats = task.input.output, task.options_with_checkpoints, list(task.formats)
    had_capture = capture_npz.find(folder)
    try:
        if not task.input.fused:
            from kinetrace.pipeline import networks

            if cache_keys.input_kind(task.input.sources) == "video":
                networks.preload_pose_networks(options)
            from kinetrace.pipeline import single_view

            return _outcome(task, *single_view.process_input(task.input.source, folder, options, formats, progress))
        from kinetrace.pipeline import multi_view

        capture = multi_view.fuse_views(task.input.sources, options, progress)
        with rescue_capture(capture, folder):
            return _outcome(
                task, capture, *exports.write(capture, folder, formats, progress, animation=task.options.animation)
            )
    except exports.DiskFullError:
        if task.in_batch and not had_capture and (rescued := capture_npz.find(folder)):
            with suppress(InputError):  # with a manifest, the next run only has to export
                _write_manifest(task, inputs, [], _outcome(task, capture_npz.read(rescued), [rescued], []))
        raise


def _update_exports(task: Task, manifest: Manifest, progress: Progress) -> tuple[Outcome, list[str]]:
    """Writes what is missing or stale from a current capture. Also returns the formats that the folder holds."""
    folder, previous = task.input.output, replace(manifest.outcome, name=task.input.name)
    missing, moved = _missing_formats(task, manifest), manifest.sources != task.source_hashes
    if not missing and not moved:
        return previous, manifest.formats
    capture = capture_npz.read(folder / capture_npz.FILENAME)
    capture = replace(capture, views=tuple(_with_present_source(view, task.input.sources) for view in capture.views))
    if moved or not manifest.files_intact():
        formats = exports.parse_formats([*task.formats, *manifest.formats])
        return _outcome(
            task, capture, *exports.write(capture, folder, formats, progress, animation=task.options.animation)
        ), formats
    added = _outcome(
        task,
        capture,
        *exports.write(capture, folder, missing, progress, with_capture=False, animation=task.options.animation),
    )
    files, notes = sorted({*previous.files, *added.files}), dict.fromkeys((*previous.notes, *added.notes))
    return replace(added, files=tuple(files), notes=tuple(notes)), [*manifest.formats, *missing]


def _with_present_source(view: View, sources: tuple[Path, ...]) -> View:
    """`fuse` may reorder its views, and two cameras may use one file name."""
    matches = [path for path in sources if path.name == Path(view.source).name]
    if len(matches) > 1:
        matches = [path for path in matches if path.is_file() and cached_sha256(path) == view.sha256]
    return replace(view, source=str(matches[0].absolute()), source_hint="") if matches else view


def _outcome(task: Task, capture: CaptureData, files: list[Path], file_notes: list[str]) -> Outcome:
    from kinetrace.analysis import capture_summary

    return Outcome(
        task.input.name,
        task.input.output,
        "done",
        files=tuple(path.name for path in files),
        overview=describe_capture(capture),
        notes=(*capture.notes, *capture_summary.explain_withheld_measures(capture), *file_notes),
        figures=capture_summary.summarise_capture(capture),
        people=tuple(map(capture_summary.summarise_person, capture.people)),
    )


def cached_outcome(task: Task) -> Outcome | None:
    """The earlier outcome, if the files' sizes and dates alone show that there is nothing to do."""
    manifest = _current_manifest(task, metadata_only=True)
    if manifest and not _missing_formats(task, manifest, metadata_only=True) and manifest.sources == task.source_hashes:
        return replace(manifest.outcome, name=task.input.name)
    return None


def _current_manifest(task: Task, metadata_only: bool = False) -> Manifest | None:
    """The folder's manifest, if its capture is the one that this task would give."""
    manifest = Manifest.read(task.input.output) if task.in_batch else None
    return manifest if manifest and manifest.is_current(task.settings_key, task.input_files, metadata_only) else None


def _missing_formats(task: Task, manifest: Manifest, metadata_only: bool = False) -> list[str]:
    present = manifest.formats if manifest.files_intact(metadata_only) else []
    return [name for name in task.formats if name not in present]


def _fingerprint_inputs(task: Task) -> FileFingerprint:
    with suppress(OSError):  # the file's reader will say what is wrong with it
        if task.in_batch:
            return FileFingerprint.of(task.input_files)
    return FileFingerprint("", "")


def _write_manifest(task: Task, inputs: FileFingerprint, formats: list[str], outcome: Outcome) -> None:
    if task.in_batch:
        files = {name: FileFingerprint.of(list_files(outcome.folder / name)) for name in outcome.files}
        Manifest(task.settings_key, task.source_hashes, inputs, formats, files, outcome).write()


def find_other_result(task: Task) -> Outcome | None:
    """Cameras reuse file names, so the folder may hold the result of a recording with another path and content."""
    folder = task.input.output
    manifest = Manifest.read(folder) if task.in_batch and capture_npz.find(folder) else None
    if manifest and set(manifest.sources).isdisjoint(task.source_hashes):
        return None if manifest.inputs.matches(task.input_files) else manifest.outcome
    return None


def _require_no_other_result(task: Task) -> None:
    if other := find_other_result(task):
        raise InputError(
            f"{task.input.source}: {task.input.output} holds the result of another recording, {other.name}. "
            "Choose another `output`."
        )


# What worker processes run.


def start_task(task: Task) -> Outcome | list[Callable[[], None]]:
    """Runs a short clip to the end. For a long one, returns its chunks, to be run before `finish_chunked_task`."""
    _require_same_setup(task)
    _require_no_other_result(task)
    if cache_keys.input_kind(task.input.sources) == "video" and not task.input.fused and not _current_manifest(task):
        from kinetrace.batch.checkpoints import split_into_chunks

        if chunks := split_into_chunks(task.input.source, task.options_with_checkpoints):
            return [partial(_run_chunk, task, track_chunk) for track_chunk in chunks]
    return run_task(task)


def _run_chunk(task: Task, track_chunk: Callable[[], None]) -> None:
    _require_same_setup(task)
    track_chunk()


def finish_chunked_task(task: Task) -> Outcome:
    """Runs the pipeline once every chunk is among the checkpoints."""
    _require_same_setup(task)
    return run_task(task)


def _require_same_setup(task: Task) -> None:
    """Checks that this worker shares the disk, the version and the weights of the process that sent the task."""
    assert task.lock_file
    worker, folder = f"The worker on {socket.gethostname()}", task.lock_file.parent
    # The folder is listed because a network file system may have cached the file's absence.
    if not folder.is_dir() or task.lock_file.name not in os.listdir(folder):  # noqa: PTH208
        raise KinetraceError(f"{worker} does not see {folder}. Put inputs and results on a disk that all nodes share.")
    if cache_keys.cached_settings_key(task.options, cache_keys.input_kind(task.input.sources)) != task.settings_key:
        raise KinetraceError(
            f"{worker} has another version of kinetrace, or other weights, or a file that an option names has changed. "
            "Give every node the same environment and KINETRACE_MODELS."
        )
