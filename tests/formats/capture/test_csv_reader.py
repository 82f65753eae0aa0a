"""Reading our own keypoint and joint tables."""

import contextlib

import numpy as np
import pytest
from support.bodies import random_capture

from kinetrace.core.errors import InputError
from kinetrace.core.motion import State
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BLAZEPOSE, BODY
from kinetrace.formats import readers
from kinetrace.formats.capture import csv_writer

HIPS = """frame,time_s,person,left_hip_x_m,left_hip_y_m,left_hip_z_m,left_hip_state,\
right_hip_x_m,right_hip_y_m,right_hip_z_m
10,0.5,7,0.5,0.1,0.9,filled,0.5,-0.1,0.9
13,0.8,7,0.6,0.1,0.9,unseen,0.6,-0.1,0.9
10,0.5,2,1.5,0.1,1.125,measured,,,
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, fps=None, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(content.encode(encoding))
        return readers.read(tmp_path / "table.csv", fps)

    return write_and_read


def drop_columns(content, *columns):
    rows = [line.split(",") for line in content.splitlines()]
    return "\n".join(",".join(c for c, name in zip(row, rows[0], strict=True) if name not in columns) for row in rows)


@pytest.mark.parametrize("seed", range(3))
def test_both_tables_round_trip(tmp_path, seed):
    capture = random_capture(seed)
    csv_writer.write(capture, tmp_path, no_progress)
    recording_2d, recording_3d = (readers.read(tmp_path / name, None) for name in ("keypoints2d.csv", "joints3d.csv"))
    assert recording_2d.ids == recording_3d.ids == (1, 2) and not recording_2d.notes and not recording_3d.notes
    np.testing.assert_allclose(recording_2d.times, recording_2d.frames / 29.97, atol=1e-6)
    for person, keypoints, motion in zip(capture.people, recording_2d.keypoints, recording_3d.motions, strict=True):
        assert keypoints.skeleton == BLAZEPOSE
        for actual, expected, tolerances in (
            (keypoints, person.keypoints, {"points": 0.006, "confidence": 0.0006}),
            (motion, person.motion, {"positions": 6e-5, "states": 0}),
        ):
            for name, tolerance in {"frames": 0, "times": 1e-6, **tolerances}.items():
                np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), atol=tolerance)


def test_tables_without_people_round_trip(tmp_path):
    csv_writer.write(random_capture(0, people=0), tmp_path, no_progress)
    for name in ("keypoints2d.csv", "joints3d.csv"):
        recording = readers.read(tmp_path / name, None)
        assert not recording.keypoints and not recording.motions


def test_ids_frames_times_and_states_are_kept_and_absent_joints_are_unseen(read):
    recording = read(HIPS)
    second, seventh = recording.motions
    hips = BODY.indices(["left_hip", "right_hip"])
    assert recording.ids == (2, 7) and seventh.frames.tolist() == [10, 13] and seventh.origin == "world"
    np.testing.assert_allclose(recording.times, [0.5, 0.6, 0.7, 0.8])
    assert seventh.states[:, hips].tolist() == [[State.FILLED, State.MEASURED], [State.UNSEEN, State.MEASURED]]
    assert np.count_nonzero(second.states) == 1 and second.positions[0, hips[0]].tolist() == [1.5, 0.1, 1.125]
    np.testing.assert_array_equal(np.isnan(seventh.positions[..., 0]), seventh.states == State.UNSEEN)


def test_optional_columns_have_defaults_and_fps_overrides_the_times(read):
    np.testing.assert_allclose(read(HIPS, fps=100).motions[1].times, [0.1, 0.13])
    untimed = read(drop_columns(HIPS, "time_s", "left_hip_state"))
    assert "30 frames/s" in untimed.notes[0] and np.count_nonzero(untimed.motions[1].states == State.MEASURED) == 4
    assert read(drop_columns(HIPS, "frame")).motions[1].frames.tolist() == [0, 1]
    assert read(drop_columns("\n".join(HIPS.splitlines()[:3]), "person")).ids == (1,)
    assert read(HIPS.replace(",2,", ",0,")).ids is None
    assert np.nanmax(read(HIPS.replace("_m,", "_cm,").replace("_m\n", "_cm\n")).motions[0].positions) == 0.015


def test_a_pelvis_that_stays_at_the_origin_means_root_relative_motion(read):
    header = HIPS.splitlines()[0] + ",pelvis_x_m,pelvis_y_m,pelvis_z_m\n"
    assert read(header + "0,0,1,0,0.1,0,,0,-0.1,0,0,0,0").motions[0].origin == "pelvis"


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (HIPS.replace(",", ";").replace(".", ","), "utf-8-sig"),
        (HIPS.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (HIPS.upper().replace("\n", "\r"), "utf-8"),
        (HIPS.replace(",", " , ").replace("\n", "\n\n,,,\n"), "utf-8"),
        ('Übung "3, côté gauche; Zürich\n\n' + HIPS, "cp1252"),
        ("".join('"' + line.replace(",", '", "').replace(".", ",") + '"\n' for line in HIPS.splitlines()), "utf-8"),
        (HIPS.replace("left_hip_", "Left Hip ").replace("x_m", "X (m)").replace("time_s", "Time (s)"), "utf-8"),
        (HIPS.replace(",,,", ",NaN,n/a,NULL").replace("-", "\N{MINUS SIGN}"), "utf-8"),
        (HIPS.replace(",,,", ""), "utf-8"),
    ],
    ids=range(9),
)
def test_separators_encodings_and_header_spellings_do_not_change_the_result(read, content, encoding):
    for actual, expected in zip(read(content, encoding=encoding).motions, read(HIPS).motions, strict=True):
        for name in ("frames", "times", "positions", "states"):
            np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("13,0.8", "10,0.5", "lines 2 and 3 are both frame 10"),
        ("13,0.8", "13,0.4", "line 3: time_s"),
        ("13,0.8", "13,", "line 3: time_s"),
        ("13,", "13.5,", "line 3: the frame must be a whole number"),
        ("unseen", "guessed", "line 3: left_hip_state is 'guessed'"),
        ("1.125", "1.1 m", "line 4: a number is needed, not '1.1 m'"),
        ("1.125", '"1,125"', "line 4: the comma in 1,125"),
        (".", ",", "line 2.*decimal commas"),
        ("right_hip_z_m", "remark", "one column named right_hip_z_m"),
        ("left_hip", "tail", "Found: tail, right_hip. Needed: left_shoulder"),
        (
            "unseen,0.6,-0.1,0.9",
            "filled,600,-100,900\n14,0.9,7,0,1,0,,0,200,0\n15,1,7,0,1,0,,0,200,0",
            "not in the unit",
        ),
    ],
)
def test_an_invalid_table_is_rejected_with_its_line_and_cause(read, old, new, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(HIPS.replace(old, new))


@pytest.mark.parametrize("content", [HIPS, HIPS.replace("_m", "_px").replace("z_px", "conf")], ids=["3D", "2D"])
def test_damaged_tables_give_a_result_or_an_input_error(read, content):
    rng = np.random.default_rng(0)
    junk = ["", "nan", "-1", "0", "1e300", "99999999999", "inf", '"', "\n", ",", ";", "\0", "frame", "é"]
    for _ in range(250):
        cells = content.replace("\n", ",\n,").split(",")
        for position in rng.integers(len(cells), size=rng.integers(1, 4)):
            cells[position] = rng.choice(junk)
        with contextlib.suppress(InputError):
            read(",".join(cells).replace(",\n,", "\n")[: rng.integers(100, 600)])
