"""Figures as columns of text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kinetrace.evaluate.result import MetricTable


_WIDTH = 120


def tabulated(title: str, table: "MetricTable", metrics: list[str]) -> Iterator[str]:
    """In as many blocks of columns as it takes to fit."""
    first = max(map(len, [title, *table]))
    names, blocks = [name.ljust(first) for name in (title, *table)], list[list[str]]()
    for metric in (metric for metric in metrics if any(metric in row for row in table.values())):
        cells = [metric, *(number(row[metric]) if metric in row else "" for row in table.values())]
        width = max(map(len, cells)) + 2
        if not blocks or len(blocks[-1][0]) + width > _WIDTH:
            blocks.append(names)
        blocks[-1] = [line + cell.rjust(width) for line, cell in zip(blocks[-1], cells, strict=True)]
    for block in blocks:
        yield from map(str.rstrip, ["", *block])


def number(value: float) -> str:
    return f"{value:d}" if isinstance(value, int) else f"{value:.1f}"
