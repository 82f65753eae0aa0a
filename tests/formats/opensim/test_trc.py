"""TRC files: what we write, and the headers and layouts that other programs write."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import random_motion
from support.fitted_motions import capture_of, hide_joints, motion_from_angles
from support.formats.marker_sets import assert_centres, read_joints, standing_markers, write_static_trc

from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.formats.mocap import c3d
from kinetrace.formats.opensim import mot, trc


def write_and_parse_trc(folder, motion):
    notes = trc.write(capture_of(motion), folder, no_progress)
    rows = [line.split("\t") for line in (folder / "person1.trc").read_text().splitlines()]
    table = np.array(rows[6:], float)
    points = table[:, 2:].reshape(len(table), -1, 3).swapaxes(0, 1)
    return rows, table[:, 1], dict(zip(rows[3][2::3], points, strict=True)), notes


def test_trc_has_opensims_layout_and_axes(tmp_path):
    rows, _, markers, notes = write_and_parse_trc(
        tmp_path, motion_from_angles(np.arange(4) / 29.97, {}, (1.0, 2.0, 0.9), stature=1.7)
    )
    assert rows[0] == ["PathFileType", "4", "(X/Y/Z)", "person1.trc"]
    assert rows[2] == ["29.97", "29.97", "4", "32", "m", "29.97", "1", "4"]
    assert rows[4][:6] == ["", "", "X1", "Y1", "Z1", "X2"] and rows[5] == [""]
    assert [row[0] for row in rows[6:]] == ["1", "2", "3", "4"] and {len(row) for row in rows[3:5] + rows[6:]} == {98}
    np.testing.assert_allclose(markers["LKnee"][0], (1, 0.9 - 0.405, -2.088))
    assert markers["Nose"][0, 0] > markers["Head"][0, 0] and markers["Head"][0, 1] == pytest.approx(1.71, abs=0.01)
    assert markers["LSmallToe"][0, 2] < markers["LBigToe"][0, 2] < markers["RBigToe"][0, 2] < markers["RSmallToe"][0, 2]
    assert not notes


def test_markers_are_rigidly_attached_to_their_segments(tmp_path):
    markers = write_and_parse_trc(tmp_path, random_motion(0))[2]
    for pair in (("Nose", "Head"), ("LSmallToe", "LHeel"), ("RShoulder", "LSJC"), ("Neck", "RSJC"), ("LHip", "RHJC")):
        assert np.ptp(np.linalg.norm(markers[pair[0]] - markers[pair[1]], axis=1)) < 1e-4


def test_gaps_and_unseen_limbs_are_nan_and_the_notes_give_a_complete_time_range(tmp_path):
    motion = hide_joints(random_motion(1), slice(0, 5), ("left_toe",)).take(np.r_[0:10, 16:40])
    _, times, markers, notes = write_and_parse_trc(tmp_path, motion)
    np.testing.assert_allclose(times, np.arange(40) / 30, atol=1e-6)
    assert np.flatnonzero(np.isnan(markers["RKnee"][:, 0])).tolist() == [*range(10, 16)]
    assert np.flatnonzero(np.isnan(markers["LSmallToe"][:, 0])).tolist() == [*range(5), *range(10, 16)]
    assert "scale the OpenSim model on 0.533 to 1.300 s" in notes[0] and "0.000 to 0.300 s" in notes[1]


def test_a_variable_rate_is_resampled(tmp_path):
    uneven = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, 30))
    _, times, markers, _ = write_and_parse_trc(tmp_path, motion_from_angles(uneven, {}, np.outer(uneven, [2, 0, 0])))
    assert np.ptp(np.diff(times)) < 3e-6
    np.testing.assert_allclose(markers["LKnee"][:, 0], 2 * times, atol=1e-4)


@pytest.mark.parametrize("writer", [trc, mot, c3d])
def test_writers_handle_no_people_a_single_frame_and_root_relative_motion(tmp_path, writer):
    assert writer.write(capture_of(), tmp_path, no_progress) == [] and not any(tmp_path.iterdir())
    notes = writer.write(
        capture_of(random_motion(0, frames=1), replace(random_motion(1), origin="pelvis")), tmp_path, no_progress
    )
    assert sorted(path.stem for path in tmp_path.glob("person?.*")) == ["person1", "person2"]
    assert [note[:7] for note in notes if "travel is unknown" in note] == ["person2"]


@pytest.mark.parametrize("format_", [trc, c3d])
@pytest.mark.parametrize("frames", [1, 40])
def test_our_own_files_read_back_as_the_same_joints(tmp_path, format_, frames):
    motion = hide_joints(random_motion(2, frames), slice(3, 9), ("right_wrist", "right_hand"))
    format_.write(capture_of(replace(motion, times=motion.times + 2)), tmp_path, no_progress)
    recording = format_.read(next(tmp_path.iterdir()), None)
    np.testing.assert_allclose(recording.motions[0].positions, motion.positions, atol=2e-5)
    np.testing.assert_allclose(recording.times, motion.times + 2, atol=1e-6)
    assert not recording.notes


@pytest.mark.parametrize("declared_frames", [1, 652])
def test_a_wrong_frame_count_in_the_header_is_ignored(tmp_path, declared_frames):
    recording = trc.read(write_static_trc(tmp_path, standing_markers(), declared_frames=declared_frames), None)
    np.testing.assert_allclose(recording.times, np.arange(3) / 120)
    assert f"declares {declared_frames} frames, but 3 were found" in recording.notes[0]


def test_a_missing_time_comes_from_the_rate(tmp_path):
    path = write_static_trc(tmp_path, standing_markers())
    path.write_text(path.read_text().replace("\t0.000\t", "\t\t").replace("\t0.008\t", "\t5\t"))
    np.testing.assert_allclose(trc.read(path, None).times, 5 + np.arange(-1, 2) / 120)


def test_fps_replaces_the_files_rate(tmp_path):
    np.testing.assert_allclose(trc.read(write_static_trc(tmp_path, standing_markers()), 240).times, np.arange(3) / 240)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\t", ",").replace("\n", ",,\r\n"),
        lambda text: text.replace("\t", ";").replace(".", ","),
        lambda text: text.replace("\t", "  "),
        lambda text: "Trial 4\n\n" + text.upper().replace("\n", "\n\n"),
    ],
    ids=["commas", "decimal commas", "spaces", "title, capitals and empty rows"],
)
def test_separators_titles_and_case_do_not_change_the_result(tmp_path, change):
    path = write_static_trc(tmp_path, standing_markers())
    path.write_bytes(change(path.read_text()).encode())
    assert_centres(read_joints(path), ("hip", "knee"), 1e-4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("ASI", "paw").replace("SHO", "tail"), "Found: Lpaw, Rpaw.*Needed.*LASI"),
        (lambda text: text.replace("Frame#", ""), 'no row begins with "Frame#"'),
        (lambda text: text.split("\n\n")[0], "no frames"),
        (lambda text: text.replace("\n3\t0.017", "\n2\t0.008"), "line 9: frames and times must increase"),
        (lambda text: text.replace("\n2\t0.008\t", "\n2\t0.008\tabc"), "line 8: a number is needed"),
        (lambda text: text.replace("\n2\t0.008\t", "\n2\t0.008\t7\t"), "line 8: 73 values"),
        (lambda text: text.replace("\t", " ").replace("\n2 0.008 0.08000", "\n2 0.008"), "line 8: 71 values"),
    ],
)
def test_an_invalid_file_is_rejected_with_its_cause(tmp_path, damage, message):
    path = write_static_trc(tmp_path, standing_markers())
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=f"t.trc.*{message}"):
        trc.read(path, None)
