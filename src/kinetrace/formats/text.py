"""Decodes and parses text files as people and spreadsheets save them. Every text reader starts here."""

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

Row = tuple[int, list[str]]  # a 1-based line number and the line's cells

_SEPARATORS = "\t;,|"
_MISSING_VALUES = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_UNGROUPED = re.compile(r"[-+]?([0-9]{3}|[0-9]*\.[0-9]+)")
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_DOTTED_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+((?:{_KEY_PART})++)", re.MULTILINE)

# it would log a warning for a binary file that we reject anyway
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def read_text(path: Path, limit: limits.Limit = limits.TEXT_BYTES) -> str:
    """Decodes a file by its byte-order mark, else as UTF-8, else as Windows-1252. Line endings become newlines."""
    from bs4 import UnicodeDammit  # imported here, so that processing a video does not pay for it

    text = UnicodeDammit(_read_bytes(path, limit), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path}: this is not text, or it is damaged. Export it again, as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid JSON ({error}). Correct it, or export it again.") from error


def read_toml(path: Path, advice: str) -> dict[str, Any]:
    """Parses a TOML file. `advice` ends the error message if the file is invalid."""
    text = read_text(path, limits.SETTINGS_BYTES)
    # The parser's memory use is quadratic in the number of parts of a dotted key.
    limits.require_within(limits.NESTING, max((key.count(".") for key in _DOTTED_KEY.findall(text)), default=0), path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not TOML ({error}). {advice}") from error


def parse_xml(path: Path, text: str, advice: str) -> ElementTree.Element:
    """Parses the XML text of a file. `advice` ends the error message if the text is invalid."""
    if re.search("<!(DOCTYPE|ENTITY)", text, re.IGNORECASE):  # entities can expand without bound
        raise InputError(f"{path}: it declares XML entities, which are not supported. {advice}")
    try:
        return ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: this is not valid XML ({error}). {advice}") from error


def read_rows(path: Path, separator: str | None = None) -> list[Row]:
    """Returns the line number and stripped cells of each non-empty row.

    Unless the separator is given, it is detected. A file that has none is split on runs of spaces.
    """
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), start=1) if line.strip()]
    separator = separator or _detect_separator([line for _, line in lines[-40:]])
    try:
        return [(number, cells) for number, line in lines if any(cells := _split_cells(line, separator))]
    except csv.Error as error:
        raise InputError(f"{path}: it cannot be read as a table ({error}).") from error


def require_width(path: Path, rows: list[Row], width: int) -> None:
    """Raises InputError for a row with more values than the header, since its values may be in the wrong columns."""
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: it has {len(cells)} cells, but the header has {width}. Remove the extra cells. "
                "If they come from decimal commas, save the file with semicolons or tabs as separators."
            )


def parse_numbers(path: Path, rows: list[Row], columns: list[int]) -> np.ndarray:
    """Returns (rows, columns) floats, with NaN for empty or absent cells. Decimal commas are accepted."""
    limits.require_unpacked_size(8 * len(rows) * len(columns), path)
    values, width = np.empty((len(rows), len(columns))), max(columns, default=0) + 1
    nonstandard_rows = []
    for row, (line, cells) in zip(values, rows, strict=True):
        cells = cells + [""] * (width - len(cells)) if len(cells) < width else cells
        try:
            row[:] = [float(cells[column] or "nan") for column in columns]
        except ValueError:
            row[:] = [_parse_number(path, line, cells[column]) for column in columns]
            nonstandard_rows.append((line, cells))
    _require_unambiguous_commas(path, nonstandard_rows, rows, columns)
    values[np.isinf(values)] = np.nan
    return values


def _read_bytes(path: Path, limit: limits.Limit) -> bytes:
    try:
        limits.require_within(limit, path.stat().st_size, path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror}).") from error


def _detect_separator(lines: list[str]) -> str | None:
    """Returns the separator that most lines have. A comma is tried late, because it may be a decimal comma."""
    lines = [line for line in lines if not line.startswith("//")]  # comments can outnumber a short table's rows
    longest = max(map(len, lines), default=0)
    lines = [line.strip(" ") for line in lines if len(line) > longest / 20]  # drops titles and comments
    return next(
        (separator for separator in _SEPARATORS if sum(separator in line for line in lines) > len(lines) / 2), None
    )


def _split_cells(line: str, separator: str | None) -> list[str]:
    """Splits one line. Lines are parsed separately, so that a stray quote cannot absorb the following rows."""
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
            f"{path}, line {line}: a number is needed, not {cell!r:.60}. Correct or clear that cell; numbers must "
            "have no unit and no thousands separator."
        ) from error


def _require_unambiguous_commas(path: Path, nonstandard_rows: list[Row], rows: list[Row], columns: list[int]) -> None:
    """Raises InputError if a comma may be either a decimal comma or a thousands separator.

    A value such as 1,236 is ambiguous if its column also has a value such as 987, and no other comma in the
    `nonstandard_rows` is certainly decimal.
    """
    ambiguous: dict[int, tuple[int, str]] = {}
    for line, cells in nonstandard_rows:
        for column in columns:
            if _THOUSANDS.fullmatch(cells[column]):
                ambiguous.setdefault(column, (line, cells[column]))
            elif "," in cells[column]:
                return
    for column, (line, cell) in ambiguous.items():
        if any(_UNGROUPED.fullmatch(cells[column]) for _, cells in rows if column < len(cells)):
            raise InputError(
                f"{path}, line {line}: the comma in {cell} may be a thousands separator or a decimal comma. Save the "
                "numbers with a decimal point and no thousands separator."
            )
