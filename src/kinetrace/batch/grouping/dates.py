"""What the dates inside videos tell of takes, and when the cameras' clocks are not to be believed."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from kinetrace.batch.grouping.names import TrialViews
from kinetrace.media.metadata.dates import recording_interval
from kinetrace.media.source import VIDEO_SUFFIXES

TimeSpans = dict[Path, tuple[float, float]]

MIN_MATCHED_SHARE = 2 / 3  # of the recordings must have a partner. The rest are false starts, or have lost their dates
_CLOCK_CANDIDATES = 3  # of two cameras' recordings, among which is one take that both filmed
_HOUR_S, _MAX_CLOCK_DRIFT_S = 3600, 120


def read_time_spans(recordings: Iterable[Path]) -> TimeSpans:
    videos = (path for path in recordings if path.suffix.lower() in VIDEO_SUFFIXES)
    return {path: span for path in videos if (span := recording_interval(path))}


def are_from_phones(spans: TimeSpans) -> bool:
    """Whose clocks the network sets."""
    return all(recording_interval(path, phones_only=True) for path in spans)


def are_sequential(recordings: Sequence[Path], spans: TimeSpans) -> bool:
    own = sorted(spans[path] for path in recordings if path in spans)
    overlaps = [later[0] < earlier[1] for earlier, later in pairwise(own)]
    return bool(own) and sum(overlaps) <= len(overlaps) / 4


def group_by_time(cameras: Mapping[Path, Path], spans: TimeSpans) -> list[TrialViews]:
    """The recordings of a take share an instant, and no camera. They keep the order of `cameras`."""
    takes: list[list[Path]] = []
    for path in sorted(spans, key=spans.__getitem__):
        if takes and all(spans[path][0] < spans[one][1] and cameras[path] != cameras[one] for one in takes[-1]):
            takes[-1].append(path)
        else:
            takes.append([path])
    takes += [[path] for path in cameras if path not in spans]
    places = {path: place for place, path in enumerate(cameras)}
    return [tuple(sorted(take, key=places.__getitem__)) for take in takes]


def are_mostly_matched(takes: Sequence[TrialViews]) -> bool:
    return sum(len(take) for take in takes if len(take) > 1) >= MIN_MATCHED_SHARE * sum(map(len, takes))


def clocks_differ(cameras: Iterable[Sequence[Path]], spans: TimeSpans) -> bool:
    """Whether more of a camera's recordings would have a partner if its clock were set otherwise."""
    dated = (sorted(spans[path] for path in own if path in spans) for own in cameras)
    ours, *others = sorted(map(np.array, filter(None, dated)), key=len, reverse=True)

    def partners(theirs: np.ndarray) -> int:
        meet = (ours[:, :1] < theirs[:, 1]) & (theirs[:, 0] < ours[:, 1:])
        return int(min(meet.any(axis=0).sum(), meet.any(axis=1).sum()))

    return any(
        partners(theirs + start - their_start) > partners(theirs)
        for theirs in others
        for start, their_start in product(ours[:_CLOCK_CANDIDATES, 0], theirs[:_CLOCK_CANDIDATES, 0])
    )


def are_whole_hours_apart(takes: Sequence[TrialViews], spans: TimeSpans) -> bool:
    """As one take is, on clocks that keep different time zones."""
    gaps = np.diff([spans[take[0]][0] for take in takes if take[0] in spans])
    return bool((np.abs(gaps - _HOUR_S * np.round(gaps / _HOUR_S).clip(1)) < _MAX_CLOCK_DRIFT_S).all())
