"""How a performance compares with a reference, or with target angles. Times are on each side's own clock."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.options import Rubric

FULL_MARKS: dict[Rubric, float] = {"dance": 100.0, "gymnastics": 10.0}
_PENALTY_PER_DEGREE: dict[Rubric, float] = {"dance": 1.0, "gymnastics": 0.05}


def deviation_to_score(deviation_deg: np.ndarray, rubric: Rubric) -> np.ndarray:
    """The linear rubrics of Nguyen et al. (2022), floored at 0."""
    return np.maximum(FULL_MARKS[rubric] - _PENALTY_PER_DEGREE[rubric] * deviation_deg, 0)


@dataclass(frozen=True)
class PartScore:
    """A body part, a bone or a target. Both figures are None if it was never seen."""

    name: str
    score: float | None
    deviation_deg: float | None


@dataclass(frozen=True)
class WorstMoment:
    """One of the worst stretches. `note` reads as "0:12, left knee 20° more bent"; `joints` are those it is about."""

    time_s: float
    reference_time_s: float | None
    start_s: float
    end_s: float
    deviation_deg: float
    note: str
    joints: tuple[str, ...]


@dataclass(frozen=True)
class ScoredRepetition:
    """`number` counts from 1. A `spoiled` one is clearly worse than the others, and its `note` says how."""

    number: int
    start_s: float
    end_s: float
    score: float
    deviation_deg: float
    spoiled: bool
    note: str | None


@dataclass(frozen=True)
class TimingScore:
    """Attributes:
    score: on the rubric's scale, for keeping the reference's rhythm at whatever tempo.
    tempo: the attempt's speed over the reference's: 0.8 is slower.
    error_s: how far ahead or behind that steady tempo the attempt is, on average.
    """

    score: float
    tempo: float
    error_s: float


@dataclass(frozen=True, eq=False)
class FrameDeviations:
    """A row for each of the attempt's frames that was compared.

    Attributes:
        times: (T,) rising seconds of the attempt.
        deviations: (T, B) degrees, a column for each of `Score.bones`; NaN where unseen.
        weights: (T,) how much each counts: more where it stands for more of the reference.
        joints: for each column, the joints at the bone's ends, or those that the target is about.
        reference_times: (T,) seconds of the reference, which go back where it is repeated; None for targets.
        headings: (T,) radians about Z that turn the reference to face as the attempt does; None for targets.
            A mirrored reference is first reflected: Y changes sign, and left joints swap with right ones.
        hidden: (T, B) where a deviation is of a limb that was inferred, on either side.
    """

    times: np.ndarray
    deviations: np.ndarray
    weights: np.ndarray
    joints: tuple[tuple[str, ...], ...]
    reference_times: np.ndarray | None = None
    headings: np.ndarray | None = None
    hidden: np.ndarray | None = None

    @property
    def visible_deviations(self) -> np.ndarray:
        """The deviations that advice may rest on: NaN also where a limb was hidden."""
        return self.deviations if self.hidden is None else np.where(self.hidden, np.nan, self.deviations)


@dataclass(frozen=True, eq=False)
class ScoreMetrics:
    """Attributes:
    score: for shape alone, out of `full_marks`.
    deviation_deg: the mean over bones and frames.
    matches: False if the two are not the same movement. They are then compared with no warp, and score low.
    similarity: up to 1, how alike the two move; None for targets.
    seen: the share of bones and frames that both sides showed. Only those are scored.
    covered: the share of the reference's movement that the attempt goes through.
    parts: trunk, head, arms and legs; none for targets.
    bones: the 16 bones, or the targets.
    moments: the worst first.
    notes: what to know of the whole, in words.
    """

    rubric: Rubric
    score: float
    deviation_deg: float
    matches: bool
    similarity: float | None
    mirrored: bool
    seen: float
    covered: float
    timing: TimingScore | None
    parts: tuple[PartScore, ...]
    bones: tuple[PartScore, ...]
    repetitions: tuple[ScoredRepetition, ...]
    moments: tuple[WorstMoment, ...]
    notes: tuple[str, ...]
    frames: FrameDeviations

    @property
    def full_marks(self) -> float:
        return FULL_MARKS[self.rubric]

    @property
    def inferred(self) -> float:
        """The share of what is scored that a hidden limb's likeliest pose stands in for."""
        return float(
            1 - np.isfinite(self.frames.visible_deviations).sum() / max(np.isfinite(self.frames.deviations).sum(), 1)
        )
