"""One camera as a calibration file declares it, and the validation that converts it to a `Camera`."""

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
    """One camera, in OpenCV's model and pixel convention.

    Values are validated only when they are used, so that one invalid camera does not prevent the use of the others.

    Attributes:
        size: width and height in pixels; None if the format does not store them.
        rotation: a Rodrigues vector or a matrix; None if the camera has intrinsics only.
        translation: X_camera = rotation @ X_world + translation.
        metres_per_unit: of the translation; None if the format does not define it.
        quarter_turns: how many clockwise quarter turns make the image upright, if the camera is not mounted upright.
        notes: sentences for the user, about what was assumed in reading it.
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
    quarter_turns: int = 0
    notes: tuple[str, ...] = ()

    @property
    def has_extrinsics(self) -> bool:
        return self.rotation is not None or self.translation is not None

    def extrinsics(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the (3, 3) rotation, and the (3,) translation in the file's unit."""
        values = self._parse_array("rotation", self.rotation, 3, 9)
        rotation = rotation_from_vector(values) if len(values) == 3 else values.reshape(3, 3)
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) or np.linalg.det(rotation) < 0:
            raise self._error("has an invalid rotation matrix. Correct it, or calibrate again.")
        return rotation, self._parse_array("translation", self.translation, 3)

    def intrinsics(self) -> Camera:
        """Returns a camera with assumed extrinsics. Without a size, the principal point is taken to be central."""
        if self.fisheye:
            raise self._error("has a fisheye model, which is not supported. Calibrate it with fisheye = false.")
        matrix = self._parse_array("matrix", self.matrix, 9).reshape(3, 3)
        matrix[:2, 2] += OPENCV_PIXEL_OFFSET
        size = 2 * matrix[:2, 2] if self.size is None else self._parse_array("size", self.size, 2)
        if size.min() < 1 or min(matrix[0, 0], matrix[1, 1]) < 10 or matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
            raise self._error(
                "needs size = [width, height] and matrix = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels. Fix them."
            )
        centre_error, swapped_error = (math.dist(matrix[:2, 2], sides / 2) for sides in (size, size[::-1]))
        if centre_error > 0.1 * size.max() and swapped_error < centre_error / 3:
            raise self._error(
                f"has size {size[0]:g} x {size[1]:g}, but its principal point implies that the two are swapped. Write "
                "size as [width, height]."
            )
        distortion = self._parse_array("distortions", self.distortion, 4, 5, 8, 12, 14)
        if distortion[5:].any():
            raise self._error(
                "has more distortion coefficients than k1, k2, p1, p2 and k3. Calibrate it with those five."
            )
        sides = round(size[0]), round(size[1])
        limits.require_image_size(sides, f"{self.path}, camera {self.name}")
        return replace(Camera.assume(sides), matrix=matrix, distortion=np.append(distortion, 0)[:5])

    def _parse_array(self, key: str, value: object, *counts: int) -> np.ndarray:
        return parse_array(self.path, self.name, key, value, *counts)

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: camera {self.name} {problem}")


def parse_array(path: Path, name: str, key: str, value: object, *counts: int) -> np.ndarray:
    """Returns `value` as a flat array, whose length must be one of `counts`."""
    try:
        values = np.array(value, float).ravel()
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if len(values) not in counts or not (np.abs(values) < 1e9).all():
        wanted = "a number" if counts == (1,) else f"{' or '.join(map(str, counts[:2]))} numbers"
        raise InputError(f"{path}: camera {name} needs {key} as {wanted}. Correct it, or calibrate again.")
    return values


def sort_by_name(entries: Iterable[CameraEntry]) -> list[CameraEntry]:
    """Sorts in natural order, with 2 before 10, for formats whose own order is arbitrary."""
    return sorted(entries, key=lambda entry: natural_sort_key(entry.name))


def lowercase_keys(table: object) -> dict[str, Any]:
    """Returns a mapping with its keys in lower case, or an empty one if `table` is not a mapping."""
    return {key.strip().lower(): value for key, value in table.items()} if isinstance(table, dict) else {}


def find_tables(document: object, *keys: str) -> dict[str, dict[str, Any]]:
    """Returns the tables of `document` that have any of `keys`, by heading and with lower-case keys."""
    tables = (
        {heading: lowercase_keys(table) for heading, table in document.items()} if isinstance(document, dict) else {}
    )
    return {heading: table for heading, table in tables.items() if table.keys() & keys}
