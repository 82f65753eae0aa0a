"""Reduction of per-joint errors and ranked detections to summary metrics."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from kinetrace.evaluate.result import MetricTable, MetricValues


class MetricAccumulator:
    """Running means of metrics for each joint, accumulated one sequence at a time."""

    def __init__(self) -> None:
        self._totals: dict[str, np.ndarray] = {}

    @classmethod
    def from_values(cls, values: Mapping[str, np.ndarray], rows: np.ndarray) -> "MetricAccumulator":
        """Sums the (N, J) values of each metric over the rows where the (N,) mask is true. NaN is not scored."""
        accumulator, weights = cls(), rows.astype(float)
        for metric, array in values.items():
            scored = ~np.isnan(array)
            accumulator._totals[metric] = np.array([weights @ np.where(scored, array, 0), weights @ scored])
        return accumulator

    @classmethod
    def macro_average(cls, accumulators: Iterable["MetricAccumulator"]) -> "MetricAccumulator":
        """Combines accumulators with equal weights, however many rows each has."""
        combined = cls()
        for accumulator in accumulators:
            for metric, totals in accumulator._totals.items():
                combined._totals[metric] = combined._totals.get(metric, 0) + totals / max(totals[1].sum(), 1)
        return combined

    def add(self, other: "MetricAccumulator") -> None:
        for metric, totals in other._totals.items():
            self._totals[metric] = self._totals.get(metric, 0) + totals

    def means(self, joints: int | slice = slice(None)) -> MetricValues:
        """Returns the means for one joint or for all, omitting metrics that scored nothing there."""
        totals = {
            metric: sum_and_count[:, joints].reshape(2, -1).sum(axis=1)
            for metric, sum_and_count in self._totals.items()
        }
        return {metric: float(total / count) for metric, (total, count) in totals.items() if count}

    def per_joint(self, joints: Iterable[str]) -> MetricTable:
        return {joint: means for index, joint in enumerate(joints) if (means := self.means(index))}


def finite_metrics(metrics: Mapping[str, float]) -> MetricValues:
    """Converts the values to plain floats, and omits those that could not be measured."""
    return {metric: float(value) for metric, value in metrics.items() if math.isfinite(value)}


def percent_within(errors: np.ndarray, thresholds: np.ndarray, inclusive: bool) -> np.ndarray:
    """Returns the percentage of the ascending thresholds that each error is within.

    This is PCK for one threshold, and its AUC for many. NaN stays NaN, so a missed joint must be given as infinity.
    """
    exceeded = np.searchsorted(thresholds, errors, "left" if inclusive else "right")
    return np.where(np.isnan(errors), np.nan, 100 * (1 - exceeded / len(thresholds)))


def average_precision(scores: np.ndarray, hits: np.ndarray, label_count: int) -> float:
    """Returns the area under the interpolated precision-recall curve of (N,) detections, in per cent."""
    ranked = hits[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return 100 * float(envelope[ranked].sum()) / label_count if label_count else math.nan
