"""`run` and `fuse` as the commands have them: from files and folders to written results."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from kinetrace.batch import cache_keys, discovery, executors, summary, tasks
from kinetrace.batch.discovery import BatchInput
from kinetrace.batch.outcome import Outcome
from kinetrace.batch.scheduler import schedule_tasks
from kinetrace.batch.tasks import Task
from kinetrace.core import extras
from kinetrace.core.custom_stages import CustomStage
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_EXPORTS, PathLike, Progress, no_progress
from kinetrace.formats import exports
from kinetrace.pipeline import locks
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions

if TYPE_CHECKING:
    from distributed.deploy import Cluster


_SUMMARY_INTERVAL_S = 60


def run(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    export: Iterable[str] | str = DEFAULT_EXPORTS,
    fuse: bool = False,
    workers: int | None = None,
    cluster: "str | Cluster | None" = None,
    progress: Progress = no_progress,
    finished: Callable[[Outcome], None] | None = None,
    **options: Unpack[CaptureKeywords],
) -> list[Outcome]:
    """Captures each recording among these files and folders, and writes its results. See `capture` for the options.

    One file writes into `output`. Several, or a folder, get a folder each, a `summary.csv` and an `index.html`;
    then one that fails does not stop the rest, and what an earlier run did is not done again unless it has changed.
    A run that was stopped goes on from its checkpoints.

    Args:
        export: the formats to write.
        fuse: the inputs are the views of one scene, or folders of such trials.
        workers: how many processes share the work; else one for each core.
        cluster: a Dask cluster, its scheduler's address or scheduler file, or "local" to start one.
        finished: called with each outcome as it comes.

    Returns:
        An outcome for each recording, in the order of the inputs.

    Raises:
        InputError: an option, the folder, or the only input cannot be used; or the disk is full.
        KinetraceError: weights are missing, or the cluster has gone or is not set up alike.
    """
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(path) for path in inputs]
    if not paths:
        raise InputError("There is no input. Give a file or a folder.")
    if any(isinstance(value, CustomStage) for value in options.values()):
        raise InputError(
            "`run` takes its networks as files: it could not tell whether an object had changed since its checkpoints. "
            "Give objects to kinetrace.capture or kinetrace.fuse, and call `export` on the result."
        )
    if workers is not None and workers < 1:
        raise InputError(f"--workers is a number from 1; got {workers}.")
    if cluster is not None:
        extras.require("cluster", "--cluster")
        if cluster == "":
            raise InputError("--cluster is empty. Give a scheduler's address, its scheduler file, or `local`.")
        if workers and cluster != executors.LOCAL:
            raise InputError("--workers is for this machine, and a cluster has its own. Leave the option out.")
    formats, checked, root = tuple(exports.parse_formats(export)), CaptureOptions.from_keywords(**options), Path(output)
    jobs = _trials(paths, root) if fuse else discovery.find_inputs(paths, root, photo_sequences=checked.fps is not None)
    exports.require_writable(root)
    alone, tell = jobs[0].output == root, finished or (lambda _: None)
    if alone and workers is None and cluster is None:
        outcome = tasks.run_task(Task(jobs[0], checked, formats), progress)
        tell(outcome)
        return [outcome]

    count = workers or executors.default_workers(checked.device)
    shared = _Batch(root.absolute(), checked, formats, count, cluster, progress)
    with locks.hold_lock(shared.root / locks.BATCH_LOCK, progress):
        if not alone:
            return shared.summed_up(jobs, tell)
        (outcome,) = shared.outcomes(shared.orders(jobs, in_batch=False))
    if outcome.error:
        raise InputError(outcome.error)
    tell(outcome)
    return [outcome]


def _trials(paths: list[Path], root: Path) -> list[BatchInput]:
    from kinetrace.batch import trials

    return [BatchInput(trial.name, trial.views, trial.output, fused=True) for trial in trials.find_trials(paths, root)]


@dataclass(frozen=True)
class _Batch:
    """A run whose work is shared out."""

    root: Path
    options: CaptureOptions
    formats: tuple[str, ...]
    workers: int
    cluster: "str | Cluster | None"
    progress: Progress

    def orders(self, jobs: list[BatchInput], in_batch: bool) -> list[Task]:
        jobs = [replace(j, sources=tuple(map(Path.absolute, j.sources)), output=j.output.absolute()) for j in jobs]
        kinds = [cache_keys.input_kind(job.sources) for job in jobs]
        keys = {kind: cache_keys.settings_key(self.options, kind, self.progress) for kind in set(kinds)}
        beacon = self.root / locks.BATCH_LOCK
        return [
            Task(
                job,
                cache_keys.with_absolute_paths(self.options, job.source),
                self.formats,
                keys[kind],
                beacon,
                in_batch,
            )
            for job, kind in zip(jobs, kinds, strict=True)
        ]

    def outcomes(self, due: list[Task]) -> Generator[Outcome]:
        if due:
            with self._crew(len(due)) as crew:
                yield from schedule_tasks(due, crew, self.progress)

    def summed_up(self, jobs: list[BatchInput], tell: Callable[[Outcome], None]) -> list[Outcome]:
        summary.require_replaceable(self.root)
        every = self.orders(jobs, in_batch=True)
        found = {
            order.input.output: tasks.cached_outcome(order) or Outcome(order.input.name, order.input.output, "pending")
            for order in every
        }
        others, summed_at = summary.read_earlier_outcomes(self.root, but=found), time.monotonic()
        for outcome in found.values():
            if outcome.status == "unchanged":
                tell(outcome)
        try:
            with closing(
                self.outcomes([one for one in every if found[one.input.output].status == "pending"])
            ) as coming:
                for outcome in coming:
                    found[outcome.folder] = outcome
                    tell(outcome)
                    if time.monotonic() > summed_at + _SUMMARY_INTERVAL_S:
                        summary.write_summary([*found.values(), *others], self.root)
                        summed_at = time.monotonic()
        except BaseException:
            with suppress(InputError):  # the first trouble is the one to tell
                if any(outcome.files for outcome in found.values()):
                    summary.write_summary([*found.values(), *others], self.root)
            raise
        summary.write_summary([*found.values(), *others], self.root)
        return list(found.values())

    def _crew(self, clips: int) -> AbstractContextManager[executors.TaskExecutor]:
        if self.cluster is None:
            return executors.local_executor(self.workers, clips)
        return executors.cluster_executor(self.cluster, self.workers)
