"""The clinical parts of the report and of the app, as a clinician uses them."""

import re
import zipfile

from playwright.sync_api import expect
from support.movements import exercise_motion, frame_times, gait_motion, pulses
from support.page_data import capture_from_motions

from benchmarks.support.app_client import AppClient

expect.set_options(timeout=120_000)


def test_a_click_shows_the_deepest_point_and_the_page_prints_whole(open_file, tmp_path):
    times = frame_times(6.6)
    capture_from_motions(exercise_motion(times, pulses(times, [(1, 2), (3, 2), (5, 2)]))).export(tmp_path, "report")
    page = open_file(tmp_path / "report.html")
    expect(page.locator("aside")).to_contain_text("3 (1 cut off)")
    page.locator(".analyses .seek").nth(1).click()
    expect(page.locator(".time b")).to_have_text("0:04.00")
    page.get_by_label("Angle in plot 1").select_option(label="Centre of mass, cm")
    expect(page.locator(".values").first).to_have_text(re.compile(r"^[67]\d$"))

    page.evaluate(
        "addEventListener('beforeprint', () => window.shut = document.querySelectorAll('details:not([open])').length)"
    )
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 4
    assert page.evaluate("window.shut") == 0 and page.locator("details[open]").count() == 0
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")


def test_the_app_filters_zeroes_pools_and_compares(app, open_url, tmp_path):
    times, client = frame_times(4), AppClient(app.address)
    motions = {
        "stand": exercise_motion(times, squat=0.1),
        "limp": gait_motion(times, lengths=(0.5, 0.7)),
        "first": gait_motion(times, step_s=0.56),
        "second": gait_motion(times),
    }
    for name, motion in motions.items():
        capture_from_motions(motion).export(tmp_path / name, "c3d")
        client.upload(tmp_path / name / "person1.c3d", f"{name}.c3d")
    page = open_url(app.address, app.launch_file)
    result = page.frame_locator("iframe")
    page.get_by_text("Analysis", exact=True).click()
    page.get_by_label("Filter").fill("5 Hz")
    page.keyboard.press("Enter")
    expect(result.locator(".analyses")).to_contain_text("Butterworth low-pass filter at 5 Hz")
    page.get_by_role("checkbox", name="first.c3d").check()
    page.get_by_role("tab", name="Pooled gait").click()
    expect(result.locator("figcaption")).to_contain_text("in 2 trials")
    page.get_by_label("Earlier session").select_option(label="limp.c3d")
    expect(result.locator(".changed").first).to_be_visible()
    expect(result.locator(".card").first).to_contain_text("Left step length")

    page.get_by_text("Download", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Figures curves").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert {"person1_gait.png", "person1_gait.svg"} <= set(archive.namelist())

    page.get_by_label("Standing trial").select_option(label="stand.c3d")
    expect(page.locator("#waiting")).to_contain_text("Zero every trial, or none")
    page.get_by_role("tab", name="Report").click()
    expect(result.locator(".notes")).to_contain_text("zeroed on the standing trial stand.c3d")
