"""Moving triangulated keypoints onto the joint centres."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import motion_from_local_rotations
from support.walkers import EXACT, LIMBS, limb_error, simulate_rig, walking

from kinetrace.core.geometry import rotation_between, unit_vector
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BLAZEPOSE, BODY, both_sides
from kinetrace.lift.keypoint_offsets import OFFSET_JOINTS, keypoint_offsets
from kinetrace.lift.preprocessing import source_keypoints
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.joint_centres import remove_hip_slide
from kinetrace.rig.reconstruction import reconstruct

HIPS, KNEES = BODY.indices(both_sides("hip")), BODY.indices(both_sides("knee"))


def as_blazepose(view, joints):
    """The view with keypoints that are off the (T, J, 3) joints by exactly the learned offsets."""
    in_camera = view.camera.world_to_camera(joints)
    axes = rotation_between(np.array([0.0, 0, 1]), in_camera[:, 0])
    shifted = in_camera + keypoint_offsets((in_camera - in_camera[:, :1]) @ axes) @ axes[..., :2].swapaxes(1, 2)
    pixels = view.camera.project(view.camera.camera_to_world(shifted))
    points = np.full((len(joints), len(BLAZEPOSE), 2), np.nan)
    for joint in OFFSET_JOINTS:
        points[:, source_keypoints(BODY.joints[joint], BLAZEPOSE)] = pixels[:, [joint]]
    track = Keypoints(BLAZEPOSE, view.frames, view.times, points, 1.0 * ~np.isnan(points[..., 0]), np.ones(len(joints)))
    return replace(view, tracks=(track,))


def test_the_learned_offsets_are_removed():
    views = [as_blazepose(view, walking()(view.times)) for view in simulate_rig([walking()], noise=EXACT)]
    (person,) = reconstruct(views).people
    motion = seen_of(person, views).motion
    errors = np.linalg.norm(motion.positions - walking()(motion.times), axis=-1)
    assert errors[:, LIMBS].mean() < 0.5 * limb_error(person, walking())


@pytest.mark.parametrize("slide_m", [0, 0.08])
def test_a_hip_that_slides_along_the_thigh_is_moved_back(slide_m):
    flexion = np.radians(np.linspace(0, 100, 60))
    thighs = Rotation.from_euler("y", -flexion[:, None])
    truth = motion_from_local_rotations(dict.fromkeys(both_sides("hip"), thighs)).positions
    slid = truth.copy()
    slid[:, HIPS] += slide_m * (1 - np.cos(flexion))[:, None, None] * unit_vector(truth[:, KNEES] - truth[:, HIPS])
    views = simulate_rig([lambda times: slid], noise=EXACT)
    person = remove_hip_slide(reconstruct(views).people[0], views)
    hips = person.points[:, person.skeleton.indices(both_sides("hip"))]
    assert np.linalg.norm(hips - truth[:, HIPS], axis=-1).max() < 0.001 + 0.3 * slide_m
