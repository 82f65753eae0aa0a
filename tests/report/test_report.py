"""The pages' files and text. tests/browser opens them."""

import os
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from support.bodies import random_capture
from support.disc_video import add_audio_track, disc_capture, disc_frames
from support.movements import fall_motion, jump_motion, standing_positions, unfitted_motion
from support.page_data import HOSTILE_NAMES, capture_from_motions, make_score
from support.videos import write_video

import kinetrace
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.batch.discovery import find_inputs
from kinetrace.core.options import no_progress
from kinetrace.media.source import open_source
from kinetrace.report import capture_page, score_page
from kinetrace.report.page_data import pack_array

TIMES = np.arange(120) / 30


def text_of(path):
    """The page, less its style, data and script."""
    return path.read_text(encoding="utf-8").split("<body>")[1].split("<script")[0]


def packets_of(path):
    with av.open(path) as file:
        return [bytes(packet) for packet in file.demux(video=0) if packet.size]


def test_video_that_browsers_play_is_copied_from_its_last_key_frame(tmp_path):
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
    "writing",
    [{"codec": "libx265"}, {"pix_fmt": "yuv420p10le"}, {"pix_fmt": "yuv444p"}, {"codec": "png", "pix_fmt": "rgb24"}],
)
def test_other_video_is_encoded_small_in_its_own_colours(tmp_path, writing):
    pictures = [picture.repeat(4, axis=0).repeat(4, axis=1) for picture in disc_frames(3)]
    source = write_video(tmp_path / "a.mov", pictures, **writing)
    disc_capture(source).export(tmp_path, "report")
    with av.open(tmp_path / "report-view1.mp4") as file:
        coding = file.streams.video[0].codec_context
        assert (coding.name, coding.pix_fmt, coding.width) == ("h264", "yuv420p", 960)
    before, after = (next(open_source(p).frames()) for p in (source, tmp_path / "report-view1.mp4"))
    assert np.abs(before.rgb((40, 24)).astype(int) - after.rgb((40, 24))).mean() < 2


def test_a_video_that_breaks_off_keeps_the_frames_that_were_captured(tmp_path):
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


def test_our_videos_replace_no_source_enter_no_batch_and_do_not_outlive_their_capture(tmp_path):
    source = write_video(tmp_path / "report-view1.mp4", disc_frames(3))
    content, capture = source.read_bytes(), disc_capture(source)
    assert tmp_path / "report-view1-copy.mp4" in capture.export(tmp_path, "report") and source.read_bytes() == content

    clip = source.rename(tmp_path / "clip.mp4")
    capture = disc_capture(clip)
    performer = Performer("clip", capture.people[0], capture)
    score_page.write(make_score(TIMES[:3], TIMES[:3]), performer, performer, tmp_path, no_progress)
    assert (tmp_path / "score-reference.mp4").exists()
    assert [job.source for job in find_inputs([tmp_path], tmp_path / "out")] == [clip]

    capture.export(tmp_path, "csv")
    assert {"report.html", "report-view1-copy.mp4"} <= {path.name for path in (tmp_path / "earlier-1").iterdir()}


def test_measures_appear_only_where_the_movement_is(tmp_path):
    motions = {
        "Jumps": jump_motion(TIMES, 0.4)[0],
        "1 fall": fall_motion(TIMES, 1.0),
        None: unfitted_motion(standing_positions(TIMES), TIMES),
    }
    for wanted, motion in motions.items():
        capture_from_motions(motion).export(tmp_path, "report")
        text = text_of(tmp_path / "report.html")
        found = [name for name in ("Jumps", "1 fall", "Gait", "Repetitions") if f"<h2>{name}" in text]
        assert found == ([wanted] if wanted else [])


@pytest.mark.parametrize("seed", range(3))
def test_gaps_and_missing_values_leave_no_nan_in_the_text(tmp_path, seed):
    capture_page.write(random_capture(seed, views=2), tmp_path, no_progress)
    text = text_of(tmp_path / "report.html")
    assert "nan" not in text.lower() and "None" not in text and "A note." in text and "1 repair" in text


def test_names_are_escaped_even_if_they_are_not_unicode(tmp_path):
    for name in (*HOSTILE_NAMES, os.fsdecode(b"\xff.bvh")):
        capture_page.write(capture_from_motions(fall_motion(TIMES[:3], 1.0), name=name), tmp_path, no_progress)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert page.count("<script") == 2 and "<img" not in page and "default-src 'none'" in page


def test_a_score_says_when_the_two_do_not_match_and_needs_no_reference(tmp_path):
    performer = Performer("pupil", capture_from_motions(fall_motion(TIMES, 1.0)).people[0])
    score_page.write(replace(make_score(TIMES, TIMES), matches=False), performer, performer, tmp_path, no_progress)
    assert "do not match" in text_of(tmp_path / "score.html") and "Timing" in text_of(tmp_path / "score.html")
    score_page.write(make_score(TIMES, None), performer, None, tmp_path, no_progress)
    text = text_of(tmp_path / "score.html")
    assert "target angles" in text and "Timing" not in text and "do not match" not in text


def test_smooth_movement_packs_to_about_a_byte_a_value():
    values = np.sin(np.outer(np.arange(9000) / 30, np.linspace(1, 3, 69)))
    assert len(pack_array(values, 0.001)["packed"]) < 1.5 * values.size


def test_the_pages_load_no_video_library_until_there_is_video():
    code = (
        "import sys, kinetrace.report.score_page, kinetrace.report.capture_page; print({'av', 'cv2'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_every_file_of_the_pages_is_package_data():
    package = Path(kinetrace.__file__).parent
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    patterns = settings["tool"]["setuptools"]["package-data"]["kinetrace"]
    needed = {path for path in (package / "report").rglob("*.*") if path.suffix not in (".py", ".pyc")}
    assert needed and needed <= {path for pattern in patterns for path in package.glob(pattern)}
