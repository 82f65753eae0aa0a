"""The app's list of recordings: names, ranks, navigation and deletion."""

import re

import pytest
from playwright.sync_api import expect
from support.rigs import cameras_around, write_view

from benchmarks.support.app_client import AppClient

expect.set_options(timeout=120_000)


def test_only_whole_attempts_with_one_reference_and_rubric_are_ranked_together(app, open_url, tmp_path):
    client, camera = AppClient(app.address), cameras_around(2)[0]
    teacher = client.upload(write_view(tmp_path / "teacher.csv", camera, seconds=8))
    attempts = {"good": (8, 0.006, "dance"), "rough": (8, 0.015, "dance"), "half": (4, 0.004, "dance")}
    for name, (seconds, noise, rubric) in (attempts | {"gymnast": (8, 0.006, "gymnastics")}).items():
        attempt = client.upload(write_view(tmp_path / f"{name}.csv", camera, seconds=seconds, noise=noise))
        client.ok("PATCH", f"recordings/{attempt}", {"reference": teacher, "rubric": rubric})
        client.result(attempt, "score")
    page = open_url(app.address)
    half = page.locator("#recordings li", has_text="half.csv")
    expect(half).to_contain_text(re.compile(r"[\d.]+ / 100against teacher.csv · dance[45]\d % of the reference"))
    page.get_by_label("Order").select_option("Ranked by score")
    expect(page.locator("#recordings :is(.group, b)")).to_have_text(
        [
            *("Against teacher.csv · dance", "1. good.csv", "2. rough.csv"),
            *("Incomplete or different, so not ranked", "half.csv"),
            *("Against teacher.csv · gymnastics", "1. gymnast.csv", "No score", "teacher.csv"),
        ]
    )
    page.get_by_role("button", name="1. good.csv").click()
    dial = page.frame_locator("iframe").locator(".dial b").inner_text()
    expect(page.locator("[aria-current=true] .score")).to_have_text(f"{dial} / 100")

    questions = []
    page.once("dialog", lambda question: (questions.append(question.message), question.dismiss()))
    page.get_by_role("button", name="Reference for 4").click()
    page.get_by_role("button", name="Delete").click()
    assert "scores of these will be deleted too: gymnast.csv, half.csv, rough.csv, good.csv" in questions[0]
    assert len(client.ok("GET", "state")["recordings"]) == 5


@pytest.mark.parametrize("width", [1400, 390])
def test_twenty_recordings_of_one_name_are_told_apart_renamed_and_opened_in_view(app, open_url, tmp_path, width):
    client, file = AppClient(app.address), write_view(tmp_path / "IMG.csv", cameras_around(2)[0], seconds=0.2)
    for _ in range(20):
        client.upload(file)
    page = open_url(app.address, width=width)
    titles, title = page.locator("#recordings b"), page.locator("#title")
    expect(titles).to_have_text([*(f"IMG.csv ({n})" for n in range(20, 1, -1)), "IMG.csv"])
    titles.last.click()
    expect(title).to_have_text("IMG.csv")
    expect(page.get_by_label("Height")).to_be_in_viewport()

    page.get_by_role("button", name="Rename").click()
    page.keyboard.type("<b>Anna - left\n")
    expect(titles.last).to_have_text("<b>Anna - left")
    page.reload()
    expect(title).to_have_text("<b>Anna - left")
    page.locator("#recordings").scroll_into_view_if_needed()
    expect(titles.last).to_be_in_viewport()

    page.go_back()
    expect(title).to_have_text("IMG.csv (20)")
    page.go_forward()
    expect(title).to_have_text("<b>Anna - left")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
