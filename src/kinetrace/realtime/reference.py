"""The reference that a live session is scored against."""

import os
from dataclasses import dataclass
from pathlib import Path

from kinetrace.analysis.scoring import performers
from kinetrace.analysis.scoring.bones import PART_NAMES
from kinetrace.analysis.scoring.comparison import Criteria
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.analysis.scoring.target_angles import TargetAngleSet
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, Quality
from kinetrace.formats.scoring import targets_toml
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.score import find_targets_file, score_pair, score_targets
from kinetrace.pipeline.score_inputs import PerformerLoader, ScoreInput, load_reference
from kinetrace.realtime.scoring import LiveScorer


@dataclass(frozen=True)
class LiveReference:
    """It is read once, before the session starts. `model` is a performer, target angles, or None for no reference."""

    model: Performer | TargetAngleSet | None
    criteria: Criteria

    @classmethod
    def load(
        cls,
        source: ScoreInput | None,
        criteria: Criteria,
        person: int | None,
        quality: Quality,
        progress: Progress,
    ) -> "LiveReference":
        targets_file = find_targets_file(Path(source)) if isinstance(source, str | os.PathLike) else None
        if source is None or targets_file:
            if criteria.mirror or person or criteria.parts != PART_NAMES:
                raise InputError(
                    "`mirror`, `parts` and `reference_person` need a performer as the `reference`. Leave them out."
                )
            return cls(targets_toml.read(targets_file) if targets_file else None, criteria)
        return cls(
            load_reference(source, PerformerLoader("reference", person, CaptureOptions(quality), progress)), criteria
        )

    def make_scorer(self) -> LiveScorer:
        return LiveScorer(self.model.routine if isinstance(self.model, Performer) else self.model, self.criteria)

    def write_score(self, capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
        """Scores the whole session and writes the score's files. Returns notes, which also report any failure."""
        if self.model is None or not capture.people:
            return []
        attempts = PerformerLoader("attempt").load(capture)
        try:
            if isinstance(self.model, TargetAngleSet):
                score = score_targets(self.model, attempts, self.criteria)
            else:
                pair = performers.select_pair(attempts, [self.model], self.criteria)
                score = score_pair(*pair, self.criteria)
            notes = score.export(folder, progress)
        except InputError as error:
            return [f"There is no score: {error}"]
        return [*notes, f"Score {score.score:.1f} of {score.full_marks:g}: see score.html."]
