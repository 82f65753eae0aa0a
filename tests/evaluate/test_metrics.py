"""The basic error functions, and the pairing of labels with images and frames."""

import json

import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from benchmarks.support import reference_metrics
from benchmarks.support.lsp_photos import LSP, read_lsp
from kinetrace.core.skeleton import LIMB_JOINTS
from kinetrace.evaluate.metrics import errors2d, errors3d
from kinetrace.evaluate.sets3d import parkour


def test_mpjpe_counts_a_translation_and_pa_mpjpe_does_not():
    truth = np.random.default_rng(0).normal(size=(4, 12, 3))
    np.testing.assert_allclose(errors3d.joint_errors(truth + np.array([0.03, 0, 0.04]), truth), 0.05)
    moved = 2 * truth @ Rotation.random(4, rng=1).as_matrix() + 5
    np.testing.assert_allclose(errors3d.aligned_joint_errors(moved, truth), 0, atol=1e-9)


def test_bend_angles_count_from_straight():
    ankles = np.array([[0, 0, -2.0], [1, 0, -1], [0, 1, 0]])
    np.testing.assert_allclose(errors3d.bend_angles(np.zeros(3), np.array([0, 0, -1.0]), ankles), [0, 90, 135])


def test_missing_frames_are_interpolated_and_counted():
    values = np.array([[[0.0], [np.nan]], [[np.nan], [np.nan]], [[8.0], [np.nan]]])
    filled, _ = errors3d.fill_gaps(values, np.array([1, 2, 5]), np.arange(7))
    np.testing.assert_allclose(filled[..., 0].T, [[0, 0, 2, 4, 6, 8, 8], [0] * 7])
    assert np.flatnonzero(errors3d.fill_gaps(values[:, :1], np.array([1, 2, 5]), np.arange(7))[1]).tolist() == [1, 5]


def test_pck_skips_unlabelled_joints_and_counts_missing_ones_as_misses():
    truth = np.array([[[0, 0], [0, 0], [0, 0], [0, 0], [np.nan] * 2]])
    predicted = np.array([[[12, 16], [0, 5], [21, 0], [np.nan] * 2, [0, 0]]])
    assert errors2d.pck(predicted, truth, np.array([100.0])) == 0.5


def test_ap_follows_the_definition_of_oks(tmp_path):
    points, area = np.random.default_rng(0).uniform(50, 150, (17, 2)), 10_000
    person = {"id": 1, "image_id": 7, "category_id": 1, "iscrowd": 0, "area": area, "bbox": [50, 50, 100, 100]}
    person |= {"num_keypoints": 17, "keypoints": np.column_stack([points, np.full(17, 2)]).ravel().tolist()}
    labels = {"images": [{"id": 7}], "annotations": [person], "categories": [{"id": 1, "name": "person"}]}
    (tmp_path / "a.json").write_text(json.dumps(labels))
    sigmas = np.array([0.026, *np.repeat([0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], 2)])
    oks_072 = points + np.outer(np.sqrt(-np.log(0.72) * 2 * area) * 2 * sigmas, [1, 0])
    assert reference_metrics.keypoint_ap(tmp_path / "a.json", [(7, points, 0.9)]) == pytest.approx(1)
    assert reference_metrics.keypoint_ap(tmp_path / "a.json", [(7, oks_072, 0.9)]) == pytest.approx(0.5)
    assert reference_metrics.keypoint_ap(
        tmp_path / "a.json", [(7, points, 0.5), (7, points + 900, 0.9)]
    ) == pytest.approx(0.5)


def test_lsp_labels_are_matched_by_number_when_images_are_missing(tmp_path):
    joints = np.arange(3 * 14 * 3, dtype=float).reshape(3, 14, 3)
    savemat(tmp_path / "joints.mat", {"joints": joints})
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "im0003.jpg").touch()
    (photo,) = read_lsp(tmp_path, range(1, 4))
    np.testing.assert_array_equal(photo.points, joints[:2, :, 2].T)
    assert errors2d.torso_diameters(photo.points[None], LSP) == pytest.approx(21 * 2**0.5)


def test_parkour_rows_are_shifted_by_each_clips_offset(tmp_path):
    names = [joint.replace("left", "l").replace("right", "r") for joint in reversed(LIMB_JOINTS)]
    rows = np.arange(8 * 12 * 3).reshape(8, 12, 3)
    (tmp_path / "joint_info.json").write_text(json.dumps({"joint_names": names}))
    (tmp_path / "fitted_cameras.json").write_text(json.dumps({"A": {"row_minus_frame": {"kv_A": -2}}}))
    np.savez(tmp_path / "joint_3d_positions.npz", kv_A=rows)
    (clip,) = parkour.read_clips(tmp_path)
    assert clip.frames.tolist() == [2, 3, 4]
    np.testing.assert_array_equal(clip.positions, rows[:3, ::-1])
