"""The data of the cards in `templates/clinical.html`: gait, repetitions, kinematics and changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from markupsafe import Markup

from kinetrace.analysis.clinical.gait_analysis import GaitAnalysis
from kinetrace.analysis.clinical.normal_gait import normal_gait
from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.kinematics.filtering import describe_filter
from kinetrace.analysis.kinematics.signals import Signals
from kinetrace.analysis.measures.estimates import Estimate, known
from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import Repetition, whole_repetitions
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import both_sides
from kinetrace.report.figures import panels
from kinetrace.report.figures.drawing import to_svg
from kinetrace.report.figures.layout import Curve, Figure, draw_chart

_GAIT_ROWS = (
    *("speed_m_s", "cadence_per_min", "step_length_m", "step_time_s", "stride_time_s"),
    *("stance_s", "stance_pct", "swing_s", "swing_pct", "double_support_s", "double_support_pct"),
    *("hip_flexion_max_deg", "hip_flexion_min_deg", "knee_flexion_max_deg", "knee_flexion_min_deg"),
    *("ankle_dorsiflexion_max_deg", "ankle_dorsiflexion_min_deg"),
)
_PEAK_ROWS = (
    *(f"{angle}_deg_s" for angle in panels.MAIN_ANGLES),
    *(f"{joint}_speed_m_s" for joint in ("wrist", "ankle", "centre_of_mass")),
    *("trunk_inclination_deg", "hip_shoulder_separation_deg"),
)
_LEG_COLUMNS = ("depth_m", "knee_flexion_max_deg", "hip_flexion_max_deg", "knee_valgus_deg")
_ARM_COLUMNS = ("elbow_flexion_max_deg", "elbow_flexion_min_deg", "shoulder_elevation_max_deg")
_MAX_CHARTED_SETS = 3  # of one person, which bounds the page's size


@dataclass(frozen=True)
class PageFigure:
    """A figure whose charts are separate SVG elements, so that they can wrap."""

    title: str
    charts: list[Markup]
    legend: list[Curve]
    caption: str


@dataclass(frozen=True)
class SidedRow:
    """One quantity: the left and right values, or a single one. `name` ends in the unit."""

    name: str
    cells: tuple[Estimate | None, ...]
    differs: bool = False
    normal: tuple[float, float] | None = None


@dataclass(frozen=True)
class GaitCard:
    analysis: GaitAnalysis
    rows: list[SidedRow]
    figure: PageFigure | None


@dataclass(frozen=True)
class SetCard:
    """One set of repetitions. `first_number` is the first one's number among all of the person's."""

    repetitions: list[Repetition]
    first_number: int
    figure: PageFigure | None

    @property
    def whole(self) -> Sequence[Repetition]:
        return whole_repetitions(self.repetitions)

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """The one or two values under each of the table's headings. Those that are never known are left out."""
        first = self.repetitions[0]
        names = (*(_ARM_COLUMNS if first.works_the_arms else _LEG_COLUMNS), "trunk_lean_deg")
        columns = {name: (name,) if name in first.values else both_sides(name) for name in names}
        return {
            heading: names
            for heading, names in columns.items()
            if any(each.values[name] is not None for each in self.repetitions for name in names)
        }


def embed_figure(figure: Figure | None) -> PageFigure | None:
    if figure is None:
        return None
    charts = [Markup(to_svg(draw_chart(chart), in_page=True)) for chart in figure.charts]
    return PageFigure(figure.title, charts, figure.legend, figure.caption)


def gait_card(analysis: GaitAnalysis | None) -> GaitCard | None:
    if analysis is None:
        return None
    rows = []
    for name in _GAIT_ROWS:
        for names in (both_sides(name), (name,)):
            if any(cells := tuple(analysis.parameters.get(each) for each in names)):
                normal = normal_gait().parameter(names[0]) if analysis.is_walking else None
                is_total = len(names) == 1 and name == "double_support_pct"
                differs = len(names) == 2 and analysis.sides_differ(name)
                rows.append(SidedRow(f"total_{name}" if is_total else name, cells, differs, normal))
    return GaitCard(analysis, rows, embed_figure(panels.gait_figure(analysis)))


def set_cards(person: Person) -> list[SetCard]:
    sets = [list(members) for _, members in groupby(measure(person).repetitions, key=lambda each: each.set)]
    longest = {members[0].set for members in sorted(sets, key=len, reverse=True)[:_MAX_CHARTED_SETS]}
    cards, number = [], 1
    for members in sets:
        figure = panels.repetition_figure(person, members) if members[0].set in longest else None
        cards.append(SetCard(members, number, embed_figure(figure)))
        number += len(members)
    return cards


def peak_rows(person: Person) -> list[SidedRow]:
    """The greatest magnitude of the main velocities, speeds and inclinations."""
    kinematics, rows = derive_kinematics(person), []
    for name in _PEAK_ROWS:
        signals = kinematics.segments if name in kinematics.segments else kinematics.velocities
        names = (name,) if name in signals else both_sides(name)
        if any(cells := tuple(_peak(signals, each) for each in names)):
            rows.append(SidedRow(name, cells))
    return rows


def describe_velocities(person: Person) -> str:
    cutoff_hz = derive_kinematics(person).cutoff_hz
    return "Velocities are central differences" + (f", after a {describe_filter(cutoff_hz)}." if cutoff_hz else ".")


def _peak(signals: Signals, name: str) -> Estimate | None:
    if name not in signals or np.isnan(signals[name]).all():
        return None
    row = np.nanargmax(np.abs(signals[name]))
    return Estimate(abs(float(signals[name][row])), known(signals.sd[name][row]) if name in signals.sd else None)
