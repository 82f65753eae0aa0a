"""Defines the joint angle plots, with the left and right side of each angle in one plot."""

from dataclasses import dataclass

import numpy as np

from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.core.capture import Person
from kinetrace.core.motion import Angles
from kinetrace.core.skeleton import SIDES, Skeleton, both_sides
from kinetrace.report.formatting import format_label
from kinetrace.report.page_data import Json, pack_array

_ANGLE_STEP_DEG, _SD_STEP_DEG = 1 / 11, 1 / 5  # See `pack_array` for why these are odd fractions.
_INITIAL_PLOT_COUNT = 3
_COMMON_ANGLES = ("knee_flexion", "hip_flexion", "shoulder_elevation", "elbow_flexion", "trunk_flexion")
# An angle is drawn as measured only while all these joints are measured.
_REQUIRED_JOINTS = {
    "hip": ("hip", "knee"),
    "knee": ("hip", "knee", "ankle"),
    "ankle": ("knee", "ankle", "toe"),
    "shoulder": ("shoulder", "elbow"),
    "elbow": ("shoulder", "elbow", "wrist"),
    "pelvis": both_sides("hip"),
    "trunk": both_sides("hip", "shoulder"),
    "neck": ("head",),
    "thigh": ("hip", "knee"),
    "shank": ("knee", "ankle"),
    "wrist": ("wrist",),
}
# The label of each further plot, by its column without the side, and its decimals unless it is in degrees.
_DERIVED_PLOTS: dict[str, tuple[str, int | None]] = {
    **{f"{joint}_flexion_deg_s": (f"{joint.title()} velocity, °/s", 0) for joint in ("hip", "knee", "elbow")},
    **{f"{joint}_speed_m_s": (f"{joint.title()} speed, m/s", 1) for joint in ("wrist", "ankle")},
    "centre_of_mass_z_m": ("Centre of mass, cm", 0),
    "trunk_inclination_deg": ("Trunk inclination", None),
    "hip_shoulder_separation_deg": ("Hip-shoulder separation", None),
    **{f"{part}_inclination_deg": (f"{part.title()} inclination", None) for part in ("thigh", "shank")},
    "knee_valgus_deg": ("Knee valgus", None),
    **{f"{joint}_flexion_deg": (f"{joint.title()} flexion, 2D", None) for joint in ("hip", "knee", "elbow")},
}


@dataclass(frozen=True)
class AngleSeries:
    """One line of a plot. The scripts read these fields by name.

    Attributes:
        side: "left", "right" or "middle".
        column: the angle's index in `Angles`.
        joints: the indices of the joints that the angle depends on.
        min, max: its range in degrees.
        min_sd, max_sd: the standard deviation at each end of that range, if it is known.
    """

    side: str
    column: int
    joints: list[int]
    min: float
    max: float
    min_sd: float | None
    max_sd: float | None


@dataclass(frozen=True)
class AnglePlot:
    name: str
    series: list[AngleSeries]

    def as_json(self) -> Json:
        """A quantity that is not in degrees has its unit in its label."""
        label, decimals = _DERIVED_PLOTS.get(self.name, (format_label(self.name), None))
        return {"label": label, "decimals": decimals, "series": [vars(series) for series in self.series]}


def build_plots(angles: Angles | None, skeleton: Skeleton) -> list[AnglePlot]:
    """Returns a plot for every angle that has any value, with the commonly used angles first."""
    if angles is None or not len(angles.degrees):
        return []
    minima, maxima = np.fmin.reduce(angles.degrees), np.fmax.reduce(angles.degrees)
    plots = {name: AnglePlot(name, []) for name in _COMMON_ANGLES}
    for column in np.flatnonzero(np.isfinite(minima)).tolist():
        full_name = angles.names[column]
        side, name = full_name.split("_", 1) if full_name.startswith(SIDES) else ("middle", full_name)
        required = _REQUIRED_JOINTS.get(name.split("_")[0], ())
        joints = skeleton.present_indices([f"{side}_{joint}" if side in SIDES else joint for joint in required])
        ends = (find(angles.degrees[:, column]) for find in (np.nanargmin, np.nanargmax))
        sds = (np.nan if angles.sd is None else angles.sd[row, column] for row in ends)
        min_sd, max_sd = (None if np.isnan(sd) else float(sd) for sd in sds)  # a page's JSON cannot hold NaN
        series = AngleSeries(side, column, joints, float(minima[column]), float(maxima[column]), min_sd, max_sd)
        plots.setdefault(name, AnglePlot(name, [])).series.append(series)
    return [plot for plot in plots.values() if plot.series]


def plotted_series(person: Person) -> Angles | None:
    """The person's angles, followed by the derived quantities that the plots' menus also offer."""
    angles, frames = person.angles, person.motion.frames
    if angles is None or len(frames) < 2:
        return angles
    kinematics, names, columns = derive_kinematics(person), [], []
    for signals in (kinematics.velocities, kinematics.segments, *kinematics.image_angles[:1]):
        _, rows, own_rows = np.intersect1d(frames, signals.frames, return_indices=True)
        for name in (name for plot in _DERIVED_PLOTS for name in (plot, *both_sides(plot)) if name in signals):
            if name not in names:
                column = np.full((2, len(frames)), np.nan, np.float32)
                column[0, rows] = signals[name][own_rows] * (100 if name.endswith("_z_m") else 1)
                column[1, rows] = signals.sd[name][own_rows] if name in signals.sd else 0
                names.append(name)
                columns.append(column)
    for part in filter(None, (person.hands, person.face)):
        names += part.angles.names
        own_sd = np.zeros_like(part.angles.degrees) if part.angles.sd is None else part.angles.sd
        columns += list(np.stack([part.angles.degrees.T, own_sd.T], axis=1))
    values, sd = np.transpose(columns, (1, 2, 0))
    all_sd = None if angles.sd is None else np.hstack([angles.sd, sd])
    return Angles((*angles.names, *names), np.hstack([angles.degrees, values]), all_sd)


def angles_data(angles: Angles | None, plots: list[AnglePlot]) -> Json | None:
    """The plots' data for the scripts. The common angles that vary most are shown initially."""
    if angles is None or not plots:
        return None
    degrees = angles.degrees

    def variation(index: int) -> float:
        columns = degrees[:, [series.column for series in plots[index].series]]
        return float(np.nanstd(columns, axis=0).mean() * np.isfinite(columns).mean())

    common = [index for index, plot in enumerate(plots) if plot.name in _COMMON_ANGLES] or [0]
    return {
        "degrees": pack_array(degrees, _ANGLE_STEP_DEG),
        "sd": None if angles.sd is None else pack_array(angles.sd, _SD_STEP_DEG),
        "plots": [plot.as_json() for plot in plots],
        "initial": sorted(sorted(common, key=variation)[-_INITIAL_PLOT_COUNT:]),
    }
