"""`keypoints2d.csv`, `joints3d.csv` and `angles.csv`: a row for each person and frame; an empty cell is missing."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from kinetrace.body.angles import NAMES as ANGLE_NAMES
from kinetrace.core.capture import Capture
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import State
from kinetrace.core.options import Progress
from kinetrace.core.rows import Rows
from kinetrace.core.skeleton import BLAZEPOSE, BODY
from kinetrace.formats.measure_tables import write_measures

_STATE_WORDS = np.array([state.name.lower() for state in State], object)
_PIXELS = {"x_px": "%.2f", "y_px": "%.2f", "conf": "%.3f"}
_METRES = {"x_m": "%.5f", "y_m": "%.5f", "z_m": "%.5f", "state": "%s"}  # so that the shortest bone stays within 0.1 %


def write(capture: Capture, folder: Path, progress: Progress) -> list[str]:
    for n, view in enumerate(capture.views):
        if view.camera is not None:
            name = f"keypoints2d-view{n + 1}.csv" if n else "keypoints2d.csv"
            write_keypoints(folder / name, {person.id: person.views[n] for person in capture.people})
    motions = {person.id: person.motion for person in capture.people}
    angles = {person.id: person.angles.degrees for person in capture.people if person.angles}

    def joint_cells(id_: int, row: int) -> np.ndarray:
        return np.column_stack([motions[id_].positions[row], _STATE_WORDS[motions[id_].states[row]]])

    _write_table(folder / "joints3d.csv", motions, BODY.joints, _METRES, joint_cells)
    _write_table(folder / "angles.csv", motions, ANGLE_NAMES, {"deg": "%.2f"}, lambda id_, row: angles[id_][row])
    write_measures(capture.people, folder)
    return []


def write_keypoints(path: Path, people: Mapping[int, Keypoints], append: bool = False) -> None:
    """One view's, by ID."""

    def cells(id_: int, row: int) -> np.ndarray:
        return np.column_stack([people[id_].points[row], people[id_].confidence[row]])

    joints = next((one.skeleton for one in people.values()), BLAZEPOSE).joints
    _write_table(path, people, joints, _PIXELS, cells, append)


def _write_table(
    path: Path,
    people: Mapping[int, Rows],
    names: tuple[str, ...],
    columns: dict[str, str],
    cells: Callable[[int, int], np.ndarray],
    append: bool = False,
) -> None:
    """`columns` are each name's suffixes and their formats; `cells` gives an ID's (names, columns) values in a row."""
    header = ["frame", "time_s", "person", *(f"{name}_{suffix}" for name in names for suffix in columns)]
    line = ",".join(["%d,%.6f,%d", *list(columns.values()) * len(names)]) + "\n"
    order = ((frame, id_, row) for id_, rows in people.items() for row, frame in enumerate(rows.frames.tolist()))
    with path.open("a" if append else "w", encoding="utf-8", newline="") as file:
        if not file.tell():
            file.write(",".join(header) + "\n")
        for frame, id_, row in sorted(order):
            values = (frame, people[id_].times[row], id_, *cells(id_, row).ravel().tolist())
            file.write((line % values).replace("nan", ""))
