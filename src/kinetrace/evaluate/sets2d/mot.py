"""MOTChallenge, 2015 to 2020: boxes with identities, and no joints."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.evaluate.finding import files_in, plain
from kinetrace.evaluate.poses2d import NOBODY, Poses
from kinetrace.evaluate.sets2d.labelled import LabelledSet, Picture, Role
from kinetrace.formats.numbering import require_one_row_each, whole_numbers
from kinetrace.formats.text import numbers, read_rows, read_text

TITLE, SPLITS, LAYOUT = "MOTChallenge", ("train",), "a folder for each sequence, with gt/gt.txt and the frames in img1"
_LABELS = ("gt/gt.txt", "*/gt/gt.txt", "train/*/gt/gt.txt")
_PEDESTRIAN, _DISTRACTORS, _MOT20_DISTRACTOR = 1, (2, 7, 8, 12), 6
_COLUMNS = "frame (from 1), id, left, top, width, height"
_HEADINGS = (
    *("frame.*", "(track|obj|object|target|person)?_?id", ".*left|x", ".*top|y", ".*width|w", ".*height|h"),
    *("conf.*|score", "class.*"),
)
_SETTING = re.compile(r"""^[ \t]*(\w+)\s*[=:]\s*["']?([0-9]+\.?[0-9]*)\b""", re.MULTILINE)
_PICTURE_BYTES = 500  # of memory, for each frame of a sequence


def recognises(path: Path) -> bool:
    return bool(files_in(path, *_LABELS))


def read(path: Path, split: str) -> LabelledSet:
    """Each sequence is an action."""
    files, pictures, parts, roles, rates = files_in(path, *_LABELS), list[Picture](), [], [], []
    for file in files:
        folder, table = file.absolute().parents[1], read_table(file)
        clip, frames = folder.name, table[:, 0].astype(int)
        text = "".join(map(read_text, files_in(folder, "seqinfo.ini")))
        stated = {key.lower(): float(value) for key, value in _SETTING.findall(text)}
        length = max(frames.max(initial=0), int(stated.get("seqlength", len(files_in(folder, "img1/*.jpg")))))
        limits.require_within(limits.FRAMES, length, folder)
        limits.require_unpacked(_PICTURE_BYTES * length, file)
        parts.append(Poses.of((), len(pictures) + frames - 1, boxes=table[:, 2:6], tracks=table[:, 1]))
        names = (f"{clip}/img1/{frame + 1:06d}.jpg" for frame in range(length))
        pictures += [Picture(name, name, clip, frame, clip) for frame, name in enumerate(names)]
        roles.append(_roles(table, clip))
        rates.append(stated.get("framerate") or 25.0)
    folder, rate = files[0].absolute().parents[2], float(np.median(rates))
    labels, all_roles = Poses.join(parts), np.concatenate(roles)
    return LabelledSet(TITLE, folder, pictures, labels, 1.0, protocol="mot", all_boxed=True, roles=all_roles, rate=rate)


def read_table(path: Path) -> np.ndarray:
    """(N, 10) of labels or of results; NaN past the end of a row. Frames count from 1."""
    listed = read_rows(path)
    rows = list(dropwhile(lambda row: not re.fullmatch(r"[-+0-9.,e]+", row[1][0]), listed))  # a title or a header
    header = listed[-len(rows) - 1][1] if 0 < len(rows) < len(listed) else []
    columns, width = _named_columns(header) or list(range(10)), max(10, len(header))
    table, lines = numbers(path, rows, columns), [line for line, _ in rows]
    overlong = np.array([any(cells[width:]) for _, cells in rows], bool)
    wrong = np.isnan(table[:, :6]).any(axis=1) | (table[:, 0] < 1) | overlong
    if wrong.any() or (listed and not rows):
        line = lines[wrong.argmax()] if rows else listed[0][0]
        raise InputError(f"{path}, line {line}: a row needs {_COLUMNS}, and at most four more numbers. Mend it.")
    frames, named = whole_numbers(path, table[:, 0], lines, "frame"), np.flatnonzero(table[:, 1] != NOBODY)
    lines = [lines[row] for row in named]
    require_one_row_each(path, frames[named], whole_numbers(path, table[named, 1], lines, "id"), lines)
    return table


def _named_columns(header: list[str]) -> list[int]:
    """The place of each of the ten in a table whose header names the first six, or else nothing."""
    names = sorted(enumerate(map(plain, header)), key=lambda named: -len(named[1]))  # `bb_left` before the world's `x`
    absent = max(10, len(header))
    columns = [next((at for at, name in names if re.fullmatch(heading, name)), absent) for heading in _HEADINGS]
    return [] if absent in columns[:6] else [*columns, absent, absent]


def _roles(table: np.ndarray, clip: str) -> np.ndarray:
    """From 2016 on a row has nine numbers, of which the eighth is a class. The seventh is 0 for a box not scored."""
    classes = np.where(np.isnan(table[:, 9]) & (table[:, 7] > 0), table[:, 7], _PEDESTRIAN)
    distractors = (*_DISTRACTORS, *[_MOT20_DISTRACTOR] * clip.startswith("MOT20"))
    others = np.where(np.isin(classes, distractors), Role.DISTRACTOR, Role.OTHER)
    return np.where((classes == _PEDESTRIAN) & (table[:, 6] != 0), Role.PERSON, others)
