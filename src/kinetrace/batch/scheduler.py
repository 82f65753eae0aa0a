"""Hands out a batch's clips, and the parts of the long ones, and gathers what comes of them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kinetrace.batch import tasks
from kinetrace.batch.executors import RESUME_HINT, TaskExecutor
from kinetrace.batch.outcome import Outcome
from kinetrace.batch.tasks import Task
from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import Progress
from kinetrace.formats.exports import DiskFullError

_POLL_INTERVAL_S = 2  # how often to see whether the cluster has grown


@dataclass(eq=False)
class _TaskState:
    order: Task
    parts_to_come: int = 0
    failed: bool = False


def schedule_tasks(due: Sequence[Task], crew: TaskExecutor, progress: Progress) -> Iterator[Outcome]:
    """As they come. A clip that is begun goes before the others, so that checkpoints do not pile up."""
    waiting: deque[tuple[_TaskState, Callable[[], Any]]] = deque(
        (_TaskState(one), partial(tasks.start_task, one)) for one in due
    )
    out: dict[Future, _TaskState] = {}
    done, parts = 0, 0
    while waiting or out:
        room = crew.capacity()
        while waiting and len(out) < max(room, 1):
            clip, work = waiting.popleft()
            out[crew.submit(work)] = clip
        progress("Waiting for workers" if not room else "Clips and parts" if parts else "Clips", done, len(due) + parts)
        for future in wait(out, _POLL_INTERVAL_S, FIRST_COMPLETED).done:
            clip = out.pop(future)
            if clip.failed:
                continue
            result = _result(future, clip.order)
            if isinstance(result, list):
                clip.parts_to_come, parts = len(result), parts + len(result)
                waiting.extendleft((clip, work) for work in reversed(result))
            elif result is None:
                clip.parts_to_come, done = clip.parts_to_come - 1, done + 1
                if not clip.parts_to_come:
                    waiting.appendleft((clip, partial(tasks.finish_chunked_task, clip.order)))
            else:
                clip.failed, done = result.status == "failed", done + 1 + clip.parts_to_come
                if clip.parts_to_come:
                    waiting = deque(pair for pair in waiting if pair[0] is not clip)
                yield result


def _result(future: Future, order: Task) -> Outcome | list[Callable[[], None]] | None:
    """What is wrong with one clip fails that clip. What would fail the rest too is raised."""
    if future.cancelled():
        raise KinetraceError(f"--cluster: the scheduler has gone, or has dropped the work. {RESUME_HINT}")
    error, job = future.exception(), order.input
    if error is None:
        return future.result()
    if isinstance(error, DiskFullError) or (isinstance(error, KinetraceError) and not isinstance(error, InputError)):
        raise error
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Outcome(job.name, job.output, "failed", cause if Path(job.name).name in cause else f"{job.name}: {cause}")
