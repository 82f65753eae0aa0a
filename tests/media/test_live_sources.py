"""Live sources, and the feed that drops late frames."""

import threading
import time

import cv2
import numpy as np
import pytest

from benchmarks.support.app_client import wait_until
from kinetrace.media.frame import Frame
from kinetrace.media.live import sources
from kinetrace.media.live.feed import FrameFeed, ReceivedFrame


def test_late_frames_are_dropped_and_never_queued():
    next_frame = threading.Semaphore(0)

    def arrivals():
        for index in range(9):
            yield ReceivedFrame(Frame.from_rgb(np.zeros((2, 2, 3), np.uint8), index, index / 10), 0.0)
            next_frame.acquire()

    feed, received = FrameFeed(arrivals()), []
    for arrival in feed:
        received.append(arrival.frame.index)
        next_frame.release(4)  # four more frames arrive while this one is processed
        wait_until(lambda: len(feed.times) == min(received[-1] + 5, 9))
    assert received == [0, 4, 8] and list(feed.times) == [index / 10 for index in range(9)]


def test_a_video_is_replayed_no_faster_than_its_frame_rate(walking_clip):
    frames = sources.replay_video(sources.Video(walking_clip, end=0.3))
    _, second, *rest = [(arrival.received_at, time.perf_counter()) for arrival in frames]
    np.testing.assert_allclose([due - second[0] for due, _ in rest], np.arange(1, 8) / 30, atol=1e-6)
    assert all(given >= due - 0.02 for due, given in rest)


@pytest.mark.parametrize(
    ("url", "redacted"),
    [
        ("rtsp://me:pw@cam.invalid:554/h264?token=pw", "rtsp://cam.invalid:554"),
        ("rtsp://me:p@w@cam.invalid", "rtsp://cam.invalid"),
        ("rtsp://me:p/w@cam.invalid/a", "rtsp://..."),
        ("rtmp://cam.invalid/live/key", "rtmp://cam.invalid"),
        ("srt://cam.invalid:9000?passphrase=p@w", "srt://..."),
    ],
)
def test_only_the_host_of_a_url_is_shown(url, redacted):
    assert sources.redact_url(url) == redacted


@pytest.mark.parametrize("backend", ["V4L2", "DirectShow"])
def test_a_camera_ends_up_in_720p_motion_jpeg_on_either_backend(monkeypatch, backend):
    """V4L2 refuses a size that the current format lacks. DirectShow resets the format with the size or the rate."""
    state = {}

    class Camera:
        isOpened = grab = release = lambda _: True

        def set(self, key, value):
            if backend == "DirectShow":
                state.pop(cv2.CAP_PROP_FOURCC, None)
            if backend == "DirectShow" or key == cv2.CAP_PROP_FOURCC or cv2.CAP_PROP_FOURCC in state:
                state[key] = value

        def retrieve(self):
            return True, np.zeros((2, 2, 3), np.uint8)

    monkeypatch.setattr(cv2, "VideoCapture", lambda number: Camera())
    next(sources.read_camera(0))
    keys = cv2.CAP_PROP_FOURCC, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS
    assert [state.get(key) for key in keys] == [cv2.VideoWriter.fourcc(*"MJPG"), 720, 30]
