"""Runs the recordings' steps on background threads."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinetrace.core.errors import InputError, KinetraceError, ModelError
from kinetrace.formats.exports import DiskFullError
from kinetrace.web.messages import translate_error
from kinetrace.web.people import follow_people
from kinetrace.web.steps import PARTS, TRACKING, AppStep, corrected_folder, plan_steps, tracking_folder
from kinetrace.web.store import AppRecording, RecordingStore

# A step that was cut off, as when Windows closes a terminal, runs again. One that keeps crashing the app must not.
_MAX_STARTS = 2
_CRASH_MESSAGE = (
    "kinetrace was stopped twice while processing this. If you did not close it, the computer may have too little "
    "memory: close other programs, or trim the video."
)
_MODEL_MESSAGE = (
    "The pose models could not be downloaded or loaded. They are downloaded only once, so connect to the internet and "
    "try again. kinetrace's terminal window has the details."
)
_SCRATCH_PREFIX = ".making-"
_REPLACEABLE_KINDS = ("footage", "corrected", "people", "report", "score", "gait", "changes", "download")


class _StepCancelled(Exception):
    """The settings have changed, the recording was deleted, or the app is closing."""


class StepRunner:
    """Runs tracking on one thread and all other steps on another, so that quick steps do not wait for a long video.

    Attributes:
        progress: the (stage, done, total) of each running step, keyed by the step's folder.
    """

    def __init__(self, store: RecordingStore) -> None:
        self._store, self._closing = store, False
        self.progress: dict[Path, tuple[str, int, int | None]] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Runs steps until the block ends. Unfinished ones are cancelled, and run again when the app next starts."""
        with self._store.changed:
            follow_people(self._store)
            for recording in list(self._store.recordings.values()):
                for step in plan_steps(self._store, recording).values():
                    if not step.done and recording.starts.get(step.folder.name, 0) >= _MAX_STARTS:
                        self._record_end(recording, step, _CRASH_MESSAGE)
                self._remove_stale_folders(recording)
        threads = [threading.Thread(target=self._work, args=(tracking,), daemon=True) for tracking in (True, False)]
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

    def _work(self, tracking: bool) -> None:
        while True:
            with self._store.changed:
                while not self._closing and not (ready := self._next_step(tracking)):
                    self._store.changed.wait()
                if self._closing or not ready:
                    return
                recording, kind, step = ready
                self.progress[step.folder] = ("Starting", 0, None)
                name = step.folder.name
                self._save(recording, starts=recording.starts | {name: recording.starts.get(name, 0) + 1})
            failure = self._run_step(recording, kind, step)
            with self._store.changed:
                del self.progress[step.folder]
                follow_people(self._store)
                # A signal that closes the app also ends any download, which is no fault of the recording.
                self._record_end(recording, step, None if self._closing else failure)
                self._remove_stale_folders(recording)

    def _next_step(self, tracking: bool) -> tuple[AppRecording, str, AppStep] | None:
        """Videos are tracked in upload order. For other steps, the most recently changed recording comes first."""
        follow_people(self._store)
        recordings = self._store.recordings.values()
        for recording in sorted(recordings, key=lambda item: item.created if tracking else -item.touched):
            for kind, step in plan_steps(self._store, recording).items():
                if (kind in (TRACKING, PARTS)) != tracking or step.done or step.folder.name in recording.failures:
                    continue
                if all(dependency.exists() for dependency in step.dependencies):
                    return recording, kind, step
        return None

    def _run_step(self, recording: AppRecording, kind: str, step: AppStep) -> str | None:
        """Returns an error message for the user, or None if the step succeeded or was cancelled."""
        store, scratch = self._store, step.folder.with_name(_SCRATCH_PREFIX + step.folder.name)

        def progress(stage: str, done: int, total: int | None) -> None:
            current = store.recordings.get(recording.id)
            planned = plan_steps(store, current).get(kind) if current else None
            if self._closing or not planned or planned.folder != step.folder:
                raise _StepCancelled
            self.progress[step.folder] = stage, done, total

        try:
            scratch.mkdir()
            step.run(scratch, progress)
            scratch.rename(step.folder)
        except _StepCancelled:
            pass
        except ModelError as error:
            logging.getLogger(__name__).error("%s", error)
            return _MODEL_MESSAGE
        except KinetraceError as error:
            uploads = [upload for other in list(store.recordings.values()) for upload in other.views]
            message = translate_error(error, uploads, store.folder)
            is_bad_input = isinstance(error, InputError) and not isinstance(error, DiskFullError)
            if kind == TRACKING and is_bad_input and len(recording.active_views) > 1:
                self._reject_added_views(recording, step, message)
                return None
            return message
        except OSError as error:
            return f"The results cannot be written ({error.strerror}). Free some disk space, and try again."
        except Exception as error:
            logging.getLogger(__name__).exception("A step failed")
            return f"kinetrace had an internal error ({type(error).__name__}). Its terminal window has the details."
        return None

    def _reject_added_views(self, recording: AppRecording, step: AppStep, message: str) -> None:
        """Goes back to the cameras that were last tracked together, or else to the first camera."""
        with self._store.changed:
            current = self._store.recordings.get(recording.id)
            if not current or tracking_folder(self._store, current) != step.folder:
                return
            for view in reversed(current.active_views[1:]):
                current = current.model_copy(update={"rejected_views": current.rejected_views | {view.stored: message}})
                if tracking_folder(self._store, current).exists():
                    break
            self._save(current)

    def _record_end(self, recording: AppRecording, step: AppStep, failure: str | None) -> None:
        """Stores a step's error message, or clears it if `failure` is None. Errors of obsolete steps are dropped."""
        if current := self._store.recordings.get(recording.id):
            planned, failures = self._planned_folders(current), current.failures | {step.folder.name: failure}
            failures = {name: message for name, message in failures.items() if message and name in planned}
            starts = {name: count for name, count in current.starts.items() if name in planned - {step.folder.name}}
            self._save(current, failures=failures, starts=starts)

    def _save(self, recording: AppRecording, **changes: object) -> None:
        with suppress(KinetraceError):  # If the disk is full, the page still gets the changes from memory.
            self._store.update(recording, touched=recording.touched, **changes)

    def _remove_stale_folders(self, recording: AppRecording) -> None:
        """Removes abandoned scratch folders and obsolete results. Tracking results stay, as they are slow to redo."""
        root, current = self._store.folder_of(recording), self._store.recordings.get(recording.id)
        if current is None:
            shutil.rmtree(root, ignore_errors=True)
            return
        in_use = self._planned_folders(current) | {_SCRATCH_PREFIX + folder.name for folder in self.progress}
        in_use |= {corrected_folder(current, root / tracked).name for tracked in current.histories}
        for pattern in (f"{_SCRATCH_PREFIX}*", *(f"{kind}-*" for kind in _REPLACEABLE_KINDS)):
            for folder in root.glob(pattern):
                if folder.name not in in_use:
                    shutil.rmtree(folder, ignore_errors=True)

    def _planned_folders(self, recording: AppRecording) -> set[str]:
        return {step.folder.name for step in plan_steps(self._store, recording).values()}
