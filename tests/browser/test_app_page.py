"""The app's page, used as a coach would use it. The tests wait only for things that the page shows."""

import threading
import zipfile

import numpy as np
from page_pixels import wait_for_frame
from playwright.sync_api import expect
from support.media.videos import write_video
from support.page_data import HOSTILE_NAMES
from support.rigs import cameras_around, wandering, write_view

from benchmarks.support.app_client import AppClient
from kinetrace.formats import exports
from kinetrace.models import catalog, sources, store
from kinetrace.pipeline import networks

expect.set_options(timeout=120_000)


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

    page.get_by_text("Download", exact=True).click()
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
    page.get_by_label("Rubric").select_option("Gymnastics, out of 10")
    expect(page.frame_locator("iframe").locator(".dial span")).to_have_text("out of 10")
    page.get_by_label("Add a camera").set_input_files(teacher)
    expect(page.locator("#views li")).to_have_count(2)
    page.get_by_role("button", name="Remove b.csv").click()
    expect(page.locator("#title")).to_have_text(name)
    assert page.evaluate("[window.hacked, document.documentElement.scrollWidth <= 390]") == [None, True]


def test_a_wrong_camera_is_named_and_the_result_is_kept(app, open_url, tmp_path):
    cameras = cameras_around(3)
    first, second = (write_view(tmp_path / f"{name}.csv", cameras[n], seconds=4) for n, name in enumerate("ab"))
    wrong = write_view(tmp_path / "wrong.csv", cameras[2], seconds=4, motion=lambda times: wandering(times, seed=3))
    page = open_url(app.address)
    page.get_by_label("Add videos").set_input_files(first)
    alone, banner = page.locator("iframe").get_attribute("src"), page.locator("#unused-views")
    page.get_by_label("Add a camera").set_input_files(wrong)
    expect(banner).to_contain_text("wrong.csv is not used.")
    expect(page.locator("iframe")).to_have_attribute("src", alone)
    assert "--" not in banner.inner_text() and "The result is from a.csv." in banner.inner_text()

    page.get_by_label("Add a camera").set_input_files(second)
    expect(page.frame_locator("iframe").locator(".tag").nth(2)).to_have_text("Excluded: wrong.csv")
    expect(banner).to_contain_text("The result is from a.csv, b.csv.")
    expect(page.locator("#recordings")).to_contain_text("2 of 3 cameras")
    page.get_by_role("button", name="Remove this camera").click()
    expect(page.locator("#views span")).to_have_text(["a.csv", "b.csv"])
    expect(banner).to_be_empty()


def test_a_download_that_is_being_made_survives_a_reload(app, open_url, tmp_path, monkeypatch):
    release, write = threading.Event(), exports.write
    monkeypatch.setattr(exports, "write", lambda *given, **named: release.wait(120) and write(*given, **named))
    AppClient(app.address).upload(write_view(tmp_path / "a.csv", cameras_around(2)[0], seconds=1))
    page = open_url(app.address)
    page.get_by_text("Download", exact=True).click()
    page.get_by_role("button", name="BVH").click()
    expect(page.locator(".menu summary")).to_have_text("Preparing…")
    page.reload()
    expect(page.locator(".menu summary")).to_have_text("Preparing…")
    with page.expect_download() as download:
        release.set()
    assert download.value.suggested_filename == "a.bvh" and download.value.path().read_text().startswith("HIERARCHY")


def test_quit_asks_while_clips_are_being_copied_and_names_those_that_were_not(app, open_url):
    page, questions = open_url(app.address), []
    page.route("**/recordings?name=*", lambda route: None)  # The upload never ends.
    clips = [{"name": name, "mimeType": "video/mp4", "buffer": bytes(99)} for name in ("a.mp4", "b.mp4")]
    page.get_by_label("Add videos").set_input_files(clips)
    page.once("dialog", lambda question: (questions.append(question.message), question.dismiss()))
    page.get_by_role("button", name="Quit").click()
    assert "a.mp4, b.mp4" in questions[0] and not app.quit.is_set()
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Quit").click()
    expect(page.get_by_role("alert")).to_contain_text("b.mp4 was not added, because kinetrace has stopped")
    assert "disk" not in page.get_by_role("alert").inner_text() and app.quit.wait(120)


def test_the_first_start_downloads_the_models_and_explains_being_offline(
    app, open_url, walking_clip, tmp_path, monkeypatch
):
    """The download sources are replaced by this computer's copies, so that no other host is contacted."""
    assets, cache = catalog.DEFAULT_ASSETS.values(), tmp_path / "empty cache"
    copies = {source: store.find(asset) for asset in assets for source in asset.sources}
    online, finish = threading.Event(), threading.Event()

    def read(source, scratch):
        if not online.is_set():
            raise OSError("the network is unreachable")
        finish.wait(120)
        return copies[source].read_bytes()

    for kind in (sources.WheelMember, sources.NpmMember, sources.Url):
        monkeypatch.setattr(kind, "read", read)
    monkeypatch.delenv("KINETRACE_MODELS", raising=False)
    monkeypatch.setattr(store, "cache_folder", lambda: cache)
    networks.unload_pose_backends()

    page = open_url(app.address)
    page.get_by_label("Add videos").set_input_files(walking_clip)
    expect(page.locator("#waiting p")).to_contain_text("connect to the internet and try again")
    online.set()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#waiting b")).to_have_text("Downloading the pose models")
    finish.set()
    wait_for_frame(page.frame_locator("iframe"), 0)
    expect(page.locator("#people img")).to_have_count(1)
    assert store.find(catalog.BLAZEPOSE_FULL).parent == cache
    networks.unload_pose_backends()
