"""Sorts recordings into takes, where they lie as cameras leave them: in a folder for each camera, or all in one.

Folders and names come first. Dates count only where those tell nothing, since a camera's clock may be far out.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from kinetrace.batch.grouping import dates, names
from kinetrace.batch.grouping.names import RecordingsByFolder, TrialViews
from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.matching import has_counter_name

_CLOCKS_DIFFER = "the cameras' clocks seem to differ"


def group_across_folders(folders: RecordingsByFolder) -> list[TrialViews]:
    """None unless the folders' names, or their recordings, show each to be one camera's."""
    if len(folders) < 2:
        return []
    if not all(names.CAMERA_NAME.fullmatch(folder.name) for folder in folders):
        return [] if names.are_trial_folders(folders) else _group_if_camera_folders(folders)
    parts: dict[str, dict[Path, list[Path]]] = {}
    for folder, own in folders.items():
        for path in own:
            parts.setdefault(str(names.named_subfolder(path, folder)).casefold(), {}).setdefault(folder, []).append(
                path
            )
    if all(len(part) == 1 for part in parts.values()):
        return _group_camera_folders(folders)
    return [take for part in parts.values() for take in _group_camera_folders(part)]


def group_within_folder(recordings: Sequence[Path]) -> list[TrialViews]:
    """None unless they are named by their cameras, and show that the same ones filmed again and again."""
    if (
        len(recordings) < 4
        or not all(map(has_counter_name, recordings))
        or names.TRIAL_NAME.fullmatch(recordings[0].parent.name)
    ):
        return []
    spans = dates.read_time_spans(recordings)
    takes = dates.group_by_time({path: path for path in recordings}, spans)
    # Two makes of camera whose clocks differ would otherwise pass for two takes.
    makes = [set(map(names.naming_pattern, take)) for take in takes if len(take) > 1]
    if not (dates.are_mostly_matched(takes) and any(ours & theirs for ours, theirs in pairwise(makes))):
        return []
    if dates.are_from_phones(spans):
        return takes
    # A camera that films again counts on by one.
    cameras: dict[tuple[str, int], list[Path]] = {}
    for take in takes:
        cameras |= {names.file_counter(path, 1): [*cameras.pop(names.file_counter(path), []), path] for path in take}
    again, most = len(recordings) - len(cameras), max(map(len, cameras.values()))
    if not again:
        return []
    if again < dates.MIN_MATCHED_SHARE * (len(recordings) - max(map(len, takes))) or dates.are_whole_hours_apart(
        takes, spans
    ):
        raise _ambiguity_error(recordings[0].parent, f"they may be {len(takes)} takes, or one on clocks that differ")
    if dates.clocks_differ((own for own in cameras.values() if len(own) == most), spans):
        raise _ambiguity_error(recordings[0].parent, _CLOCKS_DIFFER)
    return takes


def _group_camera_folders(folders: RecordingsByFolder) -> list[TrialViews]:
    """By name, and what is only counted by date or by order. A recording with no partner is a take of its own."""
    takes = names.group_by_name(folders)
    taken = {path for take in takes for path in take}
    counted = {folder: own for folder, all_ in folders.items() if (own := [*filter(names.is_named_by_camera, all_)])}
    if len(rest := counted if takes else folders) > 1:
        takes += _group_by_date_or_order(rest)
        taken |= {path for own in rest.values() for path in own}
    return takes + [(path,) for own in folders.values() for path in own if path not in taken]


def _group_by_date_or_order(folders: RecordingsByFolder) -> list[TrialViews]:
    takes, trusted = _group_dated_folders(folders)
    if takes and trusted:
        return takes
    place, counts = next(iter(folders)).parent, ", ".join(f"{one.name} has {len(own)}" for one, own in folders.items())
    if len(set(map(len, folders.values()))) > 1:
        raise _ambiguity_error(place, f"{_CLOCKS_DIFFER}, and {counts}" if takes else counts)
    if not all(map(names.share_naming_pattern, folders.values())):
        raise _ambiguity_error(place, "no two cameras' have the same name")
    return list(zip(*folders.values(), strict=True))


def _group_if_camera_folders(folders: RecordingsByFolder) -> list[TrialViews]:
    """Folders such as `anna` and `ben`, which may as well be trials."""
    takes, trusted = _group_dated_folders(folders)
    if not takes:
        return []
    if not all(names.share_naming_pattern(own) and any(map(has_counter_name, own)) for own in folders.values()):
        alone = all(len(own) == 1 for own in folders.values())
        return takes if alone or {take for take in takes if take[1:]} == set(names.group_by_name(folders)) else []
    partnered = {path for take in takes if take[1:] for path in take}
    together = sum(not partnered.isdisjoint(own) for own in folders.values()) == max(map(len, takes))
    if trusted and together:
        return takes
    cause = _CLOCKS_DIFFER if together else "each folder may be a camera's, or a trial on clocks that differ"
    raise _ambiguity_error(next(iter(folders)).parent, cause)


def _group_dated_folders(folders: RecordingsByFolder) -> tuple[list[TrialViews], bool]:
    """The takes that dates show, if they show each folder to be one camera's; and whether the clocks agree."""
    spans: dates.TimeSpans = {}
    for own in folders.values():
        spans |= dates.read_time_spans(own)
        if not dates.are_sequential(own, spans):
            return [], False
    takes = dates.group_by_time({path: folder for folder, own in folders.items() for path in own}, spans)
    if not dates.are_mostly_matched(takes):
        return [], False
    return takes, not dates.clocks_differ(folders.values(), spans) or dates.are_from_phones(spans)


def _ambiguity_error(folder: Path, cause: str) -> InputError:
    return InputError(
        f"{folder}: neither dates nor names show which recordings belong together ({cause}). Put each trial's views "
        "in a folder such as trial1, or give them one name in folders such as cam1 and cam2."
    )
