"""Plots results with matplotlib. Each function draws on the given axes, or in a new figure, and returns the axes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kinetrace.core import extras
from kinetrace.core.skeleton import Skeleton
from kinetrace.core.time_series import frame_period

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIDE_COLOURS = {"left": "tab:blue", "right": "tab:red"}
_MIN_GAP_PERIODS = 1.9


def plot_curves(
    times: np.ndarray,
    curves: Mapping[str, np.ndarray],
    label: str,
    ax: "Axes | None",
    sds: Mapping[str, np.ndarray] | None = None,
) -> "Axes":
    """Plots (T,) curves against time, with a band of one standard deviation. No line crosses missing frames."""
    ax = ax or _new_axes((8, 3.5))
    gaps = np.flatnonzero(np.diff(times) > _MIN_GAP_PERIODS * frame_period(times)) + 1
    x = np.insert(times.astype(float), gaps, np.nan)
    for name, values in curves.items():
        y = np.insert(values, gaps, np.nan)
        (line,) = ax.plot(x, y, label=name, marker="o" if len(times) == 1 else None)
        if sds and name in sds:
            sd = np.insert(sds[name], gaps, np.nan)
            ax.fill_between(x, y - sd, y + sd, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set(xlabel="time (s)", ylabel=label)
    if curves:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def plot_pose(skeleton: Skeleton, points: np.ndarray, ax: "Axes | None") -> "Axes":
    """Plots the bones of (J, 2) pixels or (J, 3) metres, with the left side blue and the right side red."""
    is_3d = points.shape[1] == 3
    axes: Any = ax or _new_axes((5, 5), projection="3d" if is_3d else None)
    for bone in skeleton.bones:
        colour = _SIDE_COLOURS.get(bone[1].partition("_")[0], "grey")
        axes.plot(*points[skeleton.indices(bone)].T, color=colour, marker="o", markersize=3)
    if is_3d:
        axes.set(xlabel="x (m)", ylabel="y (m)", zlabel="z (m)")
        axes.locator_params(nbins=4)
    else:
        axes.set(xlabel="x (px)", ylabel="y (px)")
        axes.yaxis.set_inverted(True)
    axes.set_aspect("equal", adjustable="datalim" if is_3d else "box")
    return axes


def _new_axes(size: tuple[float, float], projection: str | None = None) -> "Axes":
    pyplot = extras.import_module("matplotlib.pyplot", "notebook", "A plot")
    return pyplot.figure(figsize=size, layout="constrained").add_subplot(projection=projection)
