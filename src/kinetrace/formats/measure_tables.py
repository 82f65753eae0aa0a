"""`repetitions.csv`, `steps.csv`, `gait.csv`, `jumps.csv` and `falls.csv`, each only if it has rows."""

from collections.abc import Callable, Sequence
from pathlib import Path

from kinetrace.analysis.measures import Measures
from kinetrace.analysis.measuring import measure
from kinetrace.core.capture import Person

# Each table's rows, what its column that numbers a person's rows is called, and the attributes that fill the rest.
_TABLES: dict[str, tuple[Callable[[Measures], Sequence[object]], str | None, str]] = {
    "repetitions": (lambda m: m.repetitions, "repetition", "set start_s turn_s end_s duration_s angle range_deg"),
    "steps": (lambda m: m.gait.steps if m.gait else (), "step", "side strike_s off_s duration_s length_m contact_s"),
    "gait": (
        lambda m: [m.gait] if m.gait else [],
        None,
        "step_count cadence_per_min step_length_m speed_m_s time_symmetry_pct length_symmetry_pct",
    ),
    "jumps": (lambda m: m.jumps, "jump", "takeoff_s landing_s flight_s height_m contact_s"),
    "falls": (lambda m: m.falls, "fall", "start_s impact_s drop_m speed_m_s"),
}


def write_measures(people: Sequence[Person], folder: Path) -> None:
    for name, (rows_of, counter, attributes) in _TABLES.items():
        columns, counted = attributes.split(), counter is not None
        rows: list[list[object]] = [
            [person.id, *[number] * counted, *(getattr(row, column) for column in columns)]
            for person in people
            for number, row in enumerate(rows_of(measure(person)), start=1)
        ]
        if rows:
            header: list[object] = ["person", *[counter] * counted, *columns]
            lines = (",".join(map(_cell, row)) + "\n" for row in (header, *rows))
            (folder / f"{name}.csv").write_text("".join(lines), encoding="utf-8", newline="")


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
