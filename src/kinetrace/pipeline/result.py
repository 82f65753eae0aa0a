"""The capture that users hold: core's value, which knows no format, with the means to save it.

A stored capture, with no decoder and no network imported.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from kinetrace.core import capture as core
from kinetrace.core.options import DEFAULT_EXPORTS, PathLike, Progress, no_progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz


class Capture(core.CaptureData):
    """The people in one recording. See `kinetrace.core.capture.CaptureData` for the fields."""

    def export(
        self,
        folder: str | os.PathLike[str],
        formats: Iterable[str] | str = DEFAULT_EXPORTS,
        progress: Progress = no_progress,
        person: int | None = None,
    ) -> list[Path]:
        """Writes `capture.npz` and these formats, and returns their paths. If one fails, none is written.

        With the ID of a `person`, the formats hold only them; `capture.npz` always holds everyone.
        """
        return write_locked(self, Path(folder), exports.parse_formats(formats), progress, person)[0]

    def merged(self, *ids: int) -> "Capture":
        """With these IDs as one person, who keeps the lowest. Raises InputError if they are seen at the same time."""
        from kinetrace.pipeline.edit import merge_people

        return Capture(**vars(merge_people(self, ids)))


def write_locked(
    capture: core.CaptureData,
    folder: Path,
    formats: list[str],
    progress: Progress,
    person: int | None = None,
    keep_stored: bool = False,
) -> tuple[list[Path], list[str]]:
    """`exports.write`, once no one else is writing there. With `keep_stored`, a `capture.npz` is never replaced."""
    from kinetrace.pipeline import locks

    with locks.hold_lock(folder / locks.RESULT_LOCK, progress):
        with_capture = not (keep_stored and (folder / capture_npz.FILENAME).exists())
        return exports.write(capture, folder, formats, progress, person, with_capture)


def load(path: PathLike) -> Capture:
    """Reads a `capture.npz`, given the file or its folder. Anything else is run through `capture`."""
    if stored := capture_npz.find(Path(path)):
        return Capture(**vars(capture_npz.read(stored)))
    from kinetrace.pipeline.single_view import capture

    return capture(path)
