import numpy as np
import pytest
from support.formats.skeleton_files import kinect_text, standing_kinect

import kinetrace
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY
from kinetrace.formats import readers


def read(tmp_path, text):
    (path := tmp_path / "S001C001P001R001A001.skeleton").write_text(text)
    return readers.read(path)


@pytest.mark.parametrize("pitch", [-10, 0, 20])
def test_the_person_stands_on_the_floor_whatever_the_sensors_tilt(tmp_path, pitch):
    (motion,) = read(tmp_path, kinect_text([{"1": standing_kinect(pitch)}] * 40)).motions
    joints = dict(zip(BODY.joints, motion.positions[0], strict=True))
    # Up is estimated from the middle of the feet, which is 4.5 cm ahead of the ankles, to the centre of mass.
    trunk = joints["neck"] - (joints["left_ankle"] + joints["right_ankle"]) / 2
    assert np.degrees(np.arccos(trunk[2] / np.linalg.norm(trunk))) < 5
    assert joints["left_toe"][2] == pytest.approx(0.02, abs=0.015)
    # They face the sensor, which looks along +Y, so their left is at +X.
    assert joints["left_toe"][1] < joints["left_ankle"][1] and joints["left_hip"][0] > joints["right_hip"][0]


def test_ids_that_differ_in_their_17th_digit_are_two_people(tmp_path):
    first, second = {"72057594037931101": standing_kinect()}, {"72057594037931102": standing_kinect(sideways=1)}
    recording = read(tmp_path, kinect_text([first, {}, second | first, first | second]))
    assert [motion.frames.tolist() for motion in recording.motions] == [[0, 2, 3], [2, 3]]
    assert recording.times[3] == pytest.approx(0.1)
    apart = recording.motions[1].positions[-1, 0] - recording.motions[0].positions[-1, 0]
    np.testing.assert_allclose(apart, [-1, 0, 0], atol=0.01)


def test_inferred_joints_are_filled_and_lost_ones_unseen(tmp_path):
    joints = standing_kinect()
    joints[6, 3], joints[10, 3] = 1, 0
    (motion,) = read(tmp_path, kinect_text([{"1": joints}] * 5)).motions
    states = motion.states[0, BODY.indices(("left_wrist", "right_wrist", "left_knee"))]
    assert states.tolist() == [State.FILLED, State.UNSEEN, State.MEASURED]


def test_a_truncated_file_keeps_its_whole_frames(tmp_path):
    recording = read(tmp_path, kinect_text([{"1": standing_kinect()}] * 5)[:-200])
    assert len(recording.motions[0].frames) == 4 and "declares 5 frames, but 4" in recording.notes[-1]


def test_a_missing_line_is_named(tmp_path):
    lines = kinect_text([{"1": standing_kinect()}] * 3).splitlines()
    with pytest.raises(kinetrace.InputError, match="line 29: a joint with 12 values"):
        read(tmp_path, "\n".join(lines[:10] + lines[11:]))
