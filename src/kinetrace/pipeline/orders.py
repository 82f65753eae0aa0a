"""One input, from what is in its folder already to its written result. The same here, in a worker and on a cluster."""

import os
import shutil
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kinetrace.core.capture import Capture
from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import Progress, no_progress
from kinetrace.formats import capture_npz, exports
from kinetrace.pipeline import locks, setups
from kinetrace.pipeline.batch import Job
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.outcome import Outcome, overview_of
from kinetrace.pipeline.receipts import Receipt, Stamp, files_at


@dataclass(frozen=True)
class Order:
    """Attributes:
    key: from `setups.key_of`, as whoever hands out the work has it.
    beacon: a file that they hold meanwhile, which a worker must be able to see.
    in_batch: the result gets a receipt, and an earlier one is used as far as it stands.
    """

    job: Job
    options: Options
    formats: tuple[str, ...]
    key: str = ""
    beacon: Path | None = None
    in_batch: bool = False

    @property
    def inputs(self) -> list[Path]:
        return setups.inputs_of(self.job.sources, self.options.imu)

    @property
    def checkpointed(self) -> Options:
        return replace(self.options, checkpoints=self.job.output / exports.CHECKPOINTS)


def standing(order: Order) -> Outcome | None:
    """The earlier result, if the sizes and dates of the files show that nothing is to do."""
    receipt = _receipt(order, quickly=True)
    if receipt and not _lacking(order, receipt, quickly=True) and not _moved(order, receipt):
        return replace(receipt.outcome, name=order.job.name)
    return None


def begin(order: Order) -> Outcome | list[Callable[[], None]]:
    """In a worker: the whole of a short clip, or the parts of a long one, for any workers to read before `finish`."""
    _require_same_setup(order)
    _require_own_folder(order)
    if setups.kind_of(order.job.sources) == "video" and not order.job.fused and not _receipt(order):
        from kinetrace.pipeline.reading import spans_to_read

        if readings := spans_to_read(order.job.source, order.checkpointed):
            return [partial(_checked, order, reading) for reading in readings]
    return finish(order)


def end(order: Order) -> Outcome:
    """In a worker, once the parts have been read."""
    _require_same_setup(order)
    return finish(order)


def finish(order: Order, progress: Progress = no_progress) -> Outcome:
    """Whatever is still to do. The checkpoints go once the result is whole."""
    folder = order.job.output
    with locks.locked(folder / locks.RESULT, progress):
        _require_own_folder(order)
        exports.sweep(folder)
        receipt = _receipt(order)
        inputs = _stamp(order)  # before they are read, so that a file which is still growing counts as changed
        if receipt is None:
            outcome, formats = _captured(order, inputs, progress), list(order.formats)
        else:
            outcome, formats = _completed(order, receipt, progress)
        _sign(order, inputs, formats, outcome)
        shutil.rmtree(folder / exports.CHECKPOINTS, ignore_errors=True)
    return outcome


def _require_own_folder(order: Order) -> None:
    """Cameras reuse names, and another recording's result is not to be written over."""
    folder = order.job.output
    old = Receipt.read(folder) if order.in_batch and capture_npz.stored_at(folder) else None
    if old and all(map(os.path.exists, old.sources)):
        same = {Path(one).resolve() for one in old.sources} & {one.resolve() for one in order.job.sources}
        if not same and not old.inputs.fits(order.inputs, False):
            raise InputError(f"{order.job.source}: {folder} holds the result of {old.sources[0]}. Choose another -o.")


def _captured(order: Order, inputs: Stamp, progress: Progress) -> Outcome:
    job = order.job
    if job.fused:
        from kinetrace.pipeline import fusing

        capture = fusing.run(job.sources, order.checkpointed, progress)
    else:
        from kinetrace.pipeline import single_view

        capture = single_view.run(job.source, order.checkpointed, progress)
    try:
        return _written(job, capture, list(order.formats), progress)
    except exports.DiskFull:
        # Every format can be made from the capture, which may fit where they do not.
        with suppress(exports.DiskFull):
            if not capture_npz.stored_at(job.output):
                _sign(order, inputs, [], _written(job, capture, [], progress))
        raise


def _completed(order: Order, receipt: Receipt, progress: Progress) -> tuple[Outcome, list[str]]:
    """From a capture that stands: the outcome, and the formats that the folder then holds."""
    earlier, moved = replace(receipt.outcome, name=order.job.name), _moved(order, receipt)
    if not (lacking := _lacking(order, receipt)) and not moved:
        return earlier, receipt.formats
    capture = capture_npz.read(order.job.output / capture_npz.NAME)
    if moved:
        now = dict(zip(receipt.sources, map(str, order.job.sources), strict=True))  # `fuse` may reorder its views
        capture = replace(capture, views=tuple(replace(view, source=now[view.source]) for view in capture.views))
    if moved or not receipt.whole():
        formats = exports.chosen([*order.formats, *receipt.formats])
        return _written(order.job, capture, formats, progress), formats
    added = _written(order.job, capture, lacking, progress, with_capture=False)
    files, notes = sorted({*earlier.files, *added.files}), dict.fromkeys((*earlier.notes, *added.notes))
    return replace(added, files=tuple(files), notes=tuple(notes)), [*receipt.formats, *lacking]


def _written(job: Job, capture: Capture, formats: list[str], progress: Progress, with_capture: bool = True) -> Outcome:
    from kinetrace.analysis import figures

    paths, notes = exports.write(capture, job.output, formats, progress, with_capture=with_capture)
    return Outcome(
        job.name,
        job.output,
        "done",
        files=tuple(path.name for path in paths),
        overview=overview_of(capture),
        notes=(*capture.notes, *notes),
        figures=figures.of_capture(capture),
        people=tuple(map(figures.of_person, capture.people)),
    )


def _receipt(order: Order, quickly: bool = False) -> Receipt | None:
    """That of a capture which stands."""
    receipt = Receipt.read(order.job.output) if order.in_batch else None
    return receipt if receipt and receipt.holds(order.key, order.inputs, quickly) else None


def _lacking(order: Order, receipt: Receipt, quickly: bool = False) -> list[str]:
    there = receipt.formats if receipt.whole(quickly) else []
    return [name for name in order.formats if name not in there]


def _moved(order: Order, receipt: Receipt) -> bool:
    return receipt.sources != list(map(str, order.job.sources))


def _stamp(order: Order) -> Stamp:
    with suppress(OSError):  # its reader says what is wrong with it
        if order.in_batch:
            return Stamp.of(order.inputs)
    return Stamp("", "")


def _sign(order: Order, inputs: Stamp, formats: list[str], outcome: Outcome) -> None:
    if order.in_batch:
        files = {name: Stamp.of(files_at(outcome.folder / name)) for name in outcome.files}
        Receipt(order.key, list(map(str, order.job.sources)), inputs, formats, files, outcome).write()


def _checked(order: Order, reading: Callable[[], None]) -> None:
    _require_same_setup(order)
    reading()


def _require_same_setup(order: Order) -> None:
    assert order.beacon
    worker, folder = f"The worker on {socket.gethostname()}", order.beacon.parent
    # Listed, since a network file system may remember that the file was not there.
    if not folder.is_dir() or order.beacon.name not in os.listdir(folder):  # noqa: PTH208
        raise KinetraceError(f"{worker} does not see {folder}. Put inputs and results on a disk that all nodes share.")
    if setups.remembered_key(order.options, setups.kind_of(order.job.sources)) != order.key:
        raise KinetraceError(
            f"{worker} has another version of kinetrace, or other weights, or a file that an option names has changed. "
            "Give every node the same environment and KINETRACE_MODELS."
        )
