import math
from collections.abc import Iterable, Mapping

import numpy as np

from kinetrace.evaluate.result import MetricTable, MetricValues


class MetricAccumulator:
    """Means of metrics by joint, over rows that come a sequence at a time."""

    def __init__(self) -> None:
        self._totals: dict[str, np.ndarray] = {}

    @classmethod
    def from_values(cls, values: Mapping[str, np.ndarray], rows: np.ndarray) -> "MetricAccumulator":
        """Each of `values` is (N, J), with NaN for what is not scored. Only the (N,) marked rows count."""
        tally, weights = cls(), rows.astype(float)
        for metric, array in values.items():
            scored = ~np.isnan(array)
            tally._totals[metric] = np.array([weights @ np.where(scored, array, 0), weights @ scored])
        return tally

    @classmethod
    def macro_average(cls, tallies: Iterable["MetricAccumulator"]) -> "MetricAccumulator":
        """In which each of these weighs the same, however many rows it has."""
        even = cls()
        for tally in tallies:
            for metric, totals in tally._totals.items():
                even._totals[metric] = even._totals.get(metric, 0) + totals / max(totals[1].sum(), 1)
        return even

    def add(self, other: "MetricAccumulator") -> None:
        for metric, totals in other._totals.items():
            self._totals[metric] = self._totals.get(metric, 0) + totals

    def means(self, joints: int | slice = slice(None)) -> MetricValues:
        """Of one joint or of all, less the metrics that scored nothing there."""
        totals = {metric: both[:, joints].reshape(2, -1).sum(axis=1) for metric, both in self._totals.items()}
        return {metric: float(total / count) for metric, (total, count) in totals.items() if count}

    def per_joint(self, joints: Iterable[str]) -> MetricTable:
        return {joint: means for index, joint in enumerate(joints) if (means := self.means(index))}


def finite_metrics(figures: Mapping[str, float]) -> MetricValues:
    """As plain floats, less those that nothing was there to measure."""
    return {metric: float(value) for metric, value in figures.items() if math.isfinite(value)}


def percent_within(errors: np.ndarray, thresholds: np.ndarray, inclusive: bool) -> np.ndarray:
    """The per cent of rising thresholds that each error is within: PCK for one threshold, and its AUC for many.

    NaN stays NaN, so a miss is given as infinity.
    """
    beyond = np.searchsorted(thresholds, errors, "left" if inclusive else "right")
    return np.where(np.isnan(errors), np.nan, 100 * (1 - beyond / len(thresholds)))


def average_precision(scores: np.ndarray, hits: np.ndarray, label_count: int) -> float:
    """Per cent under the envelope of precision against recall, for (N,) detections of `label_count` things."""
    ranked = hits[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    return (
        100 * float(np.maximum.accumulate(precision[::-1])[::-1][ranked].sum()) / label_count
        if label_count
        else math.nan
    )
