"""The app's editor, used with the mouse and the keys."""

import numpy as np
import pytest
from playwright.sync_api import expect
from support.app_scenes import write_pair
from support.rigs import cameras_around

import kinetrace
from benchmarks.support.app_client import AppClient

expect.set_options(timeout=120_000)


def open_editor(page):
    page.get_by_role("tab", name="Correct").click()
    editor = page.frame_locator("iframe[title=correct]")
    expect(editor.locator("#status")).to_have_text("Up to date")
    return editor


def go_to(editor, frame):
    editor.locator(".scrubber").fill(str(frame))
    expect(editor.locator(".footage:visible")).to_have_attribute("data-frame", str(frame))


def press(editor, name, edit_count):
    editor.get_by_role("button", name=name, exact=True).click()
    expect_edits(editor, edit_count)


def expect_edits(editor, count):
    expect(editor.locator("#history li")).to_have_count(count)
    expect(editor.locator("#status")).to_have_text("Up to date")


def position_of(editor, pixel, size):
    """Where an image's pixel is on the page, while the whole image is shown."""
    box = editor.locator(".footage:visible canvas").bounding_box()
    pane = np.array([box["width"], box["height"]])
    return ([box["x"], box["y"]] + pane / 2 + (pixel - np.divide(size, 2)) * min(pane / size)).tolist()


@pytest.fixture
def download(app, tmp_path):
    def load_capture():
        client = AppClient(app.address)
        (recording,) = client.ok("GET", "state")["recordings"]
        (tmp_path / "capture.npz").write_bytes(client.download(recording["id"], "capture"))
        return kinetrace.load(tmp_path)

    return load_capture


def test_a_keypoint_is_dragged_hidden_and_placed_in_a_video(app, open_url, walking_clip, download):
    page = open_url(app.address)
    page.get_by_label("Add videos").set_input_files(walking_clip)
    editor, original = open_editor(page), download()
    track, size = original.people[0].keypoints, original.views[0].camera.size
    knee = track.skeleton.index("right_knee")
    editor.get_by_role("button", name="Close-up").click()
    go_to(editor, 12)
    editor.get_by_label("Keypoint", exact=True).select_option("Right knee")
    reading = editor.locator(".values").first.inner_text()

    target = track.points[12, knee] + [16, -4]
    page.mouse.move(*position_of(editor, track.points[12, knee], size))
    page.mouse.down()
    page.mouse.move(*position_of(editor, target, size), steps=3)
    page.mouse.up()
    expect_edits(editor, 1)
    (edit,) = download().edits
    assert (edit.kind, edit.first_frame, edit.joints) == ("move", 12, ("right_knee",))
    assert edit.points[0] == pytest.approx(target, abs=1)
    assert editor.locator(".values").first.inner_text() != reading
    expect(editor.locator(".footage")).to_have_attribute("data-frame", "12")

    page.keyboard.press("Control+z")
    expect_edits(editor, 0)
    assert editor.locator(".values").first.inner_text() == reading
    page.keyboard.press("Control+Shift+z")
    expect_edits(editor, 1)

    page.keyboard.press("i")
    go_to(editor, 16)
    page.keyboard.press("o")
    press(editor, "Interpolate", 2)
    points = download().people[0].keypoints.points[:, knee]
    assert points[14] == pytest.approx((target + track.points[16, knee]) / 2, abs=1)
    page.keyboard.press("Delete")
    expect_edits(editor, 3)
    editor.get_by_label("Keypoint", exact=True).select_option("Right knee")
    page.mouse.click(*position_of(editor, track.points[16, knee] + [30, 0], size))
    expect_edits(editor, 4)
    assert np.flatnonzero(np.isnan(download().people[0].angles["right_knee_flexion"])).tolist() == [12, 13, 14, 15]

    page.reload()
    expect_edits(editor, 4)
    page.get_by_role("tab", name="Report").click()
    expect(page.frame_locator("iframe").locator(".assumptions")).to_contain_text("7 moved keypoints, 1 unseen mark")


def test_sides_are_swapped_and_ids_split_and_joined(app, open_url, tmp_path, download):
    page = open_url(app.address)
    page.get_by_label("Add videos").set_input_files(write_pair(tmp_path / "pair.csv", cameras_around(2)[0]))
    editor, original = open_editor(page), download()
    editor.get_by_role("button", name="Join").click()
    expect(editor.get_by_role("alert")).to_contain_text("seen together")

    go_to(editor, 20)
    editor.get_by_role("button", name="Start here").click()
    go_to(editor, 29)
    editor.get_by_role("button", name="End here").click()
    press(editor, "Legs", 1)
    expect(editor.get_by_role("alert")).to_be_hidden()
    before, after = original.people[0].keypoints, download().people[0].keypoints
    left, right = before.skeleton.indices(("left_ankle", "right_ankle"))
    assert np.flatnonzero((after.points[:, left] == before.points[:, right]).all(axis=1)).tolist() == [*range(20, 30)]

    editor.get_by_role("button", name="Clear").click()
    press(editor, "Split off from here", 2)
    page.get_by_role("radio", name="Person 3").check()
    expect(editor.locator("#person")).to_have_text("Person 3")
    editor.get_by_label("Other person").select_option("Person 1")
    press(editor, "Join", 3)
    expect(page.get_by_role("radio")).to_have_count(2)
    expect(page.get_by_role("radio", name="Person 1")).to_be_checked()

    page.get_by_label("Quality").select_option("Fast")
    expect(page.locator("#other-edits")).to_contain_text("3 corrections were made with")
    page.get_by_label("Quality").select_option("Balanced")
    expect_edits(editor, 3)


def test_each_camera_is_corrected_by_itself(app, open_url, tmp_path, download):
    client, (left, right) = AppClient(app.address), cameras_around(3)[:2]
    id_ = client.upload(write_pair(tmp_path / "left.csv", left, 4))
    client.upload(write_pair(tmp_path / "right.csv", right, 4), into=id_)
    editor = open_editor(open_url(app.address))
    editor.get_by_label("Camera").select_option("right.csv")
    go_to(editor, 40)
    press(editor, "Arms", 1)
    expect(editor.locator("#history li")).to_contain_text("frame 40, right.csv")
    assert download().edits[0].view == 2
