"""Stretches of time to mark under a timeline."""

from collections.abc import Iterable

from kinetrace.report.packing import Json

# Start and end in seconds, a label, and the name of a colour in `styles/theme.css`.
Mark = tuple[float, float, str, str]


def lanes_data(**lanes: Iterable[Mark]) -> list[Json]:
    """A lane for each name that has a mark."""
    return [{"label": name.capitalize(), "marks": kept} for name, marks in lanes.items() if (kept := list(marks))]
