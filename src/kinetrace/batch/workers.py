"""Work is done in processes of its own, so that a clip which crashes one takes nothing else with it.

Each is a new interpreter that reads from a pipe. Unlike multiprocessing's, it does not run the caller's script
again, and it ends when the caller does, however that comes about.
"""

import _thread
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from kinetrace.core.errors import InputError, KinetraceError
from kinetrace.core.options import CORES_VARIABLE

_MAX_ATTEMPTS = 2  # a process may also be killed for no fault of its clip's
_IDLE_S, _UNWINDING_S = 120, 3
_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")

_lock = threading.Lock()
_idle: dict[str, list[subprocess.Popen]] = {}
_hired: dict[str, list[subprocess.Popen]] = {}
_dismissed: set[str] = set()


def call(team: str, cores: int, work: Callable[[], Any]) -> Any:
    """Gives `work` to an idle process of this team, or a new one. Whatever goes wrong is a KinetraceError."""
    for _ in range(_MAX_ATTEMPTS):
        process = _take(team, cores)
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps(work))
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            code = process.wait()
            continue
        with _lock:
            _idle.get(team, []).append(process)
        if isinstance(result, KinetraceError):
            raise result
        return result
    cause = signal.strsignal(-code) if code < 0 else f"exit {code}"
    raise InputError(f"the process that worked on it died twice ({cause}). It may be damaged, or need more memory.")


def shut_down(team: str) -> None:
    """Ends the team's processes, at work or not."""
    with _lock:
        _dismissed.add(team)
        _idle.pop(team, None)
        processes = _hired.pop(team, [])
    for process in processes:
        with suppress(OSError):
            process.stdin.close()  # type: ignore[union-attr]
    for process in processes:
        process.wait()
        process.stdout.close()  # type: ignore[union-attr]


def _take(team: str, cores: int) -> subprocess.Popen:
    with _lock:
        if team in _dismissed:
            raise KinetraceError("the run has ended.")
        idle = _idle.setdefault(team, [])
        while idle:
            if (process := idle.pop()).poll() is None:
                return process
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment(cores))
        _hired[team] = [*(one for one in _hired.get(team, []) if one.poll() is None), process]
        return process


def _environment(cores: int) -> dict[str, str]:
    settings = os.environ | dict.fromkeys(_ONE_THREAD, "1") | {CORES_VARIABLE: str(cores)}
    # Dask's nanny sets this. Every array of over 128 kB then gets fresh pages, and the body fit takes twice as long.
    settings.pop("MALLOC_TRIM_THRESHOLD_", None)
    return settings | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def serve() -> None:
    """A worker's whole life."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, a DLL cannot load while a thread waits on this one
    os.dup2(2, 1)  # whatever a library prints must not pass for a reply
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller answers Ctrl-C
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    orders: queue.SimpleQueue[Callable[[], Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, orders), daemon=True).start()
    try:
        while True:
            replies.write(pickle.dumps(_outcome_of(orders.get(timeout=_IDLE_S))))
            replies.flush()
    finally:
        os._exit(1)


def _listen(requests: BinaryIO, orders: "queue.SimpleQueue[Callable[[], Any]]") -> None:
    try:
        with suppress(EOFError):
            while True:
                orders.put(pickle.load(requests))
        # Unwinding removes the files that are still being written.
        _thread.interrupt_main(signal.SIGTERM)
        orders.put(sys.exit)
        time.sleep(_UNWINDING_S)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _outcome_of(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except KinetraceError as error:
        return error
    except Exception as error:
        return InputError(f"it could not be worked on ({type(error).__name__}: {error}). Run it alone to see more.")
