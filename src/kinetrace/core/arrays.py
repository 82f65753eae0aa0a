"""Checks that values make of their arrays."""

import numpy as np


def require_shape(name: str, array: np.ndarray | None, *shape: int) -> None:
    """Raises ValueError unless the array has this shape. An absent, optional array passes."""
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")


def require_timeline(frames: np.ndarray, times: np.ndarray) -> None:
    """Raises ValueError unless there is one time a frame, and both rise."""
    require_shape("frames", frames, len(times))
    if not (np.all(np.diff(frames) > 0) and np.all(np.diff(times) > 0)):
        raise ValueError("frames and times must rise")
