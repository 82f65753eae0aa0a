"""The capture that users hold: core's value, which knows no format, with the means to save it."""

import os
from collections.abc import Iterable
from pathlib import Path

from kinetrace.core import capture as core
from kinetrace.core.options import DEFAULT_EXPORTS, Progress, no_progress
from kinetrace.formats import capture_npz, exports


class Capture(core.Capture):
    """The people in one recording. See `kinetrace.core.capture.Capture` for the fields."""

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
        return written(self, Path(folder), exports.chosen(formats), progress, person)[0]

    def merged(self, *ids: int) -> "Capture":
        """With these IDs as one person, who keeps the lowest. Raises InputError if they are seen at the same time."""
        from kinetrace.pipeline.merging import merged

        return Capture(**vars(merged(self, ids)))


def written(
    capture: core.Capture,
    folder: Path,
    formats: list[str],
    progress: Progress,
    person: int | None = None,
    keep_stored: bool = False,
) -> tuple[list[Path], list[str]]:
    """`exports.write`, once no one else is writing there. With `keep_stored`, a `capture.npz` is never replaced."""
    from kinetrace.pipeline import locks

    with locks.locked(folder / locks.RESULT, progress):
        with_capture = not (keep_stored and (folder / capture_npz.NAME).exists())
        return exports.write(capture, folder, formats, progress, person, with_capture)
