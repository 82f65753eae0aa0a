"""Frame numbers and timestamps for files that omit empty frames and often have no frame rate."""

import re
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError

DEFAULT_FPS = 30.0
MAX_MAGNITUDE = 10**12  # of any frame number, timestamp or coordinate in a file
_MAX_FRAMES_PER_LISTED_FRAME = (
    # Sparser numbers, such as a dataset's image IDs, are not the frames of one clip.
    1000
)


def frame_number_in_name(name: str) -> int | None:
    """Returns the last number in an image's file name: 12 for `clip3/img0012.png`."""
    digits = re.findall(r"[0-9]+", re.split(r"[\\/]", name)[-1])
    return int(digits[-1]) if digits and len(digits[-1]) < 30 and int(digits[-1]) < MAX_MAGNITUDE else None


def to_whole_numbers(path: Path, values: np.ndarray, lines: list[int], column_name: str) -> np.ndarray:
    """Converts a table's (N,) column to non-negative integers. `lines` are the rows' line numbers, for errors."""
    valid = (values >= 0) & (values < MAX_MAGNITUDE) & (values == np.floor(values))
    if not valid.all():
        raise InputError(
            f"{path}, line {lines[valid.argmin()]}: the {column_name} must be a whole number, 0 or more. Correct it."
        )
    return values.astype(np.int64)


def fill_frame_range(path: Path, listed_frames: np.ndarray) -> np.ndarray:
    """Returns the listed frames in ascending order, with the frames between them."""
    frames = np.unique(listed_frames)
    span = frames[-1] - frames[0] + 1 if len(frames) else 0
    limits.require_within(limits.FRAMES, span, path)
    return np.arange(frames[0], frames[-1] + 1) if 0 < span <= _MAX_FRAMES_PER_LISTED_FRAME * len(frames) else frames


def require_valid_timeline(path: Path, frames: np.ndarray, times: np.ndarray) -> None:
    """Raises InputError unless the ascending frames and their times in seconds are within the limits."""
    if not (np.abs(times) < MAX_MAGNITUDE).all() or not (np.diff(times) > 0).all():
        raise InputError(
            f"{path}: its times are too large or too close together to be seconds. Correct them, or pass `fps`."
        )
    if len(frames) > 1:
        count, seconds = frames[-1] - frames[0] + 1, times[-1] - times[0]
        limits.require_length(count, seconds, path)
        limits.require_within(limits.EMPTY_SECONDS, seconds - count, path)
        period = np.median(np.diff(times) / np.diff(frames))
        limits.require_within(limits.FRAME_RATE, 1 / max(period, 1e-18), path)


def frame_times(frames: np.ndarray, fps: float | None) -> tuple[np.ndarray, list[str]]:
    """Returns the frames' (T,) times in seconds, and a note if the frame rate is assumed."""
    note = f"The file has no frame rate, so {DEFAULT_FPS:g} frames/s is assumed. Set the true rate with --fps."
    return frames / (fps or DEFAULT_FPS), [note] if fps is None and len(frames) > 1 else []


def require_unique_rows(path: Path, frames: np.ndarray, people: np.ndarray, lines: list[int]) -> None:
    """Raises InputError if a table has two rows for the same person and frame."""
    order = np.lexsort((people, frames))
    repeats = np.flatnonzero((np.diff(frames[order]) == 0) & (np.diff(people[order]) == 0))
    if len(repeats):
        first, second = order[repeats[0] : repeats[0] + 2]
        raise InputError(
            f"{path}: lines {lines[first]} and {lines[second]} are both frame {frames[first]} of the same person. "
            "Remove one, or put each clip in its own file."
        )
