"""Recognises cameras and trials from the names of recordings and of their folders."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.matching import has_counter_name

TrialViews = tuple[Path, ...]
RecordingsByFolder = Mapping[Path, Sequence[Path]]  # the recordings at any depth under each folder

CAMERA_NAME = re.compile(r"(cam|camera|phone|iphone|ipad|gopro|view)[ _-]?(\d+|[a-z])", re.IGNORECASE)
TRIAL_NAME = re.compile(r"(trial|take|attempt|try|rep|run|test)[ _-]?\d+", re.IGNORECASE)
_VIEW_NAME = re.compile(rf"{CAMERA_NAME.pattern}|left|right|front|back|rear|side|top", re.IGNORECASE)
_MEMORY_CARD_FOLDER = re.compile(r"DCIM|PRIVATE|\d{3}\w{5}")  # the folders that a camera creates
_USER_WORD = re.compile(r"(?<![a-z])(?!img|vid|dsc|mvi|gopr)[a-z]{3}")  # any word but a camera's own prefix


def is_named_by_camera(path: Path) -> bool:
    """True of `IMG_0412`, but not of `squat_2026`. Two such names are equal only by chance."""
    return has_counter_name(path) and not _USER_WORD.search(path.stem)


def naming_pattern(path: Path) -> str:
    """The name without its digits, which is the same for cameras of one make."""
    return re.sub(r"\d", "", path.name)


def share_naming_pattern(paths: Sequence[Path]) -> bool:
    """Whether most of them do. Not all need to, because a phone renames a video that is edited."""
    return max(Counter(map(naming_pattern, paths)).values()) > len(paths) / 2


def file_counter(path: Path, later: int = 0) -> tuple[str, int]:
    """The naming pattern and the camera's file number, at this recording or at one that many recordings later."""
    return naming_pattern(path), int(["0", *re.findall(r"[0-9]{4,}", path.stem)][-1]) + later


def named_subfolder(path: Path, folder: Path) -> Path:
    """The recording's subfolder under `folder`, up to the first part that the camera created."""
    return Path(*takewhile(lambda name: not _MEMORY_CARD_FOLDER.fullmatch(name), path.parent.relative_to(folder).parts))


def are_trial_folders(folders: RecordingsByFolder) -> bool:
    """Whether each folder holds one trial, and not one camera's recordings.

    That is so if the folders are named as trials, or the recordings as views, or if the file numbers continue from one
    folder to another more often than within a folder.
    """
    if all(len(paths) == 1 for paths in folders.values()):
        return False
    if all(TRIAL_NAME.fullmatch(folder.name) for folder in folders):
        return True
    inner_names = [(path.stem, *named_subfolder(path, folder).parts) for folder in folders for path in folders[folder]]
    if all(any(map(_VIEW_NAME.fullmatch, parts)) for parts in inner_names):
        return True
    counters = {folder: {file_counter(path) for path in paths} for folder, paths in folders.items()}
    all_counters = set().union(*counters.values())
    next_is_in_same_folder = [
        file_counter(path, 1) in counters[folder]
        for folder, paths in folders.items()
        for path in paths
        if file_counter(path, 1) in all_counters
    ]
    return sum(next_is_in_same_folder) < len(next_is_in_same_folder) / 2


def group_by_name(folders: RecordingsByFolder) -> list[TrialViews]:
    """Groups the recordings of different folders that have the same name.

    If there are none, the words that all of a folder's recordings share, such as `_front` or `cam1_`, are ignored.
    """
    user_named = {folder: [path for path in paths if not is_named_by_camera(path)] for folder, paths in folders.items()}
    for exact in (True, False):
        by_key: dict[tuple[str, ...], dict[Path, list[Path]]] = {}
        for folder, paths in user_named.items():
            word_lists = [re.findall(r"[^\W_]+", path.stem.casefold()) for path in paths]
            shared = set() if exact or not paths else set(word_lists[0]).intersection(*word_lists)
            for path, words in zip(paths, word_lists, strict=True):
                key = (path.stem.casefold(),) if exact else tuple(word for word in words if word not in shared)
                by_key.setdefault(key, {}).setdefault(folder, []).append(path)
        if matches := [by_folder for key, by_folder in by_key.items() if key and len(by_folder) > 1]:
            return [tuple(map(_require_single, by_folder.values())) for by_folder in matches]
    return []


def _require_single(paths: list[Path]) -> Path:
    if paths[1:]:
        raise InputError(
            f"{paths[0]} and {paths[1]} are from one camera and have one name, so either may belong with the other "
            "cameras' recordings of that name. Give each trial's views a different name."
        )
    return paths[0]
