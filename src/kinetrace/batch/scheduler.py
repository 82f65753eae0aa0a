"""Submits a batch's tasks, and the chunks of its long videos, to an executor, and collects the outcomes."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kinetrace.batch.executors import RESUME_HINT, TaskExecutor
from kinetrace.batch.outcome import Outcome
from kinetrace.batch.tasks import Task, finish_chunked_task, start_task
from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import Progress
from kinetrace.formats.exports import DiskFullError

_POLL_INTERVAL_S = 2  # how often to check whether the cluster has grown


@dataclass(eq=False)
class _TaskState:
    task: Task
    chunks_left: int = 0
    failed: bool = False


def schedule_tasks(tasks: Sequence[Task], executor: TaskExecutor, progress: Progress) -> Iterator[Outcome]:
    """Yields outcomes as they finish. A clip that has started goes first, so that checkpoints do not pile up."""
    queue: deque[tuple[_TaskState, Callable[[], Any]]] = deque(
        (_TaskState(task), partial(start_task, task)) for task in tasks
    )
    running: dict[Future, _TaskState] = {}
    done, chunk_count = 0, 0
    while queue or running:
        capacity = executor.capacity()
        while queue and len(running) < max(capacity, 1):
            state, work = queue.popleft()
            running[executor.submit(work)] = state
        stage = "Waiting for workers" if not capacity else "Clips and parts" if chunk_count else "Clips"
        progress(stage, done, len(tasks) + chunk_count)
        for future in wait(running, _POLL_INTERVAL_S, FIRST_COMPLETED).done:
            state = running.pop(future)
            if state.failed:
                continue
            result = _result_of(future, state.task)
            if isinstance(result, list):  # the task was split into chunks
                state.chunks_left, chunk_count = len(result), chunk_count + len(result)
                queue.extendleft((state, work) for work in reversed(result))
            elif result is None:  # one chunk is done
                state.chunks_left, done = state.chunks_left - 1, done + 1
                if not state.chunks_left:
                    queue.appendleft((state, partial(finish_chunked_task, state.task)))
            else:
                state.failed, done = result.status == "failed", done + 1 + state.chunks_left
                if state.chunks_left:
                    queue = deque(entry for entry in queue if entry[0] is not state)
                yield result


def _result_of(future: Future, task: Task) -> Outcome | list[Callable[[], None]] | None:
    """An error that concerns one clip becomes a failed outcome. One that would fail the other clips too is raised."""
    if future.cancelled():
        raise KinetraceError(f"`cluster`: the scheduler has gone, or has dropped the work. {RESUME_HINT}")
    error, name = future.exception(), task.input.name
    if error is None:
        return future.result()
    if isinstance(error, DiskFullError) or (isinstance(error, KinetraceError) and not isinstance(error, InputError)):
        raise error
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Outcome(name, task.input.output, "failed", cause if Path(name).name in cause else f"{name}: {cause}")
