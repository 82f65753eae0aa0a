"""Puts what the library says into the app's terms: the user's names for files, and controls for options."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from kinetrace.web.store import Upload

_CONTROLS = {
    "give --height": "give a height",
    "--height is": "The height is",
    "--no-mirror holds": "“Same side” holds",
    "its true --fps": "its true frame rate",
    "Give --fps": "Give the frame rate",
    "--fps is": "The frame rate is",
    " Give --calibration.": "",
    "use `kinetrace run`": "remove this camera",
    "Give this one to `kinetrace run`": "Remove this camera",
}


def translate_message(text: str, uploads: Iterable[Upload], quoted: Callable[[str], str] = str) -> str:
    """`quoted` makes a name safe where the text is markup. A stored name that ends an address stays."""
    words = dict(_CONTROLS)
    for upload in uploads:
        words |= dict.fromkeys((upload.stored, Path(upload.stored).stem), quoted(upload.name))
    return re.sub(f"(?<!/)(?:{'|'.join(map(re.escape, words))})", lambda found: words[found[0]], text)


def translate_error(error: Exception, uploads: Iterable[Upload], folder: Path) -> str:
    """An error's message, less the folders that uploads and results lie in."""
    inside = re.escape(str(folder)) + r"([\\/][\w.-]+)*[\\/]"
    return translate_message(re.sub(inside, "", str(error)), uploads)
