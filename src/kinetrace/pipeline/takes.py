"""Sorts recordings into takes, where they lie as cameras leave them: in a folder for each camera, or all in one."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.matching import is_counted
from kinetrace.media.dates import recorded_between
from kinetrace.media.source import VIDEO_SUFFIXES

Take = tuple[Path, ...]
_Span = tuple[float, float]

_CAMERA = re.compile(r"(cam|camera|phone|iphone|ipad|gopro|view)[ _-]?(\d+|[a-z])", re.IGNORECASE)
_MOST = 2 / 3  # of the recordings must have a partner. The rest are false starts, or have lost their dates


def across_folders(recordings: Mapping[Path, Sequence[Path]]) -> list[Take]:
    """From each folder's recordings; none unless their dates or the folders' names show each to be one camera's."""
    if len(recordings) < 2:
        return []
    folders = {path: folder for folder, own in recordings.items() for path in own}
    spans: dict[Path, _Span] = {}
    for own in recordings.values():
        if not _one_after_another(dated := _spans(own)):
            break
        spans |= dated
    else:
        if _mostly_partnered(takes := _by_time(folders, spans)):
            return takes
    if not all(_CAMERA.fullmatch(folder.name) for folder in recordings):
        return []
    named: dict[str, Take] = {}
    for path in folders:
        named[path.stem.casefold()] = (*named.get(path.stem.casefold(), ()), path)
    if _mostly_partnered(takes := list(named.values())) and not all(map(is_counted, folders)):
        return takes
    if len(set(map(len, recordings.values()))) == 1:
        return list(zip(*recordings.values(), strict=True))
    counts = ", ".join(f"{folder.name} has {len(own)}" for folder, own in recordings.items())
    raise InputError(
        f"{next(iter(recordings)).parent}: neither dates nor names show which recordings belong together ({counts}). "
        "Give each trial's views one name, or put them in a folder of their own."
    )


def within_folder(recordings: Sequence[Path]) -> list[Take]:
    """None unless they are named by their cameras, and their dates show that the same ones filmed again and again."""
    if len(recordings) < 4 or not all(map(is_counted, recordings)):
        return []
    takes = _by_time({path: path for path in recordings}, _spans(recordings))
    # Two makes of camera whose clocks differ would otherwise pass for two takes.
    makes = [{re.sub(r"\d", "", path.name) for path in take} for take in takes if len(take) > 1]
    return takes if _mostly_partnered(takes) and any(ours & theirs for ours, theirs in pairwise(makes)) else []


def _spans(recordings: Sequence[Path]) -> dict[Path, _Span]:
    videos = (path for path in recordings if path.suffix.lower() in VIDEO_SUFFIXES)
    return {path: span for path in videos if (span := recorded_between(path))}


def _one_after_another(spans: dict[Path, _Span]) -> bool:
    overlaps = [later[0] < earlier[1] for earlier, later in pairwise(sorted(spans.values()))]
    return bool(spans) and sum(overlaps) <= len(overlaps) / 4


def _by_time(cameras: dict[Path, Path], spans: dict[Path, _Span]) -> list[Take]:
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


def _mostly_partnered(takes: Sequence[Take]) -> bool:
    return sum(len(take) for take in takes if len(take) > 1) >= _MOST * sum(map(len, takes))
