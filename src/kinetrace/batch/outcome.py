"""The outcome of one input of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kinetrace.core.api.values import short_repr
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import translate_to_flags
from kinetrace.core.text import plural
from kinetrace.formats.output_folder import NOTE_PREFIX

Status = Literal["done", "unchanged", "failed", "pending"]
SummaryRow = dict[str, float | str | None]


@dataclass(frozen=True)
class Outcome:
    """A summary of one result; `kinetrace.load(outcome.folder)` gives the whole capture. Manifests store these fields.

    Attributes:
        name: the input's path under the folder that was given.
        status: "unchanged" if an earlier run's result is still current.
        error: why the input failed.
        files: the names of the results in `folder`.
        overview: a line on who was found and, with several cameras, a line on each.
        notes: the capture's notes, followed by those on particular files, and on any that were moved aside.
        figures: the recording's columns of `summary.csv`.
        people: each person's columns of `summary.csv`.
    """

    name: str
    folder: Path
    status: Status
    error: str | None = None
    files: tuple[str, ...] = ()
    overview: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    figures: SummaryRow = field(default_factory=dict)
    people: tuple[SummaryRow, ...] = ()

    @property
    def lasting_notes(self) -> tuple[str, ...]:
        """The notes on the result itself, without those on what this run moved aside."""
        return tuple(note for note in self.notes if not note.startswith(NOTE_PREFIX))

    def rows(self, root: Path) -> list[SummaryRow]:
        """The rows of `summary.csv`: one for each person, or one for the input if there is nobody."""
        status = self.status if not self.files else "ok" if self.people else "nobody"
        folder = f"{self.folder.relative_to(root).as_posix()}/" if self.files else None
        shared: SummaryRow = {"clip": self.name, "status": status, "folder": folder, **self.figures}
        notes = translate_to_flags(self.error) if self.error else " ".join(self.lasting_notes)
        return [shared | person | {"notes": notes} for person in self.people or ({},)]

    __repr__ = short_repr


def describe_capture(capture: CaptureData) -> tuple[str, ...]:
    """The lines of `Outcome.overview`."""
    found = f"{plural(len(capture.people), 'person', 'people')} in {plural(len(capture.views[0].frames), 'frame')}"
    cameras = (
        f"{Path(view.source).name}: time offset {view.clock_offset:+.3f} s "
        f"(confidence {view.quality['sync_confidence']:.2f}), "
        f"reprojection error {view.quality['error_px']:.1f} px"
        for view in capture.views
        if view.used and "error_px" in view.quality
    )
    return (found + _describe_uncertainty(capture), *cameras)


def _describe_uncertainty(capture: CaptureData) -> str:
    quality = capture.people[0].quality if capture.people else {}
    figures = [f"{joint} ±{sd:.0f}°" for joint in ("knee", "hip") if (sd := quality.get(f"{joint}_flexion_sd_deg"))]
    whose = " for person 1" if len(capture.people) > 1 else ""
    return f"; typical error of flexion{whose} (SD): {', '.join(figures)}" if figures else ""
