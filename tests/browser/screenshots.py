"""Makes the manual's screenshots in the given folder. They show a rendered person and synthetic motion."""

import io
import site
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
from chromium import launch
from gym import render_frames
from page_pixels import seek_to_row
from PIL import Image
from playwright.sync_api import sync_playwright
from support.dances import bend_left_elbow, dance, make_person, rotate_heading
from support.page_data import capture_from_motions

import kinetrace
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.media.encode.mp4 import write_mp4
from kinetrace.models.catalog import SAMPLE_VIDEO
from kinetrace.models.store import fetch
from kinetrace.pipeline.score import make_criteria, score_pair

# tests/interop/setup_mesh.sh installs the extra `mesh` here.
site.addsitedir(sysconfig.get_path("purelib", vars={"base": Path(__file__).parents[2] / "build" / "interop" / "mesh"}))


def write_report(folder):
    """Renders a person who walks as the one in the demo's clip does, and runs kinetrace on that video."""
    walk = kinetrace.capture(fetch([SAMPLE_VIDEO])[0]).people[1].motion
    along = walk.positions[:, 0, 0]
    walk = walk.take(np.flatnonzero(np.abs(along - np.nanmean(along)) < 2.3))
    write_mp4(video := folder / "rendered_walk.mp4", zip(walk.times - walk.times[0], render_frames(walk), strict=True))
    kinetrace.capture(video, height=1.70).export(folder, "report")


def write_score(folder):
    """The pupil has a slower, uneven tempo, small errors throughout, and three large ones."""
    times = np.arange(600) / 30
    clock = 0.9 * times + 0.25 * np.sin(times / 1.5)

    def around(second):
        return np.exp(-(((times - second) / 0.6) ** 2))

    error_weight = (0.12 + 0.75 * around(4) + 0.55 * around(16))[:, None, None]
    pupil = bend_left_elbow((1 - error_weight) * dance(3, clock) + error_weight * dance(4, clock), 62 * around(10.5))
    sides = []
    for name, positions in (
        ("pupil.bvh", rotate_heading(pupil, 40)),
        ("teacher.bvh", dance(3, times[times <= clock[-1]])),
    ):
        grounded = positions - (positions[..., 2].min(axis=1) - 0.02)[:, None, None] * [0, 0, 1]
        sides.append(Performer(name, capture_from_motions(make_person(grounded).motion).people[0]))
    score_pair(*sides, make_criteria("movement", None, None)).export(folder)


def save(page, path):
    page.wait_for_timeout(500)
    timeline = page.locator(".timeline").bounding_box()
    clip = {"x": 0, "y": 0, "width": page.viewport_size["width"], "height": timeline["y"] + timeline["height"] + 13}
    image = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip))).convert("RGB")
    image.save(path, optimize=True)


def main(output):
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        write_report(Path(scratch))
        write_score(Path(scratch))
        page = launch(playwright).new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
        page.goto(Path(scratch, "report.html").as_uri())
        page.locator("body.ready").wait_for()
        seek_to_row(page, 54)
        save(page, output / "report.png")
        page.goto(Path(scratch, "score.html").as_uri())
        page.locator("body.ready").wait_for()
        page.locator(".pin").first.click()
        save(page, output / "score.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
