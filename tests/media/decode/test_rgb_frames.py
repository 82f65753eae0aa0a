"""Whole frames as RGB through FFmpeg's scaler, against our own conversion."""

import cv2
import numpy as np
import pytest
from support.media.videos import tag_display_matrix, write_video

from kinetrace.media.decode.video import Video

IMAGE = cv2.resize(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8), (200, 120))


@pytest.mark.parametrize("size", [(120, 200), (60, 100)])
@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"colorspace": 1},
        {"pix_fmt": "yuvj420p"},
        {"pix_fmt": "yuv422p10le"},
        {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_trc": 18},
    ],
)
def test_they_are_upright_and_have_the_colours_and_times_of_the_frames(tmp_path, encoding, size):
    path = tag_display_matrix(write_video(tmp_path / "a.mp4", [IMAGE] * 4, **encoding), 0, 1, -1, 0)
    video = Video(path, fps=60, start=0.05)
    for frame, converted in zip(video.frames(), video.rgb_frames(size), strict=True):
        assert (converted.index, converted.time) == (frame.index, frame.time)
        assert np.abs(converted.planes[0].astype(int) - frame.rgb(size)).mean() < 3


@pytest.mark.parametrize("start", [0, 0.1])
def test_the_first_frame_is_the_first_that_is_read(tmp_path, start):
    video = Video(write_video(tmp_path / "a.mp4", [IMAGE // n for n in range(1, 7)]), start=start)
    np.testing.assert_array_equal(video.first_frame().rgb(), next(video.frames()).rgb())
