"""Reads DeepLabCut's CSV: predictions or labels for one or more individuals, with a row for each frame."""

import re
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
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
    row_frames = _parse_frame_numbers(path, rows, index)
    require_unique_rows(path, row_frames, np.zeros_like(row_frames), [line for line, _ in rows])

    # An "individual" with no human joint holds the scene's landmarks.
    people = list(dict.fromkeys(individual for individual, part, _ in columns if part in names.values()))
    limits.require_within(limits.PEOPLE, len(people), path)
    limits.require_unpacked_size(8 * len(_COORDS) * len(names) * len(people) * len(rows), path)
    values = dict(zip(columns, parse_numbers(path, rows, list(columns.values())).T, strict=True))
    absent = np.full(len(rows), np.nan)
    joints = {
        joint: np.vstack(
            [
                np.column_stack([values.get((individual, name, coord), absent) for coord in _COORDS])
                for individual in people
            ]
        )
        for joint, name in names.items()
    }
    # DeepLabCut does not estimate a hidden part. It gives the best match in the whole image, which may be anywhere.
    for triples in joints.values():
        triples[triples[:, 2] < CONFIDENCE_THRESHOLD] = np.nan
    poses = ImportedPoses(np.tile(row_frames, len(people)), joints, np.repeat(np.arange(len(people)), len(rows)))
    frames = fill_frame_range(path, row_frames)
    times, rate_notes = frame_times(frames, fps)
    return build_recording(path, poses, frames, times, notes + rate_notes)


def _parse_header(path: Path, rows: list[Row]) -> tuple[dict[tuple[str, str, str], int], int, list[Row]]:
    """Returns the column of each (individual, body part, coordinate), the index column, and the data rows."""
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
    individual = part = ""
    for column, coord in coords.items():
        # Merged cells in a spreadsheet leave the name in only the first of their columns.
        individual, part = (
            header.get("individuals", {}).get(column) or individual,
            header["bodyparts"].get(column) or part,
        )
        if coord in _COORDS and columns.setdefault((individual, part, coord), column) != column:
            raise InputError(f"{path}: two columns hold the {coord} of {part}. Rename or remove one.")
    if incomplete := next(
        (
            part
            for individual, part, _ in columns
            if not {(individual, part, coord) for coord in "xy"} <= columns.keys()
        ),
        None,
    ):
        raise InputError(f"{path}: {incomplete} needs both an x and a y column, labelled in the coords row.")
    body = rows[max(row for row, _ in labels.values()) + 1 :]
    require_width(path, body, len(coords))
    # A label file splits the image path over three columns, and the header names only the first.
    index, first = labels["coords"][1], body[0][1] if body else []
    while coords.get(index + 1) == "" and any(first[index + 1 : index + 2]):
        index += 1
    return columns, index, body


def _parse_frame_numbers(path: Path, rows: list[Row], column: int) -> np.ndarray:
    """Returns (N,) frame numbers from the index column, which in a label file holds image names."""
    index = [cells[column] if column < len(cells) else "" for _, cells in rows]
    if any(re.search(r"\.[a-z]+$", cell, re.IGNORECASE) for cell in index):
        values = np.array([frame_number_in_name(cell) for cell in index], float)
    else:
        values = parse_numbers(path, rows, [column])[:, 0]
    return to_whole_numbers(path, values, [line for line, _ in rows], "frame")
