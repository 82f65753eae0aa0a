"""The model of BlazePose's keypoint offsets. Its agreement with rendered people is tested in interop/."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import CAMERA, walking_poses

from kinetrace.core.skeleton import BLAZEPOSE, BODY, H36M, Skeleton, both_sides
from kinetrace.lift.keypoint_offsets import OFFSET_JOINTS, has_offset_model, keypoint_offsets, remove_offsets

POSES = np.concatenate([walking_poses(np.arange(10) / 10, heading) for heading in range(6)]) @ CAMERA.rotation.T


def test_only_blazeposes_layout_has_a_model_in_any_order():
    assert has_offset_model(BLAZEPOSE) and has_offset_model(Skeleton(BLAZEPOSE.joints[::-1]))
    assert not has_offset_model(H36M) and not has_offset_model(BODY)


def test_offsets_are_centimetres_and_the_ankle_keypoint_is_above_the_joint():
    offsets = keypoint_offsets(POSES)
    assert not np.delete(offsets, OFFSET_JOINTS, axis=1).any()
    assert 0.01 < np.linalg.norm(offsets[:, OFFSET_JOINTS], axis=-1).mean() < 0.05
    assert -0.05 < offsets[:, BODY.indices(both_sides("ankle")), 1].mean() < -0.01


@pytest.mark.parametrize("radians", [0.4, -2.0, np.pi])
def test_offsets_roll_with_the_camera(radians):
    roll = Rotation.from_euler("z", radians).as_matrix()
    np.testing.assert_allclose(keypoint_offsets(POSES @ roll.T), keypoint_offsets(POSES) @ roll[:2, :2].T, atol=1e-5)


def test_a_mirrored_pose_has_nearly_mirrored_offsets():
    """The symmetry is learned from mirrored samples, so it is not exact."""
    mirrored = keypoint_offsets(POSES[:, BODY.mirror] * [-1, 1, 1])[:, BODY.mirror] * [-1, 1]
    assert np.linalg.norm(mirrored - keypoint_offsets(POSES), axis=-1)[:, OFFSET_JOINTS].mean() < 0.005


def test_removing_the_offsets_recovers_the_joint_centres_at_any_scale():
    rng = np.random.default_rng(0)
    scale, shift = rng.uniform(50, 500, (len(POSES), 1, 1)), rng.uniform(0, 1000, (len(POSES), 1, 2))
    centres = scale * POSES[..., :2] + shift
    confidence = rng.uniform(0.2, 1, POSES.shape[:2]) * (rng.random(POSES.shape[:2]) < 0.8)
    confidence[0] = 0
    detected = confidence[..., None] > 0
    keypoints = (centres + scale * keypoint_offsets(POSES)) * detected
    np.testing.assert_allclose(remove_offsets(keypoints, confidence, POSES), centres * detected, atol=1e-3)
