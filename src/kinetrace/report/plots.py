"""A person's joint angles, with left and right paired."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.report.packing import Json, packed
from kinetrace.report.wording import words

_DEGREES = 0.1
_SHOWN_AT_FIRST = 3
_FAMILIAR = ("knee_flexion", "hip_flexion", "shoulder_elevation", "elbow_flexion", "trunk_flexion")
# An angle is drawn as measured only while these joints are.
_RESTS_ON = {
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
class Series:
    """`side` is "left", "right" or "middle"; `column` is in the person's `Angles`."""

    side: str
    column: int
    joints: list[int]
    least: float
    most: float


@dataclass(frozen=True)
class Plot:
    name: str
    series: list[Series]


def plots_of(person: Person) -> list[Plot]:
    """Every angle that was ever seen, the familiar ones first."""
    if person.angles is None or not len(person.angles.degrees):
        return []
    least, most = np.fmin.reduce(person.angles.degrees), np.fmax.reduce(person.angles.degrees)
    plots = {name: Plot(name, []) for name in _FAMILIAR}
    for column in np.flatnonzero(np.isfinite(least)).tolist():
        full_name = person.angles.names[column]
        side, name = full_name.split("_", 1) if full_name.startswith(SIDES) else ("middle", full_name)
        joints = [f"{side}_{joint}" if side in SIDES else joint for joint in _RESTS_ON.get(name.split("_")[0], ())]
        series = Series(side, column, person.motion.skeleton.indices(joints), float(least[column]), float(most[column]))
        plots.setdefault(name, Plot(name, [])).series.append(series)
    return [plot for plot in plots.values() if plot.series]


def angles_data(person: Person, plots: list[Plot]) -> Json | None:
    if person.angles is None or not plots:
        return None
    degrees = person.angles.degrees

    def liveliness(at: int) -> float:
        columns = degrees[:, [series.column for series in plots[at].series]]
        return float(np.nanstd(columns, axis=0).mean() * np.isfinite(columns).mean())

    familiar = [at for at, plot in enumerate(plots) if plot.name in _FAMILIAR] or [0]
    return {
        "degrees": packed(degrees, _DEGREES),
        "plots": [{"label": words(plot.name), "series": [vars(series) for series in plot.series]} for plot in plots],
        "first": sorted(sorted(familiar, key=liveliness)[-_SHOWN_AT_FIRST:]),
    }
