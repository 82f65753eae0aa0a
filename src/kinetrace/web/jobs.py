"""Does the takes' steps, off the server's thread."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinetrace.core.errors import KinetraceError
from kinetrace.web.messages import translate_error
from kinetrace.web.steps import TRACKING, AppStep, plan_steps
from kinetrace.web.store import AppRecording, RecordingStore

_CRASH_MESSAGE = "kinetrace stopped suddenly while it was working on this. The computer may have run out of memory."
_SCRATCH_PREFIX = ".making-"


class _StepCancelled(Exception):
    """The settings have changed, the take is gone, or the app is closing."""


class StepRunner:
    """One thread tracks and another writes, so that a change to one take does not wait for another's video.

    Attributes:
        progress: the stage, the work done and the work in all, by the folder of each step that is under way.
    """

    def __init__(self, library: RecordingStore) -> None:
        self._store, self._closing = library, False
        self.progress: dict[Path, tuple[str, int, int | None]] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        """What is under way at the end is dropped, and done when the app next starts."""
        for take in self._store.recordings.values():
            self._remove_stale_folders(take)
        threads = [threading.Thread(target=self._work, args=(tracks,), daemon=True) for tracks in (True, False)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            with self._store.changed:
                self._closing = True
                self._store.changed.notify_all()
            for thread in threads:
                thread.join()

    def _work(self, tracks: bool) -> None:
        while True:
            with self._store.changed:
                while not self._closing and not (found := self._next_step(tracks)):
                    self._store.changed.wait()
                if self._closing or not found:
                    return
                take, kind, step = found
                self.progress[step.folder] = ("Starting", 0, None)
                self._record_failure(
                    take, step, _CRASH_MESSAGE
                )  # so that a step that kills the app is not run at every start
            failure = self._run_step(take, kind, step)
            with self._store.changed:
                del self.progress[step.folder]
                self._record_failure(take, step, failure)
                self._remove_stale_folders(take)

    def _next_step(self, tracks: bool) -> tuple[AppRecording, str, AppStep] | None:
        """Videos are tracked in the order that they came; the rest goes first to the take that was last touched."""
        for take in sorted(self._store.recordings.values(), key=lambda take: take.created if tracks else -take.touched):
            for kind, step in plan_steps(self._store, take).items():
                waiting = (kind == TRACKING) == tracks and not step.done and step.folder.name not in take.failures
                if waiting and all(need.exists() for need in step.needs):
                    return take, kind, step
        return None

    def _run_step(self, take: AppRecording, kind: str, step: AppStep) -> str | None:
        """Returns what went wrong, in the user's terms."""
        library, scratch = self._store, step.folder.with_name(_SCRATCH_PREFIX + step.folder.name)

        def progress(stage: str, done: int, total: int | None) -> None:
            now = library.recordings.get(take.id)
            wanted = plan_steps(library, now).get(kind) if now else None
            if self._closing or not wanted or wanted.folder != step.folder:
                raise _StepCancelled
            self.progress[step.folder] = stage, done, total

        try:
            scratch.mkdir()
            step.make(scratch, progress)
            scratch.rename(step.folder)
        except _StepCancelled:
            pass
        except KinetraceError as error:
            uploads = [upload for one in list(library.recordings.values()) for upload in one.views]
            return translate_error(error, uploads, library.folder)
        except OSError as error:
            return f"The results cannot be written ({error.strerror}). Free some space on the disk, and try again."
        except Exception as error:
            logging.getLogger(__name__).exception("A step failed")
            return f"kinetrace has a fault here ({type(error).__name__}). The window that started it has the details."
        return None

    def _record_failure(self, take: AppRecording, step: AppStep, failure: str | None) -> None:
        if now := self._store.recordings.get(take.id):
            wanted = {one.folder.name for one in plan_steps(self._store, now).values()}
            failures = {name: why for name, why in (now.failures | {step.folder.name: failure}).items() if why}
            with suppress(KinetraceError):  # on a full disk the page is still told
                kept = {name: why for name, why in failures.items() if name in wanted}
                self._store.update(now, failures=kept, touched=now.touched)

    def _remove_stale_folders(self, take: AppRecording) -> None:
        """Removes half-made folders, and results that the settings no longer call for. Tracking is slow to redo."""
        place, now = self._store.folder_of(take), self._store.recordings.get(take.id)
        if now is None:
            shutil.rmtree(place, ignore_errors=True)
            return
        kept = {step.folder.name for step in plan_steps(self._store, now).values()}
        kept |= {_SCRATCH_PREFIX + folder.name for folder in self.progress}
        for pattern in (f"{_SCRATCH_PREFIX}*", "report-*", "score-*", "download-*"):
            for folder in (folder for folder in place.glob(pattern) if folder.name not in kept):
                shutil.rmtree(folder, ignore_errors=True)
