"""Hands out a batch's clips, and the parts of the long ones, and gathers what comes of them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import Progress
from kinetrace.formats.exports import DiskFull
from kinetrace.pipeline import orders
from kinetrace.pipeline.crews import GO_ON, Crew
from kinetrace.pipeline.orders import Order
from kinetrace.pipeline.outcome import Outcome

_GLANCE_S = 2  # how often to see whether the cluster has grown


@dataclass(eq=False)
class _Clip:
    order: Order
    parts_to_come: int = 0
    failed: bool = False


def outcomes_of(due: Sequence[Order], crew: Crew, progress: Progress) -> Iterator[Outcome]:
    """As they come. A clip that is begun goes before the others, so that checkpoints do not pile up."""
    waiting: deque[tuple[_Clip, Callable[[], Any]]] = deque((_Clip(one), partial(orders.begin, one)) for one in due)
    out: dict[Future, _Clip] = {}
    done, parts = 0, 0
    while waiting or out:
        room = crew.room()
        while waiting and len(out) < max(room, 1):
            clip, work = waiting.popleft()
            out[crew.submit(work)] = clip
        progress("Waiting for workers" if not room else "Clips and parts" if parts else "Clips", done, len(due) + parts)
        for future in wait(out, _GLANCE_S, FIRST_COMPLETED).done:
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
                    waiting.appendleft((clip, partial(orders.end, clip.order)))
            else:
                clip.failed, done = result.status == "failed", done + 1 + clip.parts_to_come
                if clip.parts_to_come:
                    waiting = deque(pair for pair in waiting if pair[0] is not clip)
                yield result


def _result(future: Future, order: Order) -> Outcome | list[Callable[[], None]] | None:
    """What is wrong with one clip fails that clip. What would fail the rest too is raised."""
    if future.cancelled():
        raise KinetraceError(f"--cluster: the scheduler has gone, or has dropped the work. {GO_ON}")
    error, job = future.exception(), order.job
    if error is None:
        return future.result()
    if isinstance(error, DiskFull) or (isinstance(error, KinetraceError) and not isinstance(error, InputError)):
        raise error
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Outcome(job.name, job.output, "failed", cause if Path(job.name).name in cause else f"{job.name}: {cause}")
