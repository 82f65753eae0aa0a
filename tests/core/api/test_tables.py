"""The tables and plots of results, against the files that the same results export."""

import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest

import kinetrace

matplotlib.use("Agg")


@pytest.fixture(scope="module")
def exported(sample_capture, tmp_path_factory):
    sample_capture.export(folder := tmp_path_factory.mktemp("tables"), ["csv"])
    return folder


@pytest.mark.parametrize("table", ["angles", "joints3d", "keypoints2d"])
def test_a_captures_table_is_its_csv_file(sample_capture, exported, table):
    expected = pd.read_csv(exported / f"{table}.csv")
    pd.testing.assert_frame_equal(sample_capture.to_dataframe(table), expected, atol=0.006, check_dtype=False)


def test_a_persons_tables_have_the_values_of_the_files(sample_capture, exported):
    walker = sample_capture.people[1]
    own, derived = walker.to_dataframe(), kinetrace.derive_kinematics(walker).to_dataframe()
    steps = kinetrace.measure(walker).to_dataframe("steps")
    for table, name, column in [
        (own, "angles", "left_knee_flexion_deg"),
        (own, "joints3d", "head_z_m"),
        (derived, "velocities", "left_knee_flexion_deg_s"),
        (steps, "steps", "contact_s"),
    ]:
        expected = pd.read_csv(exported / f"{name}.csv").query("person == 2")[column]
        np.testing.assert_allclose(table[column], expected, atol=0.06)
    own.iloc[0, 1] = 0  # a table is the user's own copy
    assert list(kinetrace.measure(walker).to_dataframe().columns[:2]) == ["set", "start_s"]


def test_scores_and_reports_have_tables(sample_capture):
    walker = sample_capture.people[1]
    score = kinetrace.score(walker, walker)
    assert score.to_dataframe().filter(like="_deg").max().max() < 1 and len(score.plot().lines) == 2
    assert kinetrace.score_class({"Ann": walker}, walker).to_dataframe().loc["Ann", "score"] == score.score
    assert "cadence_per_min" in set(kinetrace.analyse_gait(walker).to_dataframe()["parameter"])
    assert not kinetrace.compare(walker, walker).to_dataframe()["change"].any()


def test_the_dataset_places_each_person_on_the_videos_clock(sample_capture):
    dataset, flat = sample_capture.to_xarray(), sample_capture.to_xarray(view=0)
    assert dataset.position.dims == flat.position.dims == ("time", "space", "keypoint", "individual")
    for person in sample_capture.people:
        own = dataset.sel(individual=f"person{person.id}")
        present = own.sel(time=person.motion.times)
        np.testing.assert_array_equal(present.position.sel(keypoint="left_knee"), person.motion["left_knee"])
        np.testing.assert_array_equal(present.joint_angle, person.angles.degrees)
        assert own.position.count() == np.isfinite(person.motion.positions).sum()
        pixels = flat.position.sel(individual=f"person{person.id}", time=person.keypoints.times, keypoint="nose")
        np.testing.assert_array_equal(pixels, person.keypoints["nose"])


def test_plots_show_the_values(sample_capture):
    person = sample_capture.people[1]
    left, right = sample_capture.plot("knee_flexion", person=2).lines
    assert right.get_label() == "right_knee_flexion"
    assert np.nanmax(left.get_ydata()) == np.nanmax(person.angles["left_knee_flexion"])
    assert len(person.motion.plot().lines) == len(person.motion.skeleton.bones)
    assert person.keypoints.plot(person.keypoints.frames[5]).yaxis_inverted()
    with pytest.raises(kinetrace.InputError, match="Did you mean"):
        person.plot("left_knee_flex")
    with pytest.raises(kinetrace.InputError, match="`frame`"):
        person.motion.plot(10**6)


def test_a_missing_library_names_the_extra(sample_capture, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(kinetrace.InputError, match="needs the extra `notebook`"):
        sample_capture.to_dataframe()
