"""Fitting the model of keypoint offsets. Rendering needs the extra `mesh`, so it is tested in interop/."""

import numpy as np
from scipy.spatial.transform import Rotation
from support.bodies import CAMERA, walking_poses

from kinetrace.core.skeleton import BODY
from kinetrace.lift import keypoint_offsets
from kinetrace.lift.keypoint_offsets import OFFSET_JOINTS
from kinetrace.train.rendering.offsets import fit_network


def poses_and_offsets(seed):
    """Walks seen with any heading and roll, whose keypoints are a tenth of the way from each joint to its parent."""
    rng = np.random.default_rng(seed)
    poses = np.concatenate([walking_poses(rng.random(5), heading) for heading in rng.uniform(0, 2 * np.pi, 60)])
    rolls = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi, (len(poses), 1))).as_matrix()
    poses = poses @ CAMERA.rotation.T @ rolls
    return poses, 0.1 * (poses[:, BODY.parents] - poses)[:, OFFSET_JOINTS, :2]


def test_the_fitted_network_recovers_a_known_offset_despite_outliers(monkeypatch):
    poses, offsets = poses_and_offsets(0)
    offsets[::10] += 0.5
    arrays = fit_network(poses, offsets, steps=300)
    monkeypatch.setattr(keypoint_offsets, "_layers", lambda: list(zip(arrays[::2], arrays[1::2], strict=True)))
    poses, offsets = poses_and_offsets(1)
    errors = keypoint_offsets.keypoint_offsets(poses)[:, OFFSET_JOINTS] - offsets
    assert np.linalg.norm(errors, axis=-1).mean() < 0.002 < 0.015 < np.linalg.norm(offsets, axis=-1).mean()
