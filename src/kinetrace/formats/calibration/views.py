"""Loads a calibration's cameras, in metres, and assigns them to the views that they recorded."""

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

_MAX_CAMERA_DISTANCE_M = 100.0  # a larger translation in a file without units is taken to be in millimetres


@dataclass(frozen=True, eq=False)
class Calibration:
    """The cameras for a set of views.

    Attributes:
        cameras: one for each view, in metres in the file's own world frame, whose up axis need not be Z.
        names: the cameras' names in the file.
        has_extrinsics: False if the file has intrinsics only. The extrinsics are then assumed, and one set of
            intrinsics may serve every view.
        to_scale: False if the scale came from a person whose height was assumed.
    """

    cameras: tuple[Camera, ...]
    names: tuple[str, ...]
    has_extrinsics: bool
    notes: tuple[str, ...]
    to_scale: bool = True


def read_cameras(path: Path) -> dict[str, Camera]:
    """Returns the cameras by name, in metres in the file's own world frame. Missing extrinsics are assumed."""
    entries = read_entries(path)
    metres_per_unit, _ = _infer_metres_per_unit(entries)
    return {entry.name: _build_camera(entry, metres_per_unit) for entry in entries}


def read_camera(path: Path, source: Path, size: tuple[int, int] | None) -> tuple[Camera, list[str]]:
    """Returns the camera that recorded `source`, for its upright image of `size` if known, and notes for the user."""
    calibration = read_calibration(path, [source], [size])
    return calibration.cameras[0], list(calibration.notes)


def read_candidate_cameras(
    path: Path, sources: Sequence[Path], sizes: Sequence[tuple[int, int] | None]
) -> list[dict[str, Camera]]:
    """Returns, for each view, the cameras with extrinsics that fit its image size.

    The result is empty if the names already identify the cameras, or if no assignment can be valid.
    """
    entries = [entry for entry in read_entries(path) if entry.has_extrinsics]
    metres_per_unit, _ = _infer_metres_per_unit(entries)
    if (
        metres_per_unit is None
        or len(entries) < len(sources)
        or all_match_by_name([entry.name for entry in entries], sources)
    ):
        return []
    candidates: list[dict[str, Camera]] = [{} for _ in sources]
    for view_candidates, source, size in zip(candidates, sources, sizes, strict=True):
        for entry in entries:
            with suppress(InputError):
                view_candidates[entry.name] = resize_camera(_build_camera(entry, metres_per_unit), entry, source, size)[
                    0
                ]
    return candidates if all(candidates) else []


def read_calibration(
    path: Path, sources: Sequence[Path], sizes: Sequence[tuple[int, int] | None], camera_names: list[str] | None = None
) -> Calibration:
    """Returns the cameras that recorded `sources`, for upright images of `sizes` where those are known.

    Cameras are matched by name and then by order, unless `camera_names` gives an assignment found from the images.
    """
    entries = read_entries(path)
    metres_per_unit, unit_notes = _infer_metres_per_unit(entries)
    selected, notes = _select_entries(path, entries, metres_per_unit is not None, sources, camera_names)
    if (
        metres_per_unit is not None
        and len(sources) > 1
        and (incomplete := next((entry for entry in selected if not entry.has_extrinsics), None))
    ):
        raise InputError(
            f"{path}: camera {incomplete.name} has intrinsics but, unlike the others, no rotation and translation. "
            "Calibrate again with it, or leave out its view."
        )
    cameras = []
    for entry, source, size in zip(selected, sources, sizes, strict=True):
        camera, resize_notes = resize_camera(_build_camera(entry, metres_per_unit), entry, source, size)
        cameras.append(camera)
        notes += [*entry.notes, *resize_notes]
    names, has_extrinsics = tuple(entry.name for entry in selected), not cameras[0].assumed
    return Calibration(
        tuple(cameras), names, has_extrinsics, tuple(dict.fromkeys(notes + unit_notes)), _is_to_scale(entries[0].path)
    )


def _is_to_scale(path: Path) -> bool:
    match parse_document(path)[1] if path.is_file() else None:
        case {"metadata": {"to_scale": False}}:
            return False
    return True


def _select_entries(
    path: Path,
    entries: list[CameraEntry],
    has_extrinsics: bool,
    sources: Sequence[Path],
    camera_names: list[str] | None,
) -> tuple[list[CameraEntry], list[str]]:
    if len(entries) == len(sources) == 1:
        return entries, []
    if len(entries) == 1 and not has_extrinsics:
        return entries * len(sources), [f"{path.name} has one camera's intrinsics, which are used for every view."]
    by_name = {entry.name: entry for entry in entries}
    names, method = (camera_names, "by their content") if camera_names else match_cameras(path, list(by_name), sources)
    pairs = ", ".join(f"{view} is {name}" for view, name in zip(derive_camera_names(sources), names, strict=True))
    note = f"Views are matched to the cameras of {path.name} {method}: {pairs}."
    return [by_name[name] for name in names], [
        note if len(sources) > 1 else f"Camera {names[0]} of {path.name} is used."
    ]


def _infer_metres_per_unit(entries: list[CameraEntry]) -> tuple[float | None, list[str]]:
    """Returns None if the file has intrinsics only, which some files indicate by leaving every pose at zero."""
    poses = [entry.extrinsics() for entry in entries if entry.has_extrinsics]
    if all((rotation == np.eye(3)).all() and not translation.any() for rotation, translation in poses):
        return None, []
    if entries[0].metres_per_unit is not None:
        return entries[0].metres_per_unit, []
    if max(np.linalg.norm(translation) for _, translation in poses) <= _MAX_CAMERA_DISTANCE_M:
        return 1.0, []
    return 0.001, [f"{entries[0].path.name} has no unit, so its distances are assumed to be in millimetres."]


def _build_camera(entry: CameraEntry, metres_per_unit: float | None) -> Camera:
    if metres_per_unit is None or not entry.has_extrinsics:
        return entry.intrinsics()
    rotation, translation = entry.extrinsics()
    return replace(entry.intrinsics(), rotation=rotation, translation=translation * metres_per_unit, assumed=False)
