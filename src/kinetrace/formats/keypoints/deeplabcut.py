"""DeepLabCut's CSV: predictions or labels, of one individual or several, a row a frame."""

import re
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.formats.frame_numbers import (
    fill_frame_range,
    frame_number_in_name,
    frame_times,
    require_unique_rows,
    to_whole_numbers,
)
from kinetrace.formats.joint_names import KEYPOINT_JOINTS, match_joint_names
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording
from kinetrace.formats.text import Row, parse_numbers, read_rows, require_width

_COORDS = ("x", "y", "likelihood")
_MAX_HEADER_ROWS = 50


def read(path: Path, fps: float | None) -> Recording:
    columns, index, rows = _parse_header(path, read_rows(path))
    names, notes = match_joint_names(path, (part for _, part, _ in columns), KEYPOINT_JOINTS)
    listed = _parse_frame_numbers(path, rows, index)
    require_unique_rows(path, listed, np.zeros_like(listed), [line for line, _ in rows])

    # An "individual" with no joint of a person holds the landmarks of the scene.
    people = list(dict.fromkeys(who for who, part, _ in columns if part in names.values()))
    limits.require_within(limits.PEOPLE, len(people), path)
    limits.require_unpacked_size(8 * len(_COORDS) * len(names) * len(people) * len(rows), path)
    values = dict(zip(columns, parse_numbers(path, rows, list(columns.values())).T, strict=True))
    absent = np.full(len(rows), np.nan)
    joints = {
        joint: np.vstack([np.column_stack([values.get((who, name, c), absent) for c in _COORDS]) for who in people])
        for joint, name in names.items()
    }
    found = ImportedPoses(np.tile(listed, len(people)), joints, np.repeat(np.arange(len(people)), len(rows)))
    frames = fill_frame_range(path, listed)
    times, rate_notes = frame_times(frames, fps)
    return build_recording(path, found, frames, times, notes + rate_notes)


def _parse_header(path: Path, rows: list[Row]) -> tuple[dict[tuple[str, str, str], int], int, list[Row]]:
    """The column of each individual, body part and coordinate; that of the index; and the rows below the header."""
    labels = {
        label: (row, column)
        for row, (_, cells) in enumerate(rows[:_MAX_HEADER_ROWS])
        for column, cell in enumerate(cells)
        if (label := re.sub("[^a-z]", "", cell.lower())) in ("individuals", "bodyparts", "coords")
    }
    if "bodyparts" not in labels or "coords" not in labels:
        raise InputError(f"{path}: a DeepLabCut table starts with rows named bodyparts and coords. Export it again.")
    header = {label: dict(enumerate(rows[row][1])) for label, (row, _) in labels.items()}
    coords = {column: cell.lower() for column, cell in header["coords"].items()}
    if "z" in coords.values():
        raise InputError(f"{path}: this is DeepLabCut's 3D table, whose axes and units are unknown. Give a 2D one.")
    columns: dict[tuple[str, str, str], int] = {}
    who = part = ""
    for column, coord in coords.items():
        # A spreadsheet's merged cells leave a name over the first of its columns only.
        who, part = header.get("individuals", {}).get(column) or who, header["bodyparts"].get(column) or part
        if coord in _COORDS and columns.setdefault((who, part, coord), column) != column:
            raise InputError(f"{path}: two columns hold the {coord} of {part}. Rename or remove one.")
    if lone := next((part for who, part, _ in columns if not {(who, part, c) for c in "xy"} <= columns.keys()), None):
        raise InputError(f"{path}: {lone} needs a column of x and one of y, named so in the row of coords.")
    body = rows[max(row for row, _ in labels.values()) + 1 :]
    require_width(path, body, len(coords))
    # A file of labels spreads a picture's path over three columns, of which the header names the first.
    index, first = labels["coords"][1], body[0][1] if body else []
    while coords.get(index + 1) == "" and any(first[index + 1 : index + 2]):
        index += 1
    return columns, index, body


def _parse_frame_numbers(path: Path, rows: list[Row], column: int) -> np.ndarray:
    """(N,) from the index: a frame number, or in a file of labels the name of a picture."""
    index = [cells[column] if column < len(cells) else "" for _, cells in rows]
    if any(re.search(r"\.[a-z]+$", cell, re.IGNORECASE) for cell in index):
        values = np.array([frame_number_in_name(cell) for cell in index], float)
    else:
        values = parse_numbers(path, rows, [column])[:, 0]
    return to_whole_numbers(path, values, [line for line, _ in rows], "frame")
