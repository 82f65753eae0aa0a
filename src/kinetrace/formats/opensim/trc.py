"""OpenSim's marker file: X forward, Y up, Z to the right."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import TO_ISB
from kinetrace.core.options import Progress
from kinetrace.core.time_series import true_runs
from kinetrace.formats.mocap.marker_files import MarkerFile, recording_from_markers
from kinetrace.formats.mocap.virtual_markers import MARKERS, MODEL_MARKERS, marker_positions, travel_notes
from kinetrace.formats.opensim import scale_setup
from kinetrace.formats.resample import ResampledMotion, resample_people
from kinetrace.formats.text import Row, parse_numbers, read_rows

_HEADER_KEYS = "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"
_AXIS = re.compile(r"[xyz]\d*", re.IGNORECASE)


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    notes = []
    for person, sampled in resample_people(capture, "Writing TRC", progress):
        path, points = folder / f"person{person.id}.trc", marker_positions(sampled)
        _write_file(path, sampled, points)
        scale_setup.write(path, sampled.times, points, capture.settings if person.id == 1 else {})
        notes += _gap_notes(path.name, sampled.times, points) + travel_notes(person, path.name)
    return notes


def _write_file(path: Path, sampled: ResampledMotion, points: np.ndarray) -> None:
    count, rate = str(len(points)), f"{sampled.rate:.9g}"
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
        for frame, (time, row) in enumerate(zip(sampled.times, points @ TO_ISB.T, strict=True), start=1):
            file.write((line % (frame, time, *row.ravel().tolist())).replace("nan", "NaN"))


def _gap_notes(filename: str, times: np.ndarray, points: np.ndarray) -> list[str]:
    """OpenSim scales on frames that have every marker, and its inverse kinematics stops at one that has none."""
    seen, notes = np.isfinite(points[:, : len(MODEL_MARKERS), 0]), []

    def spans(flags: np.ndarray) -> list[str]:
        longest_first = sorted((times[run] for run in true_runs(flags)), key=len, reverse=True)
        return [f"{span[0]:.3f} to {span[-1]:.3f} s" for span in longest_first]

    if not (whole := spans(seen.all(axis=1))):
        never = ", ".join(name for name, ever in zip(MODEL_MARKERS, seen.any(axis=0), strict=True) if not ever)
        cause = f"{never} were never seen" if never else "no frame has every marker"
        notes.append(f"{filename}: {cause}, so scale the OpenSim model on another trial.")
    elif not seen.all():
        notes.append(f"{filename}: unseen markers are NaN. Scale the OpenSim model on {whole[0]}, which has them all.")
    if (present := spans(seen.any(axis=1))) and not seen.any(axis=1).all():
        notes.append(
            f"{filename}: OpenSim's inverse kinematics stops where the person is unseen. "
            f"Run it between the gaps, such as on {', '.join(present[:3])}."
        )
    return notes


def read(path: Path, fps: float | None) -> Recording:
    """`fps` replaces the file's own rate."""
    rows = read_rows(path)
    top = next((index for index, (_, cells) in enumerate(rows) if _find_frame_column(cells) is not None), None)
    if top is None:
        raise InputError(f"{path}: no row begins with `Frame#` and `Time`, as a TRC file's marker names do.")
    stated, first = _parse_header(rows[:top]), _find_frame_column(rows[top][1]) or 0
    axes = next((row for row in rows[top + 1 : top + 2] if _is_axis_row(row[1])), None)
    data = rows[top + 1 + (axes is not None) :]
    if axes and not re.fullmatch("(xyz)*x?y?", "".join(cell[0] for cell in axes[1] if _AXIS.fullmatch(cell)).lower()):
        raise InputError(f"{path}, line {axes[0]}: each marker's columns must be X, Y and Z, in that order. Mend them.")
    if not data:
        raise InputError(f"{path}: there are no frames below the marker names. Export it again.")
    names, columns = _find_marker_columns(path, rows[top][1], first + 2, data)
    values = parse_numbers(path, data, [first, first + 1, *(column + axis for column in columns for axis in range(3))])
    frames, times = _build_timeline(
        path, data, values[:, 0], values[:, 1], _parse_positive(stated.get("datarate")), fps
    )
    notes: tuple[str, ...] = ()
    if (count := _parse_positive(stated.get("numframes"))) and count != len(data):
        notes = (f"{path.name}: the header counts {count:.0f} frames, but {len(data)} follow. Those were read.",)
    points = values[:, 2:].reshape(len(data), len(names), 3)
    return recording_from_markers(MarkerFile(path, names, points, frames, times, stated.get("units", ""), "+Y", notes))


def _find_frame_column(cells: list[str]) -> int | None:
    """Where the frame numbers are, if this is the row of marker names."""
    filled = [index for index, cell in enumerate(cells) if cell][:2]
    starts = [cells[index][:4].lower() for index in filled]
    return filled[0] if starts == ["fram", "time"] else None


def _is_axis_row(cells: list[str]) -> bool:
    return any(map(_AXIS.fullmatch, cells))


def _parse_header(header: list[Row]) -> dict[str, str]:
    """The header's values, by key in lower case."""
    for (_, keys), (_, values) in pairwise(header):
        if "datarate" in (lowered := [key.lower() for key in keys]):
            return dict(zip(lowered, values, strict=False))
    return {}


def _parse_positive(cell: str | None) -> float | None:
    """The header only repeats what the rows show, so a value that is no use is passed over."""
    try:
        value = float((cell or "").replace(",", "."))
    except ValueError:
        return None
    return value if 0 < value < np.inf else None


def _find_marker_columns(path: Path, cells: list[str], start: int, data: list[Row]) -> tuple[list[str], list[int]]:
    """The markers' names, and the column of each one's X."""
    columns = [column for column in range(start, len(cells)) if cells[column]]
    names = [cells[column] for column in columns]
    # Spaces for tabs lose the empty cells, and then nothing shows which marker a short row lacks.
    packed = any((column - start) % 3 for column in columns)
    width = start + 3 * len(names) if packed else max(columns, default=start - 3) + 3
    for line, row in data:
        if (packed and len(row) < width) or (any(row[width:]) and (packed or len(row) > len(cells) + 2)):
            raise InputError(
                f"{path}, line {line}: {len(row) - start} values do not make X, Y and Z for {len(names)} markers. "
                "Part the cells with tabs, follow each name with two empty cells, and write NaN for what is missing."
            )
    return names, list(range(start, width, 3)) if packed else columns


def _build_timeline(
    path: Path, data: list[Row], numbered: np.ndarray, times: np.ndarray, rate: float | None, fps: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Frames from 0, and their seconds."""
    counted = np.abs(numbered).max() < 2**31 and (np.diff(np.round(numbered)) > 0).all()
    timed = np.isfinite(times).all() and (np.diff(times) > 0).all()
    if not counted and not timed:
        line = data[min(int(np.argmin(np.diff(numbered, append=np.nan) > 0)) + 1, len(data) - 1)][0]
        raise InputError(f"{path}, line {line}: frames and times must rise. Put the rows in order, each once.")
    frames = (np.round(numbered) - np.round(numbered[0])).astype(int) if counted else np.arange(len(data))
    starts = times - frames / rate if rate else times[:1]
    start = next(iter(starts[np.isfinite(starts)]), 0.0)
    if fps:
        return frames, (start * (rate or fps) + frames) / fps
    # Times are often printed to the millisecond, which is too coarse for speeds: the rate is exact.
    if rate and (not timed or np.abs(start + frames / rate - times).max() < 6e-4):
        return frames, start + frames / rate
    if not timed:
        raise InputError(f"{path}: it has neither rising times nor a DataRate. Give the rate with --fps.")
    return frames, times
