"""What the dates inside videos tell of takes, and when the cameras' clocks are not to be believed."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from kinetrace.media.dates import recorded_between
from kinetrace.media.source import VIDEO_SUFFIXES
from kinetrace.pipeline.take_names import Take

Spans = dict[Path, tuple[float, float]]

MOST = 2 / 3  # of the recordings must have a partner. The rest are false starts, or have lost their dates
_FIRST_FEW = 3  # of two cameras' recordings, among which is one take that both filmed
_HOUR_S, _DRIFT_S = 3600, 120


def spans_of(recordings: Iterable[Path]) -> Spans:
    videos = (path for path in recordings if path.suffix.lower() in VIDEO_SUFFIXES)
    return {path: span for path in videos if (span := recorded_between(path))}


def are_from_phones(spans: Spans) -> bool:
    """Whose clocks the network sets."""
    return all(recorded_between(path, phones_only=True) for path in spans)


def one_after_another(recordings: Sequence[Path], spans: Spans) -> bool:
    own = sorted(spans[path] for path in recordings if path in spans)
    overlaps = [later[0] < earlier[1] for earlier, later in pairwise(own)]
    return bool(own) and sum(overlaps) <= len(overlaps) / 4


def by_time(cameras: Mapping[Path, Path], spans: Spans) -> list[Take]:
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


def mostly_partnered(takes: Sequence[Take]) -> bool:
    return sum(len(take) for take in takes if len(take) > 1) >= MOST * sum(map(len, takes))


def clocks_differ(cameras: Iterable[Sequence[Path]], spans: Spans) -> bool:
    """Whether more of a camera's recordings would have a partner if its clock were set otherwise."""
    dated = (sorted(spans[path] for path in own if path in spans) for own in cameras)
    ours, *others = sorted(map(np.array, filter(None, dated)), key=len, reverse=True)

    def partners(theirs: np.ndarray) -> int:
        meet = (ours[:, :1] < theirs[:, 1]) & (theirs[:, 0] < ours[:, 1:])
        return int(min(meet.any(axis=0).sum(), meet.any(axis=1).sum()))

    return any(
        partners(theirs + start - their_start) > partners(theirs)
        for theirs in others
        for start, their_start in product(ours[:_FIRST_FEW, 0], theirs[:_FIRST_FEW, 0])
    )


def whole_hours_apart(takes: Sequence[Take], spans: Spans) -> bool:
    """As one take is, on clocks that keep different time zones."""
    gaps = np.diff([spans[take[0]][0] for take in takes if take[0] in spans])
    return bool((np.abs(gaps - _HOUR_S * np.round(gaps / _HOUR_S).clip(1)) < _DRIFT_S).all())
