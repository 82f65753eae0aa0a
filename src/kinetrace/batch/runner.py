"""`kinetrace.run`, which the commands `run` and `fuse` call: from files and folders to written results."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from kinetrace.batch import cache_keys, executors, summary
from kinetrace.batch.discovery import BatchInput, find_inputs
from kinetrace.batch.outcome import Outcome
from kinetrace.batch.scheduler import schedule_tasks
from kinetrace.batch.tasks import Task, cached_outcome, find_other_result, run_task
from kinetrace.core import extras
from kinetrace.core.custom_stages import CustomStage
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_EXPORTS, AnimationOptions, PathLike, Progress, no_progress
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
    character: PathLike | None = None,
    root_bone: bool = False,
    in_place: bool = False,
    fuse: bool = False,
    workers: int | None = None,
    cluster: "str | Cluster | None" = None,
    progress: Progress = no_progress,
    finished: Callable[[Outcome], None] | None = None,
    **options: Unpack[CaptureKeywords],
) -> list[Outcome]:
    """Captures each recording among these files and folders, and writes its results. See `capture` for the options.

    A single file is written into `output`. Several files, or a folder, are a batch: each recording gets a subfolder,
    and `output` gets a `summary.csv` and an `index.html`. In a batch, an input that fails does not stop the others, and
    one that has not changed since an earlier run is skipped. An interrupted run resumes from its checkpoints.

    Args:
        export: the formats to write.
        character, root_bone, in_place: as for `kinetrace.export`.
        fuse: the inputs are the views of one scene, or folders of such trials.
        workers: the number of worker processes; by default one per core.
        cluster: a Dask cluster, its scheduler's address or scheduler file, or "local" to start one.
        finished: called with each outcome as soon as it is known.

    Returns:
        An outcome for each recording, in the order of the inputs.

    Raises:
        InputError: an option, the output folder or the only input cannot be used, or the disk is full.
        KinetraceError: weights are missing, or the cluster is lost or is set up differently from this machine.
    """
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(path) for path in inputs]
    if not paths:
        raise InputError("There is no input. Give a file or a folder.")
    if any(isinstance(value, CustomStage) for value in options.values()):
        raise InputError(
            "`run` takes its networks as files, because it cannot tell whether an object has changed since a "
            "checkpoint. Give objects to kinetrace.capture or kinetrace.fuse, and call export() on the result."
        )
    _require_valid_executor(workers, cluster)
    animation = AnimationOptions.from_keywords(character, root_bone, in_place)
    formats, root = tuple(exports.parse_formats(export, animation)), Path(output)
    capture_options = CaptureOptions.from_keywords(**options, animation=animation)
    if fuse:
        from kinetrace.batch.trials import find_trials

        found = find_trials(paths, root)
    else:
        found = find_inputs(paths, root, capture_options.fps is not None, capture_options.depth)
    exports.require_writable(root)
    is_single, report = found[0].output == root, finished or (lambda _: None)

    if is_single and workers is None and cluster is None:
        outcome = run_task(Task(found[0], capture_options, formats), progress)
    else:
        worker_count = workers or executors.default_workers(capture_options.device)
        parallel = _ParallelRun(root.absolute(), capture_options, formats, worker_count, cluster, progress)
        with locks.hold_lock(parallel.lock_file, progress):
            if not is_single:
                return parallel.run_batch(found, report)
            (outcome,) = parallel.execute(parallel.make_tasks(found, in_batch=False))
        if outcome.error:
            raise InputError(outcome.error)
    report(outcome)
    return [outcome]


def _require_valid_executor(workers: int | None, cluster: "str | Cluster | None") -> None:
    if workers is not None and workers < 1:
        raise InputError(f"`workers` is a number from 1; got {workers}.")
    if cluster is not None:
        extras.require("cluster", "`cluster`")
        if cluster == "":
            raise InputError(f"`cluster` is empty. {executors.CLUSTER_HINT}")
        if workers and cluster != executors.LOCAL:
            raise InputError("`workers` is for this machine, and a cluster has its own workers. Leave the option out.")


@dataclass(frozen=True)
class _ParallelRun:
    """A run whose work is done by worker processes."""

    root: Path
    options: CaptureOptions
    formats: tuple[str, ...]
    worker_count: int
    cluster: "str | Cluster | None"
    progress: Progress

    @property
    def lock_file(self) -> Path:
        return self.root / locks.BATCH_LOCK

    def run_batch(self, inputs: list[BatchInput], report: Callable[[Outcome], None]) -> list[Outcome]:
        """Runs the inputs whose results are not current. The summary is written regularly, and however the run ends."""
        summary.require_replaceable(self.root)
        tasks = self.make_tasks(inputs, in_batch=True)
        outcomes = {
            task.input.output: cached_outcome(task) or Outcome(task.input.name, task.input.output, "pending")
            for task in tasks
        }
        earlier = summary.read_earlier_outcomes(self.root, excluding=outcomes)

        def write_summary() -> None:
            summary.write_summary([*outcomes.values(), *earlier], self.root, self.progress)

        last_summary_time = time.monotonic()
        for outcome in outcomes.values():
            if outcome.status == "unchanged":
                report(outcome)
        pending = {task.input.output: task for task in tasks if outcomes[task.input.output].status == "pending"}
        try:
            with closing(self.execute(list(pending.values()))) as results:
                for outcome in results:
                    outcomes[outcome.folder] = outcome
                    if outcome.error and (other := find_other_result(pending[outcome.folder])):
                        earlier.append(other)
                    report(outcome)
                    if time.monotonic() > last_summary_time + _SUMMARY_INTERVAL_S:
                        write_summary()
                        last_summary_time = time.monotonic()
        except BaseException:
            with suppress(InputError):  # the original error is the one to raise
                if any(outcome.files for outcome in outcomes.values()):
                    write_summary()
            raise
        write_summary()
        return list(outcomes.values())

    def make_tasks(self, inputs: list[BatchInput], in_batch: bool) -> list[Task]:
        """Their paths are absolute, because a worker may have another working directory."""
        tasks, keys = [], dict[cache_keys.InputKind, str]()
        for item in inputs:
            item = replace(item, sources=tuple(map(Path.absolute, item.sources)), output=item.output.absolute())
            if (kind := cache_keys.input_kind(item.sources)) not in keys:
                keys[kind] = cache_keys.settings_key(self.options, kind, self.progress)
            options = cache_keys.with_absolute_paths(self.options, item.source)
            tasks.append(Task(item, options, self.formats, keys[kind], self.lock_file, in_batch))
        return tasks

    def execute(self, tasks: list[Task]) -> Generator[Outcome]:
        """Yields outcomes in the order in which they finish. With no tasks, no worker is started."""
        if not tasks:
            return
        if self.cluster is None:
            only_photos = all(cache_keys.input_kind(task.input.sources) == "photo" for task in tasks)
            context = executors.local_executor(self.worker_count, len(tasks), brief_tasks=only_photos)
        else:
            context = executors.cluster_executor(self.cluster, self.worker_count)
        with context as executor:
            yield from schedule_tasks(tasks, executor, self.progress)
