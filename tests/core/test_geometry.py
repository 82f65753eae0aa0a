"""Rotations, Procrustes alignment and bounding boxes."""

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.transform import Rotation

from kinetrace.core import geometry

seeds = pytest.mark.parametrize("seed", range(5))


@seeds
def test_rotation_vectors_agree_with_scipy(seed):
    vectors = np.vstack([np.zeros(3), np.random.default_rng(seed).normal(size=(20, 3)) * 2])
    np.testing.assert_allclose(
        geometry.rotation_from_vector(vectors), Rotation.from_rotvec(vectors).as_matrix(), atol=1e-12
    )


@seeds
def test_rotation_between_matches_scipys_smallest_rotation(seed):
    start, end = np.random.default_rng(seed).normal(size=(2, 3))
    expected = Rotation.align_vectors([end], [start])[0].as_matrix()
    np.testing.assert_allclose(geometry.rotation_between(start, end), expected, atol=1e-9)


@seeds
def test_frame_from_axes_gives_rotations_with_the_exact_up_axis(seed):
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
    rotation, scale = orthogonal_procrustes(centred, target - target.mean(axis=0))
    expected = centred @ rotation * scale / (centred**2).sum() + target.mean(axis=0)
    np.testing.assert_allclose(geometry.align_similarity(points, target), expected, atol=1e-9)
    assert np.abs(geometry.align_similarity(target * [-1, 1, 1], target) - target).mean() > 0.1


def test_the_cross_product_equals_numpys_and_broadcasts():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(5, 1, 3)), rng.normal(size=(4, 3))
    np.testing.assert_allclose(geometry.cross_product(first, second), np.cross(first, second))


def test_box_formats_convert_both_ways_and_ignore_the_score_column():
    boxes = np.array([[10.0, 20, 40, 100, 0.9]])
    assert geometry.xyxy_to_xywh(boxes).tolist() == [[10, 20, 30, 80]]
    assert geometry.xywh_to_xyxy(geometry.xyxy_to_xywh(boxes)).tolist() == [[10, 20, 40, 100]]
    assert geometry.box_centre(boxes).tolist() == [[25, 60]]


@seeds
def test_quaternion_and_euler_conversions_agree_with_scipy(seed):
    rotations = Rotation.concatenate([Rotation.random(30, rng=seed), Rotation.from_rotvec(np.pi * np.eye(3))])
    matrices = rotations.as_matrix()
    np.testing.assert_allclose(
        geometry.rotation_from_quaternion(-3 * rotations.as_quat(scalar_first=True)), matrices, atol=1e-9
    )
    np.testing.assert_allclose(
        Rotation.from_rotvec(geometry.vector_from_rotation(matrices)).as_matrix(), matrices, atol=1e-9
    )
    np.testing.assert_allclose(geometry.zxy_angles(matrices[:30]), rotations[:30].as_euler("ZXY"), atol=1e-9)
    np.testing.assert_allclose(geometry.rotation_from_quaternion(np.array([-1, 5e-13, 0, 0])), np.eye(3), atol=1e-9)
