"""One side of a score."""

from dataclasses import dataclass

from kinetrace.core.capture import Capture, Person


@dataclass(frozen=True)
class Performer:
    """With the `capture` that the person is from, the page can show their video."""

    name: str
    person: Person
    capture: Capture | None = None
