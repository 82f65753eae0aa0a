"""One side of a score."""

from dataclasses import dataclass
from pathlib import Path

from kinetrace.core.capture import Capture, Person


@dataclass(frozen=True)
class Performer:
    """With the `capture` that the person is from, the page can show their video.

    Attributes:
        kept: the folder in which that capture is kept for the next score.
        picked: whether they were picked from several people for the user, who may have meant another.
        videos: a folder that holds their footage anyway, where the page's video may be kept for other pages.
    """

    name: str
    person: Person
    capture: Capture | None = None
    kept: Path | None = None
    picked: bool = False
    videos: Path | None = None
