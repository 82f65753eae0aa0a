"""The results of a score. Attempt times and reference times are each on their own recording's clock."""

from dataclasses import dataclass, field

import numpy as np

from kinetrace.core.api.values import short_repr
from kinetrace.core.options import Rubric

FULL_MARKS: dict[Rubric, float] = {"movement": 100.0, "dance": 100.0, "gymnastics": 10.0}
_PENALTY_PER_DEGREE: dict[Rubric, float] = {"dance": 1.0, "gymnastics": 0.05}


def deviation_to_score(deviation_deg: np.ndarray, rubric: Rubric) -> np.ndarray:
    """Applies a linear rubric of Nguyen et al. (2022), with a minimum of 0."""
    return np.maximum(FULL_MARKS[rubric] - _PENALTY_PER_DEGREE[rubric] * deviation_deg, 0)


def score_interval(totals: np.ndarray) -> tuple[float, float]:
    """The ends of a score's interval, from the (3,) fractions of full marks at the movement rubric's tolerances."""
    return FULL_MARKS["movement"] * float(totals.min()), FULL_MARKS["movement"] * float(totals.max())


@dataclass(frozen=True)
class PartScore:
    """The result for one body part, bone or target angle. All values are None if it was never visible.

    Attributes:
        tolerance_deg: under the movement rubric, the mean deviation that the measurement's uncertainty could explain.
        range_ratio: under that rubric, its range of motion over the reference's; None if the reference's is small.
    """

    name: str
    score: float | None
    deviation_deg: float | None
    tolerance_deg: float | None = None
    range_ratio: float | None = None


@dataclass(frozen=True)
class WorstMoment:
    """A short interval with one of the largest deviations.

    Attributes:
        note: a description, such as "0:12, left knee 20° more bent".
        joints: the joints that the note refers to.
    """

    time_s: float
    reference_time_s: float | None
    start_s: float
    end_s: float
    deviation_deg: float
    note: str
    joints: tuple[str, ...]


@dataclass(frozen=True)
class ScoredRepetition:
    """The result for one repetition.

    Attributes:
        number: counts from 1.
        spoiled: whether it is clearly worse than the others in its set.
        note: what is wrong with it, if it is spoiled.
    """

    number: int
    start_s: float
    end_s: float
    score: float
    deviation_deg: float
    spoiled: bool
    note: str | None


@dataclass(frozen=True)
class TimingScore:
    """How well the attempt follows the reference's rhythm.

    Attributes:
        score: on the rubric's scale. Any constant tempo gets full marks.
        tempo: the attempt's speed divided by the reference's, so 0.8 is slower.
        error_s: the mean lead or lag relative to that constant tempo.
    """

    score: float
    tempo: float
    error_s: float


@dataclass(frozen=True, eq=False)
class FrameMarks:
    """The movement rubric's marks, with the rows and columns of `FrameDeviations`.

    Attributes:
        marks: (3, T, B) from 0 to 1, with half, the usual, and one and a half times the tolerance.
        weights: (T, B) how much each mark counts; 0 where unseen.
        tolerances: (T, B) degrees of deviation that cost nothing.
        certain: (T, B) the deviation in degrees where it is certain enough for advice, and otherwise 0.
        groups: (B,) the body part or target of each column, or "" if it is never singled out as the weakest.
        ranges: (2, T, B) the range of motion in degrees in that frame's section, of the attempt and of the reference.
        rise_ratio: how far the hips rise and fall relative to the reference's, if that clearly differs.
    """

    marks: np.ndarray
    weights: np.ndarray
    tolerances: np.ndarray
    certain: np.ndarray
    groups: np.ndarray
    ranges: np.ndarray | None = None
    rise_ratio: float | None = None

    __repr__ = short_repr


@dataclass(frozen=True, eq=False)
class FrameDeviations:
    """The deviations in each of the attempt's frames that was compared.

    Attributes:
        times: (T,) increasing seconds of the attempt.
        deviations: (T, B) degrees, with a column for each of `ScoreMetrics.bones`; NaN where unseen.
        weights: (T,) the weight of each frame, which is larger where it covers more of the reference.
        joints: for each column, the joints at the ends of the bone, or the joints of the target angle.
        reference_times: (T,) seconds of the reference, which jump back where it is repeated; None for targets.
        headings: (T,) radians about Z that rotate the reference to the attempt's heading; None for targets.
            A mirrored reference is reflected first: Y changes sign, and left and right joints are swapped.
        hidden: (T, B) whether the deviation involves an occluded limb, whose pose is inferred, in either motion.
        graded: the marks, under the movement rubric.
    """

    times: np.ndarray
    deviations: np.ndarray
    weights: np.ndarray
    joints: tuple[tuple[str, ...], ...]
    reference_times: np.ndarray | None = None
    headings: np.ndarray | None = None
    hidden: np.ndarray | None = None
    graded: FrameMarks | None = None

    @property
    def visible_deviations(self) -> np.ndarray:
        """The deviations with NaN for occluded limbs too."""
        return self.deviations if self.hidden is None else np.where(self.hidden, np.nan, self.deviations)

    @property
    def feedback_deviations(self) -> np.ndarray:
        """The deviations on which feedback is based: those that are visible and, if they were graded, certain."""
        visible = self.visible_deviations
        return visible if self.graded is None else np.where(np.isnan(visible), np.nan, self.graded.certain)

    __repr__ = short_repr


@dataclass(frozen=True, eq=False)
class ScoreMetrics:
    """All results of one comparison. The public `kinetrace.Score` adds the performers and the export.

    Attributes:
        score: for pose only, ignoring timing, out of `full_marks`.
        deviation_deg: the mean over bones and frames.
        matches: False if the two are different movements. The published rubrics then compare them without time
            warping, and reduce the score.
        similarity: how similar the two movements are, at most 1; None for targets.
        seen: the fraction of bones and frames that are visible in both motions. Only those are scored.
        covered: the fraction of the reference's movement that the attempt performs.
        parts: those of the trunk, head, arms and legs that were chosen; empty for targets.
        bones: their bones, or the target angles.
        moments: the largest deviations, worst first.
        notes: remarks for the user on the comparison as a whole.
        advice: those of the notes that ask the performer to change something.
        interval: the lowest and highest score that the measurement's uncertainty makes plausible. The published
            rubrics have none.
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
    advice: tuple[str, ...] = field(default=(), kw_only=True)
    interval: tuple[float, float] | None = field(default=None, kw_only=True)

    @property
    def full_marks(self) -> float:
        return FULL_MARKS[self.rubric]

    @property
    def inferred(self) -> float:
        """The fraction of the scored values that come from the inferred pose of an occluded limb."""
        if (graded := self.frames.graded) and self.frames.hidden is not None:
            return float(graded.weights[self.frames.hidden].sum() / max(graded.weights.sum(), 1e-9))
        visible, scored = np.isfinite(self.frames.visible_deviations), np.isfinite(self.frames.deviations)
        return float(1 - visible.sum() / max(scored.sum(), 1))
