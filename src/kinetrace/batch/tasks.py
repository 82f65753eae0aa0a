"""One input, from what is in its folder already to its written result. The same here, in a worker and on a cluster."""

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
from kinetrace.batch.manifests import FileFingerprint, Manifest, list_files
from kinetrace.batch.outcome import Outcome, summarise_capture
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import Progress, no_progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline import locks
from kinetrace.pipeline.options import CaptureOptions


@dataclass(frozen=True)
class Task:
    """Attributes:
    settings_key: from `setups.key_of`, as whoever hands out the work has it.
    lock_file: a file that they hold meanwhile, which a worker must be able to see.
    in_batch: the result gets a receipt, and an earlier one is used as far as it stands.
    """

    input: BatchInput
    options: CaptureOptions
    formats: tuple[str, ...]
    settings_key: str = ""
    lock_file: Path | None = None
    in_batch: bool = False

    @property
    def input_files(self) -> list[Path]:
        return cache_keys.list_input_files(self.input.sources, self.options.imu)

    @property
    def checkpointed(self) -> CaptureOptions:
        return replace(self.options, checkpoints=self.input.output / exports.CHECKPOINT_FOLDER)


def cached_outcome(order: Task) -> Outcome | None:
    """The earlier result, if the sizes and dates of the files show that nothing is to do."""
    receipt = _receipt(order, quickly=True)
    if receipt and not _lacking(order, receipt, quickly=True) and not _moved(order, receipt):
        return replace(receipt.outcome, name=order.input.name)
    return None


def start_task(order: Task) -> Outcome | list[Callable[[], None]]:
    """In a worker: the whole of a short clip, or the parts of a long one, for any workers to read before `run_task`."""
    _require_same_setup(order)
    _require_own_folder(order)
    if cache_keys.input_kind(order.input.sources) == "video" and not order.input.fused and not _receipt(order):
        from kinetrace.pipeline.inputs import spans_to_read

        if readings := spans_to_read(order.input.source, order.checkpointed):
            return [partial(_checked, order, reading) for reading in readings]
    return run_task(order)


def finish_chunked_task(order: Task) -> Outcome:
    """In a worker, once the parts have been read."""
    _require_same_setup(order)
    return run_task(order)


def run_task(order: Task, progress: Progress = no_progress) -> Outcome:
    """Whatever is still to do. The checkpoints go once the result is whole."""
    folder = order.input.output
    with locks.hold_lock(folder / locks.RESULT_LOCK, progress):
        _require_own_folder(order)
        exports.remove_staging_folders(folder)
        receipt = _receipt(order)
        inputs = _stamp(order)  # before they are read, so that a file which is still growing counts as changed
        if receipt is None:
            outcome, formats = _captured(order, inputs, progress), list(order.formats)
        else:
            outcome, formats = _completed(order, receipt, progress)
        _sign(order, inputs, formats, outcome)
        shutil.rmtree(folder / exports.CHECKPOINT_FOLDER, ignore_errors=True)
    return outcome


def _require_own_folder(order: Task) -> None:
    """Cameras reuse names, and another recording's result is not to be written over."""
    folder = order.input.output
    old = Manifest.read(folder) if order.in_batch and capture_npz.find(folder) else None
    if old and all(map(os.path.exists, old.sources)):
        same = {Path(one).resolve() for one in old.sources} & {one.resolve() for one in order.input.sources}
        if not same and not old.inputs.matches(order.input_files, False):
            raise InputError(f"{order.input.source}: {folder} holds the result of {old.sources[0]}. Choose another -o.")


def _captured(order: Task, inputs: FileFingerprint, progress: Progress) -> Outcome:
    job = order.input
    if job.fused:
        from kinetrace.pipeline import multi_view

        capture = multi_view.fuse_views(job.sources, order.checkpointed, progress)
    else:
        from kinetrace.pipeline import single_view

        capture = single_view.capture_view(job.source, order.checkpointed, progress)
    try:
        return _written(job, capture, list(order.formats), progress)
    except exports.DiskFullError:
        # Every format can be made from the capture, which may fit where they do not.
        with suppress(exports.DiskFullError):
            if not capture_npz.find(job.output):
                _sign(order, inputs, [], _written(job, capture, [], progress))
        raise


def _completed(order: Task, receipt: Manifest, progress: Progress) -> tuple[Outcome, list[str]]:
    """From a capture that stands: the outcome, and the formats that the folder then holds."""
    earlier, moved = replace(receipt.outcome, name=order.input.name), _moved(order, receipt)
    if not (lacking := _lacking(order, receipt)) and not moved:
        return earlier, receipt.formats
    capture = capture_npz.read(order.input.output / capture_npz.FILENAME)
    if moved:
        now = dict(zip(receipt.sources, map(str, order.input.sources), strict=True))  # `fuse` may reorder its views
        capture = replace(capture, views=tuple(replace(view, source=now[view.source]) for view in capture.views))
    if moved or not receipt.files_intact():
        formats = exports.parse_formats([*order.formats, *receipt.formats])
        return _written(order.input, capture, formats, progress), formats
    added = _written(order.input, capture, lacking, progress, with_capture=False)
    files, notes = sorted({*earlier.files, *added.files}), dict.fromkeys((*earlier.notes, *added.notes))
    return replace(added, files=tuple(files), notes=tuple(notes)), [*receipt.formats, *lacking]


def _written(
    job: BatchInput, capture: CaptureData, formats: list[str], progress: Progress, with_capture: bool = True
) -> Outcome:
    from kinetrace.analysis import capture_summary

    paths, notes = exports.write(capture, job.output, formats, progress, with_capture=with_capture)
    return Outcome(
        job.name,
        job.output,
        "done",
        files=tuple(path.name for path in paths),
        overview=summarise_capture(capture),
        notes=(*capture.notes, *notes),
        figures=capture_summary.summarise_capture(capture),
        people=tuple(map(capture_summary.summarise_person, capture.people)),
    )


def _receipt(order: Task, quickly: bool = False) -> Manifest | None:
    """That of a capture which stands."""
    receipt = Manifest.read(order.input.output) if order.in_batch else None
    return receipt if receipt and receipt.is_current(order.settings_key, order.input_files, quickly) else None


def _lacking(order: Task, receipt: Manifest, quickly: bool = False) -> list[str]:
    there = receipt.formats if receipt.files_intact(quickly) else []
    return [name for name in order.formats if name not in there]


def _moved(order: Task, receipt: Manifest) -> bool:
    return receipt.sources != list(map(str, order.input.sources))


def _stamp(order: Task) -> FileFingerprint:
    with suppress(OSError):  # its reader says what is wrong with it
        if order.in_batch:
            return FileFingerprint.of(order.input_files)
    return FileFingerprint("", "")


def _sign(order: Task, inputs: FileFingerprint, formats: list[str], outcome: Outcome) -> None:
    if order.in_batch:
        files = {name: FileFingerprint.of(list_files(outcome.folder / name)) for name in outcome.files}
        Manifest(order.settings_key, list(map(str, order.input.sources)), inputs, formats, files, outcome).write()


def _checked(order: Task, reading: Callable[[], None]) -> None:
    _require_same_setup(order)
    reading()


def _require_same_setup(order: Task) -> None:
    assert order.lock_file
    worker, folder = f"The worker on {socket.gethostname()}", order.lock_file.parent
    # Listed, since a network file system may remember that the file was not there.
    if not folder.is_dir() or order.lock_file.name not in os.listdir(folder):  # noqa: PTH208
        raise KinetraceError(f"{worker} does not see {folder}. Put inputs and results on a disk that all nodes share.")
    if cache_keys.cached_settings_key(order.options, cache_keys.input_kind(order.input.sources)) != order.settings_key:
        raise KinetraceError(
            f"{worker} has another version of kinetrace, or other weights, or a file that an option names has changed. "
            "Give every node the same environment and KINETRACE_MODELS."
        )
