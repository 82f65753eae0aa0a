"""Runs the judge in a process of its own. On a thread, its Python would hold up every frame that came meanwhile."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from kinetrace.core.motion import Motion
from kinetrace.realtime.scoring import LiveScorer, Tally

_EVERY_S = 0.5
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class ScoringProcess:
    """It is asked only once it has answered, so no work piles up.

    Not `multiprocessing`, which would run a user's script again if that lacked a main guard.

    Args:
        waits: for each answer, so that the result does not depend on timing.
    """

    def __init__(self, judge: LiveScorer, waits: bool = False) -> None:
        self.tally, self.failed, self._waits = Tally(), False, waits
        self._rows: list[Motion] = []
        self._asked_at = -_EVERY_S
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # A terminal sends Ctrl-C to the whole group, and this one should end only when it is told to.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._messenger = ThreadPoolExecutor(1, "judge")
        self._answer: Future[None] = self._messenger.submit(self._ask, judge)

    def add(self, motion: Motion | None, now: float) -> None:
        if self.failed:
            return
        self._rows += [motion] if motion else []
        if now - self._asked_at >= _EVERY_S - 1e-6 and (self._waits or self._answer.done()):
            self._answer = self._messenger.submit(self._ask, (self._rows, now))
            self._rows, self._asked_at = [], now
            if self._waits:
                self._answer.result()

    def close(self) -> None:
        failed = self.failed
        self._process.kill()
        self._messenger.shutdown()
        with suppress(OSError), self._process:  # closes the pipes
            pass
        self.failed = failed

    def _ask(self, question: object) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(question, self._process.stdin)
            self._process.stdin.flush()
            self.tally = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.failed, self.tally = True, Tally()


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # frames come first
    with suppress(EOFError, BrokenPipeError):
        judge, tally = pickle.load(sys.stdin.buffer), Tally()
        while True:
            pickle.dump(tally, sys.stdout.buffer)
            sys.stdout.flush()
            tally = judge.update(*pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    _serve()
