"""Writes the tables of repetitions, gait, jumps and falls. Each is written only if it has rows."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from kinetrace.analysis.clinical.changes import Change
from kinetrace.analysis.clinical.gait_analysis import GaitAnalysis, pool_gait
from kinetrace.analysis.clinical.normal_gait import normal_gait
from kinetrace.analysis.measures.gait_cycles import CYCLE_PERCENT, GAIT_ANGLES
from kinetrace.analysis.measures.measure import measure
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import SIDES

Row = dict[str, object]

# The attributes that fill each table's columns.
_REPETITION = "set start_s turn_s end_s duration_s angle range_deg status deepest_s"
_STEP = "side strike_s off_s duration_s length_m contact_s stride_s swing_s stance_pct double_support_s"
_GAIT = "step_count cadence_per_min step_length_m speed_m_s time_symmetry_pct length_symmetry_pct"
_JUMP = "takeoff_s landing_s flight_s height_m contact_s reactive_strength_m_s"
_JUMP += " time_sd_s height_sd_m reactive_strength_sd_m_s"
_FALL = "start_s impact_s drop_m speed_m_s"


def write_measures(people: Sequence[Person], folder: Path) -> None:
    tables: dict[str, list[Row]] = {}
    for person in people:
        for name, rows in _tables_of(person).items():
            tables.setdefault(name, []).extend({"person": person.id, **row} for row in rows)
    for name, rows in tables.items():
        write_rows(folder / f"{name}.csv", rows)


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """Writes rows that all have the same columns, and no text of the user's. With no rows, it writes no file."""
    if rows := list(rows):
        lines = (",".join(map(_format_cell, cells)) + "\n" for cells in (rows[0], *(row.values() for row in rows)))
        path.write_text("".join(lines), encoding="utf-8", newline="")


def gait_tables(analysis: GaitAnalysis) -> dict[str, Iterable[Row]]:
    return {"gait_parameters": _gait_parameter_rows(analysis), "gait_curves": _gait_curve_rows(analysis)}


def change_row(change: Change) -> Row:
    row: Row = {"movement": change.movement, "measure": change.name}
    for session, estimate in (("before", change.before), ("after", change.after)):
        row |= {session: estimate.value, f"{session}_sd": estimate.sd, f"{session}_count": estimate.count}
    return row | {"change": change.difference, "margin": change.margin, "exceeds_error": int(change.exceeds_error)}


def _tables_of(person: Person) -> dict[str, Iterable[Row]]:
    measures, analysis = measure(person), pool_gait([person])
    repetitions = zip(_numbered("repetition", measures.repetitions, _REPETITION), measures.repetitions, strict=True)
    return {
        "repetitions": (row | repetition.details for row, repetition in repetitions),
        "steps": _numbered("step", measures.gait.steps if measures.gait else (), _STEP),
        "gait": [_attributes(measures.gait, _GAIT)] if measures.gait else [],
        **(gait_tables(analysis) if analysis else {}),
        "jumps": _numbered("jump", measures.jumps, _JUMP),
        "falls": _numbered("fall", measures.falls, _FALL),
    }


def _numbered(column: str, items: Iterable[object], attributes: str) -> Iterator[Row]:
    return ({column: number, **_attributes(item, attributes)} for number, item in enumerate(items, start=1))


def _attributes(item: object, names: str) -> Row:
    return {name: getattr(item, name) for name in names.split()}


def _gait_parameter_rows(analysis: GaitAnalysis) -> Iterator[Row]:
    for name, estimate in analysis.parameters.items():
        mean, sd = (analysis.is_walking and normal_gait().parameter(name)) or (None, None)
        yield {"parameter": name, **_attributes(estimate, "value sd spread count"), "normal": mean, "normal_sd": sd}


def _gait_curve_rows(analysis: GaitAnalysis) -> Iterator[Row]:
    unknown = np.full(len(CYCLE_PERCENT), np.nan)
    columns = {"cycle_pct": CYCLE_PERCENT}
    for angle in GAIT_ANGLES:
        for name in (f"{side}_{angle}" for side in SIDES):
            curve = analysis.curves.get(name)
            values = (curve.mean, curve.spread, curve.sd) if curve else (unknown,) * 3
            columns |= zip((f"{name}_deg", f"{name}_spread_deg", f"{name}_sd_deg"), values, strict=True)
        if angle in normal_gait().curves:
            normal = normal_gait().curves[angle] if analysis.is_walking else (unknown,) * 2
            columns |= zip((f"normal_{angle}_deg", f"normal_{angle}_spread_deg"), normal, strict=True)
    if analysis.curves:
        yield from (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.3f}"
    return "" if value is None else str(value)
