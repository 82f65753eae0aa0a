"""Text files as people and spreadsheets save them. Every reader of text starts here."""

import csv
import json
import logging
import math
import re
import tomllib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError

Row = tuple[int, list[str]]  # a line's number, from 1, and its cells

_SEPARATORS = "\t;,|"
_MISSING_VALUES = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_UNGROUPED = re.compile(r"[-+]?([0-9]{3}|[0-9]*\.[0-9]+)")
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_DOTTED_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+((?:{_KEY_PART})++)", re.MULTILINE)

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it would remark on a binary file before we refuse it


def read_text(path: Path, limit: limits.Limit = limits.TEXT_BYTES) -> str:
    """In the encoding of its byte-order mark, else UTF-8, else Windows-1252. Every line ends in a newline."""
    from bs4 import UnicodeDammit  # here, to keep it off the path to a video's first frame

    text = UnicodeDammit(_read_bytes(path, limit), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path}: this is not text, or it is damaged. Export it again, as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid JSON ({error}). Mend it, or export it again.") from error


def read_toml(path: Path, fix: str) -> dict[str, Any]:
    text = read_text(path, limits.SETTINGS_BYTES)
    # The parser's memory grows with the square of a key's parts.
    limits.require_within(limits.NESTING, max((key.count(".") for key in _DOTTED_KEY.findall(text)), default=0), path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not TOML ({error}). {fix}") from error


def parse_xml(path: Path, text: str, fix: str) -> ElementTree.Element:
    if re.search("<!(DOCTYPE|ENTITY)", text, re.IGNORECASE):  # entities can expand without bound
        raise InputError(f"{path}: it declares XML entities, which no such file needs. {fix}")
    try:
        return ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: this is not valid XML ({error}). {fix}") from error


def read_rows(path: Path) -> list[Row]:
    """The line number and trimmed cells of each row that is not empty. With no separator, spaces part the cells."""
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), start=1) if line.strip()]
    separator = _detect_separator([line for _, line in lines[-40:]])
    try:
        return [(number, cells) for number, line in lines if any(cells := _split_cells(line, separator))]
    except csv.Error as error:
        raise InputError(f"{path}: it cannot be read as a table ({error}).") from error


def require_width(path: Path, rows: list[Row], width: int) -> None:
    """Raises InputError for a row with values beyond its header, since all of them may be in the wrong columns."""
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: it has {len(cells)} cells under a header of {width}. Remove the extra ones; "
                "if they come from decimal commas, save it with semicolons or tabs between the cells."
            )


def parse_numbers(path: Path, rows: list[Row], columns: list[int]) -> np.ndarray:
    """(rows, columns) floats, NaN where a cell is empty or past the row's end. A decimal comma is a point."""
    limits.require_unpacked_size(8 * len(rows) * len(columns), path)
    values, width = np.empty((len(rows), len(columns))), max(columns, default=0) + 1
    unusual = []
    for row, (line, cells) in zip(values, rows, strict=True):
        cells = cells + [""] * (width - len(cells)) if len(cells) < width else cells
        try:
            row[:] = [float(cells[column] or "nan") for column in columns]
        except ValueError:
            row[:] = [_parse_number(path, line, cells[column]) for column in columns]
            unusual.append((line, cells))
    _require_unambiguous_commas(path, unusual, rows, columns)
    values[np.isinf(values)] = np.nan
    return values


def _read_bytes(path: Path, limit: limits.Limit) -> bytes:
    try:
        limits.require_within(limit, path.stat().st_size, path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror}).") from error


def _detect_separator(lines: list[str]) -> str | None:
    """A decimal comma never goes with a comma separator, so any other that is on most lines wins."""
    lines = [line for line in lines if not line.startswith("//")]  # remarks can outnumber a short table's rows
    longest = max(map(len, lines), default=0)
    lines = [line.strip(" ") for line in lines if len(line) > longest / 20]  # not titles or remarks
    return next((mark for mark in _SEPARATORS if sum(mark in line for line in lines) > len(lines) / 2), None)


def _split_cells(line: str, separator: str | None) -> list[str]:
    """Each line is parsed alone, so that a stray quote cannot swallow the rows after it."""
    if separator is None:
        return line.split()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if '"' in line else None
    return list(map(str.strip, cells or line.split(separator)))


def _parse_number(path: Path, line: int, cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError as error:
        if cell.lower() in _MISSING_VALUES:
            return math.nan
        raise InputError(
            f"{path}, line {line}: a number is needed, not {cell!r:.60}. Mend or empty that cell; "
            "a number has no unit and no grouping of thousands."
        ) from error


def _require_unambiguous_commas(path: Path, unusual: list[Row], rows: list[Row], columns: list[int]) -> None:
    """1,236 is in doubt if it shares a column with such as 987, and no comma in the `unusual` rows must be decimal."""
    doubts: dict[int, tuple[int, str]] = {}
    for line, cells in unusual:
        for column in columns:
            if _THOUSANDS.fullmatch(cells[column]):
                doubts.setdefault(column, (line, cells[column]))
            elif "," in cells[column]:
                return
    for column, (line, cell) in doubts.items():
        if any(_UNGROUPED.fullmatch(cells[column]) for _, cells in rows if column < len(cells)):
            raise InputError(
                f"{path}, line {line}: the comma in {cell} may mark thousands or decimals. "
                "Save the numbers with a decimal point and no grouping."
            )
