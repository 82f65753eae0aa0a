"""Reads and writes C3D, the binary marker format of motion laboratories. We write millimetres, with Z up.

The reader is our own, and bounds every array by the file's length. Existing libraries trust a damaged file's sizes, and
reject a file whose header and parameters disagree.
"""

import math
import struct
import warnings
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import c3d
import numpy as np

from kinetrace.core.capture import CaptureData, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress
from kinetrace.formats.mocap.marker_files import MarkerFile, recording_from_markers
from kinetrace.formats.mocap.virtual_markers import MARKERS, marker_positions, travel_notes
from kinetrace.formats.resample import ResampledMotion, resample_people

_MAX_HEADER_FRAME = 65535
_BLOCK_BYTES = 512
_INTEL, _DEC, _MIPS = 84, 85, 86


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    notes = []
    for person, resampled in resample_people(capture, "Writing C3D", progress):
        path = folder / f"person{person.id}.c3d"
        # Only the first frame's number keeps people synchronised, and the header stores it in 16 bits.
        frame_offset = round(resampled.times[0] * resampled.rate)
        if frame_offset and not 0 < frame_offset < _MAX_HEADER_FRAME - len(resampled.times):
            notes.append(f"{path.name}: its frame 1 is at {resampled.times[0]:.3f} s in the recording.")
            frame_offset = 0
        if len(resampled.times) > _MAX_HEADER_FRAME:
            notes.append(f"{path.name}: some programs read only the first {_MAX_HEADER_FRAME:,} frames of a C3D file.")
        _write_file(path, resampled, frame_offset)
        notes += travel_notes(person, path.name)
    return notes


def _write_file(path: Path, resampled: ResampledMotion, frame_offset: int) -> None:
    positions = 1000 * marker_positions(resampled)
    # Each point is x, y, z, a residual that is -1 if the marker is missing, and a camera mask.
    points = np.zeros((*positions.shape[:2], 5), np.float32)
    points[..., :3], points[..., 3] = positions, np.where(np.isnan(positions[..., 0]), -1, 0)
    writer, no_analog = c3d.Writer(point_rate=resampled.rate, point_units="mm"), np.empty(0)
    writer.set_point_labels(list(MARKERS))
    writer.set_screen_axis("+X", "+Z")
    writer.set_start_frame(frame_offset + 1)
    writer.add_frames([(frame, no_analog) for frame in points])
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):  # it warns that there is no analog data
        writer.write(file)


@dataclass(frozen=True)
class _C3dBuffer:
    """A file's bytes, and the processor type that determines its number formats."""

    content: bytes
    processor: int

    def integers(self, start: int, count: int, dtype: str = "u2") -> np.ndarray:
        return np.frombuffer(self.content, (">" if self.processor == _MIPS else "<") + dtype, count, start)

    def floats(self, start: int, count: int) -> np.ndarray:
        if self.processor != _DEC:
            return self.integers(start, count, "f4")
        # A DEC float is an IEEE float with its two words swapped and its exponent higher by 2.
        return self.integers(start, 2 * count).reshape(-1, 2)[:, ::-1].copy().view("<f4")[:, 0] / 4


@dataclass(frozen=True)
class _C3dParameters:
    """A file's parameters, keyed by `GROUP:NAME`."""

    texts: dict[str, list[str]]
    numbers: dict[str, list[float]]

    def text(self, name: str) -> str:
        return next(iter(self.texts.get(name, [])), "")

    def number(self, name: str) -> float:
        return next(iter(self.numbers.get(name, [])), 0)

    def long(self, name: str) -> int:
        """Returns a 32-bit number that is stored as two words, low word first."""
        return int(sum(word * 65536**index for index, word in enumerate(self.numbers.get(name, [])[:2])))


def read(path: Path, fps: float | None) -> Recording:
    """Reads a C3D file. `fps` overrides its frame rate."""
    return recording_from_markers(read_markers(path, fps))


def read_markers(path: Path, fps: float | None) -> MarkerFile:
    """Reads the labelled marker trajectories, in the file's own units and axes."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror}).") from error
    if len(content) < 2 * _BLOCK_BYTES or content[1] != 0x50:
        raise InputError(f"{path}: this is not a C3D file, or it is truncated. Export it again.")
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            return _parse(path, content, fps)
    except (ValueError, IndexError, OverflowError, struct.error) as error:
        raise InputError(f"{path}: this C3D file is damaged ({error}). Export it again.") from error


def _parse(path: Path, content: bytes, fps: float | None) -> MarkerFile:
    start = (content[0] - 1) * _BLOCK_BYTES
    file = _C3dBuffer(content, content[start + 3])
    if start <= 0 or file.processor not in (_INTEL, _DEC, _MIPS):
        raise ValueError("its parameters are not where the header says")
    marker_count, analog, first, last = file.integers(2, 4).tolist()
    scale, data_start = float(file.floats(12, 1)[0]), (int(file.integers(16, 1)[0]) - 1) * _BLOCK_BYTES
    if not marker_count:
        raise InputError(f"{path}: it holds no markers. Export it again with the marker trajectories.")
    if not (start < data_start < len(content) and 0 < abs(scale) < np.inf):
        raise ValueError("its frames are not where the header says")
    parameters = _parse_parameters(file, start + 4, data_start)
    if parameters.number("POINT:USED") not in (0, marker_count):
        raise ValueError("its header and its parameters disagree on the number of markers")

    rate = fps or float(f"{file.floats(20, 1)[0]:.7g}") or parameters.number("POINT:RATE")
    if not 1e-3 < rate < 1e6:
        raise InputError(f"{path}: it has no usable frame rate. Pass `fps`.")
    declared_frames = last - first + 1
    if last == _MAX_HEADER_FRAME:
        first = parameters.long("TRIAL:ACTUAL_START_FIELD") or first
        ends = parameters.long("TRIAL:ACTUAL_END_FIELD") - first + 1, int(parameters.number("POINT:LONG_FRAMES"))
        declared_frames = max(declared_frames, *ends)
    words = _read_frames(
        file, data_start, 4 * marker_count + analog, scale < 0, declared_frames, parameters.number("ROTATION:USED") > 0
    )
    words = words[:, : 4 * marker_count].reshape(len(words), marker_count, 4).astype(float)
    points = np.where(words[..., 3:] >= 0, words[..., :3] * (1 if scale < 0 else scale), np.nan)

    pages = (parameters.texts.get(f"POINT:LABELS{page if page > 1 else ''}", []) for page in count(1))
    names = [name for page in takewhile(bool, pages) for name in page][:marker_count]
    notes: tuple[str, ...] = ()
    if len(points) != declared_frames:
        notes = (f"{path.name}: the header declares {declared_frames} frames, but {len(points)} were found and read.",)
    frames, units, up = np.arange(len(points)), parameters.text("POINT:UNITS"), parameters.text("POINT:Y_SCREEN")
    times = (frames + max(first - 1, 0)) / rate
    return MarkerFile(path, names, points[:, : len(names)], frames, times, units, up.upper(), notes)


def _read_frames(
    file: _C3dBuffer, start: int, width: int, is_float: bool, declared_frames: int, has_trailing_data: bool
) -> np.ndarray:
    """Returns the (T, width) frames that the file really holds.

    The declared count is trusted only if it fills the file up to its last block, or if other data follows the frames.
    """
    size, available = width * (4 if is_float else 2), len(file.content) - start
    trusted = 0 < declared_frames * size <= available and (
        has_trailing_data or available - declared_frames * size <= _BLOCK_BYTES
    )
    word_count = (declared_frames if trusted else available // size) * width
    words = (file.floats(start, word_count) if is_float else file.integers(start, word_count, "i2")).reshape(-1, width)
    if not trusted:
        words = words[: np.flatnonzero(words.any(axis=1)).max(initial=-1) + 1]  # the rest is padding
    if not len(words):
        raise ValueError("it has no complete frame")
    return words


def _parse_parameters(file: _C3dBuffer, position: int, end: int) -> _C3dParameters:
    """Parses the parameter section. Each record is a group or a parameter, and gives the offset of the next."""
    groups, records = {}, []
    while position < end - 2:
        length, group = struct.unpack_from("bb", file.content, position)
        if not length:
            break
        link_position = position + 2 + abs(length)  # a negative length marks a locked record
        name = file.content[position + 2 : link_position].decode("latin-1").upper()
        if group < 0:
            groups[-group] = name
        else:
            records.append((group, name, link_position + 2))
        step = int(file.integers(link_position, 1)[0])
        position = link_position + step if step else end
    parameters = _C3dParameters({}, {})
    for group, name, value_position in records:
        if groups.get(group) in ("POINT", "TRIAL", "ROTATION"):
            _parse_parameter_value(parameters, f"{groups[group]}:{name}", file, value_position)
    return parameters


def _parse_parameter_value(parameters: _C3dParameters, name: str, file: _C3dBuffer, position: int) -> None:
    kind, rank = struct.unpack_from("bB", file.content, position)
    shape, start = file.content[position + 2 : position + 2 + rank], position + 2 + rank
    value_count = math.prod(shape)
    if kind == -1 and value_count:
        text, width = file.integers(start, value_count, "u1").tobytes(), shape[0] if rank else 1
        items = (text[offset : offset + width] for offset in range(0, value_count, width))
        parameters.texts[name] = [item.decode("utf-8", "replace").strip(" \0") for item in items]
    elif kind in (1, 2, 4):
        values = file.floats(start, value_count) if kind == 4 else file.integers(start, value_count, f"u{kind}")
        parameters.numbers[name] = values.tolist()
