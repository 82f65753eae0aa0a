"""A person's joint angles, with left and right paired."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.report.formatting import format_label
from kinetrace.report.page_data import Json, pack_array

_ANGLE_STEP_DEG = 0.1
_INITIAL_PLOT_COUNT = 3
_COMMON_ANGLES = ("knee_flexion", "hip_flexion", "shoulder_elevation", "elbow_flexion", "trunk_flexion")
# An angle is drawn as measured only while these joints are.
_REQUIRED_JOINTS = {
    "hip": ("hip", "knee"),
    "knee": ("hip", "knee", "ankle"),
    "ankle": ("knee", "ankle", "toe"),
    "shoulder": ("shoulder", "elbow"),
    "elbow": ("shoulder", "elbow", "wrist"),
    "pelvis": both_sides("hip"),
    "trunk": both_sides("hip", "shoulder"),
    "neck": ("head",),
}


@dataclass(frozen=True)
class AngleSeries:
    """`side` is "left", "right" or "middle"; `column` is in the person's `Angles`."""

    side: str
    column: int
    joints: list[int]
    least: float
    most: float


@dataclass(frozen=True)
class AnglePlot:
    name: str
    series: list[AngleSeries]


def build_plots(person: Person) -> list[AnglePlot]:
    """Every angle that was ever seen, the familiar ones first."""
    if person.angles is None or not len(person.angles.degrees):
        return []
    least, most = np.fmin.reduce(person.angles.degrees), np.fmax.reduce(person.angles.degrees)
    plots = {name: AnglePlot(name, []) for name in _COMMON_ANGLES}
    for column in np.flatnonzero(np.isfinite(least)).tolist():
        full_name = person.angles.names[column]
        side, name = full_name.split("_", 1) if full_name.startswith(SIDES) else ("middle", full_name)
        joints = [
            f"{side}_{joint}" if side in SIDES else joint for joint in _REQUIRED_JOINTS.get(name.split("_")[0], ())
        ]
        series = AngleSeries(
            side, column, person.motion.skeleton.indices(joints), float(least[column]), float(most[column])
        )
        plots.setdefault(name, AnglePlot(name, [])).series.append(series)
    return [plot for plot in plots.values() if plot.series]


def angles_data(person: Person, plots: list[AnglePlot]) -> Json | None:
    if person.angles is None or not plots:
        return None
    degrees = person.angles.degrees

    def liveliness(at: int) -> float:
        columns = degrees[:, [series.column for series in plots[at].series]]
        return float(np.nanstd(columns, axis=0).mean() * np.isfinite(columns).mean())

    familiar = [at for at, plot in enumerate(plots) if plot.name in _COMMON_ANGLES] or [0]
    return {
        "degrees": pack_array(degrees, _ANGLE_STEP_DEG),
        "plots": [
            {"label": format_label(plot.name), "series": [vars(series) for series in plot.series]} for plot in plots
        ],
        "first": sorted(sorted(familiar, key=liveliness)[-_INITIAL_PLOT_COUNT:]),
    }
