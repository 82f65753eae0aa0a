"""One camera as a file states it, and the checks that make it a `Camera`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core import limits
from kinetrace.core.camera import OPENCV_PIXEL_OFFSET, Camera
from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_sort_key
from kinetrace.core.geometry import rotation_from_vector


@dataclass(frozen=True, eq=False)
class CameraEntry:
    """In OpenCV's model and pixels. Values are as parsed, so that one broken camera does not stop the others' use.

    Attributes:
        size: width and height; None if the format does not hold it.
        rotation: a Rodrigues vector or a matrix; None for a lens alone.
        translation: X_camera = rotation @ X_world + translation.
        metres_per_unit: of the translation; None if the format does not fix it.
    """

    path: Path
    name: str
    size: object
    matrix: object
    distortion: object
    rotation: object = None
    translation: object = None
    metres_per_unit: float | None = None
    fisheye: bool = False

    @property
    def has_extrinsics(self) -> bool:
        return self.rotation is not None or self.translation is not None

    def extrinsics(self) -> tuple[np.ndarray, np.ndarray]:
        """The (3, 3) rotation, and the (3,) translation in the file's unit."""
        turn = self._parse_array("rotation", self.rotation, 3, 9)
        rotation = rotation_from_vector(turn) if len(turn) == 3 else turn.reshape(3, 3)
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) or np.linalg.det(rotation) < 0:
            raise self._error("has a rotation that is no rotation matrix. Mend it, or calibrate again.")
        return rotation, self._parse_array("translation", self.translation, 3)

    def intrinsics(self) -> Camera:
        """In an assumed pose. With no size stated, the picture is taken to be centred on the lens's axis."""
        if self.fisheye:
            raise self._error("has a fisheye model, which is not supported. Calibrate it with fisheye = false.")
        matrix = self._parse_array("matrix", self.matrix, 9).reshape(3, 3)
        matrix[:2, 2] += OPENCV_PIXEL_OFFSET
        size = 2 * matrix[:2, 2] if self.size is None else self._parse_array("size", self.size, 2)
        if size.min() < 1 or min(matrix[0, 0], matrix[1, 1]) < 10 or matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
            raise self._error(
                "needs size = [width, height] and matrix = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels. Mend them."
            )
        off_centre, off_swapped = (math.dist(matrix[:2, 2], sides / 2) for sides in (size, size[::-1]))
        if off_centre > 0.1 * size.max() and off_swapped < off_centre / 3:
            raise self._error(
                f"has size {size[0]:g} x {size[1]:g}, but its matrix is of a picture the other way up. "
                "Write size as [width, height]."
            )
        distortion = self._parse_array("distortions", self.distortion, 4, 5, 8, 12, 14)
        if distortion[5:].any():
            raise self._error("has more terms of distortion than k1, k2, p1, p2 and k3. Calibrate it with those five.")
        sides = round(size[0]), round(size[1])
        limits.require_image_size(sides, f"{self.path}, camera {self.name}")
        return replace(Camera.assume(sides), matrix=matrix, distortion=np.append(distortion, 0)[:5])

    def _parse_array(self, key: str, value: object, *counts: int) -> np.ndarray:
        return parse_array(self.path, self.name, key, value, *counts)

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: camera {self.name} {problem}")


def parse_array(path: Path, name: str, key: str, value: object, *counts: int) -> np.ndarray:
    """The numbers of `value`, flat, which must be one of `counts` many."""
    try:
        values = np.array(value, float).ravel()
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if len(values) not in counts or not (np.abs(values) < 1e9).all():
        wanted = "a number" if counts == (1,) else f"{' or '.join(map(str, counts[:2]))} numbers"
        raise InputError(f"{path}: camera {name} needs {key} as {wanted}. Mend it, or calibrate again.")
    return values


def sort_by_name(entries: Iterable[CameraEntry]) -> list[CameraEntry]:
    """With 2 before 10, for formats whose own order is an accident."""
    return sorted(entries, key=lambda entry: natural_sort_key(entry.name))


def lowercase_keys(table: object) -> dict[str, Any]:
    """A table's values by their keys in lower case; nothing if it is no table."""
    return {key.strip().lower(): value for key, value in table.items()} if isinstance(table, dict) else {}


def find_tables(document: object, *keys: str) -> dict[str, dict[str, Any]]:
    """The `fields` of each table in `document` that has any of `keys`, by its heading."""
    found = (
        {heading: lowercase_keys(table) for heading, table in document.items()} if isinstance(document, dict) else {}
    )
    return {heading: table for heading, table in found.items() if table.keys() & keys}
