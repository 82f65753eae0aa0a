"""Makes the README's screenshots in the folder given. They show skeletons and made-up motion, and no footage."""

import io
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from chromium import launch
from page_pixels import seek_to_row
from PIL import Image
from playwright.sync_api import sync_playwright
from support.dances import bend_left_elbow, dance, make_person, rotate_heading
from support.page_data import capture_from_motions

import kinetrace
from kinetrace.analysis.scoring.comparison import compare
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.core.options import no_progress
from kinetrace.models.catalog import SAMPLE_VIDEO
from kinetrace.models.store import fetch
from kinetrace.report import score_page


def write_report(folder):
    capture = kinetrace.capture(fetch([SAMPLE_VIDEO])[0])
    replace(capture, views=(replace(capture.views[0], kind="keypoints", source="demo.mp4"),)).export(folder, "report")


def write_score(folder):
    """The pupil is slower and uneven, a little loose throughout, and goes astray three times."""
    times = np.arange(600) / 30
    clock = 0.9 * times + 0.25 * np.sin(times / 1.5)

    def around(second):
        return np.exp(-(((times - second) / 0.6) ** 2))

    astray = (0.12 + 0.75 * around(4) + 0.55 * around(16))[:, None, None]
    pupil = bend_left_elbow((1 - astray) * dance(3, clock) + astray * dance(4, clock), 62 * around(10.5))
    sides = []
    for name, positions in (
        ("pupil.bvh", rotate_heading(pupil, 40)),
        ("teacher.bvh", dance(3, times[times <= clock[-1]])),
    ):
        grounded = positions - (positions[..., 2].min(axis=1) - 0.02)[:, None, None] * [0, 0, 1]
        sides.append(Performer(name, capture_from_motions(make_person(grounded).motion).people[0]))
    score_page.write(compare(*(side.person.motion for side in sides)), *sides, folder, no_progress)


def save(page, path):
    page.wait_for_timeout(500)
    timeline = page.locator(".timeline").bounding_box()
    clip = {"x": 0, "y": 0, "width": page.viewport_size["width"], "height": timeline["y"] + timeline["height"] + 13}
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip))).convert("RGB")
    picture.save(path, optimize=True)


def main(output):
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        write_report(Path(scratch))
        write_score(Path(scratch))
        page = launch(playwright).new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
        page.goto(Path(scratch, "report.html").as_uri())
        page.locator("body.ready").wait_for()
        page.get_by_role("radio", name="Person 2").check()
        seek_to_row(page, 102)
        save(page, output / "report.png")
        page.goto(Path(scratch, "score.html").as_uri())
        page.locator("body.ready").wait_for()
        page.locator(".pin").first.click()
        save(page, output / "score.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
