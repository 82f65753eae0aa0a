"""`report.html`: the page of one capture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.analysis.measures import Measures
from kinetrace.analysis.measuring import measure
from kinetrace.core.capture import Capture, Person
from kinetrace.core.options import Progress
from kinetrace.core.timeline import frame_period
from kinetrace.report.bodies import body_data
from kinetrace.report.cameras import plan_of
from kinetrace.report.colours import colour_of
from kinetrace.report.footage import footage_of
from kinetrace.report.lanes import lanes_data
from kinetrace.report.packing import MICROSECOND, Json, packed
from kinetrace.report.page import write_page
from kinetrace.report.plots import Plot, angles_data, plots_of
from kinetrace.report.quality import Quality, assumptions, quality_of

NAME = "report.html"


@dataclass(frozen=True)
class _Subject:
    person: Person
    measures: Measures
    quality: Quality
    plots: list[Plot]


def write(capture: Capture, folder: Path, progress: Progress, keep: Path | None = None) -> list[str]:
    """`keep` is as in `footage_of`."""
    people, sources = capture.people, [view.source for view in capture.views]
    views = (
        footage_of(capture, at, people, folder / f"report-view{at + 1}", progress, sources, people, keep)
        for at in range(len(capture.views))
    )
    footage = [view for view in views if view is not None]
    notes = [note for view in footage for note in view.notes]
    subjects = [_Subject(person, measure(person), quality_of(person), plots_of(person)) for person in capture.people]
    times = _clock_times(capture)
    data: Json = {
        "times": packed(times, MICROSECOND),
        "views": [view.data for view in footage],
        "people": [_subject_data(subject) for subject in subjects],
    }
    write_page(
        folder / NAME,
        data,
        title=", ".join(Path(source).name for source in sources) or "Capture",
        capture=capture,
        footage=footage,
        subjects=subjects,
        plan=plan_of(capture),
        portraits={id_: url for view in reversed(footage) for id_, url in view.portraits.items()},
        notes=[*notes, *assumptions(capture)],
        frames=len(times),
        period=frame_period(times),
        duration=float(np.ptp(times)) + frame_period(times),
    )
    return notes


def _clock_times(capture: Capture) -> np.ndarray:
    """Motions have their rows at the frames of the first view."""
    if capture.views and len(capture.views[0].times):
        return capture.views[0].times + capture.views[0].clock_offset
    times = [person.motion.times for person in capture.people if len(person.motion.times)]
    return np.unique(np.concatenate(times)) if times else np.zeros(1)


def _subject_data(subject: _Subject) -> Json:
    person, measures = subject.person, subject.measures
    steps = measures.gait.steps if measures.gait else ()
    return {
        "id": person.id,
        "colour": colour_of(person.id),
        "body": body_data(person.motion),
        "angles": angles_data(person, subject.plots),
        "lanes": lanes_data(
            repetitions=((r.start_s, r.end_s, str(n), "accent") for n, r in enumerate(measures.repetitions, start=1)),
            steps=((step.strike_s, step.off_s or step.strike_s, "", step.side) for step in steps),
            jumps=((j.takeoff_s, j.landing_s, str(n), "good") for n, j in enumerate(measures.jumps, start=1)),
            falls=((fall.start_s, fall.impact_s, str(n), "bad") for n, fall in enumerate(measures.falls, start=1)),
            repairs=((repair.start_s, repair.end_s, "", "fair") for repair in subject.quality.repairs),
        ),
    }
