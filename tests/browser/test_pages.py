"""What the pages show, and that they work by keyboard, on a phone and with any file name."""

from dataclasses import replace

import numpy as np
import pytest
from page_pixels import count_pixels, current_row, pixels, seek_to_row, wait_for_frame
from support.media.disc_video import disc_capture, disc_frames
from support.media.videos import write_video
from support.movements import drop_joints, exercise_motion, gait_motion, pulses
from support.page_data import HOSTILE_NAMES, capture_from_motions, make_score

from kinetrace.analysis.scoring.performers import Performer
from kinetrace.core.options import no_progress
from kinetrace.report import score_page

TIMES = np.arange(240) / 30
RED, BLUE = 0, 2
LEFT_LIMBS = [f"left_{part}" for part in ("elbow", "wrist", "hand", "knee", "ankle", "heel", "toe")]


@pytest.fixture(scope="module")
def pair():
    """Person 1 squats three times, with the left limbs unseen from 4 s to 6 s. Person 2 walks."""
    squats = exercise_motion(TIMES, squat=pulses(TIMES, [(0.5, 2), (3, 2), (5.5, 2)]))
    return capture_from_motions(drop_joints(squats, LEFT_LIMBS, 4, 6), gait_motion(TIMES))


@pytest.fixture(scope="module")
def pages(pair, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    pair.export(folder, "report")
    performer = Performer("take.bvh", pair.people[1], pair)
    score_page.write(make_score(TIMES, TIMES), performer, performer, folder, no_progress)
    return folder


def test_the_plots_show_the_angles_of_the_current_frame(open_file, pages):
    page = open_file(pages / "report.html")
    page.get_by_label("Angle in plot 1").select_option("Knee flexion")
    seek_to_row(page, 45)
    assert page.locator(".values").first.locator("span").all_inner_texts() == ["L100°", "R100°"]
    page.get_by_label("Angle in plot 1").select_option("Elbow flexion")
    assert page.locator(".values .right").first.inner_text() == "R10°"
    box = page.locator(".above").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 0.75, box["y"] + 40)
    assert current_row(page) == pytest.approx(179, abs=1)


def test_unseen_joints_are_not_drawn(open_file, pages):
    page = open_file(pages / "report.html")
    page.get_by_label("Angle in plot 1").select_option("Knee flexion")
    assert count_pixels(pixels(page.locator(".scene")), BLUE) > 800
    seek_to_row(page, 150)
    figure = pixels(page.locator(".scene"))
    assert count_pixels(figure, BLUE) < 100 and count_pixels(figure, RED) > 800
    assert page.locator(".values .left").first.inner_text() == "L\N{EN DASH}"
    seek_to_row(page, 0)
    plot = pixels(page.locator(".plot canvas").first)
    gap = plot[:, round(0.52 * plot.shape[1]) : round(0.73 * plot.shape[1])]
    assert count_pixels(gap, BLUE) == 0 and count_pixels(gap, RED) > 100


def test_selecting_a_person_shows_their_measures_only(open_file, pages):
    page = open_file(pages / "report.html")
    repetitions, gait = (page.get_by_role("heading", name=name) for name in ("Repetitions", "Gait"))
    assert repetitions.is_visible() and not gait.is_visible()
    assert page.locator(".lane .label").all_inner_texts() == ["Joints seen", "Repetitions"]
    page.get_by_text("Each repetition").first.click()
    page.locator("details[open] .seek").nth(1).click()
    assert current_row(page) > 60
    page.get_by_role("radio", name="Person 1").focus()
    page.keyboard.press("ArrowRight")
    assert gait.is_visible() and "Steps" in page.locator(".lane .label").all_inner_texts()


@pytest.mark.parametrize("name", ["report.html", "score.html"])
def test_all_controls_work_by_keyboard(open_file, pages, name):
    page = open_file(pages / name)
    for key, row in (("ArrowRight", 1), ("Shift+ArrowRight", 31), ("ArrowLeft", 30), ("End", 239), ("Home", 0)):
        page.keyboard.press(key)
        assert current_row(page) == row
    page.keyboard.press("Space")
    page.locator(".scrubber:not([aria-valuetext='0:00.00'])").wait_for()
    page.keyboard.press("Space")
    page.keyboard.press("+")
    assert page.get_by_role("button", name="Zoom out").get_attribute("aria-disabled") == "false"

    reached = set()
    for _ in range(30):
        page.keyboard.press("Tab")
        reached.add(page.evaluate("document.activeElement.className || document.activeElement.tagName"))
    assert reached >= {"CANVAS", "reset", "play", "scrubber", "speed", "zoom-in", "SUMMARY"}

    row, front = current_row(page), pixels(page.locator(".scene"))
    page.locator(".scene canvas").press("ArrowLeft")
    assert current_row(page) == row and (pixels(page.locator(".scene")) != front).any(axis=-1).mean() > 0.03
    page.keyboard.press("0")
    page.locator(".scene canvas").blur()
    assert np.abs(pixels(page.locator(".scene")).astype(int) - front).mean() < 0.2


def test_the_playback_keys_work_after_a_click_on_any_control(open_file, pages):
    page = open_file(pages / "report.html")
    second, play = page.get_by_role("radio", name="Person 2"), page.locator(".play")
    controls = [".person:nth-child(2)", ".zoom-in", ".reset", "summary:visible", ".scene canvas", ".step-back"]
    for selector in [*controls, ".speed", ".label select"]:
        page.locator(selector).first.click()
        if selector not in controls:
            page.keyboard.press("Escape")  # This closes the list of options.
        for key, row in (("Home", 0), ("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1)):
            page.keyboard.press(key)
            assert current_row(page) == row, selector
        for label in ("Pause", "Play"):
            page.keyboard.press("Space")
            assert play.get_attribute("aria-label") == label, selector
        assert second.is_checked() and page.locator(".speed").input_value() == "1"


@pytest.mark.parametrize("name", ["report.html", "score.html"])
def test_a_phone_has_buttons_that_step_by_a_frame(open_file, pages, name):
    page = open_file(pages / name, width=390, has_touch=True)
    for button, row in (("Next frame", 1), ("Next frame", 2), ("Previous frame", 1)):
        page.get_by_role("button", name=button).tap()
        assert current_row(page) == row


@pytest.mark.parametrize("name", ["report.html", "score.html"])
def test_no_labels_overlap_on_a_phone(open_file, pages, name):
    page = open_file(pages / name, width=390)
    seek_to_row(page, 45)
    labels = ".tag, .legend > *, .tools, .transport > *, .values small, .row canvas, .compare .scene canvas"
    overlapping = page.locator(f":is({labels}):visible").evaluate_all(
        """nodes => nodes.flatMap((first, index) => nodes.slice(index + 1).flatMap((second) => {
            const [a, b] = [first, second].map((node) => node.getBoundingClientRect());
            const apart = a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
            const overFloor = first.matches("canvas") && second.matches(".tools");
            return apart || overFloor ? [] : [first.outerHTML + second.outerHTML];
        }))"""
    )
    assert overlapping == []


def test_a_reading_is_rounded_once(open_file, pair, tmp_path):
    person, exact = pair.people[0], [12.46, 12.49, 12.51, -3.54, -3.46, 99.499]
    degrees = np.resize(exact, len(TIMES))[:, None] * np.ones(len(person.angles.names))
    replace(pair, people=(replace(person, angles=replace(person.angles, degrees=degrees)),)).export(tmp_path, "report")
    page = open_file(tmp_path / "report.html")
    page.get_by_label("Angle in plot 1").select_option("Knee flexion")
    for row, value in enumerate(exact):
        seek_to_row(page, row)
        assert page.locator(".values .right").first.inner_text() == f"R{value:.0f}°".replace("-", "\N{MINUS SIGN}")


def test_the_score_page_colours_the_bone_that_deviates(open_file, pages):
    page = open_file(pages / "score.html")
    assert count_pixels(pixels(page.locator(".scene")), RED) == 0
    page.locator(".moments button").press("Enter")
    assert current_row(page) == 179 and page.locator(".worst").inner_text() == "Left shin 40°"
    assert count_pixels(pixels(page.locator(".scene")), RED) > 200
    assert page.get_by_text("Not visible, so not scored").first.is_visible() and page.get_by_role("alert").count() == 0


def test_a_rotated_and_mirrored_reference_is_overlaid_on_the_attempt(open_file, tmp_path):
    attempt = exercise_motion(TIMES[:2], left_curl=1.0, squat=0.5)
    reference = exercise_motion(TIMES[:2], right_curl=1.0, squat=0.5)
    quarter_turn = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    reference = replace(reference, positions=0.7 * reference.positions @ quarter_turn.T + [4, 2, 0])
    performers = [Performer("a", capture_from_motions(motion).people[0]) for motion in (attempt, reference)]

    def overlaid(heading):
        score = make_score(TIMES[:2], TIMES[:2])
        score = replace(score, mirrored=True, frames=replace(score.frames, headings=np.full(2, heading)))
        score_page.write(score, *performers, tmp_path, no_progress)
        page = open_file(tmp_path / "score.html")
        page.get_by_role("button", name="Overlay").click()
        return pixels(page.locator(".scene")).astype(int)

    aligned, misaligned = overlaid(np.pi / 2), overlaid(-np.pi / 2)
    score_page.write(make_score(TIMES[:2], None), performers[0], None, tmp_path, no_progress)
    alone = pixels(open_file(tmp_path / "score.html").locator(".scene"))
    differing = [int((np.abs(figure - alone).max(axis=-1) > 25).sum()) for figure in (aligned, misaligned)]
    assert differing[0] < 300 and differing[1] > 2000


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_pages_fit_a_phone(open_file, pages, tmp_path, scheme):
    capture = disc_capture(write_video(tmp_path / f"{'long' * 30}.mp4", disc_frames(12)))
    capture.export(tmp_path, "report")
    performer, times = Performer("long" * 30, capture.people[0], capture), capture.views[0].times
    score_page.write(make_score(times, times), performer, performer, tmp_path, no_progress)
    for path in (pages / "report.html", tmp_path / "report.html", tmp_path / "score.html"):
        page = open_file(path, width=360, color_scheme=scheme, has_touch=True)
        page.evaluate("document.querySelectorAll('details').forEach((details) => details.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert all(pane.bounding_box()["width"] > 150 for pane in page.locator(".pane").all())
        page.locator(".above").tap()
        assert current_row(page) > 3


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_names_are_never_interpreted_as_markup(open_file, tmp_path, name):
    capture = disc_capture(write_video(tmp_path / f"{name}.mp4", disc_frames(12)))
    note = f"</script><!-- {name}"
    replace(capture, notes=(note,)).export(tmp_path / name, "report")
    performer, times = Performer(name, capture.people[0], capture), capture.views[0].times
    score = make_score(times, times, note)
    score = replace(score, bones=(replace(score.bones[0], name=note), score.bones[1]))
    score_page.write(score, performer, performer, tmp_path / name, no_progress)
    for file, title in (("report.html", f"{name}.mp4"), ("score.html", name)):
        page = open_file(tmp_path / name / file)
        wait_for_frame(page, 0, ".footage:first-child")
        assert page.locator("h1").inner_text() == title and note in page.locator(".notes").inner_text()
        assert page.evaluate("[window.hacked, document.scripts.length]") == [None, 2]


def test_the_content_security_policy_blocks_injected_scripts(open_file, pages):
    page = open_file(pages / "report.html", expected="Content Security Policy")
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.hacked = 1'}))")
    assert page.evaluate("window.hacked") is None


def test_nobody_in_view_and_several_views(open_file, tmp_path):
    capture = disc_capture(write_video(tmp_path / "a.mp4", disc_frames(24)))
    replace(capture, people=()).export(tmp_path / "nobody", "report")
    page = open_file(tmp_path / "nobody" / "report.html")
    seek_to_row(page, 5)
    wait_for_frame(page, 5)
    assert "Nobody was detected" in page.locator(".banner").inner_text() and page.locator(".scene").count() == 0

    (view,), (person,) = capture.views, capture.people
    earlier = replace(view, clock_offset=-0.2)
    replace(capture, views=(view, earlier), people=(replace(person, views=person.views * 2),)).export(
        tmp_path, "report"
    )
    page = open_file(tmp_path / "report.html")
    seek_to_row(page, 5)
    wait_for_frame(page, 5, ".footage:nth-child(1)")
    wait_for_frame(page, 11, ".footage:nth-child(2)")
