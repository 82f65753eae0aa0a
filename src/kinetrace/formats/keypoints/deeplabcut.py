"""Reads and writes DeepLabCut's CSV: predictions or labels for one or more individuals, with a row for each frame."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core import limits
from kinetrace.core.capture import CaptureData, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD, Keypoints
from kinetrace.core.options import Progress
from kinetrace.formats.frame_numbers import (
    fill_frame_range,
    frame_number_in_name,
    frame_times,
    require_unique_rows,
    to_whole_numbers,
)
from kinetrace.formats.joint_names import KEYPOINT_JOINTS, match_joint_names
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording, keypoint_triples
from kinetrace.formats.text import Row, parse_numbers, read_rows, require_width

NOT_2D = "this is DeepLabCut's 3D table, whose axes and units are unknown. Give a 2D one."
_SCORER = "kinetrace"
_COORDS = ("x", "y", "likelihood")
_MAX_HEADER_ROWS = 50


def read(path: Path, fps: float | None) -> Recording:
    columns, index, rows = _parse_header(path, read_rows(path))
    row_frames = _parse_frame_numbers(path, rows, index)
    limits.require_unpacked_size(8 * len(columns) * len(rows), path)
    values = dict(zip(columns, parse_numbers(path, rows, list(columns.values())).T, strict=True))
    return recording_from_columns(path, values, row_frames, [line for line, _ in rows], fps)


def recording_from_columns(
    path: Path, columns: Mapping[Any, np.ndarray], row_frames: np.ndarray, rows: list[int], fps: float | None
) -> Recording:
    """From the (N,) column of each (individual, body part, coordinate). `rows` are the rows' numbers, for errors."""
    names, notes = match_joint_names(path, (part for _, part, _ in columns), KEYPOINT_JOINTS)
    require_unique_rows(path, row_frames, np.zeros_like(row_frames), rows)

    # An "individual" with no human joint holds the scene's landmarks.
    people = list(dict.fromkeys(individual for individual, part, _ in columns if part in names.values()))
    limits.require_within(limits.PEOPLE, len(people), path)
    limits.require_unpacked_size(8 * len(_COORDS) * len(names) * len(people) * len(rows), path)
    absent = np.full(len(rows), np.nan)
    joints = {
        joint: np.vstack(
            [
                np.column_stack([columns.get((individual, name, coord), absent) for coord in _COORDS])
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
        raise InputError(f"{path}: {NOT_2D}")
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


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    """Writes each view's keypoints as DeepLabCut writes its predictions, with a row for every frame."""
    written = False
    for number, view in enumerate(capture.views):
        people = {person.id: person.views[number] for person in capture.people if len(person.views[number].frames)}
        if people:
            name = f"deeplabcut-view{number + 1}.csv" if number else "deeplabcut.csv"
            _write_table(folder / name, people, {frame: [frame] for frame in view.frames.tolist()}, _COORDS)
            written = True
    return [] if written else ["deeplabcut.csv: it was not written, because there are no 2D keypoints."]


def write_labels(folder: Path, people: Mapping[int, Keypoints], images: Mapping[int, str]) -> None:
    """Writes the table of labels for a folder of images, given by frame number, that goes in `labeled-data`."""
    index = {frame: ["labeled-data", folder.name, name] for frame, name in images.items()}
    _write_table(folder / f"CollectedData_{_SCORER}.csv", people, index, _COORDS[:2])


def _write_table(
    path: Path, people: Mapping[int, Keypoints], index: Mapping[int, list[Any]], coords: tuple[str, ...]
) -> None:
    """`index` has each frame's leading cells. A missing keypoint's cells are empty."""
    joints, padding = next(iter(people.values())).skeleton.joints, [""] * (len(next(iter(index.values()))) - 1)
    columns = [(_SCORER, f"person{id_}", joint, coord) for id_ in people for joint in joints for coord in coords]
    triples = [keypoint_triples(keypoints, joints) for keypoints in people.values()]
    formats = ",".join(["%.2f", "%.2f", "%.3f"][: len(coords)] * len(joints))
    absent = "," * formats.count(",")
    with path.open("w", encoding="utf-8", newline="") as file:
        header = zip(("scorer", "individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True)
        csv.writer(file, lineterminator="\n").writerows([label, *padding, *cells] for label, cells in header)
        for frame, cells in index.items():
            rows = zip(triples, (keypoints.row_of(frame) for keypoints in people.values()), strict=True)
            poses = (absent if row is None else formats % tuple(own[row, :, : len(coords)].flat) for own, row in rows)
            file.write(",".join([*map(str, cells), ",".join(poses).replace("nan", "")]) + "\n")
