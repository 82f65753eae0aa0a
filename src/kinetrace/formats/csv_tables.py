"""`keypoints2d.csv` and `joints3d.csv`: a row is one person in one frame, and an empty cell is missing."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from kinetrace.core.capture import Capture
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Progress
from kinetrace.core.rows import Rows
from kinetrace.core.skeleton import BLAZEPOSE, BODY, Skeleton

_STATE_WORDS = np.array([state.name.lower() for state in State], object)
_RowsT = TypeVar("_RowsT", bound=Rows)


def write(capture: Capture, folder: Path, progress: Progress) -> list[str]:
    keypoints = {person.id: person.keypoints for person in capture.people}
    motions = {person.id: person.motion for person in capture.people}
    pixels = {"x_px": "%.2f", "y_px": "%.2f", "conf": "%.3f"}
    metres = {"x_m": "%.4f", "y_m": "%.4f", "z_m": "%.4f", "state": "%s"}
    _write_table(folder / "keypoints2d.csv", keypoints, BLAZEPOSE, pixels, _keypoint_cells)
    _write_table(folder / "joints3d.csv", motions, BODY, metres, _joint_cells)
    return []


def _keypoint_cells(keypoints: Keypoints, row: int) -> np.ndarray:
    return np.column_stack([keypoints.points[row], keypoints.confidence[row]])


def _joint_cells(motion: Motion, row: int) -> np.ndarray:
    return np.column_stack([motion.positions[row], _STATE_WORDS[motion.states[row]]])


def _write_table(
    path: Path,
    people: dict[int, _RowsT],
    skeleton_if_nobody: Skeleton,
    columns: dict[str, str],
    cells: Callable[[_RowsT, int], np.ndarray],
) -> None:
    """`columns` are each joint's suffixes and their formats; `cells` gives a row's (J, columns) values."""
    skeleton = next((rows.skeleton for rows in people.values()), skeleton_if_nobody)
    header = ["frame", "time_s", "person", *(f"{joint}_{suffix}" for joint in skeleton.joints for suffix in columns)]
    line = ",".join(["%d,%.6f,%d", *list(columns.values()) * len(skeleton)]) + "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(header) + "\n")
        for frame, person, row in _in_order(list(people.items())):
            values = (frame, people[person].times[row], person, *cells(people[person], row).ravel().tolist())
            file.write((line % values).replace("nan", ""))


def _in_order(people: Sequence[tuple[int, Rows]]) -> Iterator[tuple[int, int, int]]:
    """Frame, person and row, by frame and then person."""
    return iter(sorted((frame, id_, row) for id_, rows in people for row, frame in enumerate(rows.frames.tolist())))
