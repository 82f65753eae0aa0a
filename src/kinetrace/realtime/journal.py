"""Stores a live session's keypoints as they arrive, so that a crash or a full disk does not lose them."""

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
    """Returns `folder`, or a new subfolder if it holds a capture or a journal, which may be irreplaceable."""
    exports.require_writable(folder)
    if not any((folder / name).exists() for name in (capture_npz.FILENAME, JOURNAL_NAME)):
        return folder
    timestamp = time.strftime("%Y-%m-%d-%H%M%S")
    return next(path for n in range(1, 1000) if not (path := folder / (timestamp + f"-{n}" * (n > 1))).exists())


class KeypointJournal:
    """Keeps the keypoints in memory, at about 0.7 kB a frame, and appends them to a file that `kinetrace run` reads.

    Attributes:
        path: of that file, or None if no folder was given.
        error: why writing stopped, if it did.
    """

    def __init__(self, folder: Path | None) -> None:
        self.path = folder / JOURNAL_NAME if folder else None
        self.error: str | None = None
        self._tracks: dict[tuple[int, int], list[Tracklet]] = {}  # by the IDs of the person and the track
        self._ids, self._poses, self._times = (0, 0), dict[int, Pose](), dict[int, float]()
        if self.path:
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(exist_ok=False)
            except OSError as error:
                raise InputError(
                    f"{self.path}: the file cannot be created ({error.strerror}). Choose another folder."
                ) from error

    def add(self, person_id: int, track_id: int, index: int, time: float, pose: Pose) -> None:
        if (person_id, track_id) != self._ids:
            self.flush()
        self._ids, self._poses[index], self._times[index] = (person_id, track_id), pose, time

    def flush(self) -> None:
        if not self._poses:
            return
        tracklet = Tracklet.from_poses(self._poses, self._times)
        self._tracks.setdefault(self._ids, []).append(tracklet)
        self._poses, self._times = {}, {}
        if self.path and not self.error:
            self._append(self.path, tracklet.keypoints)

    def close(self) -> None:
        self.flush()
        if self.path and not self._tracks:
            self.path.unlink(missing_ok=True)

    def tracklets(self) -> list[list[Tracklet]]:
        """The tracklets of each person whom the user selected."""
        people: dict[int, list[Tracklet]] = {}
        for (person_id, _), parts in self._tracks.items():
            people.setdefault(person_id, []).append(Tracklet.join(parts))
        return list(people.values())

    def _append(self, path: Path, keypoints: Keypoints) -> None:
        valid_size = 0
        try:
            valid_size = path.stat().st_size
            write_keypoints(path, {self._ids[0]: keypoints}, append=True)
        except OSError as error:
            with suppress(OSError):
                os.truncate(path, valid_size)  # a partial row would make the file unreadable
            self.error = (
                f"The session stopped at {keypoints.times[-1]:.0f} s, because writing failed ({error.strerror})."
            )


def save_fallback(
    capture: CaptureData, folder: Path, journal: Path | None, error: InputError, progress: Progress
) -> InputError:
    """After a failed export, saves only the capture wherever it fits. Returns the error to raise, which says where."""
    temporary = Path(tempfile.gettempdir(), f"kinetrace-{os.urandom(6).hex()}")
    for place in (folder, temporary):
        with suppress(InputError, OSError):
            place.mkdir(mode=0o700, exist_ok=True)
            write_locked(capture, place, [], progress)
            return InputError(
                f"{error} The capture is saved in {place}. Run `kinetrace export` on it for the other files."
            )
    if journal:
        return InputError(
            f"{error} The keypoints are saved in {journal}. Free some space, and give it to `kinetrace run`."
        )
    return InputError(str(error))
