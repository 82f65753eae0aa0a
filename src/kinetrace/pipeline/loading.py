"""A stored capture, with no decoder and no network imported."""

from pathlib import Path

from kinetrace.core.options import PathLike
from kinetrace.formats import capture_npz
from kinetrace.pipeline.result import Capture


def load(path: PathLike) -> Capture:
    """Reads a `capture.npz`, given the file or its folder. Anything else is run through `capture`."""
    if stored := capture_npz.stored_at(Path(path)):
        return Capture(**vars(capture_npz.read(stored)))
    from kinetrace.pipeline.single_view import capture

    return capture(path)
