"""From PyAV's frames to ours, with no copy where the layout allows."""

import functools
import re
from typing import NamedTuple, cast

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from kinetrace.core import limits
from kinetrace.media.color import ColorSpace
from kinetrace.media.decode.container import DecodedFrame
from kinetrace.media.frame import Frame

_PLANAR_YUV = re.compile(r"yuv[ja]?4\d\dp(\d+le)?")
_FULL_RANGE = 2
_BT709, _UNSPECIFIED, _BT601 = 1, 2, 6  # matrices, in ITU-T H.273
_SWSCALE_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)
_PLAYBACK_MATRIX = {matrix: matrix for matrix in (1, 4, 5, 6, 7, 8, 9)} | {10: 9}  # BT.2020's two are nearly alike
_BLACK_YUV = (16, 128, 128)
_MIN_FILL_WITHOUT_BARS = 0.99  # sides are rounded, as in 854 x 480 and 1920 x 1088
_MIN_HD_SIDE_PX = 1280
_color_space = functools.cache(ColorSpace)


class _Letterbox(NamedTuple):
    """`share` is (2,), of the upright width and height that a picture fills. The others are as in a `Frame`."""

    fill: np.ndarray
    to_stored: np.ndarray
    letterboxed: bool


class FrameConverter:
    """How a stream is shown: its display matrix and size, read from its first picture.

    A later picture of another shape is shown whole in the middle of that size, between black bars.
    """

    def __init__(self, first: DecodedFrame, source: object) -> None:
        turn = np.eye(2)
        if (side_data := first.frame.side_data.get("DISPLAYMATRIX")) is not None:
            # FFmpeg's matrix takes a stored row vector (x, y) to the display; phones only turn and mirror.
            matrix = np.frombuffer(cast(bytes, side_data), np.int32).reshape(3, 3)[:2, :2].astype(float)
            turn = np.sign(matrix) * (np.abs(matrix) == np.abs(matrix).max(axis=1, keepdims=True))
            if not np.array_equal(turn @ turn.T, np.eye(2)):
                turn = np.eye(2)
        self._display_matrix, self._source = turn, source
        width, height = self._display_size(first).tolist()
        self.size = (max(1, round(width)), max(1, round(height)))
        limits.require_image_size(self.size, source)
        self._high_definition = max(self.size) >= _MIN_HD_SIDE_PX
        self._letterboxes = {_frame_shape(first): self._make_letterbox(np.ones(2))}

    def to_frame(self, picture: DecodedFrame, index: int, time: float) -> Frame:
        decoded, placement = picture.frame, self._letterbox_for(picture)
        name = decoded.format.name
        color = None
        if _PLANAR_YUV.fullmatch(name):
            bits = decoded.format.components[0].bits
            planes = [_plane_to_array(plane, np.uint8 if bits == 8 else np.uint16) for plane in decoded.planes[:3]]
            full_range = decoded.color_range == _FULL_RANGE or name.startswith("yuvj")
            color = _color_space(decoded.colorspace, decoded.color_trc, full_range, bits, self._high_definition)
        else:
            planes = [_with_scalable_matrix(decoded).to_ndarray(format="rgb24")]
        if decoded.interlaced_frame:  # the other field is another moment, and would comb moving limbs
            planes = [plane[::2] for plane in planes]
        return Frame(index, time, self.size, tuple(planes), placement.to_stored, color, placement.letterboxed)

    def to_encoder_frame(
        self, picture: DecodedFrame, size: tuple[int, int], converter: VideoReformatter
    ) -> av.VideoFrame:
        """Upright, limited-range yuv420p of an even size. It keeps its colour tags, so a player tone-maps HDR."""
        decoded, sideways = picture.frame, not self._display_matrix[0, 0]
        # Each bar is of an even width, as colour has half the resolution.
        bars = np.minimum(np.rint((1 - self._letterbox_for(picture).fill) * size / 4), np.subtract(size, 2) // 4) * 2
        width, height = (size - 2 * bars).astype(int).tolist()[:: -1 if sideways else 1]
        rgb = decoded.format.is_rgb or decoded.format.has_palette
        # A player guesses an untagged matrix from the size, which changes here.
        guess = _BT709 if rgb or self._high_definition else _BT601
        matrix = guess if rgb else _PLAYBACK_MATRIX.get(decoded.colorspace, guess)
        small = decoded
        if (decoded.format.name, decoded.width, decoded.height) != ("yuv420p", width, height) or (
            decoded.color_range == _FULL_RANGE
        ):
            small = converter.reformat(
                _with_scalable_matrix(decoded),
                width,
                height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709 if rgb else None,
                interpolation="AREA",
                src_color_range=decoded.color_range,
                dst_color_range=ColorRange.MPEG,
            )
        if bars.any() or not np.array_equal(self._display_matrix, np.eye(2)):
            across, down = self._display_matrix.sum(axis=1).astype(int).tolist()
            planes = [
                np.ascontiguousarray(_plane_to_array(plane, np.uint8)[::down, ::across]) for plane in small.planes
            ]
            planes = [cv2.transpose(plane) for plane in planes] if sideways else planes
            planes = list(map(_pad_with_bars, planes, (bars, bars / 2, bars / 2), _BLACK_YUV)) if bars.any() else planes
            upright = np.hstack([plane.ravel() for plane in planes])
            small = av.VideoFrame.from_ndarray(upright.reshape(-1, size[0]), "yuv420p")
        small.colorspace, small.color_primaries, small.color_trc = matrix, decoded.color_primaries, decoded.color_trc
        return small

    def _display_size(self, picture: DecodedFrame) -> np.ndarray:
        """(2,) its width and height, in square pixels."""
        width, height, pixel_aspect = _frame_shape(picture)
        limits.require_image_size((width, height), self._source)
        return np.abs(self._display_matrix).T @ [width * pixel_aspect, height]

    def _letterbox_for(self, picture: DecodedFrame) -> _Letterbox:
        if (shape := _frame_shape(picture)) not in self._letterboxes:
            scales = self._display_size(picture) / self.size
            share = scales / scales.max()
            self._letterboxes[shape] = self._make_letterbox(
                share if share.min() < _MIN_FILL_WITHOUT_BARS else np.ones(2)
            )
        return self._letterboxes[shape]

    def _make_letterbox(self, share: np.ndarray) -> _Letterbox:
        scaled = self._display_matrix / (share * self.size)
        to_stored = np.column_stack([scaled, 0.5 - self._display_matrix @ (0.5 / share)])  # middle to middle
        return _Letterbox(share, to_stored, bool(share.min() < 1))


def _frame_shape(picture: DecodedFrame) -> tuple[int, int, float]:
    return picture.frame.width, picture.frame.height, picture.pixel_aspect


def _with_scalable_matrix(decoded: av.VideoFrame) -> av.VideoFrame:
    """FFmpeg's scaler refuses a frame whose matrix it does not know, even where it would not use it."""
    if decoded.colorspace not in _SWSCALE_MATRICES:
        decoded.colorspace = _UNSPECIFIED
    return decoded


def _pad_with_bars(plane: np.ndarray, bars: np.ndarray, black: int) -> np.ndarray:
    left, top = bars.astype(int).tolist()
    return cv2.copyMakeBorder(plane, top, top, left, left, cv2.BORDER_CONSTANT, value=(black,))


def _plane_to_array(plane: VideoPlane, dtype: type) -> np.ndarray:
    rows: np.ndarray = np.frombuffer(memoryview(plane), dtype)
    rows = rows.reshape(plane.height, -1)[:, : plane.width]
    return rows[::-1] if plane.line_size < 0 else rows
