"""The heatmaps of one person in one frame, in every view."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import H36M, Skeleton
from kinetrace.pose2d.decoders import daec

JOINTS = Skeleton(
    tuple(joint for joint in H36M.joints if joint != "head"), tuple(bone for bone in H36M.bones if "head" not in bone)
)
MAP_SIZE = 64  # cells along each side of a rendered map
_LAPLACE_SCALE_CELLS = 2.0  # of a rendered peak
_PEAK_THRESHOLD = 0.7  # of a map's maximum; only the cells above it locate the peak


@dataclass(frozen=True, eq=False)
class Stack:
    """The heatmaps of J joints in C views.

    Attributes:
        values: (C, J, H, W) float32 from 0 to 1, for each joint of `skeleton`, which is a tree with parents first.
        to_pixels: (C, 2, 3) affine maps from a cell's (column, row, 1) to pixels of the distorted image.
    """

    cameras: Sequence[Camera]
    values: np.ndarray
    to_pixels: np.ndarray
    skeleton: Skeleton = JOINTS

    @cached_property
    def packed_cameras(self) -> np.ndarray:
        """(C, 23) for the kernels: rotation, translation, distortion, and the map from image plane to cells."""
        rows = []
        for camera, to_pixels in zip(self.cameras, self.to_pixels, strict=True):
            to_cells = np.linalg.solve(np.vstack([to_pixels, [0, 0, 1]]), camera.matrix)[:2]
            rows.append([*camera.rotation.ravel(), *camera.translation, *camera.distortion, *to_cells.ravel()])
        return np.array(rows, np.float32)

    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        """The (C, J, 2) pixels of each map's peak, which are NaN for an empty map, and its (C, J) height."""
        heights = self.values.max(axis=(2, 3))
        cells = daec(self.values - _PEAK_THRESHOLD * heights[..., None, None], bias=0)
        pixels = cells @ self.to_pixels[:, :, :2].swapaxes(1, 2) + self.to_pixels[:, None, :, 2]
        return np.where(heights[..., None] > 0, pixels, np.nan), heights


def square_about(centre: np.ndarray, side: float, shape: tuple[int, int] = (MAP_SIZE, MAP_SIZE)) -> np.ndarray:
    """The (2, 3) `to_pixels` of maps of this height and width that cover at least `side` pixels about `centre`."""
    cell = side / min(shape)
    return np.column_stack([cell * np.eye(2), centre - cell * (np.array(shape[::-1]) - 1) / 2])


def drawn(
    pixels: np.ndarray, confidence: np.ndarray, to_pixels: np.ndarray, shape: tuple[int, int] = (MAP_SIZE, MAP_SIZE)
) -> np.ndarray:
    """Renders (J, 2) keypoints as (J, H, W) Laplace peaks, as high as their confidence. NaN gives an empty map."""
    cells = np.linalg.solve(to_pixels[:, :2], (np.nan_to_num(pixels) - to_pixels[:, 2]).T)
    cells = cells.clip(-1e4, 1e4).astype(np.float32)  # a joint at almost zero depth can project anywhere
    squared_dx, squared_dy = (
        (np.arange(size, dtype=np.float32) - centres[:, None]) ** 2
        for size, centres in zip(shape[::-1], cells, strict=True)
    )
    heights = (confidence * ~np.isnan(pixels[:, 0])).astype(np.float32)[:, None, None]
    return heights * np.exp(-np.sqrt(squared_dy[:, :, None] + squared_dx[:, None]) / _LAPLACE_SCALE_CELLS)
