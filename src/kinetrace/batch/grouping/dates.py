"""Groups videos by the recording dates in their metadata, and detects cameras whose clocks are wrong."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from kinetrace.batch.grouping.names import TrialViews
from kinetrace.media.metadata.dates import recording_interval
from kinetrace.media.source import VIDEO_SUFFIXES

TimeSpans = dict[Path, tuple[float, float]]  # when each video starts and ends, in seconds on its camera's clock

MIN_MATCHED_SHARE = 2 / 3  # of recordings that need a partner; the rest may be false starts, or have lost their dates
_CLOCK_CANDIDATES = 3  # two cameras are assumed to share a trial among this many of their first recordings
_HOUR_S = 3600
_MAX_CLOCK_DRIFT_S = 120


def read_time_spans(recordings: Iterable[Path]) -> TimeSpans:
    videos = (path for path in recordings if path.suffix.lower() in VIDEO_SUFFIXES)
    return {path: span for path in videos if (span := recording_interval(path))}


def are_from_phones(spans: TimeSpans) -> bool:
    """Phones' clocks are set by the network, and so can be trusted."""
    return all(recording_interval(path, phones_only=True) for path in spans)


def are_sequential(recordings: Sequence[Path], spans: TimeSpans) -> bool:
    """Whether few of the recordings overlap in time, as is so for those of one camera."""
    ordered = sorted(spans[path] for path in recordings if path in spans)
    overlaps = [later[0] < earlier[1] for earlier, later in pairwise(ordered)]
    return bool(ordered) and sum(overlaps) <= len(overlaps) / 4


def group_by_time(camera_of: Mapping[Path, Path], spans: TimeSpans) -> list[TrialViews]:
    """Groups recordings that overlap in time and are from different cameras. Views keep the order of `camera_of`."""
    trials: list[list[Path]] = []
    for path in sorted(spans, key=spans.__getitem__):
        start = spans[path][0]
        if trials and all(start < spans[view][1] and camera_of[path] != camera_of[view] for view in trials[-1]):
            trials[-1].append(path)
        else:
            trials.append([path])
    trials += [[path] for path in camera_of if path not in spans]
    order = {path: index for index, path in enumerate(camera_of)}
    return [tuple(sorted(views, key=order.__getitem__)) for views in trials]


def are_mostly_matched(trials: Sequence[TrialViews]) -> bool:
    return sum(len(views) for views in trials if len(views) > 1) >= MIN_MATCHED_SHARE * sum(map(len, trials))


def clocks_differ(recordings_by_camera: Iterable[Sequence[Path]], spans: TimeSpans) -> bool:
    """Whether shifting some camera's clock would give more of its recordings a partner."""
    dated = (sorted(spans[path] for path in paths if path in spans) for paths in recordings_by_camera)
    reference, *others = sorted(map(np.array, filter(None, dated)), key=len, reverse=True)

    def count_matches(other: np.ndarray) -> int:
        overlap = (reference[:, :1] < other[:, 1]) & (other[:, 0] < reference[:, 1:])
        return int(min(overlap.any(axis=0).sum(), overlap.any(axis=1).sum()))

    return any(
        count_matches(other + reference_start - other_start) > count_matches(other)
        for other in others
        for reference_start, other_start in product(reference[:_CLOCK_CANDIDATES, 0], other[:_CLOCK_CANDIDATES, 0])
    )


def are_whole_hours_apart(trials: Sequence[TrialViews], spans: TimeSpans) -> bool:
    """If so, they may be one trial, filmed by cameras that are set to different time zones."""
    gaps = np.diff([spans[views[0]][0] for views in trials if views[0] in spans])
    return bool((np.abs(gaps - _HOUR_S * np.round(gaps / _HOUR_S).clip(1)) < _MAX_CLOCK_DRIFT_S).all())
