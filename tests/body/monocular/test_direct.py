import numpy as np
from support.bodies import walking_poses

from kinetrace.body.model.shape import face_points
from kinetrace.body.monocular.direct import Keypoints3D, lift_directly
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS, both_sides

FRAMES = np.arange(30)
TIMES = FRAMES / 30


def test_the_poses_take_the_sides_and_the_roll_of_the_keypoints_and_gaps_are_filled():
    truth = walking_poses(TIMES, -0.9) @ Camera.assume((1, 1)).rotation.T
    points = dict(zip(BODY.joints, truth.swapaxes(0, 1), strict=True))
    points |= face_points(points)
    points |= {name: points[name.partition("_")[0] + "_hand"] for name in both_sides("index", "pinky")}
    joints = np.stack([points.get(joint, points["head"]) for joint in BLAZEPOSE.joints], axis=1)
    regressed = joints @ rotation_from_vector(np.array([0, 0, 0.1]))
    legs = np.array(BLAZEPOSE.indices(both_sides("knee", "ankle", "heel", "toe")))
    regressed[5:9, legs] = regressed[5:9, np.array(BLAZEPOSE.mirror)[legs]]
    pixels, confidence = 300 + 200 * joints[..., :2], np.ones(joints.shape[:2])
    track = Keypoints3D(BLAZEPOSE, FRAMES, TIMES, pixels, confidence, confidence[:, 0], points_3d=regressed)

    lifted = lift_directly(track.take(FRAMES != 20), FRAMES, TIMES)
    limbs = BODY.indices(LIMB_JOINTS)
    np.testing.assert_allclose(lifted.poses[:, limbs], (truth - truth[:, :1])[:, limbs], atol=0.01)
    assert (lifted.states[20] == State.FILLED).all()
