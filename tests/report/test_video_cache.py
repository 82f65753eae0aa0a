"""Transcoding a page's video from the frames that are decoded for tracking."""

import itertools

import numpy as np
import pytest
from support.media.disc_video import add_audio_track, disc_capture, disc_frames
from support.media.videos import write_video

import kinetrace
from kinetrace.core.options import no_progress
from kinetrace.media.encode import browser
from kinetrace.media.source import open_source
from kinetrace.report import video_cache


@pytest.fixture(scope="module")
def hevc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hevc")
    return add_audio_track(write_video(folder / "silent.mp4", disc_frames(24), codec="libx265"), folder / "a.mov")


def forbid_transcoding(monkeypatch):
    monkeypatch.setattr(video_cache, "make_browser_video", lambda *_: pytest.fail("it was decoded again"))


@pytest.mark.parametrize("trim", [{}, {"start": 0.2, "end": 0.6}])
def test_the_video_equals_one_that_is_made_afterwards_whatever_is_read_twice(tmp_path, hevc, monkeypatch, trim):
    source, (view,) = open_source(hevc, **trim), disc_capture(hevc, **trim).views
    expected = video_cache.cached_browser_video(source, view, tmp_path / "afterwards", no_progress, None)
    with video_cache.cache_while_reading(source, tmp_path / "cache"):
        list(itertools.islice(source.between(source.start, source.end).frames(), 3))
        list(source.frames())
        list(source.frames())
    forbid_transcoding(monkeypatch)
    video = video_cache.cached_browser_video(source, view, tmp_path / "alongside", no_progress, tmp_path / "cache")
    assert video.has_audio and expected.has_audio
    for name in ("times", "media_times", "keyframe_offsets"):
        np.testing.assert_array_equal(getattr(video, name), getattr(expected, name))
    images = [[f.rgb() for f in open_source(tmp_path / v.url).frames()] for v in (video, expected)]
    np.testing.assert_array_equal(*images)


@pytest.mark.parametrize("count", [0, 5])
def test_nothing_is_cached_unless_every_frame_is_read(tmp_path, hevc, count):
    with video_cache.cache_while_reading(source := open_source(hevc), tmp_path):
        list(itertools.islice(source.frames(), count))
    assert not list(tmp_path.iterdir())


def test_a_failure_to_write_does_not_stop_the_reading(tmp_path, hevc, monkeypatch):
    def fill_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(browser, "_transcode", fill_disk)
    with video_cache.cache_while_reading(source := open_source(hevc), tmp_path):
        assert len(list(source.frames())) == 24
    assert not list(tmp_path.iterdir())


def test_a_run_decodes_hevc_once_for_its_keypoints_and_its_page(tmp_path, walking, monkeypatch):
    clip = write_video(tmp_path / "a.mov", walking[:8], codec="libx265")
    forbid_transcoding(monkeypatch)
    kinetrace.run(clip, tmp_path / "out", export="report")
    assert len(list(open_source(tmp_path / "out" / "report-view1.mp4").frames())) == 8
    assert not (tmp_path / "out" / ".parts").exists()
