"""Writes `report.html`, the page for one capture."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from kinetrace.analysis.clinical.gait_analysis import pool_gait
from kinetrace.analysis.measures.estimates import angles_with_sd
from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import Measures
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.options import Progress
from kinetrace.core.time_series import frame_period, nearest_rows
from kinetrace.report.asymmetry import SideDifference, peak_differences, step_differences
from kinetrace.report.camera_plan import build_camera_plan
from kinetrace.report.clinical_cards import (
    GaitCard,
    SetCard,
    SidedRow,
    describe_velocities,
    gait_card,
    peak_rows,
    set_cards,
)
from kinetrace.report.colours import person_colour
from kinetrace.report.footage import ViewFootage, prepare_footage
from kinetrace.report.page_data import MICROSECOND, Json, lanes_data, motion_data, pack_array, parts_data
from kinetrace.report.plots import AnglePlot, angles_data, build_plots, plotted_series
from kinetrace.report.quality import TrackingQuality, capture_notes, summarise_quality
from kinetrace.report.render import write_page

NAME = "report.html"


@dataclass(frozen=True)
class _PersonReport:
    person: Person
    measures: Measures
    quality: TrackingQuality
    plots: list[AnglePlot]

    @property
    def gait_card(self) -> GaitCard | None:
        return gait_card(pool_gait([self.person]))

    @cached_property
    def set_cards(self) -> list[SetCard]:
        return set_cards(self.person)

    @property
    def part_plots(self) -> list[AnglePlot]:
        parts = filter(None, (self.person.face, self.person.hands))
        return [plot for part in parts for plot in build_plots(part.angles, self.person.motion.skeleton)]

    @property
    def peak_rows(self) -> list[SidedRow]:
        return peak_rows(self.person)

    @property
    def velocity_method(self) -> str:
        return describe_velocities(self.person)

    @property
    def peak_differences(self) -> dict[str, SideDifference]:
        return peak_differences(self.plots)

    @property
    def step_differences(self) -> dict[str, SideDifference]:
        return step_differences(self.measures.gait, frame_period(self.person.motion.times))

    def range_sd(self, name: str, start_s: float, turn_s: float) -> float | None:
        """The SD in degrees of an angle's change between two times, if their errors are independent."""
        angles = angles_with_sd(self.person)
        if angles is None or angles.sd is None or name not in angles.names:
            return None
        sd = angles.sd[nearest_rows(np.array([start_s, turn_s]), self.person.motion.times), angles.names.index(name)]
        return None if np.isnan(sd).all() else float(np.sqrt(2 * np.nanmean(sd**2)))


def write(capture: CaptureData, folder: Path, progress: Progress, video_cache: Path | None = None) -> list[str]:
    """Writes the page and its videos into `folder`, and returns notes about them.

    `video_cache` is a folder in which re-encoded videos are cached for other pages.
    """
    people, sources = capture.people, [view.source for view in capture.views]
    views = (
        prepare_footage(capture, i, people, folder / f"report-view{i + 1}", progress, sources, people, video_cache)
        for i in range(len(capture.views))
    )
    return write_with_footage(capture, [view for view in views if view is not None], folder)


def write_with_footage(capture: CaptureData, footage: list[ViewFootage], folder: Path) -> list[str]:
    """Writes the page alone, for views that are already prepared."""
    people, sources = capture.people, [view.source for view in capture.views]
    notes = [note for view in footage for note in view.notes]
    subjects = [_report_on(person) for person in people]
    times = _timeline_times(capture)
    data: Json = {
        "times": pack_array(times, MICROSECOND),
        "views": [view.data for view in footage],
        "people": [_person_data(subject) for subject in subjects],
    }
    write_page(
        folder / NAME,
        data,
        title=", ".join(Path(source).name for source in sources) or "Capture",
        capture=capture,
        footage=footage,
        subjects=subjects,
        camera_plan=build_camera_plan(capture),
        thumbnails={id_: url for view in reversed(footage) for id_, url in view.thumbnails.items()},
        notes=[*notes, *capture_notes(capture)],
        frames=len(times),
        period=frame_period(times),
        duration=float(np.ptp(times)) + frame_period(times),
    )
    return notes


def person_data(person: Person) -> Json:
    """What the 3D view and the timeline show of one person."""
    return _person_data(_report_on(person))


def _report_on(person: Person) -> _PersonReport:
    plots = build_plots(angles_with_sd(person), person.motion.skeleton)
    return _PersonReport(person, measure(person), summarise_quality(person), plots)


def _timeline_times(capture: CaptureData) -> np.ndarray:
    """The times of the first view's frames, at which all motions are sampled."""
    if capture.views and len(capture.views[0].times):
        return capture.views[0].times + capture.views[0].clock_offset
    times = [person.motion.times for person in capture.people if len(person.motion.times)]
    return np.unique(np.concatenate(times)) if times else np.zeros(1)


def _person_data(subject: _PersonReport) -> Json:
    person, measures = subject.person, subject.measures
    steps = measures.gait.steps if measures.gait else ()
    series = plotted_series(person)
    return {
        "id": person.id,
        "colour": person_colour(person.id),
        "motion": motion_data(person.motion) | parts_data(person),
        "angles": angles_data(series, build_plots(series, person.motion.skeleton)),
        "lanes": lanes_data(
            repetitions=((rep.start_s, rep.end_s, str(n), "accent") for n, rep in enumerate(measures.repetitions, 1)),
            steps=((step.strike_s, step.off_s or step.strike_s, "", step.side) for step in steps),
            jumps=((jump.takeoff_s, jump.landing_s, str(n), "good") for n, jump in enumerate(measures.jumps, 1)),
            falls=((fall.start_s, fall.impact_s, str(n), "bad") for n, fall in enumerate(measures.falls, 1)),
            corrections=((repair.start_s, repair.end_s, "", "fair") for repair in subject.quality.repairs),
        ),
    }
