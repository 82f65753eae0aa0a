"""What came of one input."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import translate_to_flags

Status = Literal["done", "unchanged", "failed", "pending"]
Figures = dict[str, float | str | None]


@dataclass(frozen=True)
class Outcome:
    """`kinetrace.load(outcome.folder)` gives the whole capture.

    Attributes:
        name: the input's path under the folder that was given.
        status: "unchanged" if an earlier run's result still stands.
        error: why it failed.
        files: the names of the results in `folder`.
        overview: a line on who was found, and one on each of several cameras.
        figures: the recording's own columns of `summary.csv`.
        people: each person's columns.
    """

    name: str
    folder: Path
    status: Status
    error: str | None = None
    files: tuple[str, ...] = ()
    overview: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    figures: Figures = field(default_factory=dict)
    people: tuple[Figures, ...] = ()

    def rows(self, root: Path) -> list[Figures]:
        """Those of `summary.csv`: one for each person, or else one for the input."""
        status = self.status if not self.files else "ok" if self.people else "nobody"
        folder = f"{self.folder.relative_to(root).as_posix()}/" if self.files else None
        shared: Figures = {"clip": self.name, "status": status, "folder": folder, **self.figures}
        notes = translate_to_flags(self.error) if self.error else " ".join(self.notes)
        return [shared | person | {"notes": notes} for person in self.people or ({},)]


def summarise_capture(capture: CaptureData) -> tuple[str, ...]:
    count, frames = len(capture.people), len(capture.views[0].frames)
    cameras = (
        f"{Path(view.source).name}: {view.clock_offset:+.3f} s (confidence {view.quality['sync_confidence']:.2f}), "
        f"error {view.quality['error_px']:.1f} px, {view.quality['error_mm']:.0f} mm"
        for view in capture.views
        if view.used and "error_px" in view.quality
    )
    return (f"{count} {'person' if count == 1 else 'people'} in {frames} frame{'s' * (frames != 1)}", *cameras)
