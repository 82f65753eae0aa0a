"""Checks that values make of their arrays, and work on long ones."""

from collections.abc import Callable

import numpy as np

_CHUNK_ROWS = 512


def apply_in_chunks(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """`function(*arrays)` for one that treats rows apart, with its temporaries small enough to stay in the cache."""
    first = function(*(array[:_CHUNK_ROWS] for array in arrays))
    result = np.empty((len(arrays[0]), *first.shape[1:]), first.dtype)
    result[:_CHUNK_ROWS] = first
    for at in range(_CHUNK_ROWS, len(result), _CHUNK_ROWS):
        result[at : at + _CHUNK_ROWS] = function(*(array[at : at + _CHUNK_ROWS] for array in arrays))
    return result


def require_shape(name: str, array: np.ndarray | None, *shape: int) -> None:
    """Raises ValueError unless the array has this shape. An absent, optional array passes."""
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")


def require_timeline(frames: np.ndarray, times: np.ndarray) -> None:
    """Raises ValueError unless there is one time a frame, and both rise."""
    require_shape("frames", frames, len(times))
    if not (np.all(np.diff(frames) > 0) and np.all(np.diff(times) > 0)):
        raise ValueError("frames and times must rise")
