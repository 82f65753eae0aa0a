"""Matches the cameras of a calibration to views, by name or by order."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.formats.joint_names import format_names

_MAX_PARENT_FOLDERS = 3
_MAX_LISTED_NAMES = 20


def derive_camera_names(sources: Sequence[Path]) -> list[str]:
    """Returns distinct camera names for the views, by which `match_cameras` finds them again."""
    levels = list(zip(*map(_candidate_labels, sources), strict=True))
    if all(map(has_counter_name, sources)):  # the next recording has other file names, but may reuse the folders
        levels.insert(_MAX_PARENT_FOLDERS, levels.pop(0))
    for labels in levels:
        if all(labels) and len(set(map(_normalize, labels))) == len(sources):
            return list(labels)
    return [f"view_{number}" for number in range(1, len(sources) + 1)]


def has_counter_name(source: Path) -> bool:
    """Whether the file has a camera's automatic name, with a counter or a date, such as `IMG_0412.MOV`."""
    return bool(re.search(r"\d{4}", source.stem))


def all_match_by_name(names: list[str], sources: Sequence[Path]) -> bool:
    """Whether every view's name, or its folder's name, identifies a different camera."""
    return len(set(_match_by_name(names, sources)) - {None}) == len(sources)


def match_cameras(path: Path, names: list[str], sources: Sequence[Path]) -> tuple[list[str], str]:
    """Returns each view's camera name, and a phrase that says whether they matched by name, by order or by both."""
    if len(names) < len(sources):
        raise InputError(
            f"{path}: it has too few cameras: {len(names)} ({format_names(names, _MAX_LISTED_NAMES)}) for "
            f"{len(sources)} views ({format_names(derive_camera_names(sources), _MAX_LISTED_NAMES)}). Give the "
            "calibration of these cameras, or leave out the other views."
        )
    found = _match_by_name(names, sources)
    named = [name for name in found if name is not None]
    if len(set(named)) == len(sources):
        return named, "by name"
    if len(names) == len(sources) and len(set(named)) == len(named):
        unnamed = [source for source, name in zip(sources, found, strict=True) if name is None]
        # A view number that no camera has means that the two are numbered differently, such as from 0 and from 1.
        if not named or not any(map(_view_number, unnamed)):
            rest = iter(name for name in names if name not in named)
            return [name or next(rest) for name in found], "by name, and the rest by order" if named else "by order"
        if _is_ascending([_view_number(source) for source in sources]) and _is_ascending(
            [_camera_number(name) for name in names]
        ):
            return names, "by order, since their numbers differ"
    unmatched = next(
        source for source, name in zip(sources, found, strict=True) if name is None or named.count(name) > 1
    )
    raise InputError(
        f"{path}: it has cameras {format_names(names, _MAX_LISTED_NAMES)}, and the name of {unmatched.name} does not "
        "identify one of them. Put one camera's name in the name of each view or of its folder."
    )


def _match_by_name(names: list[str], sources: Sequence[Path]) -> list[str | None]:
    """Matches by name. An exact match beats a partial one, and a source's own name beats its folder's."""
    levels = list(zip(*map(_candidate_labels, sources), strict=True))
    normalized = [_normalize(name) for name in names]
    if len(sources) > 1:
        for labels in levels:
            wanted = set(map(_normalize, labels))
            if len(wanted) == len(sources) and all(normalized.count(key) == 1 for key in wanted):
                return [names[normalized.index(_normalize(label))] for label in labels]
    # A label that all views share, such as their folder, identifies nothing.
    distinctive = [labels for labels in levels[:2] if len(sources) == 1 or len(set(labels)) > 1]
    return [_find_name_in_labels(names, [labels[view] for labels in distinctive]) for view in range(len(sources))]


def _find_name_in_labels(names: list[str], labels: list[str]) -> str | None:
    for label in labels:
        found = [name for name in names if _normalize(name) == _normalize(label)]
        found = found or [name for name in names if _occurs_in(_tokenize(name), _tokenize(label))]
        # If both `side` and `side_left` match, the longer name wins.
        found = [
            name for name in found if not any(_tokenize(name) in _tokenize(other) != _tokenize(name) for other in found)
        ]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def _candidate_labels(source: Path) -> list[str]:
    """Lists what may name a view: its stem, its folders from the nearest up, and then combinations of them."""
    source = Path(os.path.normpath(source.absolute()))
    stem = source.name if source.is_dir() else source.stem
    folders = [folder.name for folder in source.parents]
    # Every camera has the same folders from DCIM down.
    folders = folders[folders.index("DCIM") + 1 :] if "DCIM" in folders else folders
    folders = [*folders, *[""] * _MAX_PARENT_FOLDERS][:_MAX_PARENT_FOLDERS]
    return [stem, *folders, f"{folders[0]}_{stem}", source.name, "_".join([*folders[::-1], source.name])]


def _tokenize(name: str) -> str:
    """Returns space-delimited lower-case tokens, so that `Cam01`, `cam_1` and `camera 1` all give ` cam 1 `."""
    words = re.findall(r"[0-9]+|[^\W0-9_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return f" {' '.join('cam' if word == 'camera' else word.lstrip('0') or '0' for word in words)} "


def _normalize(name: str) -> str:
    """Returns the key for an exact match, which is the same for `cam_01` and `1`."""
    return _tokenize(name).removeprefix(" cam ").strip()


def _occurs_in(name: str, label: str) -> bool:
    """Whether a tokenized camera name occurs in a tokenized label.

    A bare number or letter counts only after `cam`. Pose2Sim names a camera after a folder, such as `int_cam01_img`.
    """
    if re.fullmatch(r" (\d{0,3}|\w) ", name):
        return f" cam{name}" in label
    numbered = re.search(r" cam (\d+|\w) ", name)
    return name in label or bool(numbered and numbered[0] in label)


def _camera_number(name: str) -> str:
    """Returns the number in `cam_2` or `2`, zero-padded so that it sorts as text; empty if there is none."""
    found = re.search(r"^ (\d+) $| cam (\d+) ", _tokenize(name))
    return (found[1] or found[2]).zfill(12) if found else ""


def _view_number(source: Path) -> str:
    return next(filter(None, map(_camera_number, _candidate_labels(source)[:2])), "")


def _is_ascending(numbers: list[str]) -> bool:
    return all(numbers) and numbers == sorted(set(numbers))
