"""The readers of 3D datasets, and their restricted unpickler."""

import os
import pickle

import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.transform import Rotation
from support.formats import datasets3d

from kinetrace import InputError
from kinetrace.core.skeleton import H36M
from kinetrace.evaluate.sets3d import read_set
from kinetrace.evaluate.simulation.keypoint_noise import add_pixel_noise
from kinetrace.formats.pickles import read_npz, read_pickle


def assert_matches_camera(sequence, camera, world, metres=1e-5):
    np.testing.assert_allclose(sequence.positions, datasets3d.local(camera, world), atol=metres)
    np.testing.assert_allclose(sequence.pixels, camera.project(world), atol=0.01)
    np.testing.assert_allclose(sequence.camera.project(sequence.positions), sequence.pixels, atol=0.05)


def test_cmu_clips_are_centred_and_cut_to_fit_the_room_without_losing_or_distorting_frames(tmp_path):
    far = datasets3d.crossing_motion(40) + np.outer(np.linspace(0, 9, 40), [1, 0, 0])[:, None]
    datasets3d.write_cmu(
        tmp_path, {"05_01": (datasets3d.crossing_motion(at=(9, 9)), "slow walk", 120), "05_02": (far, "Run", 12)}
    )
    sequences = read_set(tmp_path, "test")
    walks, runs = sequences[:4], [s for s in sequences if s.action == "run" and s.view == "1"]
    assert [(s.name, s.action, s.subsets) for s in walks] == [(f"05_01.{n}", "walk", ("full rate",)) for n in "1234"]
    assert len(runs) == 4 and sum(map(len, runs)) == 40 and not runs[0].subsets
    assert all(s.world is walks[0].world and s.skeleton == H36M for s in walks)
    np.testing.assert_allclose(np.diff(runs[0].world[:, 1:], axis=0), np.diff(far[:10, 1:], axis=0), atol=0.002)
    for sequence in sequences:
        assert 0 < sequence.pixels.min() < sequence.pixels.max() < 1000
        assert 4.6 < np.linalg.norm(sequence.placed.centre[:2]) < 5.4
        np.testing.assert_allclose(sequence.camera.project(sequence.positions), sequence.pixels, atol=0.01)


def test_pixel_noise_has_the_requested_size_and_half_of_it_drifts():
    errors = add_pixel_noise(np.zeros((40, 200, 17, 2), np.float32), 30, 4, np.random.default_rng(0))
    assert errors.std() == pytest.approx(4, rel=0.02)
    assert np.mean(errors[:, 1:] * errors[:, :-1]) == pytest.approx(8, rel=0.06)
    assert abs(np.mean(errors[:, 30:] * errors[:, :-30])) < 0.3


@pytest.mark.parametrize("calibration", [False, True])
def test_human36m_from_videopose_has_the_standard_split(tmp_path, calibration):
    tested = {
        "Directions": datasets3d.crossing_motion(),
        "Directions 1": datasets3d.crossing_motion(seed=1),
        "Photo": datasets3d.crossing_motion(seed=2),
    }
    rig = datasets3d.write_videopose(
        tmp_path, {"S1": {"WalkDog 1": datasets3d.crossing_motion()}, "S11": tested}, calibration
    )
    sequences = {sequence.name: sequence for sequence in read_set(tmp_path, "test")}
    assert set(sequences) == {f"S11_{take}.{view}" for take in ("Directions_1", "Photo") for view in datasets3d.VIEWS}
    assert_matches_camera(sequences["S11_Directions_1.58860488"], rig[2], tested["Directions 1"], metres=2e-4)
    assert {(s.subject, s.action, s.rate) for s in read_set(tmp_path, "train")} == {("S1", "WalkDog", 50)}
    with pytest.raises(InputError, match="no split 'val'"):
        read_set(tmp_path, "val")


def test_human36m_is_read_as_released(tmp_path):
    world, camera, features = datasets3d.crossing_motion(), datasets3d.ring_camera(), tmp_path / "S1" / "MyPoseFeatures"
    datasets3d.write_cdf(
        features / "D3_Positions_mono" / "TakingPhoto 1.55011271.cdf", 1000 * datasets3d.local(camera, world)
    )
    datasets3d.write_cdf(features / "D2_Positions" / "TakingPhoto 1.55011271.cdf", camera.project(world))
    (sequence,) = read_set(tmp_path, "train")
    assert (sequence.name, sequence.action) == ("S1_Photo_1.55011271", "Photo")
    assert sequence.video == tmp_path / "S1" / "Videos" / "TakingPhoto 1.55011271.mp4"
    assert_matches_camera(sequence, camera, world)


def test_human36m_is_read_as_mmpose_and_pavlakos_convert_it(tmp_path):
    world, camera = datasets3d.crossing_motion(), datasets3d.ring_camera()
    names, positions = [f"S9_Posing_1.55011271_{1 + 5 * n:06d}" for n in range(12)], datasets3d.local(camera, world)
    files = [f"S9/S9_Eating.54138969/S9_Eating.54138969_{name[-6:]}.jpg" for name in names]
    visible = {key: np.insert(a, a.shape[2], 1, 2) for key, a in (("S", positions), ("part", camera.project(world)))}
    np.savez(tmp_path / "h36m_test.npz", imgname=files, **visible)
    intrinsics, left_first = np.empty(12, object), positions[:, [0, 4, 5, 6, 1, 2, 3, *range(7, 17)]]
    intrinsics[:] = [camera.matrix] * 12
    labels = {"imgname": np.array(names, object), "S": 1000 * left_first.swapaxes(1, 2), "K": intrinsics}
    savemat(tmp_path / "S9_Posing_1.55011271_valid.mat", {"annot": labels})
    sequences = read_set(tmp_path, "test")
    assert [(s.action, s.rate, s.frames[2]) for s in sequences] == [("Eating", 10, 10), ("Posing", 10, 10)]
    for sequence in sequences:
        assert_matches_camera(sequence, camera, world)


def test_humaneva_is_tested_on_its_validation_part(tmp_path):
    world = datasets3d.crossing_motion(30)[:, :15]
    rig = [datasets3d.ring_camera(number, (640, 480)) for number in range(3)]
    parts = ("Train/S1", "Validate/S2")
    np.savez(tmp_path / "data_3d_humaneva15.npz", positions_3d={part: {"Jog 1 chunk0": world} for part in parts})
    pixels = {part: {"Jog 1 chunk0": [camera.project(world) for camera in rig]} for part in parts}
    np.savez(tmp_path / "data_2d_humaneva15_gt.npz", positions_2d=pixels)
    sequences = read_set(tmp_path, "test")
    assert [(s.name, s.action) for s in sequences] == [(f"Validate_S2_Jog_1_chunk0.C{n}", "Jog S2") for n in "123"]
    assert_matches_camera(sequences[1], rig[1], world, metres=2e-4)


def test_3dhp_has_the_universal_skeleton_valid_frames_and_actions(tmp_path):
    world = datasets3d.crossing_motion(4)
    camera = datasets3d.write_3dhp_test(tmp_path / "mpi_inf_3dhp_test_set", world, [0, 1, 1, 1], [0, 1, 3, 3])
    (tested,) = read_set(tmp_path, "test")
    true = datasets3d.local(camera, world)
    np.testing.assert_allclose(tested.positions - tested.positions[:, :1], 1.1 * (true - true[:, :1]), atol=1e-5)
    np.testing.assert_allclose(tested.camera.matrix, camera.matrix, atol=1e-6)
    assert tested.actions[tested.counted].tolist() == ["standing", "sitting", "sitting"]

    indices, cells = [4, 23, 24, 25, 18, 19, 20, 3, 5, 6, 7, 9, 10, 11, 14, 15, 16], {}
    for key, values in (("annot2", camera.project(world)), ("annot3", 1000 * true), ("univ_annot3", 1000 * true)):
        cells[key] = np.empty((14, 1), object)
        cells[key][:, 0] = [datasets3d.embed_joints(values, indices, 28).reshape(4, -1)] * 14
    (tmp_path / "S3" / "Seq1").mkdir(parents=True)
    savemat(tmp_path / "S3" / "Seq1" / "annot.mat", cells)
    trained = read_set(tmp_path, "train")
    assert [s.name for s in trained] == [f"S3_Seq1.{view}" for view in "01245678"] and trained[0].rate == 50
    assert_matches_camera(trained[3], camera, world)


def test_mupots_people_have_gaps_where_they_are_not_labelled(tmp_path):
    first, second = datasets3d.crossing_motion(5), datasets3d.crossing_motion(5, 1, (0, 1))
    second[1] = np.nan
    camera = datasets3d.write_mupots(tmp_path, {"TS2": [first, second]})
    sequences = read_set(tmp_path, "test")
    assert [(s.name, s.shot, s.counted.sum()) for s in sequences] == [("TS2.p0", "TS2", 5), ("TS2.p1", "TS2", 4)]
    assert_matches_camera(sequences[1], camera, second)


def test_3dpw_joints_follow_the_moving_camera(tmp_path):
    joints, poses = np.random.default_rng(0).normal(0, 0.3, (4, 24, 3)), np.tile(np.eye(4), (4, 1, 1))
    rotations = Rotation.random(4, rng=0)
    poses[:, :3, :3], poses[:, 2, 3] = rotations.as_matrix(), 4
    datasets3d.write_3dpw(tmp_path, joints, poses, placed=[1, 0, 1, 1], seen=[1, 1, 0, 1])
    (sequence,) = read_set(tmp_path, "test")
    assert (sequence.name, sequence.action, sequence.camera.size) == ("park_walk_00.p0", "park_walk", (1080, 1920))
    assert sequence.counted.tolist() == [True, False, False, True]
    np.testing.assert_allclose(sequence.positions[3], rotations[3].apply(joints[3]) + np.array([0, 0, 4]), atol=1e-6)


def test_panoptic_scores_every_twelfth_frame_of_the_test_scenes(tmp_path):
    person = datasets3d.crossing_motion(26)
    person[:3], person[12, 3] = np.nan, np.nan
    (world,) = datasets3d.write_panoptic(tmp_path, "160906_band4", [person], first=100)
    datasets3d.write_panoptic(tmp_path, "160906_band1", [datasets3d.crossing_motion(2)])
    sequences = read_set(tmp_path, "test")
    assert len(sequences) == 5 and (sequences[0].name, sequences[0].action) == ("160906_band4.00_12.p0", "band")
    assert sequences[1].frames[sequences[1].counted].tolist() == [112, 124]
    assert_matches_camera(sequences[1], datasets3d.ring_camera(1, (1920, 1080)), world[:, [2, 0, 1, *range(3, 15)]])
    assert {sequence.take for sequence in read_set(tmp_path, "train")} == {"160906_band1"}


def test_errors_for_unknown_ambiguous_or_damaged_datasets_explain_the_fix(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_set(tmp_path / "gone", "test")
    with pytest.raises(InputError, match="none of the datasets cmu, h36m"):
        read_set(tmp_path, "test")
    with pytest.raises(InputError, match=r"It needs TS\*/annot.mat"):
        read_set(tmp_path, "test", "MuPoTS")
    (tmp_path / "data_3d_h36m.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"data_3d_h36m\.npz: this is not a complete NumPy archive"):
        read_set(tmp_path, "test")
    (tmp_path / "sequenceFiles").mkdir()
    with pytest.raises(InputError, match=r"h36m and 3dpw\. Choose one with `name`"):
        read_set(tmp_path, "test")


@pytest.mark.parametrize("version", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickled_arrays_round_trip(tmp_path, version):
    rng = np.random.default_rng(version)
    arrays = [rng.normal(0, 9, (3, 4)).astype(kind) for kind in ("<f4", ">f8", "i2", "?", "U5", "O")]
    arrays += [arrays[0].T, np.zeros((0, 3)), np.float32(2.5), np.array(["a", "bc"])]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"arrays": arrays, "name": "é"}, version))
    loaded = read_pickle(tmp_path / "a.pkl")
    assert loaded["name"] == "é"
    for actual, true in zip(loaded["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(actual, true)


def test_a_pickle_of_anything_but_arrays_is_rejected_and_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "a.pkl").write_bytes(pickle.dumps([np.zeros(2), MakesAFolder()]))
    np.savez(tmp_path / "a.npz", positions_3d={"S1": MakesAFolder()})
    for read, name in ((read_pickle, "a.pkl"), (read_npz, "a.npz")):
        with pytest.raises(InputError, match=r"rejected because it asks for \w+\.mkdir"):
            read(tmp_path / name)
    assert not (tmp_path / "made").exists()
