"""What the names of recordings, and of their folders, tell of cameras and takes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.matching import has_counter_name

TrialViews = tuple[Path, ...]
RecordingsByFolder = Mapping[Path, Sequence[Path]]  # each one's recordings, at any depth

CAMERA_NAME = re.compile(r"(cam|camera|phone|iphone|ipad|gopro|view)[ _-]?(\d+|[a-z])", re.IGNORECASE)
TRIAL_NAME = re.compile(r"(trial|take|attempt|try|rep|run|test)[ _-]?\d+", re.IGNORECASE)
_VIEW_NAME = re.compile(rf"{CAMERA_NAME.pattern}|left|right|front|back|rear|side|top", re.IGNORECASE)
_MEMORY_CARD_FOLDER = re.compile(r"DCIM|PRIVATE|\d{3}\w{5}")  # folders that a camera makes
_WORD = re.compile(r"(?<![a-z])(?!img|vid|dsc|mvi|gopr)[a-z]{3}")


def is_named_by_camera(path: Path) -> bool:
    """Whether its camera named it, as `IMG_0412` is and `squat_2026` is not. Two such names match by chance."""
    return has_counter_name(path) and not _WORD.search(path.stem)


def naming_pattern(path: Path) -> str:
    return re.sub(r"\d", "", path.name)


def share_naming_pattern(paths: Sequence[Path]) -> bool:
    """Most of them, since a phone names a video otherwise once it is edited."""
    return max(Counter(map(naming_pattern, paths)).values()) > len(paths) / 2


def file_counter(path: Path, later: int = 0) -> tuple[str, int]:
    """Its make, and its camera's count at this recording or one that much later."""
    return naming_pattern(path), int(["0", *re.findall(r"[0-9]{4,}", path.stem)][-1]) + later


def named_subfolder(path: Path, folder: Path) -> Path:
    """As far as somebody named it."""
    return Path(*takewhile(lambda name: not _MEMORY_CARD_FOLDER.fullmatch(name), path.parent.relative_to(folder).parts))


def are_trial_folders(folders: RecordingsByFolder) -> bool:
    """Whether they are named as trials, or what they hold is named as views or counts on from folder to folder."""
    if all(len(own) == 1 for own in folders.values()):
        return False
    inner = [(path.stem, *named_subfolder(path, folder).parts) for folder, own in folders.items() for path in own]
    if all(TRIAL_NAME.fullmatch(one.name) for one in folders) or all(
        any(map(_VIEW_NAME.fullmatch, one)) for one in inner
    ):
        return True
    counts = [{file_counter(path) for path in own} for own in folders.values()]
    anywhere = set().union(*counts)
    stays = [
        file_counter(path, 1) in ours
        for own, ours in zip(folders.values(), counts, strict=True)
        for path in own
        if file_counter(path, 1) in anywhere
    ]
    return sum(stays) < len(stays) / 2


def group_by_name(folders: RecordingsByFolder) -> list[TrialViews]:
    """Those that share a name; else those that do but for what all of a folder's have, as `_front` or `cam1_`."""
    named = {folder: [path for path in own if not is_named_by_camera(path)] for folder, own in folders.items()}
    for whole in (True, False):
        found: dict[tuple[str, ...], dict[Path, list[Path]]] = {}
        for folder, own in named.items():
            words = [re.findall(r"[^\W_]+", path.stem.casefold()) for path in own]
            shared = set() if whole or not own else set(words[0]).intersection(*words)
            for path, name in zip(own, words, strict=True):
                key = (path.stem.casefold(),) if whole else tuple(word for word in name if word not in shared)
                found.setdefault(key, {}).setdefault(folder, []).append(path)
        if takes := [tuple(map(_require_single, one.values())) for key, one in found.items() if key and len(one) > 1]:
            return takes
    return []


def _require_single(paths: list[Path]) -> Path:
    if paths[1:]:
        raise InputError(
            f"{paths[0]} and {paths[1]} are from one camera and have one name, so either may belong with the other "
            "cameras' recording of that name. Give each trial's views a name of their own."
        )
    return paths[0]
