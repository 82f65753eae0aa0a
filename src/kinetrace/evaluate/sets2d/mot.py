"""MOTChallenge, 2015 to 2020: bounding boxes with track IDs, and no keypoints."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.evaluate.files.discovery import find_files, normalise_name
from kinetrace.evaluate.pose_table import NO_ID, PoseTable
from kinetrace.evaluate.sets2d.dataset import Dataset2D, DatasetImage, LabelRole
from kinetrace.formats.frame_numbers import require_unique_rows, to_whole_numbers
from kinetrace.formats.text import parse_numbers, read_rows, read_text

TITLE, SPLITS, LAYOUT = "MOTChallenge", ("train",), "a folder for each sequence, with gt/gt.txt and the frames in img1"
_LABEL_PATTERNS = ("gt/gt.txt", "*/gt/gt.txt", "train/*/gt/gt.txt")
_PEDESTRIAN, _DISTRACTORS, _MOT20_DISTRACTOR = 1, (2, 7, 8, 12), 6
_REQUIRED_COLUMNS = "frame (from 1), id, left, top, width, height"
_HEADER_PATTERNS = (
    *("frame.*", "(track|obj|object|target|person)?_?id", ".*left|x", ".*top|y", ".*width|w", ".*height|h"),
    *("conf.*|score", "class.*"),
)
_INI_NUMBER = re.compile(r"""^[ \t]*(\w+)\s*[=:]\s*["']?([0-9]+\.?[0-9]*)\b""", re.MULTILINE)
_BYTES_PER_FRAME = 500  # The memory that each frame of a sequence takes.


def recognises(path: Path) -> bool:
    return bool(find_files(path, *_LABEL_PATTERNS))


def read(path: Path, split: str) -> Dataset2D:
    """Reads all sequences. Each is reported as an action."""
    files, images, parts, roles, rates = find_files(path, *_LABEL_PATTERNS), list[DatasetImage](), [], [], []
    for file in files:
        folder, table = file.absolute().parents[1], read_table(file)
        clip, frames = folder.name, table[:, 0].astype(int)
        text = "".join(map(read_text, find_files(folder, "seqinfo.ini")))
        settings = {key.lower(): float(value) for key, value in _INI_NUMBER.findall(text)}
        length = max(frames.max(initial=0), int(settings.get("seqlength", len(find_files(folder, "img1/*.jpg")))))
        limits.require_within(limits.FRAMES, length, folder)
        limits.require_unpacked_size(_BYTES_PER_FRAME * length, file)
        parts.append(PoseTable.create((), len(images) + frames - 1, boxes=table[:, 2:6], track_ids=table[:, 1]))
        names = (f"{clip}/img1/{frame + 1:06d}.jpg" for frame in range(length))
        images += [DatasetImage(name, name, clip, frame, clip) for frame, name in enumerate(names)]
        roles.append(_parse_roles(table, clip))
        rates.append(settings.get("framerate") or 25.0)
    folder, rate = files[0].absolute().parents[2], float(np.median(rates))
    labels, all_roles = PoseTable.concatenate(parts), np.concatenate(roles)
    return Dataset2D(
        TITLE, folder, images, labels, pixel_offset=1.0, protocol="mot", boxes_complete=True, roles=all_roles, rate=rate
    )


def read_table(path: Path) -> np.ndarray:
    """Reads labels or results as an (N, 10) array, padded with NaN. Frames count from 1."""
    all_rows = read_rows(path)
    rows = list(dropwhile(lambda row: not re.fullmatch(r"[-+0-9.,e]+", row[1][0]), all_rows))  # Skips any header.
    header = all_rows[-len(rows) - 1][1] if 0 < len(rows) < len(all_rows) else []
    columns, width = _columns_from_header(header) or list(range(10)), max(10, len(header))
    table, lines = parse_numbers(path, rows, columns), [line for line, _ in rows]
    overlong = np.array([any(cells[width:]) for _, cells in rows], bool)
    invalid = np.isnan(table[:, :6]).any(axis=1) | (table[:, 0] < 1) | overlong
    if invalid.any() or (all_rows and not rows):
        line = lines[invalid.argmax()] if rows else all_rows[0][0]
        raise InputError(
            f"{path}, line {line}: a row needs {_REQUIRED_COLUMNS}, and at most four more numbers. Correct it."
        )
    frames, named = to_whole_numbers(path, table[:, 0], lines, "frame"), np.flatnonzero(table[:, 1] != NO_ID)
    lines = [lines[row] for row in named]
    require_unique_rows(path, frames[named], to_whole_numbers(path, table[named, 1], lines, "id"), lines)
    return table


def _columns_from_header(header: list[str]) -> list[int]:
    """Returns the indices of the ten columns, or an empty list unless the header names the first six."""
    # Tries `bb_left` before the world's `x`.
    names = sorted(enumerate(map(normalise_name, header)), key=lambda named: -len(named[1]))
    absent = max(10, len(header))
    columns = [
        next((index for index, name in names if re.fullmatch(pattern, name)), absent) for pattern in _HEADER_PATTERNS
    ]
    return [] if absent in columns[:6] else [*columns, absent, absent]


def _parse_roles(table: np.ndarray, clip: str) -> np.ndarray:
    """Returns each row's `LabelRole`.

    From 2016, a row has nine numbers, of which the eighth is a class. The seventh is 0 for a box that is not scored.
    """
    classes = np.where(np.isnan(table[:, 9]) & (table[:, 7] > 0), table[:, 7], _PEDESTRIAN)
    distractors = (*_DISTRACTORS, _MOT20_DISTRACTOR) if clip.startswith("MOT20") else _DISTRACTORS
    others = np.where(np.isin(classes, distractors), LabelRole.DISTRACTOR, LabelRole.IGNORED)
    return np.where((classes == _PEDESTRIAN) & (table[:, 6] != 0), LabelRole.PERSON, others)
