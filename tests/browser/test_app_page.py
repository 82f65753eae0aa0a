"""The app's page, used as a coach would use it. The tests wait only for things that the page shows."""

import zipfile

import numpy as np
import pytest
from page_pixels import wait_for_frame
from playwright.sync_api import expect
from support.media.videos import write_video
from support.page_data import HOSTILE_NAMES
from support.rigs import cameras_around, write_view

from kinetrace.web.app import opened

expect.set_options(timeout=120_000)


@pytest.fixture
def app(tmp_path):
    with opened(tmp_path / "app", max_upload_gb=0.002) as running:
        yield running


def test_from_a_dropped_video_to_a_download(app, open_url, walking, tmp_path):
    clip = write_video(tmp_path / "two.mp4", [np.hstack([frame, frame[:, ::-1]]) for frame in walking[:15]])
    page = open_url(app.address, app.launch_file)
    dropped = page.evaluate_handle(
        """bytes => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], "two.mp4"));
            return data;
        }""",
        list(clip.read_bytes()),
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect(page.locator("#title")).to_have_text("two.mp4")
    expect(page.locator("#uploads li")).to_have_count(0)
    page.reload()  # Processing continues.
    expect(page.locator("#people img")).to_have_count(2)
    page.get_by_role("radio", name="Person 2").check()
    page.get_by_label("Height").fill("152")
    page.keyboard.press("Enter")
    report = page.frame_locator("iframe")
    expect(report.locator(".notes")).to_contain_text("height of person 2, 1.52 m")
    wait_for_frame(report, 0)
    page.reload()
    expect(page.get_by_label("Height")).to_have_value("1.52")
    expect(page.get_by_role("radio", name="Person 2")).to_be_checked()

    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Tables").click()
    assert download.value.suggested_filename == "two-csv.zip"
    with zipfile.ZipFile(download.value.path()) as archive:
        assert {row.split(b",")[2] for row in archive.read("angles.csv").splitlines()[1:]} == {b"2"}
    page.get_by_role("button", name="Quit").click()
    expect(page.get_by_text("kinetrace is not running")).to_be_visible()
    assert app.quit.wait(120)


def test_errors_a_reference_and_a_second_camera(app, open_url, tmp_path):
    name = f"{HOSTILE_NAMES[2].replace(chr(34), '')}.csv"
    pupil, teacher = (
        write_view(tmp_path / n, c, seconds=4) for n, c in zip((name, "b.csv"), cameras_around(2), strict=True)
    )
    page = open_url(app.address, width=390)

    def upload(label, name, content):
        page.get_by_label(label).set_input_files({"name": name, "mimeType": "video/mp4", "buffer": content})

    for file, size, message in (("notes.docx", 9, "not a video"), ("long.mp4", 2_000_001, "limit of 0.002 GB")):
        upload("Add videos", file, bytes(size))
        expect(page.get_by_role("alert")).to_contain_text(message)
    page.get_by_role("button", name="Dismiss").click()
    upload("Add videos", "broken.mp4", b"no video" * 99)
    expect(page.locator("#waiting p")).to_contain_text("broken.mp4: this is not a video")
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#recordings li")).to_have_count(0)

    page.get_by_label("Add videos").set_input_files(pupil)
    expect(page.locator("#title")).to_have_text(name)
    page.get_by_label("Add a reference").set_input_files(teacher)
    expect(page.frame_locator("iframe").locator(".dial span")).to_have_text("out of 100")
    page.get_by_label("Rubric").select_option("Out of 10")
    expect(page.frame_locator("iframe").locator(".dial span")).to_have_text("out of 10")
    page.get_by_label("Add a camera").set_input_files(teacher)
    expect(page.locator("#views li")).to_have_count(2)
    page.get_by_role("button", name="Remove b.csv").click()
    expect(page.locator("#title")).to_have_text(name)
    assert page.evaluate("[window.hacked, document.documentElement.scrollWidth <= 390]") == [None, True]
