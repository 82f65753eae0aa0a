"""A calibration's cameras, in metres, for the views that they filmed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.entry import Entry
from kinetrace.formats.calibration.matching import are_named, match, names_for
from kinetrace.formats.calibration.readers import parsed, read_entries
from kinetrace.formats.calibration.resizing import resized

_FARTHEST_M = 100.0


@dataclass(frozen=True, eq=False)
class Calibration:
    """Attributes:
    cameras: one for each view, in metres in the file's own world, whose up need not be Z.
    names: of those cameras in the file.
    posed: False if the file has lenses only. The poses are then assumed, and one lens may serve every view.
    to_scale: False if it was found from a person whose height was assumed.
    """

    cameras: tuple[Camera, ...]
    names: tuple[str, ...]
    posed: bool
    notes: tuple[str, ...]
    to_scale: bool = True


def read_cameras(path: Path) -> dict[str, Camera]:
    """By name, in metres in the file's own world. A camera with no pose in the file has an assumed one."""
    entries = read_entries(path)
    unit, _ = _metres_per_unit(entries)
    return {entry.name: _camera(entry, unit) for entry in entries}


def camera_for(path: Path, source: Path, size: tuple[int, int] | None) -> tuple[Camera, list[str]]:
    """The camera that filmed `source`, for its upright picture of `size` if that is known; and notes for the user."""
    calibration = cameras_for(path, [source], [size])
    return calibration.cameras[0], list(calibration.notes)


def choices_for(
    path: Path, sources: Sequence[Path], sizes: Sequence[tuple[int, int] | None]
) -> list[dict[str, Camera]]:
    """For each view, the posed cameras that suit its picture. Empty if names tell, or no choice can be right."""
    entries = [entry for entry in read_entries(path) if entry.has_pose]
    unit, _ = _metres_per_unit(entries)
    if unit is None or len(entries) < len(sources) or are_named([entry.name for entry in entries], sources):
        return []
    choices: list[dict[str, Camera]] = [{} for _ in sources]
    for own, source, size in zip(choices, sources, sizes, strict=True):
        for entry in entries:
            with suppress(InputError):
                own[entry.name] = resized(_camera(entry, unit), entry, source, size)[0]
    return choices if all(choices) else []


def cameras_for(
    path: Path, sources: Sequence[Path], sizes: Sequence[tuple[int, int] | None], shown: list[str] | None = None
) -> Calibration:
    """The cameras that filmed `sources`, for upright pictures of `sizes` where known.

    They are matched by name and then by order, unless the pictures have `shown` their names.
    """
    entries = read_entries(path)
    unit, unit_notes = _metres_per_unit(entries)
    chosen, notes = _chosen(path, entries, unit is not None, sources, shown)
    if unit is not None and len(sources) > 1 and (lens := next((e for e in chosen if not e.has_pose), None)):
        raise InputError(
            f"{path}: camera {lens.name} has a lens but, unlike others, no rotation and translation. "
            "Calibrate again with it, or leave out its view."
        )
    cameras = []
    for entry, source, size in zip(chosen, sources, sizes, strict=True):
        camera, more = resized(_camera(entry, unit), entry, source, size)
        cameras.append(camera)
        notes += more
    names, posed = tuple(entry.name for entry in chosen), not cameras[0].assumed
    return Calibration(
        tuple(cameras), names, posed, tuple(dict.fromkeys(notes + unit_notes)), _is_to_scale(entries[0].path)
    )


def _is_to_scale(path: Path) -> bool:
    match parsed(path)[1] if path.is_file() else None:
        case {"metadata": {"to_scale": False}}:
            return False
    return True


def _chosen(
    path: Path, entries: list[Entry], posed: bool, sources: Sequence[Path], shown: list[str] | None
) -> tuple[list[Entry], list[str]]:
    if len(entries) == len(sources) == 1:
        return entries, []
    if len(entries) == 1 and not posed:
        return entries * len(sources), [f"{path.name} has one lens, which is used for every view."]
    by_name = {entry.name: entry for entry in entries}
    names, how = (shown, "by what they show") if shown else match(path, list(by_name), sources)
    pairs = ", ".join(f"{view} is {name}" for view, name in zip(names_for(sources), names, strict=True))
    note = f"Views are matched to the cameras of {path.name} {how}: {pairs}."
    return [by_name[name] for name in names], [
        note if len(sources) > 1 else f"Camera {names[0]} of {path.name} is used."
    ]


def _metres_per_unit(entries: list[Entry]) -> tuple[float | None, list[str]]:
    """None if there are lenses only, which files also say by leaving every pose at zero."""
    poses = [entry.pose() for entry in entries if entry.has_pose]
    if all((rotation == np.eye(3)).all() and not translation.any() for rotation, translation in poses):
        return None, []
    if entries[0].metres_per_unit is not None:
        return entries[0].metres_per_unit, []
    if max(np.linalg.norm(translation) for _, translation in poses) <= _FARTHEST_M:
        return 1.0, []
    return 0.001, [f"{entries[0].path.name} states no unit; its distances are taken as millimetres."]


def _camera(entry: Entry, metres_per_unit: float | None) -> Camera:
    if metres_per_unit is None or not entry.has_pose:
        return entry.lens()
    rotation, translation = entry.pose()
    return replace(entry.lens(), rotation=rotation, translation=translation * metres_per_unit, assumed=False)
