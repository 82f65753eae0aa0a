"""From a network's maps to points, finer than a cell.

Heatmaps are (..., H, W). Points are (..., 2), column then row, and the first cell is at (0, 0).
"""

from collections.abc import Callable, Sequence

import numpy as np

_TINY = 1e-10
_BLUR = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 2.0**2))  # what OpenCV takes for a kernel of 11
_BLUR_TO_FIVE = np.stack([np.pad(_BLUR / _BLUR.sum(), (n, 4 - n)) for n in range(5)])
_LONGEST_STEP = 3.0  # cells; further from its highest cell, a map is no Gaussian


def argmax(maps: np.ndarray) -> np.ndarray:
    """The highest cell."""
    return _top(maps).astype(float)


def quarter(maps: np.ndarray) -> np.ndarray:
    """The highest cell, moved a quarter towards its higher neighbour along each axis."""
    top = _top(maps)
    near = _around(maps, top, np.arange(-1, 2))
    rise = np.stack([near[..., 1, 2] - near[..., 1, 0], near[..., 2, 1] - near[..., 0, 1]], axis=-1)
    return top + 0.25 * np.sign(rise) * _inland(maps, top, 1)


def dark(maps: np.ndarray) -> np.ndarray:
    """One Newton step on the logarithm of the blurred map (Zhang et al. 2020), which is exact for a Gaussian."""
    top = _top(maps)
    d = np.log(np.maximum(_blurred(_around(maps, top, np.arange(-7, 8))), _TINY))
    xx, yy = (d[..., 2, 4] - 2 * d[..., 2, 2] + d[..., 2, 0]) / 4, (d[..., 4, 2] - 2 * d[..., 2, 2] + d[..., 0, 2]) / 4
    xy = (d[..., 3, 3] - d[..., 1, 3] - d[..., 3, 1] + d[..., 1, 1]) / 4
    return top + _newton_step(d, xx, yy, xy) * _inland(maps, top, 2)


def udp(maps: np.ndarray) -> np.ndarray:
    """DARK as ViTPose's makers have it (Huang et al. 2020): nearer differences, and the map reflected at its edge."""
    top = _top(maps)
    d = np.log(np.maximum(_blurred(_around(maps, top, np.arange(-7, 8), reflect=True)), 1e-3))
    xx, yy = d[..., 2, 3] - 2 * d[..., 2, 2] + d[..., 2, 1], d[..., 3, 2] - 2 * d[..., 2, 2] + d[..., 1, 2]
    xy = (d[..., 3, 3] - 2 * d[..., 2, 2] + d[..., 1, 1] - xx - yy) / 2
    return top + _newton_step(d, xx, yy, xy)


def daec(maps: np.ndarray, sigma: float = 2.0, bias: int | None = None) -> np.ndarray:
    """The centroid about the highest cell (Yang et al. 2021), for maps trained with this `sigma`.

    The window is cut short by `bias` cells to the right and below, which cancels the lean of networks that were
    trained on rounded targets. The paper's is sigma + 2, the default; unbiased maps want 0.
    """
    top, reach = _top(maps), round(3 * sigma + 1)
    steps = np.arange(-reach, reach - (round(sigma + 2) if bias is None else bias) + 1)
    return top + _centroid(np.maximum(_around(maps, top, steps), _TINY), steps, steps)


def soft_argmax(maps: np.ndarray, beta: float = 15.0) -> np.ndarray:
    """The mean cell under a softmax. Maps are first scaled to a peak of 1, or faint ones would drift to the middle."""
    peaks = np.maximum(maps.max(axis=(-2, -1), keepdims=True), _TINY)
    return integral(beta * maps / peaks)


def integral(logits: np.ndarray) -> np.ndarray:
    """The mean cell under a softmax, for networks that were trained through it (Sun et al. 2018)."""
    weights = np.exp(logits - logits.max(axis=(-2, -1), keepdims=True))
    return _centroid(weights, np.arange(logits.shape[-1]), np.arange(logits.shape[-2]))


def with_offsets(maps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The highest cell plus the offset that is stored there. `offsets` is (..., 2, H, W), x then y, in cells."""
    flat = maps.reshape(*maps.shape[:-2], 1, -1).argmax(axis=-1, keepdims=True)
    return _top(maps) + np.take_along_axis(offsets.reshape(*offsets.shape[:-2], -1), flat, axis=-1)[..., 0]


def simcc(across: np.ndarray, down: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(..., 2) bins and (...) confidence from the (..., W) and (..., H) scores of each axis (Li et al. 2022)."""
    bins = np.stack([across.argmax(axis=-1), down.argmax(axis=-1)], axis=-1)
    return bins.astype(float), (across.max(axis=-1) + down.max(axis=-1)) / 2


def unflip(maps: np.ndarray, mirror: Sequence[int], shift: int) -> np.ndarray:
    """For a flip test: (N, J, ..., W) maps of mirrored crops, turned back and moved `shift` cells to the right."""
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


def _top(maps: np.ndarray) -> np.ndarray:
    row, column = np.divmod(maps.reshape(*maps.shape[:-2], -1).argmax(axis=-1), maps.shape[-1])
    return np.stack([column, row], axis=-1)


def _around(maps: np.ndarray, cells: np.ndarray, steps: np.ndarray, reflect: bool = False) -> np.ndarray:
    """(..., N, N) of each map at N steps each way from its cell; past the edge 0, or the map reflected."""
    last = np.array(maps.shape[:-3:-1])[:, None] - 1
    wanted = cells[..., None] + steps
    near = np.clip(last - np.abs(last - np.abs(wanted)), 0, last)
    flat = near[..., 1, :, None] * maps.shape[-1] + near[..., 0, None, :]
    values = np.take_along_axis(maps.reshape(*maps.shape[:-2], -1), flat.reshape(*flat.shape[:-2], -1), axis=-1)
    inside = (near == wanted) | reflect
    return values.reshape(flat.shape) * (inside[..., 1, :, None] & inside[..., 0, None, :])


def _inland(maps: np.ndarray, cells: np.ndarray, margin: int) -> np.ndarray:
    """(..., 1) whether each cell is so far from every edge."""
    return ((cells >= margin) & (cells < np.array(maps.shape[:-3:-1]) - margin)).all(axis=-1, keepdims=True)


def _blurred(patches: np.ndarray) -> np.ndarray:
    """The middle 5 x 5 of 15 x 15 patches, blurred: all that a step needs of the whole map."""
    return _BLUR_TO_FIVE @ patches @ _BLUR_TO_FIVE.T


def _newton_step(d: np.ndarray, xx: np.ndarray, yy: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """(..., 2) from the middle of (..., 5, 5) patches with these second derivatives; 0 where there is no peak."""
    x, y = (d[..., 2, 3] - d[..., 2, 1]) / 2, (d[..., 3, 2] - d[..., 1, 2]) / 2
    determinant = (xx * yy - xy**2)[..., None]
    step = np.stack([xy * y - yy * x, xy * x - xx * y], axis=-1) / np.maximum(determinant, _TINY)
    return step * ((determinant > _TINY) & (xx[..., None] < 0) & (np.abs(step) < _LONGEST_STEP).all(-1, keepdims=True))


def _centroid(weights: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    moments = np.stack([weights.sum(axis=-2) @ columns, weights.sum(axis=-1) @ rows], axis=-1)
    return moments / weights.sum(axis=(-2, -1))[..., None]
