"""Text files as people and spreadsheets save them. Every reader of text starts here."""

import csv
import re
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from kinetrace.core.errors import InputError

MAX_BYTES = 2 * 10**9
_SEPARATORS = "\t;,|"
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}


def read_text(path: Path) -> str:
    """With every line ending as a newline."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: it is over {MAX_BYTES // 10**9} GB, the limit for a text file. Split it.")
        text = from_bytes(path.read_bytes()).best()
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror}).") from error
    if text is None:
        raise InputError(f"{path}: this is not a text file. Export it again.")
    return re.sub("\r\n?", "\n", str(text).lstrip("\ufeff"))


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is not empty. With no separator, spaces part the cells."""
    lines = read_text(path).split("\n")
    tail = [line for line in lines if line.strip()][-20:]
    # A decimal comma never goes with a comma separator, so any other that is on most lines wins.
    separator = next((mark for mark in _SEPARATORS if sum(mark in line for line in tail) > len(tail) / 2), None)
    try:
        rows = list(csv.reader(lines, delimiter=separator)) if separator else [line.split() for line in lines]
    except csv.Error as error:
        raise InputError(f"{path}: it cannot be read as a table ({error}).") from error
    trimmed = ((number, [cell.strip() for cell in row]) for number, row in enumerate(rows, start=1))
    return [(number, cells) for number, cells in trimmed if any(cells)]


def numbers(path: Path, rows: list[tuple[int, list[str]]], columns: list[int]) -> np.ndarray:
    """(rows, columns) floats, NaN where a cell is empty or past the row's end. A decimal comma is a point."""
    values = np.full((len(rows), len(columns)), np.nan)
    for row, (line, cells) in zip(values, rows, strict=True):
        wanted = [cells[column] if column < len(cells) else "" for column in columns]
        try:
            row[:] = [np.nan if cell.lower() in _MISSING else float(cell.replace(",", ".")) for cell in wanted]
        except ValueError as error:
            raise InputError(f"{path}, line {line}: a number is needed ({error}). Mend or empty that cell.") from error
    return np.where(np.isinf(values), np.nan, values)
