"""An appearance descriptor for re-identification after a crossing or an absence: the colours of seven body parts."""

import functools
import itertools

import numpy as np

from kinetrace.core.skeleton import BLAZEPOSE, Skeleton, both_sides

# Each part is a strip between two left-right pairs of joints. It is sampled at fractions of the way across it and
# along it, and has a weight.
_ON_BOTH_LIMBS, _ON_TRUNK = (0, 0, 1, 1), (0.2, 0.4, 0.6, 0.8)
_PARTS = (
    ("ear", "eye", _ON_TRUNK, (0, 0.3, 0.6, 1), 0.5),
    ("shoulder", "hip", _ON_TRUNK, (0.1, 0.2, 0.3, 0.4), 1.5),
    ("shoulder", "hip", _ON_TRUNK, (0.5, 0.6, 0.7, 0.8), 1.5),
    ("shoulder", "elbow", _ON_BOTH_LIMBS, (0.2, 0.4, 0.6, 0.8), 0.7),
    ("elbow", "wrist", _ON_BOTH_LIMBS, (0.2, 0.4, 0.6, 0.8), 0.5),
    ("hip", "knee", _ON_BOTH_LIMBS, (0.2, 0.4, 0.6, 0.8), 1.2),
    ("knee", "ankle", _ON_BOTH_LIMBS, (0.2, 0.4, 0.6, 0.8), 0.8),
)
_SAMPLE_OFFSET = 0.1  # of a part's length, to either side of its axis; a part's radius is 0.13 to 0.2
_PART_WEIGHTS = np.array([part[4] for part in _PARTS])
_LAB_WEIGHTS = np.array([0.5, 1, 1], np.float32)  # shade changes lightness more than hue
_RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


@functools.cache
def _part_corners(skeleton: Skeleton) -> np.ndarray:
    """Returns (parts, 4) joints: left and right of each strip's near end, then of its far end.

    Arbitrary joints stand in for a part that the skeleton lacks.
    """
    present = [skeleton.present_indices(both_sides(near, far)) for near, far, *_ in _PARTS]
    return np.array(
        [joints if len(joints) == 4 else (part + np.arange(4)) % len(skeleton) for part, joints in enumerate(present)]
    )


@functools.cache
def sample_weights(skeleton: Skeleton) -> np.ndarray:
    """Returns (parts * 16, J) weights that give each sample point as a weighted mean of the keypoints."""
    rows = []
    for corners, (_, _, across, along, _) in zip(_part_corners(skeleton), _PARTS, strict=True):
        for right, down in itertools.product(across, along):
            row = np.zeros(len(skeleton))
            np.add.at(row, corners, np.outer([1 - down, down], [1 - right, right]).ravel())
            rows.append(row)
    return np.array(rows)


@functools.cache
def _offset_weights(skeleton: Skeleton) -> np.ndarray:
    """Returns (parts * 16, J) weights that give a vector along each sample's part, in alternating directions."""
    rows = np.zeros((len(_PARTS), 4, 4, len(skeleton)))
    for part, corners in enumerate(_part_corners(skeleton)):
        for column, right in enumerate(_PARTS[part][2]):
            along = np.outer([-1, 1], [1 - right, right]).reshape(4, 1)
            np.add.at(rows[part, column].T, corners, along * (-1) ** (column + np.arange(4)))
    return _SAMPLE_OFFSET * rows.reshape(-1, len(skeleton))


@functools.cache
def _sample_matrix(skeleton: Skeleton) -> np.ndarray:
    """Returns (2, parts * 16, J * 2) weights that give the x and y of each sample from the flattened keypoints."""
    on_axis, along = sample_weights(skeleton), _offset_weights(skeleton)
    by_coordinate = [np.stack([on_axis, along], axis=-1), np.stack([-along, on_axis], axis=-1)]
    return np.reshape(by_coordinate, (2, len(on_axis), -1))


def sample_colours(crop: np.ndarray, points: np.ndarray, skeleton: Skeleton = BLAZEPOSE) -> np.ndarray:
    """Returns the (parts, 3) uint8 RGB of each part, from a crop and (J, 2) keypoints in its pixels.

    Coaches and other programs draw lines along the bones. So samples are taken on either side of them, and each colour
    is the mean of the middle half of its samples.
    """
    height, width = crop.shape[:2]
    x, y = (_sample_matrix(skeleton) @ points.ravel()).astype(int)
    rows = np.maximum(np.minimum(y, height - 1), 0) * width + np.maximum(np.minimum(x, width - 1), 0)
    samples = crop.reshape(-1, 3).take(rows, axis=0).reshape(len(_PARTS), -1, 3)
    samples.sort(axis=1)
    return (samples[:, 4:12].sum(axis=1) >> 3).astype(np.uint8)


def srgb_to_lab(colours: np.ndarray) -> np.ndarray:
    """Converts (..., 3) uint8 sRGB to CIE Lab. OpenCV would first spend a tenth of a second on its tables."""
    signal = colours / 255
    linear = np.where(signal > 0.04045, ((signal + 0.055) / 1.055) ** 2.4, signal / 12.92)
    xyz = linear @ _RGB_TO_XYZ.T / _RGB_TO_XYZ.sum(axis=1)
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def compute_descriptors(colours: np.ndarray, visibility: np.ndarray, skeleton: Skeleton = BLAZEPOSE) -> np.ndarray:
    """Returns (T, parts, 4) weighted Lab colours and their weights, from (T, parts, 3) colours and (T, J) visibility.

    Descriptors are additive: the sum over any frames describes those frames.
    """
    lab = srgb_to_lab(colours) * _LAB_WEIGHTS
    weights = visibility[:, _part_corners(skeleton)[:, 2:]].mean(axis=2, keepdims=True, dtype=float)
    return np.concatenate([lab * weights, weights], axis=2)


def descriptor_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the (...) RMS distance in Lab between (..., parts, 4) descriptors, over the parts that both show."""
    colours = [d[..., :3] / np.maximum(d[..., 3:], 1e-9) for d in (first, second)]
    visibility = [d[..., 3] / np.maximum(d[..., 3].max(axis=-1, keepdims=True), 1e-9) for d in (first, second)]
    weights = np.minimum(*visibility) * _PART_WEIGHTS + 1e-9
    return np.sqrt((((colours[0] - colours[1]) ** 2).sum(axis=-1) * weights).sum(axis=-1) / weights.sum(axis=-1))


def trunk_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`descriptor_distance` over the trunk alone, which even thick lines along the bones leave clear."""
    is_trunk = np.array([part[:2] == ("shoulder", "hip") for part in _PARTS])[:, None]
    return descriptor_distance(first * is_trunk, second * is_trunk)
