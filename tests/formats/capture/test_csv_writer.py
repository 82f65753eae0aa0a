"""The exported CSV tables."""

import csv

import numpy as np
import pytest
from support.bodies import random_capture
from support.formats.captures import exportable

from kinetrace.core.skeleton import BLAZEPOSE, BODY


def read_table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_the_tables_hold_every_row_in_order(tmp_path, seed):
    capture = exportable(random_capture(seed, people=3))
    capture.export(tmp_path, "CSV")
    for name, part, joints, columns, values in [
        ("keypoints2d.csv", "keypoints", BLAZEPOSE.joints, ("x_px", "y_px"), "points"),
        ("joints3d.csv", "motion", BODY.joints, ("x_m", "y_m", "z_m"), "positions"),
    ]:
        rows = read_table(tmp_path / name)
        assert list(rows[0])[:4] == ["frame", "time_s", "person", f"{joints[0]}_{columns[0]}"]
        keys = [(int(row["frame"]), int(row["person"])) for row in rows]
        assert keys == sorted(set(keys)) and "nan" not in (tmp_path / name).read_text()
        for person in capture.people:
            person_rows, expected = [row for row in rows if row["person"] == str(person.id)], getattr(person, part)
            actual = [[[float(row[f"{j}_{c}"] or "nan") for c in columns] for j in joints] for row in person_rows]
            np.testing.assert_allclose(actual, getattr(expected, values), atol=0.006 if part == "keypoints" else 6e-5)
            np.testing.assert_allclose([float(row["time_s"]) for row in person_rows], expected.times, atol=1e-6)
    angles = [row for row in read_table(tmp_path / "angles.csv") if row["person"] == "2"]
    actual = [float(row["left_knee_flexion_deg"] or "nan") for row in angles]
    np.testing.assert_allclose(actual, capture.people[1].angles["left_knee_flexion"], atol=0.006)
    states = [row["head_state"] for row in rows if row["person"] == "1"]
    assert states == [
        ("unseen", "filled", "measured")[s] for s in capture.people[0].motion.states[:, BODY.index("head")]
    ]


def test_a_capture_without_people_gives_tables_with_only_a_header(tmp_path):
    exportable(random_capture(0, people=0)).export(tmp_path)
    assert (tmp_path / "joints3d.csv").read_text().count("\n") == 1
