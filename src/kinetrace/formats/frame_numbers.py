"""Frame numbers and times for files that list only the frames with someone in them, and seldom state a rate."""

import re
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError

DEFAULT_FPS = 30.0  # frames a second
MAX_MAGNITUDE = 10**12
_MAX_FRAMES_PER_LISTED_FRAME = (
    1000  # frames for each one that is listed, beyond which the numbers are not those of one clip
)


def frame_number_in_name(name: str) -> int | None:
    """The last number in the name of a picture: 12 for `clip3/img0012.png`."""
    found = re.findall(r"[0-9]+", re.split(r"[\\/]", name)[-1])
    return int(found[-1]) if found and len(found[-1]) < 30 and int(found[-1]) < MAX_MAGNITUDE else None


def to_whole_numbers(path: Path, values: np.ndarray, lines: list[int], what: str) -> np.ndarray:
    """(N,) integers, from a column of a table whose rows are on these lines."""
    valid = (values >= 0) & (values < MAX_MAGNITUDE) & (values == np.floor(values))
    if not valid.all():
        raise InputError(f"{path}, line {lines[valid.argmin()]}: the {what} must be a whole number from 0. Mend it.")
    return values.astype(np.int64)


def fill_frame_range(path: Path, listed: np.ndarray) -> np.ndarray:
    """The listed frames, rising, with those between them."""
    frames = np.unique(listed)
    span = frames[-1] - frames[0] + 1 if len(frames) else 0
    limits.require_within(limits.FRAMES, span, path)
    return np.arange(frames[0], frames[-1] + 1) if 0 < span <= _MAX_FRAMES_PER_LISTED_FRAME * len(frames) else frames


def require_valid_timeline(path: Path, frames: np.ndarray, times: np.ndarray) -> None:
    """Raises InputError unless these rising frames and their seconds make a recording within the limits."""
    if not (np.abs(times) < MAX_MAGNITUDE).all() or not (np.diff(times) > 0).all():
        raise InputError(f"{path}: its times are too large or too close to be seconds. Mend them, or give --fps.")
    if len(frames) > 1:
        count, seconds = frames[-1] - frames[0] + 1, times[-1] - times[0]
        limits.require_length(count, seconds, path)
        limits.require_within(limits.EMPTY_SECONDS, seconds - count, path)
        period = np.median(np.diff(times) / np.diff(frames))
        limits.require_within(limits.FRAME_RATE, 1 / max(period, 1e-18), path)


def frame_times(frames: np.ndarray, fps: float | None) -> tuple[np.ndarray, list[str]]:
    """(T,) seconds, and a note if the rate is assumed."""
    assumed = f"The file states no frame rate, so {DEFAULT_FPS:g} frames/s is assumed; --fps gives the true one."
    return frames / (fps or DEFAULT_FPS), [assumed] if fps is None and len(frames) > 1 else []


def require_unique_rows(path: Path, frames: np.ndarray, people: np.ndarray, lines: list[int]) -> None:
    """Raises InputError if two rows of a table are of one person in one frame."""
    order = np.lexsort((people, frames))
    repeats = np.flatnonzero((np.diff(frames[order]) == 0) & (np.diff(people[order]) == 0))
    if len(repeats):
        first, second = order[repeats[0] : repeats[0] + 2]
        raise InputError(
            f"{path}: lines {lines[first]} and {lines[second]} are both frame {frames[first]} of one person. "
            "Remove one, or give each clip a file of its own."
        )
