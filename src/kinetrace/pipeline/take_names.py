"""What the names of recordings, and of their folders, tell of cameras and takes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.matching import is_counted

Take = tuple[Path, ...]
Folders = Mapping[Path, Sequence[Path]]  # each one's recordings, at any depth

CAMERA = re.compile(r"(cam|camera|phone|iphone|ipad|gopro|view)[ _-]?(\d+|[a-z])", re.IGNORECASE)
TRIAL = re.compile(r"(trial|take|attempt|try|rep|run|test)[ _-]?\d+", re.IGNORECASE)
_VIEW = re.compile(rf"{CAMERA.pattern}|left|right|front|back|rear|side|top", re.IGNORECASE)
_CARD = re.compile(r"DCIM|PRIVATE|\d{3}\w{5}")  # folders that a camera makes
_WORD = re.compile(r"(?<![a-z])(?!img|vid|dsc|mvi|gopr)[a-z]{3}")


def is_counter(path: Path) -> bool:
    """Whether its camera named it, as `IMG_0412` is and `squat_2026` is not. Two such names match by chance."""
    return is_counted(path) and not _WORD.search(path.stem)


def make_of(path: Path) -> str:
    return re.sub(r"\d", "", path.name)


def are_of_one_make(paths: Sequence[Path]) -> bool:
    """Most of them, since a phone names a video otherwise once it is edited."""
    return max(Counter(map(make_of, paths)).values()) > len(paths) / 2


def count_of(path: Path, later: int = 0) -> tuple[str, int]:
    """Its make, and its camera's count at this recording or one that much later."""
    return make_of(path), int(["0", *re.findall(r"[0-9]{4,}", path.stem)][-1]) + later


def subfolder_of(path: Path, folder: Path) -> Path:
    """As far as somebody named it."""
    return Path(*takewhile(lambda name: not _CARD.fullmatch(name), path.parent.relative_to(folder).parts))


def are_trials(folders: Folders) -> bool:
    """Whether they are named as trials, or what they hold is named as views or counts on from folder to folder."""
    if all(len(own) == 1 for own in folders.values()):
        return False
    inner = [(path.stem, *subfolder_of(path, folder).parts) for folder, own in folders.items() for path in own]
    if all(TRIAL.fullmatch(one.name) for one in folders) or all(any(map(_VIEW.fullmatch, one)) for one in inner):
        return True
    counts = [{count_of(path) for path in own} for own in folders.values()]
    anywhere = set().union(*counts)
    stays = [
        count_of(path, 1) in ours
        for own, ours in zip(folders.values(), counts, strict=True)
        for path in own
        if count_of(path, 1) in anywhere
    ]
    return sum(stays) < len(stays) / 2


def by_name(folders: Folders) -> list[Take]:
    """Those that share a name; else those that do but for what all of a folder's have, as `_front` or `cam1_`."""
    named = {folder: [path for path in own if not is_counter(path)] for folder, own in folders.items()}
    for whole in (True, False):
        found: dict[tuple[str, ...], dict[Path, list[Path]]] = {}
        for folder, own in named.items():
            words = [re.findall(r"[^\W_]+", path.stem.casefold()) for path in own]
            shared = set() if whole or not own else set(words[0]).intersection(*words)
            for path, name in zip(own, words, strict=True):
                key = (path.stem.casefold(),) if whole else tuple(word for word in name if word not in shared)
                found.setdefault(key, {}).setdefault(folder, []).append(path)
        if takes := [tuple(map(_only, one.values())) for key, one in found.items() if key and len(one) > 1]:
            return takes
    return []


def _only(paths: list[Path]) -> Path:
    if paths[1:]:
        raise InputError(
            f"{paths[0]} and {paths[1]} are from one camera and have one name, so either may belong with the other "
            "cameras' recording of that name. Give each trial's views a name of their own."
        )
    return paths[0]
