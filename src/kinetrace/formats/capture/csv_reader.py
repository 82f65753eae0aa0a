"""Reads `keypoints2d.csv` and `joints3d.csv`, as exported or as edited in a spreadsheet."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY
from kinetrace.formats.frame_numbers import (
    fill_frame_range,
    frame_times,
    require_unique_rows,
    require_valid_timeline,
    to_whole_numbers,
)
from kinetrace.formats.joint_names import KEYPOINT_JOINTS, match_joint_names
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording, group_rows_by_id
from kinetrace.formats.mocap.axes import to_z_up
from kinetrace.formats.placeholders import is_placeholder
from kinetrace.formats.text import Row, parse_numbers, read_rows, require_width
from kinetrace.formats.unknown_travel import infer_origin

_X_COLUMN = re.compile(r"(.+)_x_(px|m|cm|mm)")
_METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_STATES = {state.name.lower(): state.value for state in State} | {"": State.MEASURED.value}
_MAX_BODY_EXTENT_M, _MAX_COORDINATE_M = 10.0, 1e7
_MAX_HEADER_ROWS = 50


@dataclass(frozen=True)
class _CsvTable:
    """A table whose `header` has lower-case column names, with one underscore between words."""

    path: Path
    header: list[str]
    rows: list[Row]

    @property
    def lines(self) -> list[int]:
        return [line for line, _ in self.rows]

    def column(self, name: str) -> int:
        if self.header.count(name) != 1:
            raise InputError(f"{self.path}: it needs one column named {name}, and has {self.header.count(name)}.")
        return self.header.index(name)

    def numbers(self, names: list[str]) -> np.ndarray:
        return parse_numbers(self.path, self.rows, [self.column(name) for name in names])

    def whole_numbers(self, name: str) -> np.ndarray:
        return to_whole_numbers(self.path, self.numbers([name])[:, 0], self.lines, name)


class KeypointRows(NamedTuple):
    """The N rows of a table of keypoints, with their (N,) seconds or NaN, and their line numbers."""

    poses: ImportedPoses
    times: np.ndarray
    lines: list[int]


def read(path: Path, fps: float | None) -> Recording:
    """Reads either table. IDs, frames and states are preserved, and so are times unless `fps` is given."""
    table = _read_table(path)
    units = {match[1]: match[2] for name in table.header if (match := _X_COLUMN.fullmatch(name))}
    in_metres = [name for name, unit in units.items() if unit in _METRES_PER_UNIT]
    names, notes = match_joint_names(path, in_metres or units, BODY.joints if in_metres else KEYPOINT_JOINTS)
    track_ids = table.whole_numbers("person") if "person" in table.header else np.ones(len(table.rows), int)
    row_frames = _parse_frame_numbers(table)
    require_unique_rows(path, row_frames, track_ids, table.lines)
    frames = fill_frame_range(path, row_frames)
    has_times = "time_s" in table.header and not fps
    times, rate_notes = (_parse_times(table, row_frames, frames), []) if has_times else frame_times(frames, fps)
    keep_ids = bool((track_ids > 0).all())
    if not in_metres:
        poses = ImportedPoses(row_frames, _parse_keypoints(table, names), track_ids)
        return build_recording(path, poses, frames, times, notes + rate_notes, keep_ids=keep_ids)

    require_valid_timeline(path, frames, times)
    limits.require_within(limits.PEOPLE, len(np.unique(track_ids)), path)
    positions, states = _parse_joints(table, names, units)
    row_times = times[np.searchsorted(frames, row_frames)]
    people = {person: rows for person, rows in group_rows_by_id(track_ids, row_frames).items() if states[rows].any()}
    motions = [
        Motion(BODY, row_frames[rows], row_times[rows], positions[rows], states[rows], "world")
        for rows in people.values()
    ]
    motions, axis_notes = to_z_up(path, motions, "+Z", reliable=True) if motions else ([], [])
    ids = tuple(people) if keep_ids else None
    notes = [*notes, *axis_notes, *rate_notes]
    return Recording(frames, times, motions=tuple(map(infer_origin, motions)), ids=ids, notes=tuple(notes))


def read_keypoint_rows(path: Path, joints: tuple[str, ...]) -> KeypointRows:
    """Reads `keypoints2d.csv` as it stands, to be compared with the capture whose `joints` it has."""
    table = _read_table(path)
    in_pixels = [match[1] for name in table.header if (match := _X_COLUMN.fullmatch(name)) and match[2] == "px"]
    names = {joint: joint for joint in in_pixels}
    if not names.keys() <= set(joints) or not names:
        names, _ = match_joint_names(path, in_pixels, joints)
    frames, ids = table.whole_numbers("frame"), table.whole_numbers("person")
    require_unique_rows(path, frames, ids, table.lines)
    times = table.numbers(["time_s"])[:, 0] if "time_s" in table.header else np.full(len(frames), np.nan)
    return KeypointRows(ImportedPoses(frames, _parse_keypoints(table, names), ids), times, table.lines)


def _read_table(path: Path) -> _CsvTable:
    rows = read_rows(path)
    for index, (_, cells) in enumerate(rows[:_MAX_HEADER_ROWS]):
        header = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]
        if sum(bool(_X_COLUMN.fullmatch(name)) for name in header) > 1:
            require_width(path, rows[index + 1 :], len(header))
            return _CsvTable(path, header, rows[index + 1 :])
    found = ", ".join(rows[0][1])[:200] if rows else "nothing"
    raise InputError(
        f"{path}: no header names keypoints or joints. Found: {found}. Needed: frame, time_s, person, and columns "
        "such as left_knee_x_px (keypoints2d.csv) or left_knee_x_m (joints3d.csv); or a DeepLabCut table."
    )


def _parse_frame_numbers(table: _CsvTable) -> np.ndarray:
    """Returns each row's (N,) frame number. Without a frame column, the distinct times are numbered in order."""
    if "frame" in table.header or "time_s" not in table.header:
        return table.whole_numbers("frame")
    return np.unique(table.numbers(["time_s"])[:, 0], return_inverse=True)[1]


def _parse_times(table: _CsvTable, row_frames: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Returns the frames' (T,) times in seconds. The time of a frame that has no row is interpolated."""
    file_times = table.numbers(["time_s"])[:, 0]
    known, first, inverse = np.unique(row_frames, return_index=True, return_inverse=True)
    invalid = ~(np.abs(file_times - file_times[first][inverse]) < 1e-3) | (np.abs(file_times) > 1e10)
    invalid[first[1:]] |= ~(np.diff(file_times[first]) > 1e-6 * np.diff(known))
    if invalid.any():
        raise InputError(
            f"{table.path}, line {table.lines[invalid.argmax()]}: time_s must be present, be the same in all rows of "
            "a frame, and increase from frame to frame. Correct it, or pass `fps`."
        )
    return np.interp(frames, known, file_times[first]) if len(known) else file_times


def _parse_keypoints(table: _CsvTable, names: dict[str, str]) -> dict[str, np.ndarray]:
    """Returns each joint's (N, 3) x and y in pixels, and confidence."""
    wanted = [f"{name}_{axis}_px" for name in names.values() for axis in "xy"]
    wanted += [f"{name}_conf" for name in names.values() if f"{name}_conf" in table.header]
    values, absent = dict(zip(wanted, table.numbers(wanted).T, strict=True)), np.full(len(table.rows), np.nan)
    return {
        joint: np.column_stack([values.get(f"{name}_{suffix}", absent) for suffix in ("x_px", "y_px", "conf")])
        for joint, name in names.items()
    }


def _parse_joints(table: _CsvTable, names: dict[str, str], units: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns (N, J, 3) positions in metres and (N, J) states, for the joints of `BODY`."""
    values = table.numbers([f"{name}_{axis}_{units[name]}" for name in names.values() for axis in "xyz"])
    scales = np.array([_METRES_PER_UNIT[units[name]] for name in names.values()])
    positions = np.full((len(values), len(BODY), 3), np.nan)
    values = values.reshape(len(values), len(names), 3)
    missing = is_placeholder(values)
    if "pelvis" in names:  # It is at 0, 0, 0 in a table of joints relative to it.
        pelvis = list(names).index("pelvis")
        missing[:, pelvis] &= bool(np.nan_to_num(values[:, pelvis]).any()) | missing.all(axis=1)
    positions[:, BODY.indices(names)] = np.where(missing[..., None], np.nan, values) * scales[:, None]
    states = np.full(positions.shape[:2], State.MEASURED, np.uint8)
    for joint, name in names.items():
        if f"{name}_state" in table.header:
            states[:, BODY.index(joint)] = _parse_states(table, f"{name}_state")
    states[np.isnan(positions).any(axis=-1)] = State.UNSEEN
    positions[states == State.UNSEEN] = np.nan
    if (out_of_range := (np.abs(positions) > _MAX_COORDINATE_M).any(axis=(1, 2))).any():
        raise InputError(
            f"{table.path}, line {table.lines[out_of_range.argmax()]}: a joint is over "
            f"{_MAX_COORDINATE_M / 1000:,.0f} km away. Correct that number, or clear its cell."
        )
    extents = (np.fmax.reduce(positions, axis=1) - np.fmin.reduce(positions, axis=1)).max(axis=-1)
    if np.sum(extents > _MAX_BODY_EXTENT_M) > np.sum(extents <= _MAX_BODY_EXTENT_M):
        raise InputError(
            f"{table.path}: the body is {np.nanmedian(extents):.0f} m across, so the values are not in the unit that "
            "the header names. End the column names in _m, _cm or _mm to match."
        )
    return positions, states


def _parse_states(table: _CsvTable, name: str) -> list[int]:
    column = table.column(name)
    words = [cells[column] if column < len(cells) else "" for _, cells in table.rows]
    states = {word: _STATES.get(word.lower(), -1) for word in dict.fromkeys(words)}
    if unknown := next((word for word, state in states.items() if state < 0), None):
        line = table.lines[words.index(unknown)]
        raise InputError(f"{table.path}, line {line}: {name} is {unknown!r:.60}. Write measured, filled or unseen.")
    return [states[word] for word in words]
