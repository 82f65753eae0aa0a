"""Reads and writes TRC, OpenSim's marker format. Its axes are X forward, Y up and Z right."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import TO_ISB
from kinetrace.core.options import Progress
from kinetrace.core.time_series import true_runs
from kinetrace.formats.keypoints import sports2d
from kinetrace.formats.mocap.marker_files import MarkerFile, recording_from_markers
from kinetrace.formats.mocap.virtual_markers import MARKERS, MODEL_MARKERS, marker_positions, travel_notes
from kinetrace.formats.opensim import scale_setup
from kinetrace.formats.resample import ResampledMotion, resample_people
from kinetrace.formats.text import Row, parse_numbers, read_rows

_HEADER_KEYS = "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"
_AXIS = re.compile(r"[xyz]\d*", re.IGNORECASE)


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    notes = []
    for person, resampled in resample_people(capture, "Writing TRC", progress):
        path, points = folder / f"person{person.id}.trc", marker_positions(resampled)
        _write_file(path, resampled, points)
        scale_setup.write(path, resampled.times, points, capture.settings if person.id == 1 else {})
        notes += _gap_notes(path.name, resampled.times, points) + travel_notes(person, path.name)
    return notes


def _write_file(path: Path, resampled: ResampledMotion, points: np.ndarray) -> None:
    count, rate = str(len(points)), f"{resampled.rate:.9g}"
    header = [
        ["PathFileType", "4", "(X/Y/Z)", path.name],
        _HEADER_KEYS.split(),
        [rate, rate, count, str(len(MARKERS)), "m", rate, "1", count],
        ["Frame#", "Time", *(cell for name in MARKERS for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, len(MARKERS) + 1) for axis in "XYZ")],
        [],
    ]
    line = "%d\t%.6f" + "\t%.5f" * 3 * len(MARKERS) + "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines("\t".join(cells) + "\n" for cells in header)
        for frame, (time, row) in enumerate(zip(resampled.times, points @ TO_ISB.T, strict=True), start=1):
            file.write((line % (frame, time, *row.ravel().tolist())).replace("nan", "NaN"))


def _gap_notes(filename: str, times: np.ndarray, points: np.ndarray) -> list[str]:
    """Suggests time ranges, since OpenSim scales on complete frames and cannot solve empty ones."""
    observed, notes = np.isfinite(points[:, : len(MODEL_MARKERS), 0]), []

    def spans(flags: np.ndarray) -> list[str]:
        longest_first = sorted((times[run] for run in true_runs(flags)), key=len, reverse=True)
        return [f"{span[0]:.3f} to {span[-1]:.3f} s" for span in longest_first]

    if not (complete := spans(observed.all(axis=1))):
        missing = ", ".join(
            name for name, was_observed in zip(MODEL_MARKERS, observed.any(axis=0), strict=True) if not was_observed
        )
        cause = f"it has no data for {missing}" if missing else "no frame has every marker"
        notes.append(f"{filename}: {cause}, so scale the OpenSim model on another trial.")
    elif not observed.all():
        notes.append(
            f"{filename}: it has gaps, so scale the OpenSim model on {complete[0]}, where every marker is present."
        )
    if (present := spans(observed.any(axis=1))) and not observed.any(axis=1).all():
        notes.append(
            f"{filename}: OpenSim's inverse kinematics stops where the person is absent, so run it between the gaps, "
            f"such as on {', '.join(present[:3])}."
        )
    return notes


def read(path: Path, fps: float | None) -> Recording:
    """Reads a TRC file. `fps` overrides its frame rate."""
    rows = read_rows(path)
    names_row = next((index for index, (_, cells) in enumerate(rows) if _find_frame_column(cells) is not None), None)
    if names_row is None:
        raise InputError(f'{path}: no row begins with "Frame#" and "Time", so it is not a TRC file. Export it again.')
    header, frame_column = _parse_header(rows[:names_row]), _find_frame_column(rows[names_row][1]) or 0
    axes = next((row for row in rows[names_row + 1 : names_row + 2] if _is_axis_row(row[1])), None)
    data = rows[names_row + 1 + (axes is not None) :]
    if axes and not re.fullmatch("(xyz)*x?y?", "".join(cell[0] for cell in axes[1] if _AXIS.fullmatch(cell)).lower()):
        raise InputError(
            f"{path}, line {axes[0]}: each marker's columns must be X, Y and Z, in that order. Reorder them."
        )
    if not data:
        raise InputError(f"{path}: there are no frames below the marker names. Export it again.")
    names, columns = _find_marker_columns(path, rows[names_row][1], frame_column + 2, data)
    values = parse_numbers(
        path, data, [frame_column, frame_column + 1, *(column + axis for column in columns for axis in range(3))]
    )
    frames, times = _build_timeline(
        path, data, values[:, 0], values[:, 1], _parse_positive(header.get("datarate")), fps
    )
    notes: tuple[str, ...] = ()
    if (count := _parse_positive(header.get("numframes"))) and count != len(data):
        notes = (f"{path.name}: the header declares {count:.0f} frames, but {len(data)} were found and read.",)
    points = values[:, 2:].reshape(len(data), len(names), 3)
    file = MarkerFile(path, names, points, frames, times, header.get("units", ""), "+Y", notes)
    return sports2d.recording_from_pixels(file) if sports2d.is_flat(file) else recording_from_markers(file)


def _find_frame_column(cells: list[str]) -> int | None:
    """Returns the column of frame numbers if this is the row of marker names, and otherwise None."""
    filled = [index for index, cell in enumerate(cells) if cell][:2]
    starts = [cells[index][:4].lower() for index in filled]
    return filled[0] if starts == ["fram", "time"] else None


def _is_axis_row(cells: list[str]) -> bool:
    return any(map(_AXIS.fullmatch, cells))


def _parse_header(header: list[Row]) -> dict[str, str]:
    """Returns the header's values by lower-case key."""
    for (_, keys), (_, values) in pairwise(header):
        if "datarate" in (lowered := [key.lower() for key in keys]):
            return dict(zip(lowered, values, strict=False))
    return {}


def _parse_positive(cell: str | None) -> float | None:
    """Parses a positive header value. The header is redundant with the rows, so an invalid value gives None."""
    try:
        value = float((cell or "").replace(",", "."))
    except ValueError:
        return None
    return value if 0 < value < np.inf else None


def _find_marker_columns(path: Path, cells: list[str], start: int, data: list[Row]) -> tuple[list[str], list[int]]:
    """Returns the marker names, and the column of each marker's X."""
    columns = [column for column in range(start, len(cells)) if cells[column]]
    names = [cells[column] for column in columns]
    # Space-separated files have no empty cells, so a short row does not show which marker it lacks.
    is_compact = any((column - start) % 3 for column in columns)
    width = start + 3 * len(names) if is_compact else max(columns, default=start - 3) + 3
    for line, row in data:
        if (is_compact and len(row) < width) or (any(row[width:]) and (is_compact or len(row) > len(cells) + 2)):
            raise InputError(
                f"{path}, line {line}: {len(row) - start} values are not X, Y and Z for {len(names)} markers. "
                "Separate the cells with tabs, follow each name with two empty cells, and write NaN for missing "
                "values."
            )
    return names, list(range(start, width, 3)) if is_compact else columns


def _build_timeline(
    path: Path, data: list[Row], frame_numbers: np.ndarray, times: np.ndarray, rate: float | None, fps: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns frame numbers from 0, and their times in seconds."""
    frames_increase = np.abs(frame_numbers).max() < 2**31 and (np.diff(np.round(frame_numbers)) > 0).all()
    times_increase = np.isfinite(times).all() and (np.diff(times) > 0).all()
    if not frames_increase and not times_increase:
        line = data[min(int(np.argmin(np.diff(frame_numbers, append=np.nan) > 0)) + 1, len(data) - 1)][0]
        raise InputError(f"{path}, line {line}: frames and times must increase. Sort the rows and remove duplicates.")
    frames = (
        (np.round(frame_numbers) - np.round(frame_numbers[0])).astype(int) if frames_increase else np.arange(len(data))
    )
    starts = times - frames / rate if rate else times[:1]
    start = next(iter(starts[np.isfinite(starts)]), 0.0)
    if fps:
        return frames, (start * (rate or fps) + frames) / fps
    # Times are often rounded to milliseconds, which is too coarse for velocities, whereas the rate is exact.
    if rate and (not times_increase or np.abs(start + frames / rate - times).max() < 6e-4):
        return frames, start + frames / rate
    if not times_increase:
        raise InputError(f"{path}: it has neither increasing times nor a DataRate. Pass `fps`.")
    return frames, times
