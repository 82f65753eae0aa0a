"""Which trials a list of files and folders holds, and where each one's result goes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinetrace.batch.discovery import unique_folder_names
from kinetrace.batch.grouping import rules
from kinetrace.batch.grouping.names import TrialViews, named_subfolder
from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_sort_key
from kinetrace.formats import readers
from kinetrace.formats.capture import capture_npz
from kinetrace.media.source import VIDEO_SUFFIXES

_POSE2SIM_FOLDERS = (
    "videos",
    "pose",
)  # Pose2Sim keeps a trial's views in folders of these names, the first of which is used
# What stands for a trial (its folder, or else its first view), its name under the folder that was given, and its views.
_FoundTrial = tuple[Path, Path, TrialViews]


@dataclass(frozen=True)
class Trial:
    name: str
    views: tuple[Path, ...]
    output: Path


def find_trials(inputs: Sequence[Path], output: Path) -> list[Trial]:
    """Views that are named one by one are a trial, and so is each take under the folders that are named.

    One trial writes into `output`; several write into `output/<folder or first view>`.
    """
    folders = [path for path in inputs if path.is_dir() and not readers.is_recording(path)]
    if not folders:
        return [Trial(f"{inputs[0].name} and {len(inputs) - 1} more", tuple(inputs), output)]
    if len(folders) < len(inputs):
        raise InputError(
            f"{folders[0]}: this folder is no view. Give either the views of one trial, or folders of trials."
        )
    found = _trials_across(folders, Path())
    for given in [] if found else folders:
        if not (own := list(_walk_trials(given, Path()))):
            raise InputError(
                f"{given}: no folder here holds two or more videos or keypoint files. Put each trial's in one."
            )
        found += own
    names, views = {key: name for key, name, _ in found}, {key: take for key, _, take in found}
    outputs = [output / name for name in unique_folder_names(names)] if len(names) > 1 else [output]
    return [Trial(str(names[key]), views[key], to) for key, to in zip(names, outputs, strict=True)]


def find_views(folder: Path) -> TrialViews:
    """Its videos, or else its keypoints, in the order of their numbers; none if it has fewer than two."""
    views = _list_recordings(folder, fewest_videos=2)
    return views if len(views) > 1 else ()


def _walk_trials(folder: Path, name: Path) -> Iterator[_FoundTrial]:
    views = next(filter(None, map(find_views, (folder, *(folder / holder for holder in _POSE2SIM_FOLDERS)))), ())
    if mixed := rules.group_within_folder(views):
        yield from ((take[0], name / take[0].name, take) for take in mixed)
    elif views:
        yield folder, name if name.name else Path(folder.resolve().name), views
    inner = [path for path in _list_subfolders(folder) if not (views and path.name.startswith(_POSE2SIM_FOLDERS))]
    if by_camera := _trials_across(inner, name):
        yield from by_camera
    else:
        for path in inner:
            yield from _walk_trials(path, name / path.name)


def _trials_across(folders: Iterable[Path], under: Path) -> list[_FoundTrial]:
    recordings = {folder: own for folder in folders if (own := _list_recordings_under(folder))}
    names = {path: named_subfolder(path, folder) / path.name for folder, own in recordings.items() for path in own}
    return [(take[0], under / names[take[0]], take) for take in rules.group_across_folders(recordings)]


def _list_recordings_under(folder: Path) -> TrialViews:
    """At any depth, since a phone keeps its videos in folders such as `DCIM/100APPLE`."""
    return (
        *_list_recordings(folder, fewest_videos=1),
        *(path for own in _list_subfolders(folder) for path in _list_recordings_under(own)),
    )


def _list_subfolders(folder: Path) -> list[Path]:
    named = (path for path in _list_folder(folder) if path.is_dir() and not path.name.lower().startswith("calib"))
    return [path for path in named if not (path.is_symlink() or readers.is_recording(path))]


def _list_recordings(folder: Path, fewest_videos: int) -> TrialViews:
    if not folder.is_dir() or capture_npz.find(folder):
        return ()
    paths = _list_folder(folder)
    videos = tuple(path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES)
    return videos if len(videos) >= fewest_videos else tuple(filter(readers.is_keypoint_input, paths))


def _list_folder(folder: Path) -> list[Path]:
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".") and path.name != "lost+found"]
    except OSError as error:
        raise InputError(f"{folder}: it cannot be listed ({error.strerror}). Allow that, or name others.") from error
    return sorted(paths, key=lambda path: natural_sort_key(path.name))
