"""The page of a live session, which the test advances one frame at a time."""

from dataclasses import replace

import numpy as np
from page_pixels import count_pixels, pixels, wait_for_frame
from playwright.sync_api import expect
from support.media.videos import write_video

import kinetrace
from kinetrace.analysis.measures.results import Repetition
from kinetrace.realtime.scoring import RunningScore, Tally
from kinetrace.web.live_page import showing

expect.set_options(timeout=120_000)
RED, BLUE = 0, 2


def test_the_page_shows_each_frame_tracks_the_clicked_person_and_stops(open_url, walking, tmp_path):
    frame = walking[10]
    clip = write_video(tmp_path / "<b>class.mp4", [np.hstack([frame, 0 * frame]), *[np.hstack([frame, frame])] * 29])
    with (
        kinetrace.live(clip, every_frame=True, reference="upright", output=tmp_path / "out") as session,
        showing(session) as live_page,
    ):
        page, instants = open_url(live_page.address), iter(session)
        repetition = Repetition(1, 0.0, 0.01, 0.03, "left_knee_flexion", 84.0)
        score = RunningScore(91.2, 88.0, 100.0, 8.8, True, {"left_leg": 80.0, "head": None}, "left knee 20° more bent")
        *_, instant = (next(instants) for _ in range(3))
        live_page.show(replace(instant, tally=Tally(7, (repetition,), replace(score, mirrored=True))))
        wait_for_frame(page, 2)
        expect(page.locator("#name")).to_have_text("<b>class.mp4")
        knee = int(page.locator(".values .right").first.inner_text()[1:-1].replace("\N{MINUS SIGN}", "-"))
        assert abs(knee - instant.angles["right_knee_flexion"]) < 0.51
        for selector, text in (("#count", "7"), ("#range", "84°"), (".dial b", "91"), ("#feedback", score.advice)):
            expect(page.locator(selector)).to_have_text(text)
        expect(page.locator("#deviation")).to_contain_text("mirrored")
        page.evaluate("new Promise(requestAnimationFrame)")
        assert min(count_pixels(pixels(page.locator(".scene")), side) for side in (RED, BLUE)) > 300
        _, columns = np.nonzero(np.abs(pixels(page.locator(".footage")).astype(int) - (74, 163, 255)).max(axis=-1) < 30)
        width, height = (page.locator(".footage").bounding_box()[side] for side in ("width", "height"))
        x = float(np.nanmean(instant.keypoints.points[..., 0])) / 720
        assert abs(np.median(columns) / width - x) < 0.03

        page.get_by_role("button", name="Mirror").click()
        with page.expect_response("**/follow"):
            page.locator(".footage canvas").click(position={"x": width * (0.5 - x), "y": height / 2})
        assert np.nanmean(next(instants).keypoints.points[..., 0]) > 360

        with page.expect_response("**/stop"):
            page.get_by_role("button", name="Stop and save").click()
        assert list(instants) == []
        live_page.set_phase("saved", ["Saved in out."])
        expect(page.locator(".banner.saved")).to_contain_text("Saved in out.")


def test_the_closing_banners_links_work_after_the_server_has_ended(open_url, walking_clip, tmp_path):
    with kinetrace.live(walking_clip, every_frame=True, end=0.5, reference="upright", output=tmp_path) as session:
        list(session)
    session.save()
    links = {"Report": tmp_path / "report.html", "Score": session.score_pages[1], "Angles": tmp_path / "angles.csv"}
    with showing(session) as live_page:
        page = open_url(live_page.address)
        page.wait_for_event("response", lambda response: "next?after=" in response.url)
        live_page.set_phase("saved", ["Saved."], links)
    for name in ("Report", "Score"):
        with page.context.expect_page() as opened:
            page.get_by_role("link", name=name).click()
        opened.value.locator("body.ready").wait_for()
        wait_for_frame(opened.value, 0)
        assert pixels(opened.value.locator(".footage")).std() > 20
    with page.expect_download() as download:
        page.get_by_role("link", name="Angles").click()
    assert download.value.path().read_bytes() == links["Angles"].read_bytes()
