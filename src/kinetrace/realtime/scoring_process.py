"""Runs the live scorer in a process of its own. On a thread it would hold the GIL, and so delay frames."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from kinetrace.core.motion import Motion
from kinetrace.core.processes import WorkerDiedError, WorkerProcess
from kinetrace.realtime.scoring import LiveScorer, Tally

_UPDATE_INTERVAL_S = 0.5
_worker_state: dict[str, LiveScorer] = {}  # filled only in the worker process


class ScoringProcess:
    """Sends the worker new motion only once it has answered the last request, so that no work piles up.

    Args:
        blocking: waits for each answer, so that the result does not depend on timing.

    Attributes:
        tally: the latest answer.
        failed: whether the worker has died.
    """

    def __init__(self, scorer: LiveScorer, blocking: bool = False) -> None:
        self.tally, self.failed, self._blocking = Tally(), False, blocking
        self._pending: list[Motion] = []
        self._last_request_time = -_UPDATE_INTERVAL_S
        self._worker = WorkerProcess(detached=True)  # so that Ctrl-C in the terminal does not reach it
        self._requests = ThreadPoolExecutor(1, "scoring")
        self._request: Future[None] = self._requests.submit(self._call, partial(_start_worker, scorer))

    def add(self, motion: Motion | None, now: float) -> None:
        """Takes the row of motion at time `now`, or None if there is none."""
        if self.failed:
            return
        self._pending += [motion] if motion else []
        if now - self._last_request_time >= _UPDATE_INTERVAL_S - 1e-6 and (self._blocking or self._request.done()):
            self._request = self._requests.submit(self._call, partial(_update_worker, self._pending, now))
            self._pending, self._last_request_time = [], now
            if self._blocking:
                self._request.result()

    def restart(self, scorer: LiveScorer) -> None:
        """Starts the count and the score again, for another person."""
        self._request.result()  # its answer is about the previous person
        self.tally, self._pending = Tally(), []
        if not self.failed:
            self._request = self._requests.submit(self._call, partial(_replace_scorer, scorer))

    def close(self) -> None:
        failed = self.failed  # a request that the kill interrupts is not a failure
        self._worker.kill()
        self._requests.shutdown()
        self._worker.close()
        self.failed = failed

    def _call(self, function: Callable[[], Tally]) -> None:
        try:
            self.tally = self._worker.call(function)
        except WorkerDiedError:
            self.failed, self.tally = True, Tally()


def _start_worker(scorer: LiveScorer) -> Tally:
    if hasattr(os, "nice"):
        os.nice(10)  # tracking has priority
    return _replace_scorer(scorer)


def _replace_scorer(scorer: LiveScorer) -> Tally:
    _worker_state["scorer"] = scorer
    return Tally()


def _update_worker(rows: list[Motion], now: float) -> Tally:
    return _worker_state["scorer"].update(rows, now)
