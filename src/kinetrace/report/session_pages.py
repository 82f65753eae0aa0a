"""Writes `gait.html`, for pooled trials, and `changes.html`, for two sessions. They hold no footage."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kinetrace.analysis.clinical.changes import Change
from kinetrace.analysis.clinical.gait_analysis import GaitAnalysis
from kinetrace.report.clinical_cards import embed_figure, gait_card
from kinetrace.report.figures.layout import Figure
from kinetrace.report.render import write_page

GAIT_PAGE, CHANGES_PAGE = "gait.html", "changes.html"


def write_gait_page(folder: Path, analysis: GaitAnalysis, trials: Sequence[str], notes: Sequence[str]) -> None:
    card = gait_card(analysis)
    write_page(folder / GAIT_PAGE, {}, title="Gait analysis", frames=0, card=card, trials=trials, notes=notes)


def write_changes_page(
    folder: Path,
    changes: Sequence[Change],
    figures: Iterable[Figure | None],
    trials: tuple[Sequence[str], Sequence[str]],
    notes: Sequence[str],
) -> None:
    write_page(
        folder / CHANGES_PAGE,
        {},
        title="Before and after",
        frames=0,
        changes=changes,
        figures=[embed_figure(figure) for figure in figures if figure],
        before=trials[0],
        after=trials[1],
        notes=notes,
    )
