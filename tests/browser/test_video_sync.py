"""The keypoints are drawn on the right video frame, and a score's two videos stay synchronised."""

import shutil

import av
import numpy as np
import pytest
from page_pixels import current_row, disc_and_dot, number_shown, pixels, seek_to_row, video_area, wait_for_frame
from PIL import Image
from support.media.disc_video import add_audio_track, disc_capture, disc_frames
from support.media.videos import tag_display_matrix, write_video
from support.page_data import make_score

import kinetrace
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.core.options import no_progress
from kinetrace.media.encode import browser
from kinetrace.report import score_page

UNEVEN = np.cumsum(np.random.default_rng(0).choice([0.011, 0.033, 0.09], 48)) - 0.011
LATE = 7.3 + np.arange(48) / 25
OPEN_GROUPS = {"x264-params": "open-gop=1:keyint=10:bframes=3:b-adapt=0:scenecut=0"}
HEVC = {"codec": "libx265"}
# The file's name, how it is written, its display matrix, and the options of the run.
CLIPS = {
    "plain": ("a.mp4", {}, None, {}),
    "variable rate": ("a.mp4", {"times": UNEVEN}, None, {}),
    "variable rate in slow motion": ("a.mp4", {"times": UNEVEN}, None, {"fps": 240, "start": 0.7}),
    "first timestamp not 0": ("a.mp4", {"times": LATE}, None, {}),
    "start and end": ("a.mov", {}, None, {"start": 0.55, "end": 1.3}),
    "rotated": ("a.mp4", {}, (0, 1, -1, 0), {}),
    "non-square pixels": ("a.mp4", {"sample_aspect_ratio": 2}, None, {}),
    "transport stream": ("a.ts", {"times": LATE}, None, {"start": 0.6}),
    "Matroska": ("a.mkv", {"times": UNEVEN}, None, {}),
    "open groups of pictures": ("a.mp4", {"options": OPEN_GROUPS}, None, {"start": 0.5}),
    "VP8": ("a.webm", {"codec": "libvpx"}, None, {}),
    "VP9": ("a.webm", {"codec": "libvpx-vp9"}, None, {"start": 0.3}),
    "AVI": ("a.avi", {"codec": "mpeg4"}, None, {"start": 0.5}),
    "H.264 in AVI": ("a.avi", {}, None, {}),
    "4:4:4": ("a.mp4", {"pix_fmt": "yuv444p", "times": UNEVEN}, None, {"fps": 120}),
    "HEVC, 10 bits, rotated": ("a.mp4", HEVC | {"pix_fmt": "yuv420p10le"}, (0, -1, 1, 0), {}),
    "HEVC, mirrored, non-square pixels": ("a.mp4", HEVC | {"sample_aspect_ratio": 2}, (-1, 0, 0, 1), {}),
}


def assert_shows(page, capture, row):
    """Checks that the video, the keypoint and the plotted angle all belong to this row's frame."""
    view = capture.views[0]
    seek_to_row(page, row)
    wait_for_frame(page, view.frames[row])
    image = video_area(pixels(page.locator(".footage")))
    size = np.array(image.shape[1::-1])
    disc, dot = disc_and_dot(image)
    assert size[0] / size[1] == pytest.approx(view.camera.size[0] / view.camera.size[1], rel=0.02)
    assert np.abs(disc - capture.people[0].keypoints.points[row, 0] * size / view.camera.size).max() < 3
    assert np.abs(dot - disc).max() < 3
    if len(view.frames) > 1:
        assert page.locator(".values .left").first.inner_text() == f"L{view.frames[row]}°"


@pytest.mark.parametrize("case", CLIPS)
def test_the_overlay_matches_the_video_frame(open_file, tmp_path, case):
    name, encoding, matrix, options = CLIPS[case]
    source = write_video(tmp_path / name, disc_frames(), **encoding)
    capture = disc_capture(tag_display_matrix(source, *matrix) if matrix else source, **options)
    capture.export(tmp_path / "out", "report")
    source.unlink()
    page = open_file(shutil.move(tmp_path / "out", tmp_path / "sent #1? 50% 舞") / "report.html")
    for row in (0, len(capture.views[0].frames) - 1, 13, 14):
        assert_shows(page, capture, row)


def test_a_frame_that_the_browser_does_not_report_is_requested_again(open_file, tmp_path):
    capture = disc_capture(write_video(tmp_path / "a.mp4", disc_frames(24)))
    capture.export(tmp_path, "report")
    drop_callbacks = """{
        const request = HTMLVideoElement.prototype.requestVideoFrameCallback;
        window.toLose = 2;
        HTMLVideoElement.prototype.requestVideoFrameCallback = function again(callback) {
            const lost = (frame) => frame.mediaTime > 0.1 && window.toLose && window.toLose--;
            request.call(this, (now, frame) => (lost(frame) ? again.call(this, callback) : callback(now, frame)));
        };
    }"""
    page = open_file(tmp_path / "report.html", init_script=drop_callbacks)
    assert_shows(page, capture, 13)
    assert page.evaluate("window.toLose") == 0


def test_a_very_large_video_plays_from_its_original_location(open_file, tmp_path, monkeypatch):
    monkeypatch.setattr(browser, "MAX_COPY_BYTES", 0)
    capture = disc_capture(write_video(tmp_path / "50% #1? 舞.mp4", disc_frames(), times=UNEVEN - UNEVEN[0]), start=0.5)
    assert [path.name for path in capture.export(tmp_path / "out", "report")] == ["capture.npz", "report.html"]
    page = open_file(tmp_path / "out" / "report.html")
    for row in (0, 20, 21):
        assert_shows(page, capture, row)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4"), ("a.webm", "libvpx")])
def test_a_report_without_its_source_shows_the_right_frames_of_the_earlier_copy(open_file, tmp_path, name, codec):
    source = write_video(tmp_path / name, disc_frames(), codec=codec)
    capture = disc_capture(source, start=0.9, end=1.2)
    capture.export(tmp_path / "out", "report")
    source.unlink()
    kinetrace.export(tmp_path / "out", "report")
    page = open_file(tmp_path / "out" / "report.html")
    for row in (0, 8):
        assert_shows(page, capture, row)


def test_a_sequence_of_photos_plays_and_a_single_photo_has_no_timeline(open_file, tmp_path):
    (tmp_path / "in").mkdir()
    for number, image in enumerate(disc_frames(12)):
        Image.fromarray(image).save(tmp_path / "in" / f"{number}.png")
    sequence = disc_capture(tmp_path / "in", fps=10, start=0.2)
    sequence.export(tmp_path / "sequence", "report")
    page = open_file(tmp_path / "sequence" / "report.html")
    for row in (0, 9, 4):
        assert_shows(page, sequence, row)
    disc_capture(tmp_path / "in" / "5.png").export(tmp_path / "photo", "report")
    page = open_file(tmp_path / "photo" / "report.html")
    wait_for_frame(page, 0)
    rgb = pixels(page.locator(".footage"))
    assert number_shown(rgb) == 5 and np.abs(np.subtract(*disc_and_dot(video_area(rgb)))).max() < 3
    assert page.locator(".timeline").count() == 0 and page.get_by_text("Joint angles").is_visible()


def test_the_overlay_stays_on_its_frame_while_playing_with_sound(open_file, tmp_path):
    silent = write_video(tmp_path / "silent.mp4", disc_frames(300))
    disc_capture(add_audio_track(silent, tmp_path / "a.mp4"), start=1.1).export(tmp_path, "report")
    with av.open(tmp_path / "report-view1.mp4") as copy:
        assert copy.streams.audio
    page = open_file(tmp_path / "report.html")
    wait_for_frame(page, 33)
    page.get_by_role("button", name="Sound").click()
    page.get_by_role("button", name="Play").click()
    positions = set()
    while len(positions) < 6 and current_row(page) < 266:
        disc, dot = disc_and_dot(video_area(pixels(page.locator(".footage"))))
        assert np.abs(disc - dot).max() < 3
        positions.add(tuple(disc.round()))
    assert len(positions) >= 3 and not page.locator("video").evaluate("video => video.muted")
    seek_to_row(page, 255)
    play = page.get_by_role("button", name="Play")
    if play.is_visible() and current_row(page) == 255:  # On a busy machine the video has already ended.
        play.click()
    play.wait_for()
    wait_for_frame(page, 299)
    assert current_row(page) == 266


def test_a_page_whose_video_is_missing_says_so_and_still_plays(open_file, tmp_path):
    disc_capture(write_video(tmp_path / "a.mp4", disc_frames(12))).export(tmp_path, "report")
    (tmp_path / "report-view1.mp4").unlink()
    page = open_file(tmp_path / "report.html", expected="ERR_FILE_NOT_FOUND")
    page.get_by_text("The video is missing").wait_for()
    page.keyboard.press("Space")
    wait_for_frame(page, 11)


def score_page_of(folder, frames, reference_time_of):
    attempt = disc_capture(write_video(folder / "attempt.mp4", disc_frames(frames), rate=20))
    reference = disc_capture(
        write_video(folder / "reference.avi", disc_frames(frames), rate=10, codec="mpeg4"), start=0.5
    )
    times = attempt.views[0].times
    performers = (Performer("a", capture.people[0], capture) for capture in (attempt, reference))
    score_page.write(make_score(times, reference_time_of(times)), *performers, folder, no_progress)
    return folder / "score.html"


def test_both_performers_show_the_frames_that_were_compared(open_file, tmp_path):
    page = open_file(score_page_of(tmp_path, 48, lambda times: 1 + 2 * (times % 1.5)))  # twice as fast, and repeated
    for button in page.get_by_role("button", name="Close-up").all():
        button.click()

    def assert_pair(row):
        for role, frame in (("attempt", row), ("reference", 10 + row % 30)):
            wait_for_frame(page, frame, f"[data-role={role}]")
            assert number_shown(pixels(page.locator(f"[data-role={role}]"))) == frame

    for row in (0, 29, 31):
        seek_to_row(page, row)
        assert_pair(row)
    page.locator(".pin").click()
    assert_pair(35)


def test_both_performers_stay_synchronised_while_playing(open_file, tmp_path):
    def warp(times):
        return 1 + 1.3 * times + 0.5 * np.sin(times)

    page = open_file(score_page_of(tmp_path, 120, warp))
    wait_for_frame(page, 10, "[data-role=reference]")
    page.keyboard.press("Space")
    pairs = page.evaluate("""async () => {
        const pairs = [];
        while (document.querySelector(".play").ariaLabel === "Pause") {
            await new Promise((done) => setTimeout(done, 50));
            pairs.push([...document.querySelectorAll(".footage")].map((pane) => Number(pane.dataset.frame)));
        }
        return pairs;
    }""")
    attempt, reference = np.array(pairs).T
    assert len(set(attempt)) > 15 and np.median(np.abs(reference - 10 * warp(attempt / 20))) < 1.5
