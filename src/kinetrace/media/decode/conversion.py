"""Converts PyAV's frames to upright `Frame` objects, without copying where the pixel format allows."""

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
from kinetrace.media.decode.interlacing import is_combed
from kinetrace.media.frame import NO_REORIENTATION, Frame, Reorientation

_PLANAR_YUV = re.compile(r"yuv[ja]?4\d\dp(\d+le)?")
_FULL_RANGE = 2
_BT709, _UNSPECIFIED, _BT601 = 1, 2, 6  # colour matrices, as ITU-T H.273 code points
_SWSCALE_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)
# BT.2020's two variants are nearly the same.
_PLAYBACK_MATRIX = {matrix: matrix for matrix in (1, 4, 5, 6, 7, 8, 9)} | {10: 9}
_BLACK_YUV = (16, 128, 128)
_MIN_FILL_WITHOUT_BARS = 0.99  # allows for rounded sizes, such as 854 x 480 and 1920 x 1088
_MIN_HD_SIDE_PX = 1280
_color_space = functools.cache(ColorSpace)


class _Letterbox(NamedTuple):
    """`fill` is the (2,) fraction of the output's width and height that a frame covers. See `Frame` for the rest."""

    fill: np.ndarray
    to_stored: np.ndarray
    letterboxed: bool


class FrameConverter:
    """Applies a stream's display matrix and display size, which are read from its first frame.

    A later frame with a different aspect ratio is letterboxed to that size.

    Attributes:
        tag_mirrors: whether the display matrix is a reflection.
    """

    def __init__(self, first: DecodedFrame, source: object, reorientation: Reorientation = NO_REORIENTATION) -> None:
        orientation = np.eye(2)
        if (side_data := first.frame.side_data.get("DISPLAYMATRIX")) is not None:
            # FFmpeg's matrix maps a stored row vector (x, y) to the display. Phones only use right angles and
            # mirroring.
            matrix = np.frombuffer(cast(bytes, side_data), np.int32).reshape(3, 3)[:2, :2].astype(float)
            orientation = np.sign(matrix) * (np.abs(matrix) == np.abs(matrix).max(axis=1, keepdims=True))
            if not np.array_equal(orientation @ orientation.T, np.eye(2)):
                orientation = np.eye(2)
        self.tag_mirrors = bool(np.linalg.det(orientation) < 0)
        self._display_matrix, self._source = orientation @ reorientation.matrix, source
        width, height = self._display_size(first).tolist()
        self.size = (max(1, round(width)), max(1, round(height)))
        limits.require_image_size(self.size, source)
        self._high_definition = max(self.size) >= _MIN_HD_SIDE_PX
        self._letterboxes = {_frame_shape(first): self._make_letterbox(np.ones(2))}

    def to_frame(self, decoded: DecodedFrame, index: int, time: float) -> Frame:
        av_frame, letterbox = decoded.frame, self._letterbox_for(decoded)
        name = av_frame.format.name
        color = None
        if _PLANAR_YUV.fullmatch(name):
            bits = av_frame.format.components[0].bits
            planes = [_plane_to_array(plane, np.uint8 if bits == 8 else np.uint16) for plane in av_frame.planes[:3]]
            full_range = av_frame.color_range == _FULL_RANGE or name.startswith("yuvj")
            color = _color_space(av_frame.colorspace, av_frame.color_trc, full_range, bits, self._high_definition)
        else:
            planes = [_with_scalable_matrix(av_frame).to_ndarray(format="rgb24")]
        if av_frame.interlaced_frame or (is_combed(planes[0], color.bits) if color else is_combed(planes[0][..., 1])):
            planes = [plane[::2] for plane in planes]  # the other field is from a different moment
        return Frame(index, time, self.size, tuple(planes), letterbox.to_stored, color, letterbox.letterboxed)

    def to_encoder_frame(
        self, decoded: DecodedFrame, size: tuple[int, int], reformatter: VideoReformatter
    ) -> av.VideoFrame:
        """Returns an upright, limited-range yuv420p frame of this even size.

        It keeps its colour tags, so that a player tone-maps HDR.
        """
        av_frame, transposed = decoded.frame, not self._display_matrix[0, 0]
        # Each bar has an even width, because chroma is subsampled by two.
        bars = np.minimum(np.rint((1 - self._letterbox_for(decoded).fill) * size / 4), np.subtract(size, 2) // 4) * 2
        width, height = (size - 2 * bars).astype(int).tolist()[:: -1 if transposed else 1]
        is_rgb = av_frame.format.is_rgb or av_frame.format.has_palette
        # A player guesses an untagged colour matrix from the frame size, which changes here.
        guess = _BT709 if is_rgb or self._high_definition else _BT601
        matrix = guess if is_rgb else _PLAYBACK_MATRIX.get(av_frame.colorspace, guess)
        resized = av_frame
        if (av_frame.format.name, av_frame.width, av_frame.height) != ("yuv420p", width, height) or (
            av_frame.color_range == _FULL_RANGE
        ):
            resized = reformatter.reformat(
                _with_scalable_matrix(av_frame),
                width,
                height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709 if is_rgb else None,
                interpolation="AREA",
                src_color_range=av_frame.color_range,
                dst_color_range=ColorRange.MPEG,
            )
        if bars.any() or not np.array_equal(self._display_matrix, np.eye(2)):
            x_step, y_step = self._display_matrix.sum(axis=1).astype(int).tolist()
            planes = [
                np.ascontiguousarray(_plane_to_array(plane, np.uint8)[::y_step, ::x_step]) for plane in resized.planes
            ]
            planes = [cv2.transpose(plane) for plane in planes] if transposed else planes
            planes = list(map(_pad_with_bars, planes, (bars, bars / 2, bars / 2), _BLACK_YUV)) if bars.any() else planes
            upright = np.hstack([plane.ravel() for plane in planes])
            resized = av.VideoFrame.from_ndarray(upright.reshape(-1, size[0]), "yuv420p")
        resized.colorspace = matrix
        resized.color_primaries = av_frame.color_primaries
        resized.color_trc = av_frame.color_trc
        return resized

    def to_rgb(
        self,
        decoded: DecodedFrame,
        frame: Frame,
        size: tuple[int, int],
        reformatters: tuple[VideoReformatter, VideoReformatter],
    ) -> np.ndarray:
        """Returns `frame.rgb(size)`. FFmpeg's scaler is quicker, but it neither tone-maps nor deinterlaces."""
        color, deinterlaced = frame.color, len(frame.planes[0]) != decoded.frame.height
        if color is None or color.is_hdr or color.matrix not in (_BT709, _UNSPECIFIED, 5, _BT601) or deinterlaced:
            return frame.rgb(size)
        upright = self.to_encoder_frame(decoded, size, reformatters[0])
        matrix = Colorspace.ITU709 if upright.colorspace == _BT709 else Colorspace.ITU601
        rgb = reformatters[1].reformat(upright, format="rgb24", src_colorspace=matrix, src_color_range=ColorRange.MPEG)
        return np.ascontiguousarray(rgb.to_ndarray())

    def _display_size(self, decoded: DecodedFrame) -> np.ndarray:
        """Returns the frame's (2,) upright width and height, in square pixels."""
        width, height, pixel_aspect = _frame_shape(decoded)
        limits.require_image_size((width, height), self._source)
        return np.abs(self._display_matrix).T @ [width * pixel_aspect, height]

    def _letterbox_for(self, decoded: DecodedFrame) -> _Letterbox:
        if (shape := _frame_shape(decoded)) not in self._letterboxes:
            scales = self._display_size(decoded) / self.size
            fill = scales / scales.max()
            self._letterboxes[shape] = self._make_letterbox(fill if fill.min() < _MIN_FILL_WITHOUT_BARS else np.ones(2))
        return self._letterboxes[shape]

    def _make_letterbox(self, fill: np.ndarray) -> _Letterbox:
        scaled = self._display_matrix / (fill * self.size)
        to_stored = np.column_stack([scaled, 0.5 - self._display_matrix @ (0.5 / fill)])  # aligns the centres
        return _Letterbox(fill, to_stored, bool(fill.min() < 1))


def _frame_shape(decoded: DecodedFrame) -> tuple[int, int, float]:
    return decoded.frame.width, decoded.frame.height, decoded.pixel_aspect


def _with_scalable_matrix(av_frame: av.VideoFrame) -> av.VideoFrame:
    """Clears a colour matrix tag that FFmpeg's scaler does not know, which it refuses even if it needs no matrix."""
    if av_frame.colorspace not in _SWSCALE_MATRICES:
        av_frame.colorspace = _UNSPECIFIED
    return av_frame


def _pad_with_bars(plane: np.ndarray, bars: np.ndarray, black: int) -> np.ndarray:
    left, top = bars.astype(int).tolist()
    return cv2.copyMakeBorder(plane, top, top, left, left, cv2.BORDER_CONSTANT, value=(black,))


def _plane_to_array(plane: VideoPlane, dtype: type) -> np.ndarray:
    rows: np.ndarray = np.frombuffer(memoryview(plane), dtype)
    rows = rows.reshape(plane.height, -1)[:, : plane.width]
    return rows[::-1] if plane.line_size < 0 else rows
