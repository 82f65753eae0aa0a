"""Access to earlier frames."""

from support.media.videos import number_of, numbered, write_video

from kinetrace.media import chunks
from kinetrace.media.source import open_source


def test_frame_history_decodes_frames_again_after_they_leave_its_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_HISTORY_CACHE_BYTES", 30_000)
    monkeypatch.setattr(chunks, "_HISTORY_REREAD_BYTES", 40_000)
    source = open_source(write_video(tmp_path / "a.mp4", numbered(50)), start=0.1)
    history = chunks.FrameHistory(source)
    for frame in source.frames():
        history.add(frame)
    assert [number_of(frame) for frame in history.before(47)] == list(range(46, 2, -1))


def test_an_extended_history_decodes_nothing_again(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_HISTORY_CACHE_BYTES", 40_000)
    source = open_source(write_video(tmp_path / "a.mp4", numbered(50)))
    history = chunks.FrameHistory(source)
    for frame in source.frames():
        history.add(frame, extended=True)
    monkeypatch.setattr(source, "read_range", None)
    assert [number_of(frame) for frame in history.before(47)] == list(range(46, -1, -1))
