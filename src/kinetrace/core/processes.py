"""Calls functions in another Python process, for batch workers and for live scoring.

The process is a new interpreter that reads pickled calls from a pipe. Unlike one from `multiprocessing`, it does not
run the caller's script again, and it exits when the caller does, even if the caller is killed.
"""

import _thread
import gc
import importlib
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
from typing import IO, Any, TypeVar, cast

_CLEANUP_TIMEOUT_S = 3
_GC_THRESHOLD = 20_000  # allocations
_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
_Result = TypeVar("_Result")


class WorkerDiedError(Exception):
    """The process ended before it replied. The message is the signal's description or the exit code."""


class WorkerProcess:
    """One worker process. It runs one call at a time, and keeps its module-level state between calls.

    Its BLAS has one thread.

    Args:
        idle_timeout_s: it exits after this long without a call.
        detached: it gets a process group of its own, and so none of the signals that a terminal sends to ours.
        preload: modules that it imports before it waits for its first call.
    """

    def __init__(
        self,
        idle_timeout_s: float | None = None,
        detached: bool = False,
        preload: tuple[str, ...] = (),
    ) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({idle_timeout_s}, {preload})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_worker_environment(),
            start_new_session=detached,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) if detached else 0,
        )
        self._requests, self._replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[[], _Result]) -> _Result:
        """Runs a picklable function in the process, and waits for its result.

        Raises WorkerDiedError if the process ends first, which it also does if the function raises an exception.
        """
        try:
            self._requests.write(pickle.dumps(function))
            self._requests.flush()
            return pickle.load(self._replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            code = self._process.wait()
            raise WorkerDiedError(signal.strsignal(-code) if code < 0 else f"exit {code}") from error

    def stop(self) -> None:
        """Asks the process to abandon its call, clean up and exit. Does not wait."""
        with suppress(OSError):
            self._requests.close()

    def kill(self) -> None:
        """Ends the process at once, with no clean-up."""
        self._process.kill()

    def close(self) -> None:
        """Stops the process, waits until it has exited, and closes its pipes."""
        self.stop()
        self._process.wait()
        self._replies.close()


def collect_garbage_rarely() -> None:
    """Raises the collector's threshold. By default, the libraries' objects are scanned many times while they load."""
    gc.set_threshold(_GC_THRESHOLD)


def _worker_environment() -> dict[str, str]:
    environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, "1")
    # Dask's nanny sets this. Every array of over 128 kB then gets fresh pages, and the body fit takes twice as long.
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    return environment | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def serve(idle_timeout_s: float | None, preload: tuple[str, ...]) -> None:
    """The main loop of a worker process."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, a DLL cannot load while a thread waits on stdin
    os.dup2(2, 1)  # what a library prints must not be mistaken for a reply
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller handles Ctrl-C
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    collect_garbage_rarely()
    calls: queue.SimpleQueue[Callable[[], Any]] = queue.SimpleQueue()
    try:
        for module in preload:  # before the other thread starts, which imports what a call needs
            importlib.import_module(module)
        threading.Thread(target=_receive_calls, args=(requests, calls), daemon=True).start()
        with suppress(queue.Empty, BrokenPipeError):
            while True:
                replies.write(pickle.dumps(calls.get(timeout=idle_timeout_s)()))
                replies.flush()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _receive_calls(requests: IO[bytes], calls: "queue.SimpleQueue[Callable[[], Any]]") -> None:
    """Queues calls until the pipe closes, which means that the caller has stopped us or has died."""
    try:
        with suppress(EOFError):
            while True:
                calls.put(pickle.load(requests))
        # Unwinding the main thread's stack removes the files that are still being written.
        _thread.interrupt_main(signal.SIGTERM)
        calls.put(sys.exit)
        time.sleep(_CLEANUP_TIMEOUT_S)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)
