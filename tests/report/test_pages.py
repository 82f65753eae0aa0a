"""The text and data of the pages. tests/browser opens them in Chromium."""

import os
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.bodies import random_capture
from support.movements import drop_jump_positions, fall_motion, standing_positions, unfitted_motion
from support.page_data import HOSTILE_NAMES, capture_from_motions, make_score

import kinetrace
from kinetrace.analysis.scoring.performers import Performer
from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.motion import Angles
from kinetrace.core.options import no_progress
from kinetrace.report import capture_page, score_page
from kinetrace.report.page_data import pack_array

TIMES = np.arange(120) / 30


def text_of(path):
    """The page's markup, without its styles, data and script."""
    return path.read_text(encoding="utf-8").split("<body>")[1].split("<script")[0]


def test_measures_appear_only_if_their_movement_occurs(tmp_path):
    motions = {
        "Jumps": unfitted_motion(drop_jump_positions(TIMES, 0, 0.4), TIMES),
        "1 fall": fall_motion(TIMES, 1.0),
        None: unfitted_motion(standing_positions(TIMES), TIMES),
    }
    for expected, motion in motions.items():
        capture_from_motions(motion).export(tmp_path, "report")
        text = text_of(tmp_path / "report.html")
        found = [name for name in ("Jumps", "1 fall", "Gait", "Repetitions") if f"<h2>{name}" in text]
        assert found == ([expected] if expected else [])


@pytest.mark.parametrize("seed", range(3))
def test_gaps_and_missing_values_leave_no_nan_in_the_text(tmp_path, seed):
    capture_page.write(random_capture(seed, views=2), tmp_path, no_progress)
    text = text_of(tmp_path / "report.html")
    assert "nan" not in text.lower() and "None" not in text and "A note." in text and "1 correction" in text


def test_names_are_escaped_even_if_they_are_not_unicode(tmp_path):
    for name in (*HOSTILE_NAMES, os.fsdecode(b"\xff.bvh")):
        capture_page.write(capture_from_motions(fall_motion(TIMES[:3], 1.0), name=name), tmp_path, no_progress)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert page.count("<script") == 2 and "<img" not in page and "default-src 'none'" in page


def test_a_score_says_when_the_two_do_not_match_and_needs_no_reference(tmp_path):
    performer = Performer("pupil", capture_from_motions(fall_motion(TIMES, 1.0)).people[0])
    score_page.write(replace(make_score(TIMES, TIMES), matches=False), performer, performer, tmp_path, no_progress)
    assert "do not match" in text_of(tmp_path / "score.html") and "Timing" in text_of(tmp_path / "score.html")
    score_page.write(make_score(TIMES, None), performer, None, tmp_path, no_progress)
    text = text_of(tmp_path / "score.html")
    assert "target angles" in text and "Timing" not in text and "do not match" not in text


def test_smooth_motion_packs_to_about_a_byte_per_value():
    values = np.sin(np.outer(np.arange(9000) / 30, np.linspace(1, 3, 69)))
    assert len(pack_array(values, 0.001)["packed"]) < 1.5 * values.size


def test_every_file_of_the_pages_is_package_data():
    package = Path(kinetrace.__file__).parent
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    patterns = settings["tool"]["setuptools"]["package-data"]["kinetrace"]
    needed = {path for path in (package / "report").rglob("*.*") if path.suffix not in (".py", ".pyc")}
    assert needed and needed <= {path for pattern in patterns for path in package.glob(pattern)}


def test_the_notes_come_before_the_measures_and_are_not_collapsed(tmp_path):
    capture = replace(capture_from_motions(fall_motion(TIMES, 1.0)), notes=("A note.",))
    capture_page.write(capture, tmp_path, no_progress)
    text = text_of(tmp_path / "report.html")
    assert text.index("A note.") < min(text.index("1 fall"), text.index("<details"))


def test_the_page_gives_the_expected_error_and_marks_only_a_real_asymmetry(tmp_path):
    capture = capture_from_motions(unfitted_motion(standing_positions(TIMES), TIMES))
    degrees = np.zeros((len(TIMES), len(ANGLE_NAMES)))
    degrees[:, ANGLE_NAMES.index("left_knee_flexion")], degrees[:, ANGLE_NAMES.index("right_hip_flexion")] = 20, 8
    angles = Angles(ANGLE_NAMES, degrees, np.full(degrees.shape, 5.0))
    person = replace(capture.people[0], angles=angles, quality={"knee_flexion_sd_deg": 5.0})
    replace(capture, people=(person,)).export(tmp_path, "report")
    text = text_of(tmp_path / "report.html")
    assert "Expected error" in text and "±5°" in text
    assert text.count('class="differs"') == 1 and "left +20°" in text
