import numpy as np
import pytest
from support.formats.skeleton_files import standing_smpl, write_amass

import kinetrace
from kinetrace.batch.discovery import find_recordings
from kinetrace.core.skeleton import BODY
from kinetrace.formats import readers

LEFT_KNEE, RIGHT_ELBOW = 4, 19  # SMPL's numbers


@pytest.mark.parametrize("width", [72, 156, 165])
def test_the_rotations_of_hinges_are_their_flexion(tmp_path, width):
    poses, translations = standing_smpl(240, width)
    rng = np.random.default_rng(width)
    knee, elbow = np.linspace(0, rng.uniform(60, 120, 2), len(poses)).T
    poses[:, 3 * LEFT_KNEE], poses[:, 3 * RIGHT_ELBOW + 1] = np.radians([knee, elbow])
    (person,) = kinetrace.capture(write_amass(tmp_path / "a.npz", poses, translations)).people
    np.testing.assert_allclose(person.angles["left_knee_flexion"][20:], knee[20:], atol=1.5)
    np.testing.assert_allclose(person.angles["right_elbow_flexion"][20:], elbow[20:], atol=1.5)
    np.testing.assert_allclose(person.angles["right_knee_flexion"], 0, atol=1.5)
    np.testing.assert_allclose(np.diff(person.motion.times), 1 / 120)


def test_the_body_is_sized_to_stand_on_the_floor_and_travels(tmp_path):
    poses, translations = standing_smpl(60)
    translations[:, 0], translations[:, 2] = np.linspace(0, 2, 60), 0.85
    recording = readers.read(write_amass(tmp_path / "a.npz", poses, translations, mocap_frame_rate=60))
    positions = recording.motions[0].positions
    np.testing.assert_allclose(positions[:, BODY.index("left_heel"), 2], 0.02, atol=0.003)
    np.testing.assert_allclose(positions[-1, 0] - positions[0, 0], [2, 0, 0], atol=1e-9)
    assert positions[0, BODY.index("left_wrist"), 0] > 0.5  # facing -Y, so the left is +X
    assert "1.58 m tall to stand on" in recording.notes[0] and recording.times[1] == 1 / 60


def test_a_size_that_the_floor_does_not_show_is_called_an_assumption(tmp_path):
    poses, translations = standing_smpl(10)
    assert "by assumption" in readers.read(write_amass(tmp_path / "a.npz", poses, 0 * translations)).notes[0]


def test_pickled_members_are_left_unread(tmp_path):
    path = write_amass(tmp_path / "a.npz", *standing_smpl(10), labels=np.array([{"a": 1}], object))
    assert "30 frames/s is assumed" in readers.read(path).notes[0]


@pytest.mark.parametrize(
    ("poses", "message"),
    [(np.zeros((10, 70)), "needs 72"), (np.zeros((9, 72)), "needs 72"), (np.full((10, 72), None), "damaged")],
)
def test_other_arrays_are_refused(tmp_path, poses, message):
    with pytest.raises(kinetrace.InputError, match=message):
        readers.read(write_amass(tmp_path / "a.npz", poses, np.zeros((10, 3))))


def test_it_is_an_input_wherever_a_motion_file_is(tmp_path):
    poses, translations = standing_smpl(240)
    poses[:, 3 * LEFT_KNEE] = np.sin(np.linspace(0, np.pi, len(poses)))
    path = write_amass(tmp_path / "kick_poses.npz", poses, translations)
    np.savez(tmp_path / "shape.npz", betas=np.zeros(16))  # AMASS has one of these for each subject
    assert list(find_recordings(tmp_path, photo_sequences=False)) == [path]
    assert kinetrace.score(path, path).score > 99
    assert len(kinetrace.load(path).people) == 1
