"""All measures together: motions without any, incomplete bodies, and the CSV tables."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from support.bodies import random_capture
from support.fitted_motions import capture_of
from support.movements import (
    drop_joints,
    drop_jump_positions,
    exercise_motion,
    fall_motion,
    frame_times,
    gait_motion,
    jump_motion,
    measure_motion,
    pulses,
    transform_motion,
    uneven_squats,
    unfitted_motion,
)
from support.page_data import capture_from_motions

from kinetrace.analysis.capture_summary import explain_withheld_measures
from kinetrace.analysis.measures.measure import measure
from kinetrace.analysis.measures.results import Measures
from kinetrace.core.skeleton import BODY
from kinetrace.formats.capture.measure_tables import write_measures


def test_standing_still_and_single_movements_have_no_measures():
    times = frame_times(20)
    once = {name: pulses(times, [(1 + 4 * n, 3)]) for n, name in enumerate(("squat", "reach", "lean", "left_curl"))}
    assert measure_motion(exercise_motion(times, **once)) == Measures()
    assert measure_motion(transform_motion(exercise_motion(times), noise=0.01)) == Measures()


@pytest.mark.parametrize("frames", [0, 1, 2, 3, 14])
def test_a_very_short_motion_has_no_measures(frames):
    assert measure_motion(uneven_squats().take(slice(frames))) == Measures()


@pytest.mark.parametrize("seed", range(20))
def test_random_motion_and_incomplete_bodies_give_finite_results(seed):
    rng = np.random.default_rng(seed)
    motion = (
        uneven_squats(),
        gait_motion(frame_times(6)),
        jump_motion(frame_times(3), 0.3)[0],
        fall_motion(frame_times(3), 0.8),
    )[seed % 4]
    motion = drop_joints(motion, rng.choice(BODY.joints, rng.integers(1, 23), replace=False))
    for first in rng.uniform(0, 4, 3):
        motion = drop_joints(motion, rng.choice(BODY.joints, 12, replace=False), first, first + rng.random())
    with np.errstate(all="raise", under="ignore"):
        results = [measure_motion(motion), *map(measure, random_capture(seed).people)]
    assert "nan" not in repr(results) and "inf" not in repr(results)


def test_tables_are_written_only_where_there_are_rows(tmp_path):
    write_measures(
        capture_of(uneven_squats(), gait_motion(frame_times(4)), jump_motion(frame_times(3), 0.45)[0]).people, tmp_path
    )
    tables = {path.stem: list(csv.DictReader(path.read_text().splitlines())) for path in tmp_path.iterdir()}
    assert {name: {row["person"] for row in rows} for name, rows in tables.items()} == {
        "repetitions": {"1"},
        "steps": {"2"},
        "gait": {"2"},
        "gait_parameters": {"2"},
        "jumps": {"3"},
    }
    assert [row["repetition"] for row in tables["repetitions"]] == [str(n) for n in range(1, 11)]
    assert tables["steps"][0]["length_m"] == ""
    assert int(tables["gait"][0]["step_count"]) == len(tables["steps"])
    assert float(tables["gait"][0]["step_length_m"]) == pytest.approx(0.7, abs=0.02)
    assert float(tables["jumps"][0]["height_m"]) == pytest.approx(0.45, abs=0.005)


def test_measuring_imports_no_slow_library():
    slow = "{'scipy.signal', 'scipy.optimize', 'scipy.stats', 'scipy.ndimage', 'numba'}"
    code = f"import sys, kinetrace.formats.capture.csv_writer; sys.exit(bool({slow} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_notes_on_withheld_measures_name_the_person_if_there_are_several():
    times = frame_times(1.5)
    cut_off, standing = (
        unfitted_motion(drop_jump_positions(times, 0, 0.45, step_off=0.7), times),
        exercise_motion(times),
    )
    note = "The jump at 1.0 s is not measured, because its landing is unseen."
    assert explain_withheld_measures(capture_from_motions(cut_off)) == [note]
    assert explain_withheld_measures(capture_from_motions(standing, cut_off)) == [f"Person 2: {note}"]
