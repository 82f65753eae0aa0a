"""Keeps a live session's keypoints, and loses none of them to a crash or a full disk."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.capture.csv_writer import write_keypoints
from kinetrace.pipeline.result import write_locked
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.tracklet import Tracklet

JOURNAL_NAME = "live-keypoints.csv"


def choose_output_folder(folder: Path) -> Path:
    """The folder; or if it holds a capture or another session's journal, a new one in it. Neither can be made again."""
    exports.require_writable(folder)
    if not any((folder / name).exists() for name in (capture_npz.FILENAME, JOURNAL_NAME)):
        return folder
    stamp = time.strftime("%Y-%m-%d-%H%M%S")
    return next(path for n in range(1, 1000) if not (path := folder / (stamp + f"-{n}" * (n > 1))).exists())


class KeypointJournal:
    """Holds arrays, of about 0.7 kB a frame. With a folder, it also adds them to a file that `kinetrace run` reads."""

    def __init__(self, folder: Path | None) -> None:
        self.journal = folder / JOURNAL_NAME if folder else None
        self.trouble: str | None = None
        self._tracks: dict[int, list[Tracklet]] = {}
        self._track, self._poses, self._times = 0, dict[int, Pose](), dict[int, float]()
        if self.journal:
            try:
                self.journal.parent.mkdir(parents=True, exist_ok=True)
                self.journal.touch(exist_ok=False)
            except OSError as error:
                raise InputError(
                    f"{self.journal}: it cannot be made ({error.strerror}). Choose another folder."
                ) from error

    def add(self, track: int, index: int, time: float, pose: Pose) -> None:
        if track != self._track:
            self.flush()
        self._track, self._poses[index], self._times[index] = track, pose, time

    def flush(self) -> None:
        if not self._poses:
            return
        part = Tracklet.from_poses(self._poses, self._times)
        self._tracks.setdefault(self._track, []).append(part)
        self._poses, self._times = {}, {}
        if self.journal and not self.trouble:
            self._write(self.journal, part.keypoints)

    def close(self) -> None:
        self.flush()
        if self.journal and not self._tracks:
            self.journal.unlink(missing_ok=True)

    def tracklets(self) -> list[Tracklet]:
        return [Tracklet.join(parts) for parts in self._tracks.values()]

    def _write(self, journal: Path, keypoints: Keypoints) -> None:
        whole = 0
        try:
            whole = journal.stat().st_size
            write_keypoints(journal, {1: keypoints}, append=True)
        except OSError as error:
            with suppress(OSError):
                os.truncate(journal, whole)  # half a row would spoil the file
            self.trouble = (
                f"It stopped at {keypoints.times[-1]:.0f} s, when no more could be written ({error.strerror})."
            )


def save_fallback(
    capture: CaptureData, folder: Path, journal: Path | None, error: InputError, progress: Progress
) -> InputError:
    """Once the results could not be written: saves the capture alone, wherever it fits, and says where it is."""
    spare = Path(tempfile.gettempdir(), f"kinetrace-{os.urandom(6).hex()}")
    for place in (folder, spare):
        with suppress(InputError, OSError):
            place.mkdir(mode=0o700, exist_ok=True)
            write_locked(capture, place, [], progress)
            return InputError(f"{error} The capture is kept in {place}: `kinetrace export` makes the rest from it.")
    kept = (
        f" The keypoints are kept in {journal}: free some space, and give that to `kinetrace run`." if journal else ""
    )
    return InputError(f"{error}{kept}")
