"""Colour conversion from a stream's Y'CbCr to display RGB, with tone mapping for HDR."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

# The red and blue luma weights of each matrix, by its ITU-T H.273 code point, which FFmpeg uses.
_BT601, _BT709, _BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)
_LUMA_WEIGHTS = {1: _BT709, 4: _BT601, 5: _BT601, 6: _BT601, 7: (0.212, 0.087), 9: _BT2020, 10: _BT2020}
_YCGCO, _PQ, _HLG = 8, 16, 18
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
_KNEE = 0.75  # fraction of white, above which highlights are compressed into the remaining range


@dataclass(frozen=True)
class ColorSpace:
    """How a stream encodes colour. `matrix` and `transfer` are H.273 code points."""

    matrix: int
    transfer: int
    full_range: bool
    bits: int
    high_definition: bool  # players assume BT.709 for an untagged HD stream, and BT.601 otherwise

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)

    def to_rgb(self, planes: list[np.ndarray]) -> np.ndarray:
        """Converts three (H, W) planes of the same size to (H, W, 3) uint8 RGB."""
        rgb = cv2.transform(cv2.merge(planes), self._to_rgb_matrix)
        if self.bits > 8:
            rgb = cv2.convertScaleAbs(rgb)
        if not self.is_hdr:
            return rgb
        light = cv2.transform(cv2.LUT(rgb, _display_light(self.transfer)), _BT2020_TO_BT709)
        return cv2.convertScaleAbs(cv2.pow(np.maximum(light, 1e-9), 1 / 2.4), alpha=255)

    @functools.cached_property
    def _to_rgb_matrix(self) -> np.ndarray:
        red, blue = _LUMA_WEIGHTS.get(self.matrix, _BT709 if self.high_definition else _BT601)
        green = 1 - red - blue
        from_cr, from_cb = 2 * (1 - red), 2 * (1 - blue)
        mix = np.array([[1, 0, from_cr], [1, -blue * from_cb / green, -red * from_cr / green], [1, from_cb, 0]])
        if self.matrix == _YCGCO:
            mix = np.array([[1.0, -1, 1], [1, 1, 0], [1, -1, -1]])
        step = 2 ** (self.bits - 8)
        spans = np.full(3, 2**self.bits - 1) if self.full_range else np.array([219, 224, 224]) * step
        zeros = np.array([0 if self.full_range else 16, 128, 128]) * step
        mix = mix * 255 / spans
        return np.column_stack([mix, -mix @ zeros])


@functools.cache
def _display_light(transfer: int) -> np.ndarray:
    """Returns a (256,) table from HDR signal level (ITU-R BT.2100) to linear SDR light, with white at 1."""
    signal = np.linspace(0, 1, 256)
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    light = nits / _REFERENCE_WHITE_NITS
    excess = np.maximum(light - _KNEE, 0)
    return (np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))).astype(np.float32)
