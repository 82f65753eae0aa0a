"""A capture holds no frames, so whatever shows them opens its source again."""

from pathlib import Path

from kinetrace.core.capture import Capture, View
from kinetrace.core.errors import InputError
from kinetrace.media.source import Source, open_source


def reopen(capture: Capture, view: View, purpose: str) -> Source:
    """The frames that this view read. Raises InputError, naming the `purpose`, if they have moved or changed."""
    path = Path(view.source)
    moved = InputError(f"{path}: {purpose} needs this source, which has moved. Put it back, or run it again.")
    changed = InputError(f"{path}: {purpose} needs this source, which has changed. Run it again.")
    fps = capture.settings.get("fps")
    try:
        if not path.exists():
            raise moved
        try:
            source = open_source(path, None if fps is None else float(fps), view.start, view.end)
        except InputError as error:
            raise changed from error
        if source.sha256() != view.sha256:
            raise changed
    except OSError as error:
        raise InputError(f"{path}: {purpose} needs this source, which cannot be read ({error.strerror}).") from error
    return source
