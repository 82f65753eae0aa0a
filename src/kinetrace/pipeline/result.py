"""The capture that users hold: core's value, which knows no format, with the means to save and load it."""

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
    ) -> list[Path]:
        """Writes `capture.npz` and these formats, and returns their paths. If one fails, none is written."""
        return exports.write(self, Path(folder), exports.chosen(formats), progress)[0]


def load(path: str | os.PathLike[str]) -> Capture:
    """Reads a `capture.npz`, given the file or its folder."""
    path = Path(path)
    return Capture(**vars(capture_npz.read(path / capture_npz.NAME if path.is_dir() else path)))
