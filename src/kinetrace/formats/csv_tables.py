"""`keypoints2d.csv`, `joints3d.csv` and `angles.csv`: a row for each person and frame; an empty cell is missing."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from kinetrace.body.angles import NAMES as ANGLE_NAMES
from kinetrace.core.capture import Capture, Person
from kinetrace.core.motion import State
from kinetrace.core.options import Progress
from kinetrace.core.rows import Rows
from kinetrace.core.skeleton import BLAZEPOSE, BODY
from kinetrace.formats.measure_tables import write_measures

_STATE_WORDS = np.array([state.name.lower() for state in State], object)
_PIXELS = {"x_px": "%.2f", "y_px": "%.2f", "conf": "%.3f"}
_METRES = {"x_m": "%.5f", "y_m": "%.5f", "z_m": "%.5f", "state": "%s"}  # so that the shortest bone stays within 0.1 %


def write(capture: Capture, folder: Path, progress: Progress) -> list[str]:
    keypoints = [(person, person.keypoints) for person in capture.people]
    motions = [(person, person.motion) for person in capture.people]
    if capture.views[0].camera is not None:
        joints = keypoints[0][1].skeleton.joints if keypoints else BLAZEPOSE.joints
        _write_table(folder / "keypoints2d.csv", keypoints, joints, _PIXELS, _keypoint_cells)
    _write_table(folder / "joints3d.csv", motions, BODY.joints, _METRES, _joint_cells)
    _write_table(folder / "angles.csv", motions, ANGLE_NAMES, {"deg": "%.2f"}, _angle_cells)
    write_measures(capture.people, folder)
    return []


def _keypoint_cells(person: Person, row: int) -> np.ndarray:
    return np.column_stack([person.keypoints.points[row], person.keypoints.confidence[row]])


def _joint_cells(person: Person, row: int) -> np.ndarray:
    return np.column_stack([person.motion.positions[row], _STATE_WORDS[person.motion.states[row]]])


def _angle_cells(person: Person, row: int) -> np.ndarray:
    assert person.angles is not None, "only a fitted person can be written"
    return person.angles.degrees[row]


def _write_table(
    path: Path,
    people: Sequence[tuple[Person, Rows]],
    names: tuple[str, ...],
    columns: dict[str, str],
    cells: Callable[[Person, int], np.ndarray],
) -> None:
    """`columns` are each name's suffixes and their formats; `cells` gives a row's (names, columns) values."""
    header = ["frame", "time_s", "person", *(f"{name}_{suffix}" for name in names for suffix in columns)]
    line = ",".join(["%d,%.6f,%d", *list(columns.values()) * len(names)]) + "\n"
    order = ((frame, at, row) for at, (_, rows) in enumerate(people) for row, frame in enumerate(rows.frames.tolist()))
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(header) + "\n")
        for frame, at, row in sorted(order):
            person, rows = people[at]
            values = (frame, rows.times[row], person.id, *cells(person, row).ravel().tolist())
            file.write((line % values).replace("nan", ""))
