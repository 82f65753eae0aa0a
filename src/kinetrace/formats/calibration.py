"""Camera calibrations in the TOML of Anipose and Pose2Sim: a table a camera, in OpenCV's model."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.formats.text import read_toml

# The counts of numbers that each key may hold. A rotation is a Rodrigues vector or a matrix.
_COUNTS = {"size": (2,), "matrix": (9,), "distortions": (4, 5, 8, 12, 14), "rotation": (3, 9), "translation": (3,)}
_FARTHEST_M = 100.0
_SAME_ASPECT = 0.01


def read_cameras(path: Path) -> dict[str, Camera]:
    """By name, in the file's own world, whose up need not be Z.

    Anipose measures in its board's units, which it does not record. Cameras over 100 from the origin are in mm.
    """
    tables = _tables(path)
    return {name: _camera(path, name, table, _metres_per_unit(path, tables)) for name, table in tables.items()}


def camera_for(path: Path, source: Path, size: tuple[int, int] | None) -> tuple[Camera, list[str]]:
    """The camera that filmed `source`, for its upright picture of `size` if that is known; and notes for the user."""
    tables = _tables(path)
    name, unit = _name_for(path, list(tables), source), _metres_per_unit(path, tables)
    camera = _camera(path, name, tables[name], unit)
    notes = [f"Camera {name} of {path.name} is used."] if len(tables) > 1 else []
    if unit != 1:
        notes.append(f"{path.name} states no unit; its distances are taken as millimetres.")
    if size is None or size == camera.size:
        return camera, notes

    calibrated, actual = ("{} x {}".format(*sides) for sides in (camera.size, size))
    if not _same_aspect(camera.size, size):
        fix = "A picture of another shape is cropped by an unknown amount: calibrate in the mode that was filmed in."
        if _same_aspect(camera.size[::-1], size):
            fix = "It was calibrated sideways, and which way is unknown: calibrate with the picture the same way up."
        raise InputError(f"{path}: camera {name} is for {calibrated} pixels, but {source.name} is {actual}. {fix}")
    matrix = np.diag([size[0] / camera.size[0], size[1] / camera.size[1], 1]) @ camera.matrix
    notes.append(f"The calibration is for {calibrated} pixels, and is rescaled to {actual}.")
    return replace(camera, size=size, matrix=matrix), notes


def _same_aspect(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= _SAME_ASPECT


def _tables(path: Path) -> dict[str, dict[str, Any]]:
    """Each camera's table, by its name, with keys in lower case."""
    document = read_toml(path, "Give a calibration of Anipose or Pose2Sim.")
    tables: dict[str, dict[str, Any]] = {}
    for heading, entry in document.items():
        table = {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
        if heading.lower() != "metadata" and table.keys() & _COUNTS.keys():
            name = str(table.get("name", "")).strip() or heading
            if tables.setdefault(name, table) is not table:
                raise InputError(f"{path}: two cameras are named {name}. Rename one.")
    if not tables:
        raise InputError(f"{path}: there is no camera in it. Each needs a table with {', '.join(_COUNTS)}.")
    return tables


def _values(path: Path, name: str, table: dict[str, Any], key: str) -> np.ndarray:
    try:
        values = np.array(table.get(key, []), float).ravel()
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if len(values) not in _COUNTS[key] or not (np.abs(values) < 1e9).all():
        counts = " or ".join(map(str, _COUNTS[key][:2]))
        raise InputError(f"{path}: camera {name} needs {key} as {counts} numbers. Mend it, or calibrate again.")
    return values


def _metres_per_unit(path: Path, tables: dict[str, dict[str, Any]]) -> float:
    farthest = max(np.linalg.norm(_values(path, name, table, "translation")) for name, table in tables.items())
    return 1.0 if farthest <= _FARTHEST_M else 0.001


def _camera(path: Path, name: str, table: dict[str, Any], metres_per_unit: float) -> Camera:
    def refusal(problem: str) -> InputError:
        return InputError(f"{path}: camera {name} {problem}")

    if str(table.get("fisheye", False)).strip().lower() not in ("false", "0"):
        raise refusal("has a fisheye model, which is not supported. Calibrate it with fisheye = false.")
    size, matrix, distortion, turn, translation = (_values(path, name, table, key) for key in _COUNTS)
    matrix = matrix.reshape(3, 3)
    if size.min() < 1 or min(matrix[0, 0], matrix[1, 1]) <= 0 or matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
        raise refusal("needs size = [width, height] and matrix = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]. Mend them.")
    off_centre, off_swapped = (math.dist(matrix[:2, 2], sides / 2) for sides in (size, size[::-1]))
    if off_centre > 0.1 * size.max() and off_swapped < off_centre / 3:
        raise refusal(
            f"has size {size[0]:g} x {size[1]:g}, but its matrix is of a picture the other way up. "
            "Write size as [width, height]."
        )
    if distortion[5:].any():
        raise refusal("has more terms of distortion than k1, k2, p1, p2 and k3. Calibrate it with those five.")
    rotation = rotation_from_vector(turn) if len(turn) == 3 else turn.reshape(3, 3)
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) or np.linalg.det(rotation) < 0:
        raise refusal("has a rotation that is no rotation matrix. Mend it, or calibrate again.")
    sides = (round(size[0]), round(size[1]))
    return Camera(sides, matrix, np.append(distortion, 0)[:5], rotation, translation * metres_per_unit, assumed=False)


def _name_for(path: Path, names: list[str], source: Path) -> str:
    """A whole name beats a part of one, and the source's own name beats its folder's."""
    if len(names) == 1:
        return names[0]
    places = _words(source.name if source.is_dir() else source.stem), _words(source.absolute().parent.name)
    for place in places:
        whole = [name for name in names if _words(name) == place]
        found = whole or [name for name in names if _is_part(_words(name), place)]
        # Of `side` and `side_left`, the longer is meant where both occur.
        found = [name for name in found if not any(_words(name) in _words(o) != _words(name) for o in found)]
        if len(found) == 1:
            return found[0]
        if found:
            break
    raise InputError(
        f"{path}: it has cameras {', '.join(names)}, and the name of {source.name} does not tell which filmed it. "
        "Put one camera's name in the name of that file or of its folder."
    )


def _words(name: str) -> str:
    """Lower-case words and numbers between spaces, so that `Cam01`, `cam_1` and `camera 1` are all ` cam 1 `."""
    words = re.findall(r"[0-9]+|[^\W0-9_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return f" {' '.join('cam' if word == 'camera' else word.lstrip('0') or '0' for word in words)} "


def _is_part(name: str, place: str) -> bool:
    """A bare number or letter counts only after `cam`. Pose2Sim names a camera after a folder, as `int_cam01_img`."""
    numbered = re.search(r" cam (\d+|\w) ", name)
    bare = re.fullmatch(r" (\d*|\w) ", name)
    return (f" cam{name}" if bare else name) in place or bool(numbered and numbered[0] in place)
