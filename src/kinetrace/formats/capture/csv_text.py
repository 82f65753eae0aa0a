"""Formats tables of numbers as CSV text. The text is that of printf, which is several times slower on a long table."""

from collections.abc import Sequence

import numpy as np

_MIN_VECTORISED_ROWS = 8  # with fewer, NumPy's overhead is more than the time that it saves
_MAX_EXACT_INTEGER = 2.0**52
_POINT, _MINUS, _ZERO, _COMMA, _NEWLINE = b".-0,\n"


def format_rows(table: np.ndarray, formats: Sequence[str], labels: Sequence[str] = ()) -> bytes:
    """Returns a line for each row of an (N, C) table. NaN is an empty cell.

    Each of the C formats is "%d", or like "%.2f", or "%s" for a column of indices into `labels`.
    """
    if len(table) < _MIN_VECTORISED_ROWS or (np.abs(table) * 1e6 >= _MAX_EXACT_INTEGER).any():
        return _format_with_printf(table, formats, labels)
    groups = {text: np.flatnonzero(np.equal(formats, text)) for text in set(formats)}
    cells = {text: _characters(table[:, columns], text, labels) for text, columns in groups.items()}
    # Every cell is padded with zero bytes to the same width, and the padding is removed at the end.
    padded = np.zeros((*table.shape, 1 + max(own.shape[2] for own in cells.values())), np.uint8)
    for text, own in cells.items():
        padded[:, groups[text], : own.shape[2]] = own
    padded[:, :-1, -1], padded[:, -1, -1] = _COMMA, _NEWLINE
    return padded.tobytes().translate(None, b"\0")


def _format_with_printf(table: np.ndarray, formats: Sequence[str], labels: Sequence[str]) -> bytes:
    rows, line = table.tolist(), ",".join(formats) + "\n"
    for column in (index for index, text in enumerate(formats) if text == "%s"):
        for row in rows:
            row[column] = labels[int(row[column])]
    return "".join(line % tuple(row) for row in rows).replace("nan", "").encode()


def _characters(values: np.ndarray, text: str, labels: Sequence[str]) -> np.ndarray:
    """(N, K, W) the ASCII codes of (N, K) values in one format, with zero bytes where a cell has fewer than W."""
    if text == "%s":
        return np.array(labels, bytes)[:, None].view(np.uint8)[values.astype(int)]
    decimals, known = 0 if text == "%d" else int(text[2:-1]), ~np.isnan(values)
    scaled = np.where(known, np.abs(values), 0) * 10**decimals
    rounded = np.rint(scaled)
    # A tie may come from the multiplication's own rounding, so the value itself decides.
    ties = np.abs(scaled - rounded) == 0.5
    rounded[ties] = [int((text % abs(value)).replace(".", "")) for value in values[ties].tolist()]

    largest = int(rounded.max())
    remaining, characters = rounded.astype(np.min_scalar_type(largest)), []  # from the last character to the first
    for place in range(max(len(str(largest)), decimals + 1)):
        if place == decimals > 0:
            characters.append(known * np.uint8(_POINT))
        higher = remaining // 10
        digits = (remaining - higher * 10).astype(np.uint8) + _ZERO
        characters.append(digits * (known if place <= decimals else remaining > 0))
        remaining = higher
    characters.append((np.signbit(values) & known) * np.uint8(_MINUS))
    return np.stack(characters[::-1], axis=-1)
