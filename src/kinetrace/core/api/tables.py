"""Converts results to pandas tables, whose columns are named as in the CSV files."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from kinetrace.core import extras

if TYPE_CHECKING:
    from pandas import DataFrame


def make_table(content: Any, **settings: Any) -> "DataFrame":
    """A `DataFrame` that has its own copy of the data."""
    return extras.import_module("pandas", "notebook", "A table").DataFrame(content, copy=True, **settings)


def frame_table(frames: np.ndarray | None, times: np.ndarray | None, columns: Mapping[str, Any]) -> "DataFrame":
    """A table of (T,) columns, with `frame` as its index and `time_s` as its first column."""
    table = make_table(({} if times is None else {"time_s": times}) | dict(columns), index=frames)
    return table.rename_axis("frame")


def joint_columns(joints: Iterable[str], quantities: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A (T,) column `<joint>_<suffix>` for each joint, and each of the (T, J) quantities by suffix."""
    return {
        f"{joint}_{suffix}": values[:, j] for j, joint in enumerate(joints) for suffix, values in quantities.items()
    }


def join_columns(tables: Iterable["DataFrame"]) -> "DataFrame":
    """Joins frame tables side by side, on the frames of the first."""
    first, *others = tables
    for other in others:
        first = first.join(other.drop(columns="time_s", errors="ignore"))
    return first


def stack_people(tables: Mapping[int, "DataFrame"]) -> "DataFrame":
    """Stacks each person's frame table into one with the columns `frame`, `time_s` and `person`, in order of frame."""
    pandas, leading = extras.import_module("pandas", "notebook", "A table"), ["frame", "time_s", "person"]
    if not tables:
        return make_table(None, columns=leading)
    table = pandas.concat(tables, names=["person"]).copy().reset_index()  # the copy consolidates the columns
    table = table.sort_values(["frame", "person"], ignore_index=True)
    return table[[*leading, *table.columns.drop(leading)]]


def record_table(records: Iterable[Any], kind: type) -> "DataFrame":
    """A row for each record of this dataclass, with a column for each field or property that is one number or word."""
    names = [field.name for field in fields(kind) if field.repr]
    names += [name for name, member in vars(kind).items() if isinstance(member, property)]
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for record in records:
        for name, column in columns.items():
            column.append(np.nan if (value := getattr(record, name)) is None else value)
    is_scalar = Real | str | np.generic
    return make_table({name: cells for name, cells in columns.items() if all(isinstance(c, is_scalar) for c in cells)})
