"""Heatmap decoders: from a network's maps to keypoints, with sub-cell precision.

Heatmaps are (..., H, W). Points are (..., 2), column then row, and the first cell is at (0, 0).
"""

from collections.abc import Callable, Sequence

import numpy as np

_EPSILON = 1e-10
_BLUR = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 2.0**2))  # OpenCV's default sigma for a kernel of 11
_BLUR_TO_CENTRE = np.stack([np.pad(_BLUR / _BLUR.sum(), (n, 4 - n)) for n in range(5)])
_MAX_NEWTON_STEP = 3.0  # cells; a longer step means that the map is not Gaussian


def argmax(maps: np.ndarray) -> np.ndarray:
    """The highest cell."""
    return _peak_cells(maps).astype(float)


def quarter(maps: np.ndarray) -> np.ndarray:
    """The highest cell, moved a quarter towards its higher neighbour along each axis."""
    peak = _peak_cells(maps)
    patch = _patches(maps, peak, np.arange(-1, 2))
    slope = np.stack([patch[..., 1, 2] - patch[..., 1, 0], patch[..., 2, 1] - patch[..., 0, 1]], axis=-1)
    return peak + 0.25 * np.sign(slope) * _is_interior(maps, peak, 1)


def dark(maps: np.ndarray) -> np.ndarray:
    """One Newton step on the logarithm of the blurred map (Zhang et al. 2020), which is exact for a Gaussian."""
    peak = _peak_cells(maps)
    logs = np.log(np.maximum(_blur(_patches(maps, peak, np.arange(-7, 8))), _EPSILON))
    xx, yy = (
        (logs[..., 2, 4] - 2 * logs[..., 2, 2] + logs[..., 2, 0]) / 4,
        (logs[..., 4, 2] - 2 * logs[..., 2, 2] + logs[..., 0, 2]) / 4,
    )
    xy = (logs[..., 3, 3] - logs[..., 1, 3] - logs[..., 3, 1] + logs[..., 1, 1]) / 4
    return peak + _newton_step(logs, xx, yy, xy) * _is_interior(maps, peak, 2)


def udp(maps: np.ndarray) -> np.ndarray:
    """DARK as in ViTPose (Huang et al. 2020): narrower finite differences, and the map reflected at its edge."""
    peak = _peak_cells(maps)
    logs = np.log(np.maximum(_blur(_patches(maps, peak, np.arange(-7, 8), reflect=True)), 1e-3))
    xx, yy = (
        logs[..., 2, 3] - 2 * logs[..., 2, 2] + logs[..., 2, 1],
        logs[..., 3, 2] - 2 * logs[..., 2, 2] + logs[..., 1, 2],
    )
    xy = (logs[..., 3, 3] - 2 * logs[..., 2, 2] + logs[..., 1, 1] - xx - yy) / 2
    return peak + _newton_step(logs, xx, yy, xy)


def daec(maps: np.ndarray, sigma: float = 2.0, bias: int | None = None) -> np.ndarray:
    """The centroid about the highest cell (Yang et al. 2021), for maps trained with this `sigma`.

    The window is cut short by `bias` cells to the right and below, which cancels the bias of networks that were
    trained on rounded targets. The paper's is sigma + 2, the default; unbiased maps need 0.
    """
    peak, radius = _peak_cells(maps), round(3 * sigma + 1)
    steps = np.arange(-radius, radius - (round(sigma + 2) if bias is None else bias) + 1)
    return peak + _centroid(np.maximum(_patches(maps, peak, steps), _EPSILON), steps, steps)


def soft_argmax(maps: np.ndarray, beta: float = 15.0) -> np.ndarray:
    """The mean cell under a softmax. Maps are first scaled to a peak of 1, or weak ones would drift to the centre."""
    peaks = np.maximum(maps.max(axis=(-2, -1), keepdims=True), _EPSILON)
    return integral(beta * maps / peaks)


def integral(logits: np.ndarray) -> np.ndarray:
    """The mean cell under a softmax, for networks that were trained through it (Sun et al. 2018)."""
    weights = np.exp(logits - logits.max(axis=(-2, -1), keepdims=True))
    return _centroid(weights, np.arange(logits.shape[-1]), np.arange(logits.shape[-2]))


def with_offsets(maps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The highest cell plus the offset that is stored there. `offsets` is (..., 2, H, W), x then y, in cells."""
    flat = maps.reshape(*maps.shape[:-2], 1, -1).argmax(axis=-1, keepdims=True)
    return _peak_cells(maps) + np.take_along_axis(offsets.reshape(*offsets.shape[:-2], -1), flat, axis=-1)[..., 0]


def simcc(x_scores: np.ndarray, y_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(..., 2) bins and (...) confidence from the (..., W) and (..., H) scores of each axis (Li et al. 2022).

    As in MMPose, the confidence is the lesser peak, since a joint is located only if both of its coordinates are.
    """
    bins = np.stack([x_scores.argmax(axis=-1), y_scores.argmax(axis=-1)], axis=-1)
    return bins.astype(float), np.minimum(x_scores.max(axis=-1), y_scores.max(axis=-1))


def unflip(maps: np.ndarray, mirror: Sequence[int], shift: int) -> np.ndarray:
    """For a flip test: (N, J, ..., W) maps of flipped crops, flipped back and shifted `shift` cells to the right."""
    width = maps.shape[-1]
    return maps[:, list(mirror)][..., np.clip(width - 1 + shift - np.arange(width), 0, width - 1)]


HEATMAP_DECODERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "argmax": argmax,
    "quarter": quarter,
    "dark": dark,
    "udp": udp,
    "daec": daec,
    "soft-argmax": soft_argmax,
    "integral": integral,
}


def _peak_cells(maps: np.ndarray) -> np.ndarray:
    row, column = np.divmod(maps.reshape(*maps.shape[:-2], -1).argmax(axis=-1), maps.shape[-1])
    return np.stack([column, row], axis=-1)


def _patches(maps: np.ndarray, cells: np.ndarray, steps: np.ndarray, reflect: bool = False) -> np.ndarray:
    """Returns (..., N, N) of each map at N steps from its cell on each axis; off the map 0, or its reflection."""
    last = np.array(maps.shape[:-3:-1])[:, None] - 1
    indices = cells[..., None] + steps
    reflected = np.clip(last - np.abs(last - np.abs(indices)), 0, last)
    flat = reflected[..., 1, :, None] * maps.shape[-1] + reflected[..., 0, None, :]
    values = np.take_along_axis(maps.reshape(*maps.shape[:-2], -1), flat.reshape(*flat.shape[:-2], -1), axis=-1)
    inside = (reflected == indices) | reflect
    return values.reshape(flat.shape) * (inside[..., 1, :, None] & inside[..., 0, None, :])


def _is_interior(maps: np.ndarray, cells: np.ndarray, margin: int) -> np.ndarray:
    """(..., 1) whether each cell is at least `margin` cells from every edge."""
    return ((cells >= margin) & (cells < np.array(maps.shape[:-3:-1]) - margin)).all(axis=-1, keepdims=True)


def _blur(patches: np.ndarray) -> np.ndarray:
    """Returns the blurred central 5 x 5 of 15 x 15 patches, which is all that a Newton step needs."""
    return _BLUR_TO_CENTRE @ patches @ _BLUR_TO_CENTRE.T


def _newton_step(logs: np.ndarray, xx: np.ndarray, yy: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Returns the (..., 2) step from the centre of (..., 5, 5) patches with this Hessian; 0 if there is no peak."""
    x, y = (logs[..., 2, 3] - logs[..., 2, 1]) / 2, (logs[..., 3, 2] - logs[..., 1, 2]) / 2
    determinant = (xx * yy - xy**2)[..., None]
    step = np.stack([xy * y - yy * x, xy * x - xx * y], axis=-1) / np.maximum(determinant, _EPSILON)
    return step * (
        (determinant > _EPSILON) & (xx[..., None] < 0) & (np.abs(step) < _MAX_NEWTON_STEP).all(-1, keepdims=True)
    )


def _centroid(weights: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    moments = np.stack([weights.sum(axis=-2) @ columns, weights.sum(axis=-1) @ rows], axis=-1)
    return moments / weights.sum(axis=(-2, -1))[..., None]
