"""A calibration's cameras, in metres, for the views that they filmed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.entry import CameraEntry
from kinetrace.formats.calibration.matching import all_match_by_name, derive_camera_names, match_cameras
from kinetrace.formats.calibration.readers import parse_document, read_entries
from kinetrace.formats.calibration.resize import resize_camera

_MAX_CAMERA_DISTANCE_M = 100.0


@dataclass(frozen=True, eq=False)
class Calibration:
    """Attributes:
    cameras: one for each view, in metres in the file's own world, whose up need not be Z.
    names: of those cameras in the file.
    has_extrinsics: False if the file has lenses only. The poses are then assumed, and one lens may serve every view.
    to_scale: False if it was found from a person whose height was assumed.
    """

    cameras: tuple[Camera, ...]
    names: tuple[str, ...]
    has_extrinsics: bool
    notes: tuple[str, ...]
    to_scale: bool = True


def read_cameras(path: Path) -> dict[str, Camera]:
    """By name, in metres in the file's own world. A camera with no pose in the file has an assumed one."""
    entries = read_entries(path)
    unit, _ = _infer_metres_per_unit(entries)
    return {entry.name: _build_camera(entry, unit) for entry in entries}


def read_camera(path: Path, source: Path, size: tuple[int, int] | None) -> tuple[Camera, list[str]]:
    """The camera that filmed `source`, for its upright picture of `size` if that is known; and notes for the user."""
    calibration = read_calibration(path, [source], [size])
    return calibration.cameras[0], list(calibration.notes)


def read_candidate_cameras(
    path: Path, sources: Sequence[Path], sizes: Sequence[tuple[int, int] | None]
) -> list[dict[str, Camera]]:
    """For each view, the posed cameras that suit its picture. Empty if names tell, or no choice can be right."""
    entries = [entry for entry in read_entries(path) if entry.has_extrinsics]
    unit, _ = _infer_metres_per_unit(entries)
    if unit is None or len(entries) < len(sources) or all_match_by_name([entry.name for entry in entries], sources):
        return []
    choices: list[dict[str, Camera]] = [{} for _ in sources]
    for own, source, size in zip(choices, sources, sizes, strict=True):
        for entry in entries:
            with suppress(InputError):
                own[entry.name] = resize_camera(_build_camera(entry, unit), entry, source, size)[0]
    return choices if all(choices) else []


def read_calibration(
    path: Path, sources: Sequence[Path], sizes: Sequence[tuple[int, int] | None], camera_names: list[str] | None = None
) -> Calibration:
    """The cameras that filmed `sources`, for upright pictures of `sizes` where known.

    They are matched by name and then by order, unless the pictures have `camera_names` their names.
    """
    entries = read_entries(path)
    unit, unit_notes = _infer_metres_per_unit(entries)
    chosen, notes = _select_entries(path, entries, unit is not None, sources, camera_names)
    if unit is not None and len(sources) > 1 and (lens := next((e for e in chosen if not e.has_extrinsics), None)):
        raise InputError(
            f"{path}: camera {lens.name} has a lens but, unlike others, no rotation and translation. "
            "Calibrate again with it, or leave out its view."
        )
    cameras = []
    for entry, source, size in zip(chosen, sources, sizes, strict=True):
        camera, more = resize_camera(_build_camera(entry, unit), entry, source, size)
        cameras.append(camera)
        notes += more
    names, posed = tuple(entry.name for entry in chosen), not cameras[0].assumed
    return Calibration(
        tuple(cameras), names, posed, tuple(dict.fromkeys(notes + unit_notes)), _is_to_scale(entries[0].path)
    )


def _is_to_scale(path: Path) -> bool:
    match parse_document(path)[1] if path.is_file() else None:
        case {"metadata": {"to_scale": False}}:
            return False
    return True


def _select_entries(
    path: Path, entries: list[CameraEntry], posed: bool, sources: Sequence[Path], shown: list[str] | None
) -> tuple[list[CameraEntry], list[str]]:
    if len(entries) == len(sources) == 1:
        return entries, []
    if len(entries) == 1 and not posed:
        return entries * len(sources), [f"{path.name} has one lens, which is used for every view."]
    by_name = {entry.name: entry for entry in entries}
    names, how = (shown, "by what they show") if shown else match_cameras(path, list(by_name), sources)
    pairs = ", ".join(f"{view} is {name}" for view, name in zip(derive_camera_names(sources), names, strict=True))
    note = f"Views are matched to the cameras of {path.name} {how}: {pairs}."
    return [by_name[name] for name in names], [
        note if len(sources) > 1 else f"Camera {names[0]} of {path.name} is used."
    ]


def _infer_metres_per_unit(entries: list[CameraEntry]) -> tuple[float | None, list[str]]:
    """None if there are lenses only, which files also say by leaving every pose at zero."""
    poses = [entry.extrinsics() for entry in entries if entry.has_extrinsics]
    if all((rotation == np.eye(3)).all() and not translation.any() for rotation, translation in poses):
        return None, []
    if entries[0].metres_per_unit is not None:
        return entries[0].metres_per_unit, []
    if max(np.linalg.norm(translation) for _, translation in poses) <= _MAX_CAMERA_DISTANCE_M:
        return 1.0, []
    return 0.001, [f"{entries[0].path.name} states no unit; its distances are taken as millimetres."]


def _build_camera(entry: CameraEntry, metres_per_unit: float | None) -> Camera:
    if metres_per_unit is None or not entry.has_extrinsics:
        return entry.intrinsics()
    rotation, translation = entry.extrinsics()
    return replace(entry.intrinsics(), rotation=rotation, translation=translation * metres_per_unit, assumed=False)
