"""Filtering, zeroing, pooling and comparing, as users ask for them."""

import csv
import functools
from dataclasses import replace

import numpy as np
import pytest
from support.movements import exercise_motion, frame_times, gait_motion, pulses
from support.page_data import HOSTILE_NAMES, capture_from_motions
from typer.testing import CliRunner

import kinetrace
from kinetrace.batch.discovery import find_inputs
from kinetrace.cli.main import app


def read_table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@functools.cache
def squats(depth=1.0, rest=0.0, name="squats.bvh"):
    times = frame_times(7)
    amount = rest + pulses(times, [(1.5, 2), (4, 2)], [depth] * 2)
    return capture_from_motions(exercise_motion(times, squat=amount), name=name)


@functools.cache
def walk(lengths=(0.7, 0.7), step_s=0.55, stance=0.6):
    return capture_from_motions(gait_motion(frame_times(4), step_s, lengths, stance), name="walk.bvh")


def marked(report):
    return {change.name for change in report.changes if change.exceeds_error}


def test_only_changes_beyond_the_error_are_marked():
    assert marked(kinetrace.compare(squats(), squats(0.97))) == set()
    report = kinetrace.compare(squats(), squats(0.6))
    assert {"depth_m", "left_knee_flexion_max_deg"} <= marked(report)
    assert not marked(report) & {"left_knee_flexion_min_deg", "outward_s", "left_knee_valgus_deg"}
    knee = next(change for change in report.changes if change.name == "left_knee_flexion_max_deg")
    assert (knee.difference, knee.margin) == pytest.approx((-40, 2 * 3 * 2**0.5), abs=0.5)


def test_the_same_change_is_not_marked_if_the_angles_are_less_certain():
    def uncertain(capture):
        angles = capture.people[0].angles
        return replace(capture.people[0], angles=replace(angles, sd=angles.degrees * 0 + 15))

    assert "left_knee_flexion_max_deg" not in marked(kinetrace.compare(uncertain(squats()), uncertain(squats(0.6))))


def test_different_movements_are_compared_by_their_ranges_of_motion():
    assert {change.movement for change in kinetrace.compare(squats(), walk()).changes} == {"range_of_motion"}


def test_the_commands_pool_folders_count_a_recording_once_and_keep_an_earlier_result(tmp_path):
    for folder, capture in (("before/1", walk()), ("before/2", walk(step_s=0.56)), ("after", walk((0.5, 0.7)))):
        replace(capture, views=(replace(capture.views[0], sha256=folder),)).export(tmp_path / folder, [])
    squats().export(tmp_path / "before/3", [])
    before, after, out = (str(tmp_path / name) for name in ("before", "after", "out"))
    done = CliRunner().invoke(app, ["gait", before, f"{before}/1", "-o", out])
    assert "from 2 trials" in done.output and " 3 is left out" in done.output
    parameters = {row["parameter"]: row for row in read_table(tmp_path / "out/gait_parameters.csv")}
    assert float(parameters["left_step_length_m"]["value"]) == pytest.approx(0.7, abs=0.02)
    assert len(read_table(tmp_path / "out/gait_curves.csv")) == 101

    page = (tmp_path / "out/gait.html").read_bytes()
    kinetrace.analyse_gait(after).export(out)
    assert (tmp_path / "out-earlier-1/gait.html").read_bytes() == page

    assert "Left step length: 0.70 m to 0.5" in CliRunner().invoke(app, ["compare", before, after, "-o", out]).output
    changes = {row["measure"]: row["exceeds_error"] for row in read_table(tmp_path / "out/changes.csv")}
    assert (changes["left_step_length_m"], changes["cadence_per_min"]) == ("1", "0")


def test_trials_that_cannot_be_pooled_are_refused():
    with pytest.raises(kinetrace.InputError, match=r"squats\.bvh: no walking or running"):
        kinetrace.analyse_gait(squats())
    with pytest.raises(kinetrace.InputError, match="Walking and running cannot be pooled"):
        kinetrace.analyse_gait([walk(), walk((1.1, 1.1), 0.35, 0.35)])
    with pytest.raises(kinetrace.InputError, match="no `person` 2"):
        kinetrace.analyse_gait(walk(), person=2)


def test_names_stay_text_in_the_page(tmp_path):
    kinetrace.compare(squats(name=HOSTILE_NAMES[0]), squats(0.6)).export(tmp_path)
    page = (tmp_path / "changes.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;window.hacked" in page and HOSTILE_NAMES[0] not in page


def test_export_filters_and_zeroes_into_a_new_capture(tmp_path):
    squats(0.8, rest=0.1).export(tmp_path / "trial", "csv")
    original = (tmp_path / "trial/angles.csv").read_bytes()
    _, files, _ = kinetrace.export(tmp_path / "trial", "csv", cutoff=5, standing=tmp_path / "trial")
    folder = tmp_path / "trial/filtered-5hz-zeroed"
    assert {path.parent for path in files} == {folder} and (tmp_path / "trial/angles.csv").read_bytes() == original
    peaks = [float(row["left_knee_flexion_max_deg"]) for row in read_table(folder / "repetitions.csv")]
    np.testing.assert_allclose(peaks, [80, 80], atol=0.5)
    rates = [float(row["left_knee_flexion_deg_s"]) for row in read_table(folder / "velocities.csv")]
    assert max(rates) == pytest.approx(40 * np.pi, rel=0.02)

    stored = kinetrace.load(folder)
    angles = stored.people[0].angles
    assert angles.standing[angles.names.index("left_knee_flexion")] == pytest.approx(10, abs=0.2)
    assert angles["left_elbow_flexion"][0] == pytest.approx(10, abs=0.2)
    assert "Butterworth low-pass filter at 5 Hz" in stored.settings["filter"]
    with pytest.raises(kinetrace.InputError, match="already filtered at 5 Hz"):
        kinetrace.export(folder, "csv", cutoff=8)
    with pytest.raises(kinetrace.InputError, match="holds another capture"):
        kinetrace.export(tmp_path / "trial", "csv", tmp_path / "trial", cutoff=8)
    with pytest.raises(kinetrace.InputError, match="Zero every trial, or none"):
        kinetrace.compare(tmp_path / "trial", folder)


def test_a_walk_is_no_standing_trial_and_a_cutoff_above_the_nyquist_frequency_gets_a_note(tmp_path):
    walk().export(tmp_path, [])
    with pytest.raises(kinetrace.InputError, match="never stands upright and still"):
        kinetrace.export(tmp_path, "csv", standing=tmp_path)
    capture, _, notes = kinetrace.export(tmp_path, [], cutoff=20)
    assert capture.people[0].angles.cutoff_hz is None and "No filter was applied" in notes[0]


def test_trials_are_told_apart_without_the_names_of_the_folders_that_hold_them(tmp_path):
    folders = [tmp_path / "patient-x", tmp_path / "patient-y"]
    for folder in folders:
        view = replace(walk().views[0], sha256=folder.name)
        replace(walk(), views=(view,), notes=(f"It ends in {folder.name[-1]}.",)).export(folder / "walk", [])
    gait, changes = kinetrace.analyse_gait(folders), kinetrace.compare(*folders)
    assert "walk-2: It ends in y." in gait.notes and "walk (after): It ends in y." in changes.notes
    files = gait.export(tmp_path / "out")[0] + changes.export(tmp_path / "out")[0]
    assert not [path for path in files if b"patient-" in path.read_bytes()]


def test_pooled_gait_does_not_pass_for_the_gait_of_a_later_capture(tmp_path):
    files, _ = kinetrace.analyse_gait(walk()).export(tmp_path)
    squats().export(tmp_path, "csv")
    assert all((tmp_path / "earlier-1" / path.name).exists() and not path.exists() for path in files)


@pytest.mark.parametrize(("name", "cutoff", "zero"), [("filtered-4.5hz", 4.5, False), ("zeroed", None, True)])
def test_a_filtered_or_zeroed_copy_moves_aside_with_its_capture(tmp_path, name, cutoff, zero):
    for source, capture in enumerate((squats(), walk())):
        replace(capture, views=(replace(capture.views[0], sha256=str(source)),)).export(tmp_path, [])
        if not source:
            kinetrace.export(tmp_path, [], cutoff=cutoff, standing=tmp_path if zero else None)
    assert (tmp_path / "earlier-1" / name / "capture.npz").exists() and not (tmp_path / name).exists()


def test_the_figures_of_earlier_results_are_not_taken_for_photos(tmp_path):
    kinetrace.analyse_gait(walk()).export(tmp_path / "out/gait")
    squats().export(tmp_path / "out/squats", "figures")
    (tmp_path / "out/squats/mine.png").touch()
    assert [found.name for found in find_inputs([tmp_path], tmp_path / "out")] == ["out/squats/mine.png"]
