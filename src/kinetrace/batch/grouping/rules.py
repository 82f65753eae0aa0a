"""Groups recordings into trials, when there is a folder for each camera or when all are in one folder.

Folders and names are used first. Dates are used only where those show nothing, as a camera's clock may be far off.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from kinetrace.batch.grouping import dates, names
from kinetrace.batch.grouping.names import RecordingsByFolder, TrialViews
from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.matching import has_counter_name

_CLOCKS_DIFFER = "the cameras' clocks seem to differ"
_MIN_RECORDINGS = 4  # two trials of two views


def group_across_folders(folders: RecordingsByFolder) -> list[TrialViews]:
    """The trials, if the folders' names or their recordings show that each is one camera's; otherwise empty."""
    if len(folders) < 2:
        return []
    if not all(names.CAMERA_NAME.fullmatch(folder.name) for folder in folders):
        return [] if names.are_trial_folders(folders) else _group_if_camera_folders(folders)
    by_subfolder: dict[str, dict[Path, list[Path]]] = {}
    for folder, paths in folders.items():
        for path in paths:
            subfolder = str(names.named_subfolder(path, folder)).casefold()
            by_subfolder.setdefault(subfolder, {}).setdefault(folder, []).append(path)
    if all(len(cameras) == 1 for cameras in by_subfolder.values()):
        return _group_camera_folders(folders)
    return [views for cameras in by_subfolder.values() for views in _group_camera_folders(cameras)]


def group_within_folder(recordings: Sequence[Path]) -> list[TrialViews]:
    """The trials, if the cameras' own file names show that the same cameras filmed repeatedly; otherwise empty."""
    if len(recordings) < _MIN_RECORDINGS or not all(map(has_counter_name, recordings)):
        return []
    folder = recordings[0].parent
    if names.TRIAL_NAME.fullmatch(folder.name):
        return []
    spans = dates.read_time_spans(recordings)
    trials = dates.group_by_time({path: path for path in recordings}, spans)
    # Without a make in common, two makes of camera whose clocks differ would be mistaken for two trials.
    makes = [set(map(names.naming_pattern, views)) for views in trials if len(views) > 1]
    if not (dates.are_mostly_matched(trials) and any(earlier & later for earlier, later in pairwise(makes))):
        return []
    if dates.are_from_phones(spans):
        return trials

    # A camera numbers its files consecutively. Each camera's recordings are kept under its next number.
    cameras: dict[tuple[str, int], list[Path]] = {}
    for views in trials:
        cameras |= {names.file_counter(path, 1): [*cameras.pop(names.file_counter(path), []), path] for path in views}
    repeat_count = len(recordings) - len(cameras)
    if not repeat_count:
        return []
    too_few_repeats = repeat_count < dates.MIN_MATCHED_SHARE * (len(recordings) - max(map(len, trials)))
    if too_few_repeats or dates.are_whole_hours_apart(trials, spans):
        raise _ambiguity_error(folder, f"they may be {len(trials)} trials, or one on clocks that differ")
    max_recordings = max(map(len, cameras.values()))
    if dates.clocks_differ((paths for paths in cameras.values() if len(paths) == max_recordings), spans):
        raise _ambiguity_error(folder, _CLOCKS_DIFFER)
    return trials


def _group_camera_folders(folders: RecordingsByFolder) -> list[TrialViews]:
    """Groups by name, and what the cameras named by date or order. A recording with no partner is a trial by itself."""
    trials = names.group_by_name(folders)
    grouped = {path for views in trials for path in views}
    numbered = {folder: list(filter(names.is_named_by_camera, paths)) for folder, paths in folders.items()}
    remaining = {folder: paths for folder, paths in numbered.items() if paths} if trials else folders
    if len(remaining) > 1:
        trials += _group_by_date_or_order(remaining)
        grouped |= {path for paths in remaining.values() for path in paths}
    return trials + [(path,) for paths in folders.values() for path in paths if path not in grouped]


def _group_by_date_or_order(folders: RecordingsByFolder) -> list[TrialViews]:
    trials, clocks_agree = _group_dated_folders(folders)
    if trials and clocks_agree:
        return trials
    parent = next(iter(folders)).parent
    if len(set(map(len, folders.values()))) > 1:
        counts = ", ".join(f"{folder.name} has {len(paths)}" for folder, paths in folders.items())
        raise _ambiguity_error(parent, f"{_CLOCKS_DIFFER}, and {counts}" if trials else counts)
    if not all(map(names.share_naming_pattern, folders.values())):
        raise _ambiguity_error(parent, "no two cameras have a recording of the same name")
    return list(zip(*folders.values(), strict=True))


def _group_if_camera_folders(folders: RecordingsByFolder) -> list[TrialViews]:
    """For folders with names such as `anna` and `ben`, which could be cameras or trials."""
    trials, clocks_agree = _group_dated_folders(folders)
    if not trials:
        return []
    matched = {views for views in trials if len(views) > 1}
    if not all(names.share_naming_pattern(paths) and any(map(has_counter_name, paths)) for paths in folders.values()):
        one_each = all(len(paths) == 1 for paths in folders.values())
        return trials if one_each or matched == set(names.group_by_name(folders)) else []
    matched_paths = set().union(*matched)
    filmed_together = sum(not matched_paths.isdisjoint(paths) for paths in folders.values()) == max(map(len, trials))
    if clocks_agree and filmed_together:
        return trials
    cause = _CLOCKS_DIFFER if filmed_together else "each folder may be a camera's, or a trial on clocks that differ"
    raise _ambiguity_error(next(iter(folders)).parent, cause)


def _group_dated_folders(folders: RecordingsByFolder) -> tuple[list[TrialViews], bool]:
    """The trials by date, or none if the dates do not show each folder to be one camera's; and whether clocks agree."""
    spans: dates.TimeSpans = {}
    for paths in folders.values():
        spans |= dates.read_time_spans(paths)
        if not dates.are_sequential(paths, spans):
            return [], False
    trials = dates.group_by_time({path: folder for folder, paths in folders.items() for path in paths}, spans)
    if not dates.are_mostly_matched(trials):
        return [], False
    return trials, not dates.clocks_differ(folders.values(), spans) or dates.are_from_phones(spans)


def _ambiguity_error(folder: Path, cause: str) -> InputError:
    return InputError(
        f"{folder}: neither dates nor names show which recordings belong together ({cause}). Put each trial's views "
        "in a folder such as trial1, or give them one name in folders such as cam1 and cam2."
    )
