"""Shape checks for arrays, and chunked evaluation of long ones."""

from collections.abc import Callable

import numpy as np

_CHUNK_ROWS = 512


def apply_in_chunks(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """Computes `function(*arrays)` a few rows at a time, so that its temporaries stay in the CPU cache.

    The function must treat each row independently.
    """
    first = function(*(array[:_CHUNK_ROWS] for array in arrays))
    if len(arrays[0]) <= _CHUNK_ROWS:
        return first
    result = np.empty((len(arrays[0]), *first.shape[1:]), first.dtype)
    result[:_CHUNK_ROWS] = first
    for start in range(_CHUNK_ROWS, len(result), _CHUNK_ROWS):
        result[start : start + _CHUNK_ROWS] = function(*(array[start : start + _CHUNK_ROWS] for array in arrays))
    return result


def require_shape(name: str, array: np.ndarray | None, *shape: int) -> None:
    """Raises ValueError unless the array has this shape. None is accepted, for optional arrays."""
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")


def require_timeline(frames: np.ndarray, times: np.ndarray) -> None:
    """Raises ValueError unless each frame has one time, and both are strictly increasing."""
    require_shape("frames", frames, len(times))
    if not ((frames[1:] > frames[:-1]).all() and (times[1:] > times[:-1]).all()):
        raise ValueError("frames and times must be strictly increasing")


def equal_part_size(count: int, max_size: int) -> int:
    """Returns the size that divides `count` items most evenly into the fewest parts of at most `max_size`."""
    return -(-count // -(-count // max_size))
