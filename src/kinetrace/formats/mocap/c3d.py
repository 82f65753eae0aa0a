"""C3D, the binary marker file of motion laboratories. Ours are in millimetres, with Z up.

The labelled points of a C3D file.

Libraries take a damaged file's sizes on trust, and refuse one whose header and parameters disagree, so reading is
done here, where every array is bounded by the file's length.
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


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    notes = []
    for person, sampled in resample_people(capture, "Writing C3D", progress):
        path = folder / f"person{person.id}.c3d"
        # The number of the first frame is all that keeps people on one clock, and the header has 16 bits for it.
        skipped = round(sampled.times[0] * sampled.rate)
        if skipped and not 0 < skipped < _MAX_HEADER_FRAME - len(sampled.times):
            notes.append(f"{path.name}: its frame 1 is at {sampled.times[0]:.3f} s of the recording.")
            skipped = 0
        if len(sampled.times) > _MAX_HEADER_FRAME:
            notes.append(f"{path.name}: some programs read only the first {_MAX_HEADER_FRAME:,} frames of a C3D file.")
        _write_file(path, sampled, skipped)
        notes += travel_notes(person, path.name)
    return notes


def _write_file(path: Path, sampled: ResampledMotion, skipped: int) -> None:
    positions = 1000 * marker_positions(sampled)
    points = np.zeros((*positions.shape[:2], 5), np.float32)  # x, y, z, a residual that is -1 if missing, and cameras
    points[..., :3], points[..., 3] = positions, np.where(np.isnan(positions[..., 0]), -1, 0)
    writer, no_analog = c3d.Writer(point_rate=sampled.rate, point_units="mm"), np.empty(0)
    writer.set_point_labels(list(MARKERS))
    writer.set_screen_axis("+X", "+Z")
    writer.set_start_frame(skipped + 1)
    writer.add_frames([(frame, no_analog) for frame in points])
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):  # it misses the analog channels
        writer.write(file)


def read(path: Path, fps: float | None) -> Recording:
    """`fps` replaces the file's own rate."""
    return recording_from_markers(read_markers(path, fps))


_MAX_HEADER_FRAME = 65535
_BLOCK_BYTES = 512
_INTEL, _DEC, _MIPS = 84, 85, 86


@dataclass(frozen=True)
class _C3dBuffer:
    """A file's content, and the processor whose number formats it uses."""

    content: bytes
    processor: int

    def integers(self, start: int, number: int, kind: str = "u2") -> np.ndarray:
        return np.frombuffer(self.content, (">" if self.processor == _MIPS else "<") + kind, number, start)

    def floats(self, start: int, number: int) -> np.ndarray:
        if self.processor != _DEC:
            return self.integers(start, number, "f4")
        # DEC's floats are IEEE's with the two words exchanged and the exponent 2 higher.
        return self.integers(start, 2 * number).reshape(-1, 2)[:, ::-1].copy().view("<f4")[:, 0] / 4


@dataclass(frozen=True)
class _C3dParameters:
    """By `GROUP:NAME`."""

    texts: dict[str, list[str]]
    numbers: dict[str, list[float]]

    def text(self, name: str) -> str:
        return next(iter(self.texts.get(name, [])), "")

    def number(self, name: str) -> float:
        return next(iter(self.numbers.get(name, [])), 0)

    def long(self, name: str) -> int:
        """A 32-bit number kept as two words, the low one first."""
        return int(sum(word * 65536**place for place, word in enumerate(self.numbers.get(name, [])[:2])))


def read_markers(path: Path, fps: float | None) -> MarkerFile:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror}).") from error
    if len(content) < 2 * _BLOCK_BYTES or content[1] != 0x50:
        raise InputError(f"{path}: this is not a C3D file, or only the start of one. Export it again.")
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
    used, analog, first, last = file.integers(2, 4).tolist()
    scale, data_start = float(file.floats(12, 1)[0]), (int(file.integers(16, 1)[0]) - 1) * _BLOCK_BYTES
    if not used:
        raise InputError(f"{path}: it holds no markers. Export it again with the marker trajectories.")
    if not (start < data_start < len(content) and 0 < abs(scale) < np.inf):
        raise ValueError("its frames are not where the header says")
    parameters = _parse_parameters(file, start + 4, data_start)
    if parameters.number("POINT:USED") not in (0, used):
        raise ValueError("its header and its parameters count different markers")

    rate = fps or float(f"{file.floats(20, 1)[0]:.7g}") or parameters.number("POINT:RATE")
    if not 1e-3 < rate < 1e6:
        raise InputError(f"{path}: it states no usable frame rate. Give the rate with --fps.")
    stated = last - first + 1
    if last == _MAX_HEADER_FRAME:
        first = parameters.long("TRIAL:ACTUAL_START_FIELD") or first
        ends = parameters.long("TRIAL:ACTUAL_END_FIELD") - first + 1, int(parameters.number("POINT:LONG_FRAMES"))
        stated = max(stated, *ends)
    words = _read_frames(file, data_start, 4 * used + analog, scale < 0, stated, parameters.number("ROTATION:USED") > 0)
    words = words[:, : 4 * used].reshape(len(words), used, 4).astype(float)
    points = np.where(words[..., 3:] >= 0, words[..., :3] * (1 if scale < 0 else scale), np.nan)

    pages = (parameters.texts.get(f"POINT:LABELS{page if page > 1 else ''}", []) for page in count(1))
    names = [name for page in takewhile(bool, pages) for name in page][:used]
    notes: tuple[str, ...] = ()
    if len(points) != stated:
        notes = (f"{path.name}: the header counts {stated} frames, but {len(points)} follow. Those were read.",)
    frames, units, up = np.arange(len(points)), parameters.text("POINT:UNITS"), parameters.text("POINT:Y_SCREEN")
    times = (frames + max(first - 1, 0)) / rate
    return MarkerFile(path, names, points[:, : len(names)], frames, times, units, up.upper(), notes)


def _read_frames(file: _C3dBuffer, start: int, width: int, floats: bool, stated: int, more_follows: bool) -> np.ndarray:
    """(T, width) of the frames that are really there: the stated number, if that fills the file to its last block."""
    size, room = width * (4 if floats else 2), len(file.content) - start
    trusted = 0 < stated * size <= room and (more_follows or room - stated * size <= _BLOCK_BYTES)
    number = (stated if trusted else room // size) * width
    words = (file.floats(start, number) if floats else file.integers(start, number, "i2")).reshape(-1, width)
    if not trusted:
        words = words[: np.flatnonzero(words.any(axis=1)).max(initial=-1) + 1]  # the rest is padding
    if not len(words):
        raise ValueError("it holds no whole frame")
    return words


def _parse_parameters(file: _C3dBuffer, at: int, end: int) -> _C3dParameters:
    """Each record is a group or a parameter, and gives the distance to the next."""
    groups, places = {}, []
    while at < end - 2:
        length, group = struct.unpack_from("bb", file.content, at)
        if not length:
            break
        link = at + 2 + abs(length)  # a negative length marks a locked record
        name = file.content[at + 2 : link].decode("latin-1").upper()
        if group < 0:
            groups[-group] = name
        else:
            places.append((group, name, link + 2))
        step = int(file.integers(link, 1)[0])
        at = link + step if step else end
    parameters = _C3dParameters({}, {})
    for group, name, place in places:
        if groups.get(group) in ("POINT", "TRIAL", "ROTATION"):
            _parse_parameter_value(parameters, f"{groups[group]}:{name}", file, place)
    return parameters


def _parse_parameter_value(parameters: _C3dParameters, name: str, file: _C3dBuffer, at: int) -> None:
    kind, rank = struct.unpack_from("bB", file.content, at)
    shape, start = file.content[at + 2 : at + 2 + rank], at + 2 + rank
    number = math.prod(shape)
    if kind == -1 and number:
        text, width = file.integers(start, number, "u1").tobytes(), shape[0] if rank else 1
        items = (text[offset : offset + width] for offset in range(0, number, width))
        parameters.texts[name] = [item.decode("utf-8", "replace").strip(" \0") for item in items]
    elif kind in (1, 2, 4):
        values = file.floats(start, number) if kind == 4 else file.integers(start, number, f"u{kind}")
        parameters.numbers[name] = values.tolist()
