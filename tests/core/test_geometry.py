from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.transform import Rotation
from support.bodies import CAMERA, random_capture

from kinetrace.core import geometry
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BLAZEPOSE, BODY, Skeleton
from kinetrace.core.time_series import in_short_gap, interpolate, nearest_rows

seeds = pytest.mark.parametrize("seed", range(5))


@seeds
def test_rotation_vectors_agree_with_scipy(seed):
    vectors = np.vstack([np.zeros(3), np.random.default_rng(seed).normal(size=(20, 3)) * 2])
    np.testing.assert_allclose(
        geometry.rotation_from_vector(vectors), Rotation.from_rotvec(vectors).as_matrix(), atol=1e-12
    )


@seeds
def test_rotation_between_is_scipys_shortest_turn(seed):
    start, end = np.random.default_rng(seed).normal(size=(2, 3))
    expected = Rotation.align_vectors([end], [start])[0].as_matrix()
    np.testing.assert_allclose(geometry.rotation_between(start, end), expected, atol=1e-9)


@seeds
def test_frames_from_axes_are_rotations_that_keep_up(seed):
    left, up = np.random.default_rng(seed).normal(size=(2, 10, 3))
    frames = geometry.frame_from_axes(left, up)
    np.testing.assert_allclose(np.linalg.det(frames), 1)
    np.testing.assert_allclose(frames[..., 2], geometry.unit_vector(up))
    assert np.all(np.sum(frames[..., 1] * left, axis=1) > 0)


@seeds
def test_alignment_agrees_with_scipy_and_never_mirrors(seed):
    rng = np.random.default_rng(seed)
    target = rng.normal(size=(12, 3))
    points = 3 * Rotation.random(rng=rng).apply(target + rng.normal(0, 0.1, (12, 3))) + 7
    centred = points - points.mean(axis=0)
    turn, scale = orthogonal_procrustes(centred, target - target.mean(axis=0))
    expected = centred @ turn * scale / (centred**2).sum() + target.mean(axis=0)
    np.testing.assert_allclose(geometry.align_similarity(points, target), expected, atol=1e-9)
    assert np.abs(geometry.align_similarity(target * [-1, 1, 1], target) - target).mean() > 0.1


@seeds
def test_interpolation_agrees_with_numpy(seed):
    rng = np.random.default_rng(seed)
    times, values, at = np.sort(rng.random(9)), rng.normal(size=(9, 2)), rng.uniform(-0.2, 1.2, 30)
    np.testing.assert_allclose(interpolate(at, times, values)[:, 1], np.interp(at, times, values[:, 1]))


def test_nearest_rows_are_those_of_a_full_search():
    rng = np.random.default_rng(0)
    times, at = np.sort(rng.random(9)), rng.uniform(-0.2, 1.2, 100)
    np.testing.assert_array_equal(nearest_rows(at, times), np.abs(at[:, None] - times).argmin(axis=1))


def test_only_short_gaps_between_sightings_count():
    seen = np.array([0, 1, 0, 1, 0, 0, 0, 1, 0], bool)[:, None]
    assert np.flatnonzero(in_short_gap(seen, np.arange(9) / 10, max_gap_s=0.3)).tolist() == [2]


def test_blazepose_joints_are_in_the_networks_order():
    names = ("left_eye", "right_eye", "left_ear", "left_shoulder", "right_wrist", "left_index", "left_hip", "right_toe")
    assert BLAZEPOSE.indices(names) == [2, 5, 7, 11, 16, 19, 23, 32]
    assert [BLAZEPOSE.mirror[joint] for joint in (0, 1, 11, 32)] == [0, 4, 12, 31]


def test_the_body_is_a_tree_with_parents_first():
    assert sorted(child for _, child in BODY.bones) == sorted(BODY.joints[1:])
    assert all(BODY.index(parent) < BODY.index(child) for parent, child in BODY.bones)


def test_values_refuse_what_does_not_fit():
    keypoints = random_capture(0).people[0].keypoints
    with pytest.raises(ValueError, match="points must have shape"):
        replace(keypoints, points=keypoints.points[:, :5])
    with pytest.raises(ValueError, match="must rise"):
        Keypoints.join([keypoints, keypoints])
    with pytest.raises(ValueError, match="no joint named 'tail'"):
        Skeleton(("head",), (("head", "tail"),))


def test_the_assumed_camera_is_level_and_right_handed():
    assert np.linalg.det(CAMERA.rotation) == 1
    np.testing.assert_allclose(CAMERA.rays(np.array([640.0, 360])) @ CAMERA.rotation, [0, 1, 0])
    right, _, up = CAMERA.rays(np.array([1280.0, 0])) @ CAMERA.rotation
    assert right > 0 and up > 0
