"""The videos that are written beside a page. tests/browser plays them."""

import subprocess
import sys

import av
import numpy as np
import pytest
from support.media.disc_video import add_audio_track, disc_capture, disc_frames
from support.media.videos import write_video
from support.page_data import make_score

import kinetrace
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.batch.discovery import find_inputs
from kinetrace.core.options import no_progress
from kinetrace.formats.capture import capture_npz
from kinetrace.media.encode import browser
from kinetrace.media.source import open_source
from kinetrace.report import capture_page, score_page


def packets_of(path):
    with av.open(path) as file:
        return [bytes(packet) for packet in file.demux(video=0) if packet.size]


def text_of(path):
    """The page's markup, without its styles, data and script."""
    return path.read_text(encoding="utf-8").split("<body>")[1].split("<script")[0]


TIMES = np.arange(120) / 30


def test_a_browser_compatible_video_is_copied_from_the_preceding_keyframe(tmp_path):
    source = add_audio_track(
        write_video(tmp_path / "silent.mp4", disc_frames(), metadata={"title": "home"}), tmp_path / "a.mkv"
    )
    disc_capture(source, start=0.9, end=1.2).export(tmp_path, "report")
    copied, whole = packets_of(tmp_path / "report-view1.mp4"), packets_of(source)
    first = whole.index(copied[0])
    assert 15 < first <= 27 and len(copied) < 24 and copied == whole[first : first + len(copied)]
    with av.open(tmp_path / "report-view1.mp4") as file:
        assert file.format.name.startswith("mov") and file.streams.audio and file.duration < av.time_base


@pytest.mark.parametrize(
    "encoding",
    [{"codec": "libx265"}, {"pix_fmt": "yuv420p10le"}, {"pix_fmt": "yuv444p"}, {"codec": "png", "pix_fmt": "rgb24"}],
)
def test_other_video_is_reencoded_smaller_with_the_same_colours(tmp_path, encoding):
    images = [image.repeat(4, axis=0).repeat(4, axis=1) for image in disc_frames(3)]
    source = write_video(tmp_path / "a.mov", images, **encoding)
    disc_capture(source).export(tmp_path, "report")
    with av.open(tmp_path / "report-view1.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width) == ("h264", "yuv420p", 960)
    before, after = (next(open_source(p).frames()) for p in (source, tmp_path / "report-view1.mp4"))
    assert np.abs(before.rgb((40, 24)).astype(int) - after.rgb((40, 24))).mean() < 2


def test_a_truncated_video_keeps_the_frames_that_were_captured(tmp_path):
    source = write_video(tmp_path / "a.mp4", disc_frames(), container={"movflags": "faststart"})
    source.write_bytes(source.read_bytes()[:-3000])
    capture = disc_capture(source)
    assert capture_page.write(capture, tmp_path, no_progress) == []
    assert len(packets_of(tmp_path / "report-view1.mp4")) == len(capture.views[0].frames) < 48


@pytest.mark.parametrize(("content", "cause"), [(None, "has moved"), (b"", "has changed"), (b"other", "has changed")])
def test_the_page_is_written_without_its_source_and_says_why(command, tmp_path, content, cause):
    source = write_video(tmp_path / "a.mp4", disc_frames(3))
    disc_capture(source).export(tmp_path / "out", [])
    source.unlink() if content is None else source.write_bytes(content)
    done = command("export", tmp_path / "out", "--to", "report")
    assert done.returncode == 0 and cause in done.stdout and cause in text_of(tmp_path / "out" / "report.html")
    assert str(tmp_path) not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_page_videos_never_replace_a_source_or_become_batch_inputs_and_are_archived_with_their_capture(tmp_path):
    source = write_video(tmp_path / "report-view1.mp4", disc_frames(3))
    content, capture = source.read_bytes(), disc_capture(source)
    assert tmp_path / "report-view1-copy.mp4" in capture.export(tmp_path, "report") and source.read_bytes() == content

    clip = source.rename(tmp_path / "clip.mp4")
    capture = disc_capture(clip)
    performer = Performer("clip", capture.people[0], capture)
    score_page.write(make_score(TIMES[:3], TIMES[:3]), performer, performer, tmp_path, no_progress)
    assert (tmp_path / "score-reference.mp4").exists()
    assert [job.source for job in find_inputs([tmp_path], tmp_path / "out")] == [clip]

    disc_capture(clip, start=0.03).export(tmp_path, "csv")
    assert {"report.html", "report-view1-copy.mp4"} <= {path.name for path in (tmp_path / "earlier-1").iterdir()}


def test_the_pages_import_no_video_library_until_there_is_video():
    code = (
        "import sys, kinetrace.report.score_page, kinetrace.report.capture_page; print({'av', 'cv2'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4")])
def test_a_new_report_uses_the_earlier_reports_video_when_the_source_has_gone(tmp_path, name, codec):
    source = write_video(tmp_path / name, disc_frames(), codec=codec)
    _, video, _ = disc_capture(source, start=0.9, end=1.2).export(tmp_path / "out", "report")
    other = disc_capture(source, start=0.6, end=0.9)
    source.unlink()
    for folder in ("out", "sent"):
        *_, notes = kinetrace.export(tmp_path / "out", "report", tmp_path / folder)
        assert not notes and (tmp_path / folder / video.name).read_bytes() == video.read_bytes()
        assert video.name in (tmp_path / folder / "report.html").read_text(encoding="utf-8")
    capture_npz.write(other, tmp_path / "out" / "other.npz")
    assert "has moved" in kinetrace.export(tmp_path / "out" / "other.npz", "report", tmp_path / "other")[2][0]


@pytest.mark.parametrize(("folder", "url"), [("ann/out", "../a%20b.mp4"), ("usb", "report-view1.mp4")])
def test_a_very_large_video_is_linked_only_if_the_link_keeps_its_path_private(tmp_path, monkeypatch, folder, url):
    (home := tmp_path / "ann").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr(browser, "MAX_COPY_BYTES", 0)
    disc_capture(write_video(home / "a b.mp4", disc_frames(3))).export(tmp_path / folder, "report")
    page = (tmp_path / folder / "report.html").read_text(encoding="utf-8")
    assert f'"{url}"' in page and "ann/" not in page
