"""Recognises an interlaced frame that has lost its flag, as happens when a video is converted or edited."""

import cv2
import numpy as np

_BANDS, _BAND_ROWS = 32, 6  # only these rows are examined, which takes a twentieth of a millisecond
_MIN_HEIGHT_PX = _BANDS * _BAND_ROWS  # no camera interlaces a smaller image
_MIN_COLUMNS = 640  # a wider image has only every second or third column examined
_MIN_CONTRAST = 8  # grey levels of 255 between the two fields
_MIN_RUN_PX = 3  # along a row; noise and fine texture alternate only in single columns
_MIN_COMBED_FRACTION = 0.0003  # of the examined columns


def is_combed(luma: np.ndarray, bits: int = 8) -> bool:
    """Returns whether the rows of an (H, W) image alternate, as they do where something moves between two fields."""
    height, width = luma.shape
    if height < _MIN_HEIGHT_PX:
        return False
    step, columns = height // _BANDS, max(1, width // _MIN_COLUMNS)
    rows = [luma[row : step * _BANDS : step] for row in range(_BAND_ROWS)]
    (odd_low, odd_high), (even_low, even_high) = (
        (cv2.min(cv2.min(a, b), c), cv2.max(cv2.max(a, b), c)) for a, b, c in (rows[::2], rows[1::2])
    )
    contrast = cv2.max(cv2.subtract(odd_low, even_high), cv2.subtract(even_low, odd_high))[:, ::columns]
    combed = cv2.erode(contrast, np.ones((1, _MIN_RUN_PX), np.uint8)) > _MIN_CONTRAST << (bits - 8)
    return bool(np.count_nonzero(combed) > _MIN_COMBED_FRACTION * combed.size)
