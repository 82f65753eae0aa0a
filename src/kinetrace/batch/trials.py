"""Finds the multi-camera trials among files and folders, and chooses each one's output folder."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kinetrace.batch.discovery import BatchInput, unique_folder_names
from kinetrace.batch.grouping.names import TrialViews, named_subfolder
from kinetrace.batch.grouping.rules import group_across_folders, group_within_folder
from kinetrace.core.errors import InputError
from kinetrace.formats import readers
from kinetrace.formats.output_folder import is_backup
from kinetrace.pipeline.folders import find_views, list_folder, list_recordings
from kinetrace.pipeline.options import POSE2SIM_FOLDERS


class _FoundTrial(NamedTuple):
    key: Path  # the trial's folder, or its first view if it has no folder of its own
    name: Path  # relative to the folder that was given
    views: TrialViews


def find_trials(inputs: Sequence[Path], output: Path) -> list[BatchInput]:
    """Views that are named one by one are a single trial. Folders are searched for trials at any depth.

    A single trial is written into `output`; each of several is written into `output/<folder or first view>`.
    """
    folders = [path for path in inputs if path.is_dir() and not readers.is_recording(path)]
    if not folders:
        return [BatchInput(f"{inputs[0].name} and {len(inputs) - 1} more", tuple(inputs), output, fused=True)]
    if len(folders) < len(inputs):
        raise InputError(
            f"{folders[0]}: this folder is not a view. Give either the views of one trial, or folders of trials."
        )
    found = _trials_across(folders, Path()) or [trial for folder in folders for trial in _require_trials_in(folder)]
    trials = {trial.key: trial for trial in found}.values()
    names = {trial.key: trial.name for trial in trials}
    outputs = [output / name for name in unique_folder_names(names)] if len(trials) > 1 else [output]
    return [
        BatchInput(str(trial.name), trial.views, folder, fused=True)
        for trial, folder in zip(trials, outputs, strict=True)
    ]


def _require_trials_in(folder: Path) -> list[_FoundTrial]:
    if trials := list(_walk_trials(folder, Path())):
        return trials
    raise InputError(
        f"{folder}: no folder here holds two or more videos or keypoint files. Put each trial's views in one folder."
    )


def _walk_trials(folder: Path, name: Path) -> Iterator[_FoundTrial]:
    candidates = (folder, *(folder / subfolder for subfolder in POSE2SIM_FOLDERS))
    views = next(filter(None, map(find_views, candidates)), ())
    if groups := group_within_folder(views):
        yield from (_FoundTrial(group[0], name / group[0].name, group) for group in groups)
    elif views:
        yield _FoundTrial(folder, name if name.name else Path(folder.resolve().name), views)
    subfolders = [path for path in _list_subfolders(folder) if not (views and path.name.startswith(POSE2SIM_FOLDERS))]
    if trials := _trials_across(subfolders, name):
        yield from trials
    else:
        for subfolder in subfolders:
            yield from _walk_trials(subfolder, name / subfolder.name)


def _trials_across(folders: Iterable[Path], parent_name: Path) -> list[_FoundTrial]:
    """The trials if each folder holds one camera's recordings, and otherwise none."""
    recordings = {folder: paths for folder in folders if (paths := _list_recordings_under(folder))}
    names = {path: named_subfolder(path, folder) / path.name for folder, paths in recordings.items() for path in paths}
    return [_FoundTrial(views[0], parent_name / names[views[0]], views) for views in group_across_folders(recordings)]


def _list_recordings_under(folder: Path) -> tuple[Path, ...]:
    """At any depth, since a phone keeps its videos in folders such as `DCIM/100APPLE`."""
    nested = (path for subfolder in _list_subfolders(folder) for path in _list_recordings_under(subfolder))
    return (*list_recordings(folder, min_videos=1), *nested)


def _list_subfolders(folder: Path) -> list[Path]:
    """Leaves out calibration folders, links, backups, and folders that are one recording, such as OpenPose's."""
    subfolders = (path for path in list_folder(folder) if path.is_dir() and not path.name.lower().startswith("calib"))
    return [path for path in subfolders if not (path.is_symlink() or is_backup(path) or readers.is_recording(path))]
