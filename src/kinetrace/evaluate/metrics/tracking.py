"""MOTA (Bernardin and Stiefelhagen, 2008) and IDF1 (Ristani et al., 2016)."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.evaluate.result import MetricValues

# The labelled and the predicted identities, and the (L, P) distances between them: NaN where too far to match.
FrameDistances = tuple[np.ndarray, np.ndarray, np.ndarray]


def tracking_counts(frames: Iterable[FrameDistances]) -> Counter[str]:
    """Of one clip. The counts of several add up."""
    counts, partners, together = Counter[str](), dict[int, int](), Counter[tuple[int, int]]()
    for labelled, predicted, distances in frames:
        counts.update(labels=len(labelled), predictions=len(predicted))
        rows, columns = np.nonzero(~np.isnan(distances))
        near = list(zip(labelled[rows].tolist(), predicted[columns].tolist(), strict=True))
        together.update(near)
        free = distances.copy()
        for row, column, (label, prediction) in zip(rows, columns, near, strict=True):
            if partners.get(label) == prediction and not np.isnan(free[row, column]):  # a match that still holds
                free[row], free[:, column] = np.nan, np.nan
                counts["matches"] += 1
        for pair in match_closest(free):
            label, prediction = int(labelled[pair[0]]), int(predicted[pair[1]])
            counts.update(matches=1, switches=int(partners.get(label, prediction) != prediction))
            partners[label] = prediction
    counts["identified"] = _identity_true_positives(together)
    return counts


def tracking_metrics(counts: Counter[str]) -> MetricValues:
    labels, predictions, switches = counts["labels"], counts["predictions"], counts["switches"]
    if not labels:
        return {}
    misses, false = labels - counts["matches"], predictions - counts["matches"]
    return {
        "mota": 100 * (1 - (misses + false + switches) / labels),
        "idf1": 200 * counts["identified"] / (labels + predictions),
        "misses": misses,
        "false_positives": false,
        "switches": switches,
    }


def match_closest(distances: np.ndarray) -> list[tuple[int, int]]:
    """As many (row, column) pairs as can be made of the distances that are not NaN, and of those the closest."""
    barred = np.isnan(distances)
    rows, columns = linear_sum_assignment(np.where(barred, 1 + distances.sum(where=~barred), distances))
    return [(row, column) for row, column in zip(rows, columns, strict=True) if not barred[row, column]]


def _identity_true_positives(together: Counter[tuple[int, int]]) -> int:
    """The frames that are right when each labelled identity has one predicted identity throughout."""
    if not together:
        return 0
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in np.transpose(list(together)))
    shared = np.zeros((rows.max() + 1, columns.max() + 1), int)
    shared[rows, columns] = list(together.values())
    return int(shared[linear_sum_assignment(shared, maximize=True)].sum())
