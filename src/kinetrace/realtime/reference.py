"""What a live session is scored against."""

import os
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.comparison import pointing
from kinetrace.analysis.target_angles import Targets
from kinetrace.core.capture import Capture
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, Quality, Rubric
from kinetrace.formats import targets_toml
from kinetrace.pipeline import scoring
from kinetrace.pipeline.performers import Casting, Side
from kinetrace.realtime.judging import Judge
from kinetrace.report.performer import Performer


@dataclass(frozen=True)
class Reference:
    """Read before the session starts. `model` is None if there is none; `side` is the same as `score` takes it."""

    model: Performer | Targets | None
    side: Side | None
    rubric: Rubric
    mirror: bool

    @classmethod
    def of(
        cls, side: Side | None, rubric: Rubric, mirror: bool, person: int | None, quality: Quality, progress: Progress
    ) -> "Reference":
        scoring.require_rubric(rubric)
        file = scoring.targets_file(Path(side)) if isinstance(side, str | os.PathLike) else None
        if side is None or file:
            if mirror or person:
                raise InputError("--mirror and --reference-person need a performer as --reference. Leave them out.")
            return cls(targets_toml.read(file) if file else None, file, rubric, mirror)
        model = Casting("reference", "--reference-person", person, quality, progress).performer(side)
        pointing(model.person.motion, model.name)
        return cls(model, model.capture or model.person, rubric, mirror)

    def judge(self) -> Judge:
        return Judge(
            self.model.person.motion if isinstance(self.model, Performer) else self.model, self.rubric, self.mirror
        )

    def write_score(self, capture: Capture, folder: Path, progress: Progress) -> list[str]:
        """Of the whole session. Returns what to say of it; a score that cannot be made loses nothing."""
        if self.side is None or not capture.people:
            return []
        person = self.model.person.id if isinstance(self.model, Performer) else None
        try:
            score = scoring.score(
                capture, self.side, rubric=self.rubric, mirror=self.mirror, reference_person=person, progress=progress
            )
            return [
                *score.export(folder, progress),
                f"Score {score.score:.1f} of {score.full_marks:g}: see score.html.",
            ]
        except InputError as error:
            return [f"There is no score: {error}"]
