"""A table of named quantities over time, with their standard deviations."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from kinetrace.core.api import plots, tables
from kinetrace.core.time_series import JointSeries, apply_in_windows, overlapping_windows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_UNIT = re.compile(r"_(deg_s|m_s|per_min|deg|pct|m|s)$")


@dataclass(frozen=True, eq=False)
class Signals:
    """K quantities in T frames.

    Attributes:
        frames, times: (T,) frame numbers and seconds.
        values: (T,) by name, which ends in the unit, as in `left_knee_flexion_deg_s`; NaN where it is unknown.
        sd: (T,) the standard deviation of the error, for the names that have one.
    """

    frames: np.ndarray
    times: np.ndarray
    values: dict[str, np.ndarray]
    sd: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.values:
            raise KeyError(f"no quantity named {name!r}; there are {', '.join(self.values)}")
        return self.values[name]

    def __contains__(self, name: object) -> bool:
        return name in self.values

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def __repr__(self) -> str:
        return f"Signals({len(self.values)} quantities in {len(self.frames)} frames)"

    def columns(self) -> dict[str, np.ndarray]:
        """The values and then the standard deviations, by column name."""
        return self.values | {sd_name(name): sd for name, sd in self.sd.items()}

    def to_dataframe(self) -> "DataFrame":
        """The `columns`, indexed by frame."""
        return tables.frame_table(self.frames, self.times, self.columns())

    def plot(self, name: str, *others: str, ax: "Axes | None" = None) -> "Axes":
        """Plots quantities against time, with their standard deviations."""
        curves = {each: self[each] for each in (name, *others)}
        units = ", ".join(dict.fromkeys(split_unit(each)[1].replace("_", "/") for each in curves))
        return plots.plot_curves(self.times, curves, units, ax, self.sd)


def compute_in_windows(compute: Callable[[slice], Signals], series: JointSeries) -> Signals:
    """`apply_in_windows`, for a function that returns the signals of some of a series' rows."""

    if len(overlapping_windows(series.times)) == 1:
        return compute(slice(None))

    def arrays(rows: slice) -> dict[tuple[bool, str], np.ndarray]:
        part = compute(rows)
        return {(is_sd, name): a for is_sd, own in ((False, part.values), (True, part.sd)) for name, a in own.items()}

    joined = apply_in_windows(arrays, series.times)
    values, sd = ({name: a for (is_sd, name), a in joined.items() if is_sd == wanted} for wanted in (False, True))
    return Signals(series.frames, series.times, values, sd)


@lru_cache(maxsize=1024)
def split_unit(name: str) -> tuple[str, str]:
    """Splits `knee_flexion_deg_s` into `knee_flexion` and `deg_s`. A count has an empty unit."""
    match = _UNIT.search(name)
    return (name[: match.start()], match[1]) if match else (name, "")


@lru_cache(maxsize=1024)
def sd_name(name: str) -> str:
    """The name of a quantity's standard deviation: `depth_sd_m` for `depth_m`."""
    return "{}_sd_{}".format(*split_unit(name))
