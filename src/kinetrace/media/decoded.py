"""From PyAV's frames to ours, with no copy where the layout allows."""

import functools
import re

import av
import cv2
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from kinetrace.media.color import ColorSpace
from kinetrace.media.frame import Frame

_PLANAR_YUV = re.compile(r"yuv[ja]?4\d\dp(\d+le)?")
_FULL_RANGE = 2
_RGB, _BT709, _UNTAGGED, _BT601 = 0, 1, 2, 6  # matrices, in ITU-T H.273
_HIGH_DEFINITION = 1280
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
        self._turn, self._high_definition = turn, max(self.size) >= _HIGH_DEFINITION
        self._to_stored = np.column_stack([turn / self.size, (turn.sum(axis=1) < 0).astype(float)])

    def frame(self, decoded: av.VideoFrame, index: int, time: float) -> Frame:
        name = decoded.format.name
        color = None
        if _PLANAR_YUV.fullmatch(name):
            bits = decoded.format.components[0].bits
            planes = [_as_array(plane, np.uint8 if bits == 8 else np.uint16) for plane in decoded.planes[:3]]
            full_range = decoded.color_range == _FULL_RANGE or name.startswith("yuvj")
            color = _color_space(decoded.colorspace, decoded.color_trc, full_range, bits, self._high_definition)
        else:
            planes = [decoded.to_ndarray(format="rgb24")]
        if decoded.interlaced_frame:  # the other field is another moment, and would comb moving limbs
            planes = [plane[::2] for plane in planes]
        return Frame(index, time, self.size, tuple(planes), self._to_stored, color)

    def shrunk(self, decoded: av.VideoFrame, size: tuple[int, int], converter: VideoReformatter) -> av.VideoFrame:
        """Upright, limited-range yuv420p of an even size. It keeps its colour tags, so a player tone-maps HDR."""
        sideways = not self._turn[0, 0]
        width, height = size[::-1] if sideways else size
        rgb = decoded.format.is_rgb or decoded.format.has_palette
        # A player guesses an untagged matrix from the size, which changes here.
        guess = _BT709 if rgb or self._high_definition else _BT601
        matrix = guess if rgb or decoded.colorspace in (_RGB, _UNTAGGED) else decoded.colorspace
        small = decoded
        if (decoded.format.name, decoded.width, decoded.height) != ("yuv420p", width, height) or (
            decoded.color_range == _FULL_RANGE
        ):
            small = converter.reformat(
                decoded,
                width,
                height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709 if rgb else None,
                interpolation="AREA",
                src_color_range=decoded.color_range,
                dst_color_range=ColorRange.MPEG,
            )
        if not np.array_equal(self._turn, np.eye(2)):
            planes = (_as_array(plane, np.uint8) for plane in small.planes)
            across, down = self._turn.sum(axis=1).astype(int).tolist()
            flipped = (np.ascontiguousarray(plane[::down, ::across]) for plane in planes)
            upright: np.ndarray = np.hstack(
                [(cv2.transpose(plane) if sideways else plane).ravel() for plane in flipped]
            )
            small = av.VideoFrame.from_ndarray(upright.reshape(-1, size[0]), "yuv420p")
        small.colorspace, small.color_primaries, small.color_trc = matrix, decoded.color_primaries, decoded.color_trc
        return small


def _as_array(plane: VideoPlane, dtype: type) -> np.ndarray:
    rows: np.ndarray = np.frombuffer(memoryview(plane), dtype)
    rows = rows.reshape(plane.height, -1)[:, : plane.width]
    return rows[::-1] if plane.line_size < 0 else rows
