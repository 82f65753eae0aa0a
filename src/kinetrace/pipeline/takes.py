"""Sorts recordings into takes, where they lie as cameras leave them: in a folder for each camera, or all in one.

Folders and names come first. Dates count only where those tell nothing, since a camera's clock may be far out.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.matching import is_counted
from kinetrace.pipeline import take_dates as dates
from kinetrace.pipeline import take_names as names
from kinetrace.pipeline.take_names import Folders, Take

_CLOCKS = "the cameras' clocks seem to differ"


def across_folders(folders: Folders) -> list[Take]:
    """None unless the folders' names, or their recordings, show each to be one camera's."""
    if len(folders) < 2:
        return []
    if not all(names.CAMERA.fullmatch(folder.name) for folder in folders):
        return [] if names.are_trials(folders) else _if_cameras(folders)
    parts: dict[str, dict[Path, list[Path]]] = {}
    for folder, own in folders.items():
        for path in own:
            parts.setdefault(str(names.subfolder_of(path, folder)).casefold(), {}).setdefault(folder, []).append(path)
    if all(len(part) == 1 for part in parts.values()):
        return _of_cameras(folders)
    return [take for part in parts.values() for take in _of_cameras(part)]


def within_folder(recordings: Sequence[Path]) -> list[Take]:
    """None unless they are named by their cameras, and show that the same ones filmed again and again."""
    if len(recordings) < 4 or not all(map(is_counted, recordings)) or names.TRIAL.fullmatch(recordings[0].parent.name):
        return []
    spans = dates.spans_of(recordings)
    takes = dates.by_time({path: path for path in recordings}, spans)
    # Two makes of camera whose clocks differ would otherwise pass for two takes.
    makes = [set(map(names.make_of, take)) for take in takes if len(take) > 1]
    if not (dates.mostly_partnered(takes) and any(ours & theirs for ours, theirs in pairwise(makes))):
        return []
    if dates.are_from_phones(spans):
        return takes
    # A camera that films again counts on by one.
    cameras: dict[tuple[str, int], list[Path]] = {}
    for take in takes:
        cameras |= {names.count_of(path, 1): [*cameras.pop(names.count_of(path), []), path] for path in take}
    again, most = len(recordings) - len(cameras), max(map(len, cameras.values()))
    if not again:
        return []
    if again < dates.MOST * (len(recordings) - max(map(len, takes))) or dates.whole_hours_apart(takes, spans):
        raise _unclear(recordings[0].parent, f"they may be {len(takes)} takes, or one on clocks that differ")
    if dates.clocks_differ((own for own in cameras.values() if len(own) == most), spans):
        raise _unclear(recordings[0].parent, _CLOCKS)
    return takes


def _of_cameras(folders: Folders) -> list[Take]:
    """By name, and what is only counted by date or by order. A recording with no partner is a take of its own."""
    takes = names.by_name(folders)
    taken = {path for take in takes for path in take}
    counted = {folder: own for folder, all_ in folders.items() if (own := [*filter(names.is_counter, all_)])}
    if len(rest := counted if takes else folders) > 1:
        takes += _unnamed(rest)
        taken |= {path for own in rest.values() for path in own}
    return takes + [(path,) for own in folders.values() for path in own if path not in taken]


def _unnamed(folders: Folders) -> list[Take]:
    takes, trusted = _dated(folders)
    if takes and trusted:
        return takes
    place, counts = next(iter(folders)).parent, ", ".join(f"{one.name} has {len(own)}" for one, own in folders.items())
    if len(set(map(len, folders.values()))) > 1:
        raise _unclear(place, f"{_CLOCKS}, and {counts}" if takes else counts)
    if not all(map(names.are_of_one_make, folders.values())):
        raise _unclear(place, "no two cameras' have the same name")
    return list(zip(*folders.values(), strict=True))


def _if_cameras(folders: Folders) -> list[Take]:
    """Folders such as `anna` and `ben`, which may as well be trials."""
    takes, trusted = _dated(folders)
    if not takes:
        return []
    if not all(names.are_of_one_make(own) and any(map(is_counted, own)) for own in folders.values()):
        alone = all(len(own) == 1 for own in folders.values())
        return takes if alone or {take for take in takes if take[1:]} == set(names.by_name(folders)) else []
    partnered = {path for take in takes if take[1:] for path in take}
    together = sum(not partnered.isdisjoint(own) for own in folders.values()) == max(map(len, takes))
    if trusted and together:
        return takes
    cause = _CLOCKS if together else "each folder may be a camera's, or a trial on clocks that differ"
    raise _unclear(next(iter(folders)).parent, cause)


def _dated(folders: Folders) -> tuple[list[Take], bool]:
    """The takes that dates show, if they show each folder to be one camera's; and whether the clocks agree."""
    spans: dates.Spans = {}
    for own in folders.values():
        spans |= dates.spans_of(own)
        if not dates.one_after_another(own, spans):
            return [], False
    takes = dates.by_time({path: folder for folder, own in folders.items() for path in own}, spans)
    if not dates.mostly_partnered(takes):
        return [], False
    return takes, not dates.clocks_differ(folders.values(), spans) or dates.are_from_phones(spans)


def _unclear(folder: Path, cause: str) -> InputError:
    return InputError(
        f"{folder}: neither dates nor names show which recordings belong together ({cause}). Put each trial's views "
        "in a folder such as trial1, or give them one name in folders such as cam1 and cam2."
    )
