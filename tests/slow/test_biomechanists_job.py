"""The job of docs/guides/biomechanists.md: sprints and drop jumps from four phones that were started by hand."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest
from support.movements import GRAVITY, drop_jump_positions, gait_motion
from support.rigs import STATURE, wandering, write_view

import kinetrace
from kinetrace.core.version import VERSION
from kinetrace.evaluate.simulation import virtual_cameras

STEP_S, STEP_M, STANCE, BOX_M, CONTACT_S, JUMP_M = 0.3, 1.1, 0.3, 0.3, 0.3, 0.35


def sprint(times):
    """Starts from standing, so that the strides differ until the top speed is reached."""
    running = np.logaddexp(0, 6 * (times - 0.8)) / 6
    return gait_motion(running, STEP_S, (STEP_M, STEP_M), STANCE).positions - [4, 0, 0]


def drop_jump(times):
    return drop_jump_positions(times, BOX_M, JUMP_M, CONTACT_S)


def warming_up(times):
    return wandering(times) + np.outer(2.5 * np.sin(0.8 * times), [1, 0, 0])[:, None]


CAMERAS = virtual_cameras.place_rig(sprint(np.arange(0, 3, 0.1)), 4, np.random.default_rng(0))


def record_trial(folder, motion, seconds, seed, phones=range(4)):
    """The phones start at random times and name their files by them, so the order of the names varies."""
    starts = np.random.default_rng(seed).uniform(0, 0.5, 4)
    for n in phones:
        name = f"VID_20260504_1{seed}{1000 * starts[n]:04.0f}.csv"
        write_view(folder / name, CAMERAS[n], starts[n], seconds - starts[n], 60, motion, noise=0.003)
    return np.sort(starts[list(phones)])


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_day_of_trials_from_four_phones(tmp_path, command):
    day, out = tmp_path / "trials", tmp_path / "out"
    record_trial(day / "calibration", warming_up, 8, 0)
    starts = {
        "sprint 1": record_trial(day / "sprint 1", sprint, 3, 1),
        "sprint 2": record_trial(day / "sprint 2", sprint, 3, 2, phones=(0, 1, 3)),
        "drop jump": record_trial(day / "drop jump", drop_jump, 3.5, 3),
    }
    record_trial(day / "mixed up", sprint, 3, 4, phones=[0])
    record_trial(day / "mixed up", drop_jump, 3, 5, phones=[1])

    done = command("calibrate", day / "calibration", "--height", STATURE, "-o", tmp_path / "rig.toml")
    assert done.returncode == 0 and done.stdout.count(" px, ") == 4
    options = ["--calibration", tmp_path / "rig.toml", "--height", STATURE, "--mass", 74.5, "--workers", 1]
    done = command("fuse", day, *options, "--export", "csv,report,trc,mot", "-o", out)
    assert done.returncode == 1 and "1 of 4 inputs failed" in done.stderr and "different trials" in done.stderr

    assert str(tmp_path) not in (out / "index.html").read_text(encoding="utf-8")
    rows = {row["clip"]: row for row in read_table(out / "summary.csv")}
    assert {name: (row["status"], row["cameras"]) for name, row in rows.items()} == {
        "drop jump": ("ok", "4"),
        "mixed up": ("failed", ""),
        "sprint 1": ("ok", "4"),
        "sprint 2": ("ok", "3"),
    }
    for name, start_times in starts.items():
        capture, page = kinetrace.load(out / name), (out / name / "report.html").read_text(encoding="utf-8")
        assert [view.clock_offset for view in capture.views] == pytest.approx(start_times - start_times[0], abs=1 / 60)
        assert all(
            word in page
            for word in ("Time offset", "Reprojection error", "Unseen", capture.settings["filter"][:20], VERSION)
        )
        assert rows[name]["version"] == VERSION
        assert float(rows[name]["stature_m"]) == pytest.approx(STATURE, rel=0.08)
        motion, truth = capture.people[0].motion, sprint if "sprint" in name else drop_jump
        heights = truth(motion.times + start_times[0])[..., 2]
        assert np.nanmedian(np.abs(motion.positions[..., 2] - heights)) < 0.04
        assert 0.3 < motion.contacts.any(axis=1).mean() < 0.9

        setup = ElementTree.parse(out / name / "person1_scale.xml")
        assert (setup.findtext(".//mass"), setup.findtext(".//marker_file")) == ("74.5", "person1.trc")
        for suffix, header in ((".trc", 6), (".mot", 7)):
            values = np.loadtxt(out / name / f"person1{suffix}", skiprows=header)
            assert len(values) == len(motion.times) and np.isfinite(values).mean() >= (1 if suffix == ".mot" else 0.99)

    for name in ("sprint 1", "sprint 2"):
        assert float(rows[name]["stride_length_m"]) == pytest.approx(2 * STEP_M, rel=0.05)
        for step in read_table(out / name / "steps.csv")[-3:-1]:
            assert float(step["duration_s"]) == pytest.approx(STEP_S, abs=0.02)
            assert float(step["contact_s"]) == pytest.approx(2 * STEP_S * STANCE, abs=0.05)
    assert float(rows["drop jump"]["highest_jump_m"]) == pytest.approx(JUMP_M, abs=0.012)
    assert float(rows["drop jump"]["jump_contact_s"]) == pytest.approx(CONTACT_S, abs=0.008)
    flight_s = float(read_table(out / "drop jump" / "jumps.csv")[-1]["flight_s"])
    assert flight_s == pytest.approx(np.sqrt(8 * JUMP_M / GRAVITY), abs=0.008)
