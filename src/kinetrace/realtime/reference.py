"""What a live session is scored against."""

import os
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.bones import pointing
from kinetrace.analysis.target_angles import Targets
from kinetrace.core.capture import Capture
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, Quality, Rubric
from kinetrace.formats import targets_toml
from kinetrace.pipeline import choosing, scoring
from kinetrace.pipeline.performers import Casting, Side
from kinetrace.realtime.judging import Judge
from kinetrace.report.performer import Performer


@dataclass(frozen=True)
class Reference:
    """Read once, before the session starts. `model` is None if there is none."""

    model: Performer | Targets | None
    rubric: Rubric
    mirror: bool | None

    @classmethod
    def of(
        cls,
        side: Side | None,
        rubric: Rubric,
        mirror: bool | None,
        person: int | None,
        quality: Quality,
        progress: Progress,
    ) -> "Reference":
        scoring.require_rubric(rubric)
        file = scoring.targets_file(Path(side)) if isinstance(side, str | os.PathLike) else None
        if side is None or file:
            if mirror or person:
                raise InputError("--mirror and --reference-person need a performer as --reference. Leave them out.")
            return cls(targets_toml.read(file) if file else None, rubric, mirror)
        people = Casting("reference", "--reference-person", person, quality, progress).performers(side)
        model = choosing.performing_first(people)[0]
        pointing(model.person.motion, model.name)
        return cls(model, rubric, mirror)

    def judge(self) -> Judge:
        return Judge(
            self.model.person.motion if isinstance(self.model, Performer) else self.model, self.rubric, self.mirror
        )

    def write_score(self, capture: Capture, folder: Path, progress: Progress) -> list[str]:
        """Of the whole session. Returns what to say of it; a score that cannot be made loses nothing."""
        if self.model is None or not capture.people:
            return []
        casting = Casting("attempt", "--person")
        try:
            if isinstance(self.model, Targets):
                score = scoring.score_targets(self.model, capture, casting, self.rubric)
            else:
                pair = choosing.pair(casting.performers(capture), [self.model], self.mirror)
                score = scoring.score_pair(*pair, self.rubric, self.mirror)
            notes = score.export(folder, progress)
        except InputError as error:
            return [f"There is no score: {error}"]
        return [*notes, f"Score {score.score:.1f} of {score.full_marks:g}: see score.html."]
