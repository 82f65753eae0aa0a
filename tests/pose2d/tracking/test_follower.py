"""Following one person, with the real networks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS
from kinetrace.pose2d.tracking import flow
from kinetrace.pose2d.tracking.follower import RoiFollower

LIMBS = BLAZEPOSE.indices(LIMB_JOINTS)


def test_inference_replaces_failed_optical_flow_and_agrees_with_it(blazepose, walker, monkeypatch):
    frames, pose = walker

    def track():
        with ThreadPoolExecutor(1) as pool:
            models = blazepose.pose_model, blazepose.refinement_model
            follower = RoiFollower(*models, pool, blazepose.config, 30, frames[0], pose, 0)
            poses = follower.follow(frames[1:16]).collect()
        assert sorted(poses) == list(range(1, 16))
        return np.array([poses[index].points[LIMBS] for index in sorted(poses)])

    with_flow = track()
    monkeypatch.setattr(flow, "propagate_poses", lambda *_: None)
    distances = np.linalg.norm(track() - with_flow, axis=-1) / pose.roi.side
    assert 0 < distances.mean() < 0.01
