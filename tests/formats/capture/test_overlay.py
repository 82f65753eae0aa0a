"""The overlay video."""

import shutil
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from support.media.videos import numbered, write_video

import kinetrace
from kinetrace import InputError
from kinetrace.core.skeleton import BLAZEPOSE


def test_the_overlay_is_plain_h264_with_the_skeleton_on_the_person(tmp_path, walking_clip, walking):
    capture = kinetrace.capture(walking_clip, start=0.5)
    capture.export(tmp_path / "a %d [é]", ["overlay"])
    path = shutil.copy(tmp_path / "a %d [é]" / "overlay.mp4", tmp_path)
    with av.open(path) as file:
        assert (file.streams.video[0].codec.name, file.streams.video[0].pix_fmt) == ("h264", "yuv420p")
    content = (tmp_path / "overlay.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    player = cv2.VideoCapture(path)
    assert (player.get(cv2.CAP_PROP_FRAME_COUNT), player.get(cv2.CAP_PROP_FPS)) == (15, pytest.approx(30))
    image = player.read()[1][..., ::-1].astype(int)
    x, y = capture.people[0].keypoints.points[0, BLAZEPOSE.indices(("left_hip", "left_knee"))].mean(axis=0).astype(int)
    assert np.abs(image[y, x] - (230, 159, 0)).max() < 50
    assert np.median(np.abs(image - walking[15])) < 6


def test_the_overlay_accepts_odd_sizes_and_keeps_slow_motion_slow(tmp_path):
    source = write_video(tmp_path / "a.mkv", numbered(30, (65, 49)), codec="ffv1", pix_fmt="yuv444p")
    kinetrace.capture(source, fps=240).export(tmp_path, "overlay")
    with av.open(tmp_path / "overlay.mp4") as file:
        np.testing.assert_allclose([frame.time for frame in file.decode()], np.arange(30) / 30, atol=1e-3)


def test_the_overlay_says_when_its_source_has_moved_or_changed_and_never_overwrites_it(tmp_path):
    source = write_video(tmp_path / "overlay.mp4", numbered(3))
    capture = kinetrace.capture(source)
    with pytest.raises(InputError, match="overwrite its own source"):
        capture.export(tmp_path, "overlay")
    with pytest.raises(InputError, match="has moved"):
        replace(capture, views=(replace(capture.views[0], source=str(tmp_path / "b.mp4")),)).export(tmp_path, "overlay")
    write_video(source, numbered(4))
    with pytest.raises(InputError, match="has changed"):
        capture.export(tmp_path / "out", "overlay")
