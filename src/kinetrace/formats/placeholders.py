"""Recognises the numbers that programs write for a missing point, in formats that have no missing value."""

import numpy as np

_WHOLE_POINT_VALUES = (0, -1, -999, 999)  # these are also real coordinates, so they count only on every axis at once
_ROWS_OF_NINES = [float("9" * digits + "." + "9" * decimals) for digits in range(4, 8) for decimals in range(7)]


def is_placeholder(points: np.ndarray) -> np.ndarray:
    """Returns (...) whether each of (..., D) points is missing, as are 0, 0 and one with a coordinate of -9999."""
    repeats_one_value = (points == points[..., :1]).all(axis=-1) & np.isin(points[..., 0], _WHOLE_POINT_VALUES)
    # A C3D file holds single precision.
    magnitudes = np.abs(points).clip(max=1e9).astype(np.float32)
    return repeats_one_value | np.isin(magnitudes, np.array(_ROWS_OF_NINES, np.float32)).any(axis=-1)
