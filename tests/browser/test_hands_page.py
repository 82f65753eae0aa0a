"""Hands and face in the report, and as options of the app."""

import itertools

import numpy as np
from page_pixels import pixels, seek_to_row
from playwright.sync_api import expect
from support.formats.captures import exportable
from support.hands import capture_with_parts
from support.media.videos import write_video

from kinetrace.core.parts.skeletons import RELAXED_FINGERS_DEG
from kinetrace.media.source import open_source
from kinetrace.pipeline import single_view

expect.set_options(timeout=120_000)


def test_the_report_has_the_angles_and_the_figure_has_the_fingers(open_file, tmp_path):
    figures = []
    for name, fingers in (("open", 0 * RELAXED_FINGERS_DEG), ("closed", 4 * RELAXED_FINGERS_DEG)):
        exportable(capture_with_parts(slice(30), flexion=20, fingers=fingers)).export(tmp_path / name, "report")
        page = open_file(tmp_path / name / "report.html")
        figures.append(pixels(page.locator(".scene")).astype(int))
    assert (np.abs(figures[0] - figures[1]).max(axis=-1) > 40).sum() > 30
    card = page.locator(".card", has_text="Hands and head")
    assert "50" in card.locator(".tiles").inner_text() and "Index PIP flexion" in card.inner_text()
    page.get_by_label("Angle in plot 1").select_option("Index PIP flexion")
    expect(page.locator(".values .left").first).to_contain_text("80°")
    seek_to_row(page, 55)
    assert page.locator(".values .left").first.inner_text() == "L\N{EN DASH}"


def test_the_app_adds_hands_without_tracking_again(app, open_url, sample, tmp_path, monkeypatch):
    frames = [frame.rgb() for frame in itertools.islice(open_source(sample, start=4).frames(), 8)]
    page = open_url(app.address)
    page.get_by_label("Add videos").set_input_files(write_video(tmp_path / "walk.mp4", frames))
    report = page.frame_locator("iframe")
    expect(report.locator("body.ready")).to_be_attached()
    monkeypatch.setattr(single_view, "capture_view", None)
    page.get_by_label("Hands", exact=True).check()
    expect(report.locator("body")).to_contain_text("Wrist flexion")
    expect(report.locator("body")).to_contain_text("Left hand seen")
    page.get_by_label("Hands", exact=True).uncheck()
    expect(report.locator("body")).not_to_contain_text("Left hand seen")
