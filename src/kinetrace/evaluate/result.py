"""What an evaluation found, and the sums behind it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

Figures = dict[str, float]  # by metric. A name ends in its unit; one with none is per cent, or a count
Table = dict[str, Figures]


@dataclass(frozen=True)
class Evaluation:
    """Figures on one data set, with all that is needed to compare them with others.

    Attributes:
        measured: the model, lifter or file of results.
        size: how much was scored, such as {"sequences": 18, "frames": 1500}.
        joints: those scored.
        methods: each metric's alignment or normaliser, in words.
        ground_truth: each way in which the labels helped the predictions, in words; empty if in none.
        per_action: by action, or by whatever else the set is divided into.
        subsets: parts of the set that are also reported apart.
    """

    dataset: str
    split: str
    measured: str
    size: dict[str, int]
    joints: tuple[str, ...]
    metrics: Figures
    methods: dict[str, str]
    ground_truth: tuple[str, ...] = ()
    per_joint: Table = field(default_factory=dict)
    per_action: Table = field(default_factory=dict)
    subsets: Table = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return asdict(self)


class Tally:
    """Means of metrics by joint, over rows that come a sequence at a time."""

    def __init__(self) -> None:
        self._totals: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, values: Mapping[str, np.ndarray], rows: np.ndarray) -> "Tally":
        """Each of `values` is (N, J), with NaN for what is not scored. Only the (N,) marked rows count."""
        tally, weights = cls(), rows.astype(float)
        for metric, array in values.items():
            scored = ~np.isnan(array)
            tally._totals[metric] = np.array([weights @ np.where(scored, array, 0), weights @ scored])
        return tally

    @classmethod
    def evenly(cls, tallies: Iterable["Tally"]) -> "Tally":
        """In which each of these weighs the same, however many rows it has."""
        even = cls()
        for tally in tallies:
            for metric, totals in tally._totals.items():
                even._totals[metric] = even._totals.get(metric, 0) + totals / max(totals[1].sum(), 1)
        return even

    def add(self, other: "Tally") -> None:
        for metric, totals in other._totals.items():
            self._totals[metric] = self._totals.get(metric, 0) + totals

    def means(self, joints: int | slice = slice(None)) -> Figures:
        """Of one joint or of all, less the metrics that scored nothing there."""
        totals = {metric: both[:, joints].reshape(2, -1).sum(axis=1) for metric, both in self._totals.items()}
        return {metric: float(total / count) for metric, (total, count) in totals.items() if count}

    def per_joint(self, joints: Iterable[str]) -> Table:
        return {joint: means for index, joint in enumerate(joints) if (means := self.means(index))}


def known(figures: Mapping[str, float]) -> Figures:
    """As plain floats, less those that nothing was there to measure."""
    return {metric: float(value) for metric, value in figures.items() if math.isfinite(value)}


def share_within(errors: np.ndarray, thresholds: np.ndarray, inclusive: bool) -> np.ndarray:
    """The per cent of rising thresholds that each error is within: PCK for one threshold, and its AUC for many.

    NaN stays NaN, so a miss is given as infinity.
    """
    beyond = np.searchsorted(thresholds, errors, "left" if inclusive else "right")
    return np.where(np.isnan(errors), np.nan, 100 * (1 - beyond / len(thresholds)))


def average_precision(scores: np.ndarray, hits: np.ndarray, wanted: int) -> float:
    """Per cent under the envelope of precision against recall, for (N,) detections of `wanted` things."""
    ranked = hits[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    return 100 * float(np.maximum.accumulate(precision[::-1])[::-1][ranked].sum()) / wanted if wanted else math.nan
