"""Writes each person's figures as PNG and SVG: angles, velocities, the gait cycle and each set of repetitions."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from kinetrace.analysis.clinical.gait_analysis import pool_gait
from kinetrace.analysis.measures.measure import measure
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.options import Progress
from kinetrace.report.figures import panels
from kinetrace.report.figures.drawing import to_png, to_svg
from kinetrace.report.figures.layout import Figure, draw_figure


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    count = 0
    for done, person in enumerate(capture.people):
        progress("Figures", done, len(capture.people))
        count += write_figures({f"person{person.id}_{name}": each for name, each in _figures(person).items()}, folder)
    return [] if count else ["No figure was written, because that needs a person's angles in several frames."]


def write_figures(figures: Mapping[str, Figure | None], folder: Path) -> int:
    """Writes both files of each figure that there is, and returns the number of figures."""
    drawings = {name: draw_figure(figure) for name, figure in figures.items() if figure}
    for name, drawing in drawings.items():
        (folder / f"{name}.svg").write_bytes(to_svg(drawing).encode())
        (folder / f"{name}.png").write_bytes(to_png(drawing))
    return len(drawings)


def _figures(person: Person) -> dict[str, Figure | None]:
    figures = {"angles": panels.angle_figure(person), "velocities": panels.velocity_figure(person)}
    figures["gait"] = panels.gait_figure(pool_gait([person]))
    for number, repetitions in groupby(measure(person).repetitions, key=lambda repetition: repetition.set):
        figures[f"repetitions{number}"] = panels.repetition_figure(person, list(repetitions))
    return figures
