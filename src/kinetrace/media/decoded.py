"""From PyAV's frames to ours, with no copy where the layout allows."""

import functools
import re

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.plane import VideoPlane

from kinetrace.media.color import ColorSpace
from kinetrace.media.frame import Frame

_PLANAR_YUV = re.compile(r"yuv[ja]?4\d\dp(\d+le)?")
_FULL_RANGE = 2
_color_space = functools.cache(ColorSpace)


class Orientation:
    """How a stream is shown: its display matrix and pixel shape, read from its first frame."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float) -> None:
        turn = np.eye(2)
        if (side_data := first.side_data.get(SideData.DISPLAYMATRIX)) is not None:
            # FFmpeg's matrix takes a stored row vector (x, y) to the display; phones only turn and mirror.
            matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].astype(float)
            turn = np.sign(matrix) * (np.abs(matrix) == np.abs(matrix).max(axis=1, keepdims=True))
            if not np.array_equal(turn @ turn.T, np.eye(2)):
                turn = np.eye(2)
        width, height = np.abs(turn).T @ [first.width * pixel_aspect, first.height]
        self.size = (max(1, round(width)), max(1, round(height)))
        self._to_stored = np.column_stack([turn / self.size, (turn.sum(axis=1) < 0).astype(float)])

    def frame(self, decoded: av.VideoFrame, index: int, time: float) -> Frame:
        name = decoded.format.name
        color = None
        if _PLANAR_YUV.fullmatch(name):
            bits = decoded.format.components[0].bits
            planes = [_as_array(plane, np.uint8 if bits == 8 else np.uint16) for plane in decoded.planes[:3]]
            full_range = decoded.color_range == _FULL_RANGE or name.startswith("yuvj")
            color = _color_space(decoded.colorspace, decoded.color_trc, full_range, bits, max(self.size) >= 1280)
        else:
            planes = [decoded.to_ndarray(format="rgb24")]
        if decoded.interlaced_frame:  # the other field is another moment, and would comb moving limbs
            planes = [plane[::2] for plane in planes]
        return Frame(index, time, self.size, tuple(planes), self._to_stored, color)


def _as_array(plane: VideoPlane, dtype: type) -> np.ndarray:
    rows: np.ndarray = np.frombuffer(memoryview(plane), dtype)
    rows = rows.reshape(plane.height, -1)[:, : plane.width]
    return rows[::-1] if plane.line_size < 0 else rows
