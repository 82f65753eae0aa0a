"""The reference that a live session is scored against."""

import os
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.scoring import performers
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.analysis.scoring.target_angles import TargetAngleSet
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, Quality, Rubric
from kinetrace.formats.scoring import targets_toml
from kinetrace.pipeline.score import find_targets_file, require_rubric, score_pair, score_targets
from kinetrace.pipeline.score_inputs import PerformerLoader, ScoreInput, load_reference
from kinetrace.realtime.scoring import LiveScorer


@dataclass(frozen=True)
class LiveReference:
    """It is read once, before the session starts. `model` is a performer, target angles, or None for no reference."""

    model: Performer | TargetAngleSet | None
    rubric: Rubric
    mirror: bool | None

    @classmethod
    def load(
        cls,
        source: ScoreInput | None,
        rubric: Rubric,
        mirror: bool | None,
        person: int | None,
        quality: Quality,
        progress: Progress,
    ) -> "LiveReference":
        require_rubric(rubric)
        targets_file = find_targets_file(Path(source)) if isinstance(source, str | os.PathLike) else None
        if source is None or targets_file:
            if mirror or person:
                raise InputError("`mirror` and `reference_person` need a performer as the `reference`. Leave them out.")
            return cls(targets_toml.read(targets_file) if targets_file else None, rubric, mirror)
        return cls(load_reference(source, PerformerLoader("reference", person, quality, progress)), rubric, mirror)

    def make_scorer(self) -> LiveScorer:
        return LiveScorer(
            self.model.routine if isinstance(self.model, Performer) else self.model, self.rubric, self.mirror
        )

    def write_score(self, capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
        """Scores the whole session and writes the score's files. Returns notes, which also report any failure."""
        if self.model is None or not capture.people:
            return []
        loader = PerformerLoader("attempt")
        try:
            if isinstance(self.model, TargetAngleSet):
                score = score_targets(self.model, capture, loader, self.rubric)
            else:
                pair = performers.select_pair(loader.load(capture), [self.model], self.mirror)
                score = score_pair(*pair, self.rubric, self.mirror)
            notes = score.export(folder, progress)
        except InputError as error:
            return [f"There is no score: {error}"]
        return [*notes, f"Score {score.score:.1f} of {score.full_marks:g}: see score.html."]
