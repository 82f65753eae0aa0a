"""The multi-object tracking metrics MOTA (Bernardin and Stiefelhagen, 2008) and IDF1 (Ristani et al., 2016)."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.evaluate.result import MetricValues

# One frame's (L,) true IDs, (P,) predicted IDs, and (L, P) distances, which are NaN where too far to match.
FrameDistances = tuple[np.ndarray, np.ndarray, np.ndarray]


def tracking_counts(frames: Iterable[FrameDistances]) -> Counter[str]:
    """Counts the matches and identity switches of one clip. Counts of several clips can be added."""
    counts, last_match, pair_counts = Counter[str](), dict[int, int](), Counter[tuple[int, int]]()
    for true_ids, predicted_ids, distances in frames:
        counts.update(labels=len(true_ids), predictions=len(predicted_ids))
        rows, columns = np.nonzero(~np.isnan(distances))
        candidates = list(zip(true_ids[rows].tolist(), predicted_ids[columns].tolist(), strict=True))
        pair_counts.update(candidates)
        unmatched = distances.copy()
        for row, column, (label, prediction) in zip(rows, columns, candidates, strict=True):
            # A previous match is kept for as long as it is close enough.
            if last_match.get(label) == prediction and not np.isnan(unmatched[row, column]):
                unmatched[row], unmatched[:, column] = np.nan, np.nan
                counts["matches"] += 1
        for pair in match_closest(unmatched):
            label, prediction = int(true_ids[pair[0]]), int(predicted_ids[pair[1]])
            counts.update(matches=1, switches=int(last_match.get(label, prediction) != prediction))
            last_match[label] = prediction
    counts["identified"] = _identity_true_positives(pair_counts)
    return counts


def tracking_metrics(counts: Counter[str]) -> MetricValues:
    """Computes MOTA and IDF1, in per cent, from the result of `tracking_counts`."""
    labels, predictions, switches = counts["labels"], counts["predictions"], counts["switches"]
    if not labels:
        return {}
    misses, false_positives = labels - counts["matches"], predictions - counts["matches"]
    return {
        "mota": 100 * (1 - (misses + false_positives + switches) / labels),
        "idf1": 200 * counts["identified"] / (labels + predictions),
        "misses": misses,
        "false_positives": false_positives,
        "switches": switches,
    }


def match_closest(distances: np.ndarray) -> list[tuple[int, int]]:
    """Returns as many (row, column) pairs as possible, with the least total distance. NaN forbids a pair."""
    forbidden = np.isnan(distances)
    rows, columns = linear_sum_assignment(np.where(forbidden, 1 + distances.sum(where=~forbidden), distances))
    return [(row, column) for row, column in zip(rows, columns, strict=True) if not forbidden[row, column]]


def _identity_true_positives(pair_counts: Counter[tuple[int, int]]) -> int:
    """Returns IDTP: the matches under the best one-to-one assignment of identities."""
    if not pair_counts:
        return 0
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in np.transpose(list(pair_counts)))
    overlap = np.zeros((rows.max() + 1, columns.max() + 1), int)
    overlap[rows, columns] = list(pair_counts.values())
    return int(overlap[linear_sum_assignment(overlap, maximize=True)].sum())
