"""The page of a batch."""

from support.bodies import random_motion
from support.page_data import capture_from_motions

from kinetrace.batch import summary
from kinetrace.batch.outcome import Outcome


def outcomes(root, count):
    for n in range(count):
        person = {"person": 1, "share_measured": 0.9, "steps": n if n % 7 else None}
        yield Outcome(f"{n}.mp4", root / str(n), "done", None, ("report.html",), (), (), {"duration_s": 5.0}, (person,))
    yield Outcome("<img src=x>.mp4", root / "bad", "failed", "<img src=x>.mp4: the file is empty.")


def test_clips_can_be_filtered_sorted_and_paged(open_file, tmp_path):
    summary.write_summary(list(outcomes(tmp_path, 1200)), tmp_path)
    page = open_file(tmp_path / "index.html")
    names = page.locator("tbody tr:visible td:first-child")
    assert names.count() == 500 and "1 clip failed" in page.locator(".banner").inner_text()
    page.get_by_role("button", name="Steps").click()
    assert names.all_inner_texts()[:3] == ["1199.mp4", "1198.mp4", "1196.mp4"]
    assert names.first.locator("a").get_attribute("href") == "1199/report.html"
    page.get_by_role("button", name="Show more").click()
    assert names.count() == 1000
    page.get_by_role("searchbox").fill("failed")
    assert names.inner_text().startswith("<img src=x>.mp4") and not page.locator("img").count()


def test_a_persons_row_opens_that_person(open_file, tmp_path):
    capture_from_motions(random_motion(0), random_motion(1)).export(tmp_path / "a", "report")
    people = ({"person": 1}, {"person": 2})
    summary.write_summary([Outcome("a.bvh", tmp_path / "a", "done", files=("report.html",), people=people)], tmp_path)
    page = open_file(tmp_path / "index.html")
    page.locator("tbody a").nth(1).click()
    page.locator("body.ready .person").first.wait_for()
    assert page.get_by_role("radio", name="Person 2").is_checked()
    assert {panel.get_attribute("data-person") for panel in page.locator("[data-person]:visible").all()} == {"2"}
