"""Writes a capture's CSV tables.

`keypoints2d.csv`, `joints3d.csv`, `angles.csv` and `angles_sd.csv` have a row for each person and frame, with empty
cells for missing values. `angles_sd.csv` is written only if the capture has standard deviations. `repetitions.csv`,
`steps.csv`, `gait.csv`, `jumps.csv` and `falls.csv` are written only if they have rows.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import Measures
from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import State
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import BLAZEPOSE, BODY
from kinetrace.core.time_series import JointSeries

_STATE_NAMES = np.array([state.name.lower() for state in State], object)
_KEYPOINT_COLUMNS = {"x_px": "%.2f", "y_px": "%.2f", "conf": "%.3f"}
# Five decimals keep the shortest bone's length within 0.1 %.
_JOINT_COLUMNS = {"x_m": "%.5f", "y_m": "%.5f", "z_m": "%.5f", "state": "%s"}
# For each table: a function that returns its rows, the name of the column that numbers a person's rows, and the
# attributes that fill the other columns.
_MEASURE_TABLES: dict[str, tuple[Callable[[Measures], Sequence[object]], str | None, str]] = {
    "repetitions": (
        lambda measures: measures.repetitions,
        "repetition",
        "set start_s turn_s end_s duration_s angle range_deg",
    ),
    "steps": (
        lambda measures: measures.gait.steps if measures.gait else (),
        "step",
        "side strike_s off_s duration_s length_m contact_s",
    ),
    "gait": (
        lambda measures: [measures.gait] if measures.gait else [],
        None,
        "step_count cadence_per_min step_length_m speed_m_s time_symmetry_pct length_symmetry_pct",
    ),
    "jumps": (lambda measures: measures.jumps, "jump", "takeoff_s landing_s flight_s height_m contact_s"),
    "falls": (lambda measures: measures.falls, "fall", "start_s impact_s drop_m speed_m_s"),
}


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    for view_index, view in enumerate(capture.views):
        if view.camera is not None:
            name = f"keypoints2d-view{view_index + 1}.csv" if view_index else "keypoints2d.csv"
            write_keypoints(folder / name, {person.id: person.views[view_index] for person in capture.people})
    motions = {person.id: person.motion for person in capture.people}
    angles = {person.id: person.angles.degrees for person in capture.people if person.angles}

    def joint_cells(id_: int, row: int) -> np.ndarray:
        return np.column_stack([motions[id_].positions[row], _STATE_NAMES[motions[id_].states[row]]])

    _write_table(folder / "joints3d.csv", motions, BODY.joints, _JOINT_COLUMNS, joint_cells)
    _write_table(folder / "angles.csv", motions, ANGLE_NAMES, {"deg": "%.2f"}, lambda id_, row: angles[id_][row])
    _write_angle_sd(capture.people, folder / "angles_sd.csv")
    _write_measures(capture.people, folder)
    return []


def _write_angle_sd(people: Sequence[Person], path: Path) -> None:
    sds = {person.id: person.angles.sd for person in people if person.angles and person.angles.sd is not None}
    motions, empty = {person.id: person.motion for person in people}, np.full(len(ANGLE_NAMES), np.nan)
    if sds:
        _write_table(
            path, motions, ANGLE_NAMES, {"deg": "%.2f"}, lambda id_, row: sds[id_][row] if id_ in sds else empty
        )


def write_keypoints(path: Path, people: Mapping[int, Keypoints], append: bool = False) -> None:
    """Writes one view's keypoints, given by person ID."""

    def cells(id_: int, row: int) -> np.ndarray:
        return np.column_stack([people[id_].points[row], people[id_].confidence[row]])

    joints = next((keypoints.skeleton for keypoints in people.values()), BLAZEPOSE).joints
    _write_table(path, people, joints, _KEYPOINT_COLUMNS, cells, append)


def _write_table(
    path: Path,
    people: Mapping[int, JointSeries],
    names: tuple[str, ...],
    columns: dict[str, str],
    cells: Callable[[int, int], np.ndarray],
    append: bool = False,
) -> None:
    """Writes a row for each person and frame, with a group of columns for each of `names`.

    `columns` maps each column suffix to its format. `cells(id, row)` returns that row's (names, columns) values.
    """
    header = ["frame", "time_s", "person", *(f"{name}_{suffix}" for name in names for suffix in columns)]
    line = ",".join(["%d,%.6f,%d", *list(columns.values()) * len(names)]) + "\n"
    order = ((frame, id_, row) for id_, rows in people.items() for row, frame in enumerate(rows.frames.tolist()))
    with path.open("a" if append else "w", encoding="utf-8", newline="") as file:
        if not file.tell():
            file.write(",".join(header) + "\n")
        for frame, id_, row in sorted(order):
            values = (frame, people[id_].times[row], id_, *cells(id_, row).ravel().tolist())
            file.write((line % values).replace("nan", ""))


def _write_measures(people: Sequence[Person], folder: Path) -> None:
    for name, (get_rows, index_column, attributes) in _MEASURE_TABLES.items():
        columns, has_index = attributes.split(), index_column is not None
        rows: list[list[object]] = [
            [person.id, *[number] * has_index, *(getattr(row, column) for column in columns)]
            for person in people
            for number, row in enumerate(get_rows(measure(person)), start=1)
        ]
        if rows:
            header: list[object] = ["person", *[index_column] * has_index, *columns]
            lines = (",".join(map(_format_cell, row)) + "\n" for row in (header, *rows))
            (folder / f"{name}.csv").write_text("".join(lines), encoding="utf-8", newline="")


def _format_cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
