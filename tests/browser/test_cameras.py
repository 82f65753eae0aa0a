"""The report of a multi-camera capture."""

from dataclasses import replace

import pytest
from page_pixels import count_pixels, number_shown, pixels, seek_to_row, wait_for_frame
from playwright.sync_api import expect
from support.media.disc_video import disc_frames
from support.media.videos import write_video
from support.rigs import cameras_around, wandering, write_view

import kinetrace
from kinetrace.media.source import open_source

GREEN = 1


def test_the_report_lists_time_offsets_errors_and_excluded_cameras(tmp_path, open_file):
    cameras = cameras_around(4)
    views = [write_view(tmp_path / f"<b>{n}.csv", cameras[n], start=0.5 * n) for n in range(3)]
    views.append(write_view(tmp_path / "other.csv", cameras[3], motion=lambda times: wandering(times, seed=7)))
    kinetrace.fuse(views).export(tmp_path / "out", "report")
    page = open_file(tmp_path / "out" / "report.html", width=390)
    rows = [row.split() for row in page.locator(".cameras tbody tr").all_inner_texts()]
    assert [row[1] for row in rows] == ["<b>0.csv", "<b>1.csv", "<b>2.csv", "other.csv"]
    assert [round(float(row[2]), 1) for row in rows[:3]] == [0, 0.5, 1] and rows[3][2:] == ["Excluded"]
    assert "px" in rows[1] and page.locator(".cameras circle").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.fixture(scope="module")
def fused_report(tmp_path_factory):
    """Camera 2 starts 1 s late, and camera 3 stops 1 s early. Each video's disc gives its frame number modulo 60."""
    folder, spans = tmp_path_factory.mktemp("fused"), [(0, 5), (1, 4), (0, 4)]
    files = [
        write_view(folder / f"{n}.csv", camera, *span)
        for n, (camera, span) in enumerate(zip(cameras_around(3), spans, strict=True))
    ]
    capture, views = kinetrace.fuse(files), []
    for n, view in enumerate(capture.views):
        video = write_video(folder / f"camera{n + 1}.mp4", disc_frames(len(view.frames)))
        views.append(replace(view, source=str(video), kind="video", sha256=open_source(video).sha256()))
    replace(capture, views=tuple(views)).export(folder / "out", "report")
    return folder / "out" / "report.html"


def test_fused_videos_show_one_moment_and_a_camera_that_was_not_recording_shows_no_frame(open_file, fused_report):
    page = open_file(fused_report, width=1400)
    panes = [f".footage:nth-child({n})" for n in (1, 2, 3)]
    for pane in panes:
        page.locator(f"{pane} .skeleton").click()
    for row, frames in ((10, (10, None, 10)), (70, (70, 40, 70)), (140, (140, 110, None)), (5, (5, None, 5))):
        seek_to_row(page, row)
        for pane, frame in zip(panes, frames, strict=True):
            expect(page.locator(pane).get_by_text("Not recording")).to_be_visible(visible=frame is None)
            if frame is None:
                assert count_pixels(pixels(page.locator(pane)), GREEN) == 0
            else:
                wait_for_frame(page, frame, pane)
                assert number_shown(pixels(page.locator(pane))) == frame % 60

    page.keyboard.press("Space")
    page.locator(panes[2]).get_by_text("Not recording").wait_for()
    wait_for_frame(page, 119, panes[1])
    expect(page.locator(panes[1]).get_by_text("Not recording")).to_be_hidden()
