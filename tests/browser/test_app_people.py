"""In the app, a selection and a height stay with their person, and with the recording that they were made for."""

from playwright.sync_api import expect
from support.app_scenes import track_in_another_order, write_pair
from support.rigs import cameras_around, write_view

from benchmarks.support.app_client import AppClient

expect.set_options(timeout=120_000)


def enter_height(page, text):
    page.get_by_label("Height").fill(text)
    page.keyboard.press("Enter")


def test_the_person_and_their_height_are_followed_or_asked_for(app, open_url, tmp_path, monkeypatch):
    track_in_another_order(monkeypatch, {"fast": [2, 1], "best": [1]})
    page = open_url(app.address)
    page.get_by_label("Add videos").set_input_files(write_pair(tmp_path / "pair.csv", cameras_around(2)[0]))
    first, second = (page.get_by_role("radio", name=f"Person {n}") for n in (1, 2))
    report = page.frame_locator("iframe")
    second.check()
    enter_height(page, "1.52m")
    expect(report.locator(".assumptions")).to_contain_text("height of person 2, 1.52 m")

    second.click()
    report.locator("body.ready").wait_for()
    page.keyboard.press("ArrowRight")
    expect(report.locator(".scrubber")).to_have_value("1")
    assert second.is_checked()

    page.get_by_label("Quality").select_option("Fast")
    expect(report.locator(".assumptions")).to_contain_text("height of person 1, 1.52 m")
    expect(first).to_be_checked()
    second.check()
    expect(page.get_by_label("Height")).to_have_value("")
    first.check()
    expect(page.get_by_label("Height")).to_have_value("1.52")

    page.get_by_label("Quality").select_option("Best")  # Only the other person is found.
    expect(page.locator("#waiting b")).to_have_text("Select the person again")
    assert not first.is_checked() and page.locator("iframe").count() == 0
    first.check()
    expect(report.locator(".assumptions")).to_contain_text("Metres assume")


def test_the_person_is_followed_from_one_camera_through_fusion_to_the_other(app, open_url, tmp_path):
    left, right = cameras_around(3)[:2]
    page = open_url(app.address)
    page.get_by_label("Add videos").set_input_files(write_pair(tmp_path / "left.csv", left, 4))
    page.get_by_role("radio", name="Person 2").check()
    enter_height(page, "152 cm")
    report = page.frame_locator("iframe")
    expect(report.locator(".assumptions")).to_contain_text("height of person 2, 1.52 m")
    page.get_by_label("Add a camera").set_input_files(write_pair(tmp_path / "right.csv", right, 4, swapped=True))
    expect(report.locator(".cameras")).to_be_visible()
    page.get_by_role("button", name="Remove left.csv").click()
    expect(report.locator("h1")).to_have_text("right.csv")
    expect(report.locator(".assumptions")).to_contain_text("height of person 1, 1.52 m")


def test_a_thumbnail_of_the_reference_changes_only_this_comparison(app, open_url, tmp_path):
    client, pair = AppClient(app.address), write_pair(tmp_path / "pair.csv", cameras_around(2)[0])
    teacher, pupil = client.upload(pair, "teacher.csv"), client.upload(pair, "pupil.csv")
    client.ok("PATCH", f"recordings/{teacher}", {"reference": "upright"})
    client.result(teacher, "score"), client.result(teacher, "report")
    page = open_url(app.address)
    page.get_by_label("Reference", exact=True).select_option("teacher.csv")
    expect(page.locator("#recordings li").first).to_contain_text("against teacher.csv, person 1")
    before = client.recording(teacher)
    page.get_by_role("radio", name="Reference person 2").check()
    expect(page.locator("#recordings li").first).to_contain_text("against teacher.csv, person 2")
    assert client.recording(teacher) == before and client.recording(pupil)["settings"]["person"] is None


def test_a_height_that_is_typed_during_an_upload_stays_with_its_recording(app, open_url, tmp_path):
    client, file = AppClient(app.address), write_view(tmp_path / "new.csv", cameras_around(2)[0], seconds=1)
    old, held = client.upload(file, "old.csv"), []
    page = open_url(app.address)
    page.route("**/recordings?name=*", lambda route: held.append(route))
    with page.expect_request("**/recordings?name=*"):
        page.get_by_label("Add videos").set_input_files(file)
    page.get_by_label("Height").press_sequentially("16")
    held[0].continue_()
    expect(page.locator("#uploads li")).to_have_count(0)
    page.keyboard.type("5\n")
    expect(page.get_by_label("Height")).to_have_value("1.65")
    expect(page.locator("#title")).to_have_text("old.csv")
    heights = {item["id"] == old: item["settings"]["height"] for item in client.ok("GET", "state")["recordings"]}
    assert heights == {True: 1.65, False: None}


def test_heights_are_read_in_any_usual_unit_and_never_guessed(app, open_url, tmp_path):
    client = AppClient(app.address)
    recording = client.upload(write_view(tmp_path / "a.csv", cameras_around(2)[0], seconds=1))
    page = open_url(app.address)
    enter_height(page, "66")
    expect(page.get_by_role("alert")).to_contain_text("Give the height with its unit")
    assert client.recording(recording)["settings"]["height"] is None
    enter_height(page, "66 in")
    expect(page.get_by_label("Height")).to_have_value("1.676")
    expect(page.get_by_role("alert")).to_be_hidden()

    known = dict.fromkeys(["165 cm", "1.65m", "1,65", "165", "1m65", " 1.65 Metres", "1650 mm"], 1.65)
    known |= dict.fromkeys(["5'6\"", "5 ft 6 in", "5' 6", "5 feet 6 inches", '66"', "5\u20196\u201d", "5.5 ft"], 1.676)
    known |= {"95 cm": 0.95} | dict.fromkeys(["5.6", "95", "tall", "1.65 cm", "5 ft 6 cm", "-1.7", "1e2", "17 0"])
    parsed = page.evaluate(
        """async texts => {
            const { parseHeight } = await import("./assets/web/scripts/quantities.js");
            return texts.map((text) => { try { return parseHeight(text) } catch { return null } });
        }""",
        list(known),
    )
    assert dict(zip(known, parsed, strict=True)) == known


def test_the_picture_is_flipped_and_rotated_from_the_page_and_the_person_is_followed(app, open_url, tmp_path):
    page = open_url(app.address)
    page.get_by_label("Add videos").set_input_files(write_pair(tmp_path / "pair.csv", cameras_around(2)[0], 1))
    page.get_by_role("radio", name="Person 2").check()
    enter_height(page, "1.52")
    page.get_by_label("Mirrored").check()
    page.get_by_label("Rotate").select_option("0°")
    page.reload()
    expect(page.get_by_label("Mirrored")).to_be_checked()
    expect(page.get_by_label("Rotate")).to_have_value("0")
    expect(page.frame_locator("iframe").locator(".assumptions")).to_contain_text("height of person 2, 1.52 m")
