"""Rendered people, and BlazePose's keypoint offsets on them. These need the extra `mesh`."""

import site
import sysconfig

import numpy as np
import pytest
from animators import TOOLS
from support.bodies import CAMERA, walking_poses
from support.fitted_motions import stride_motion

from kinetrace.body.model.pelvis import pelvis_rotations
from kinetrace.core.geometry import rotation_from_quaternion, unit_vector
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M, LIMB_JOINTS, both_sides
from kinetrace.lift.keypoint_offsets import OFFSET_JOINTS, keypoint_offsets
from kinetrace.models.catalog import BLAZEPOSE_FULL
from kinetrace.models.store import fetch
from kinetrace.pose2d.blazepose.networks import BlazePoseLandmarker
from kinetrace.train.rendering.humans import random_humans, rig_rotations
from kinetrace.train.rendering.images import Renderer
from kinetrace.train.rendering.offsets import measure_offsets

site.addsitedir(sysconfig.get_path("purelib", vars={"base": TOOLS / "mesh"}))


@pytest.fixture(scope="module")
def humans():
    return random_humans(np.random.default_rng(0), 4)


def posed(human, heading):
    """Three frames of a stride with a squat: the motion, and the human's transforms and joints."""
    motion = stride_motion(heading, squat=1)[0].take(np.array([0, 8, 15]))
    pelvis = pelvis_rotations(rotation_from_quaternion(motion.rotations))
    return motion, *human.pose(rig_rotations(motion.positions - motion.positions[:, :1], pelvis, np.zeros((3, 3))))


def test_every_build_has_the_default_stature_and_follows_the_motions_limbs(humans):
    ends = BODY.indices(both_sides("knee", "ankle", "wrist"))
    starts = [BODY.parents[joint] for joint in ends]
    for human in humans:
        assert np.ptp(human.vertices[:, 2]) == pytest.approx(DEFAULT_STATURE_M)
        motion, _, joints = posed(human, 40)
        drawn, true = (unit_vector(points[:, ends] - points[:, starts]) for points in (joints, motion.positions))
        assert np.degrees(np.linalg.norm(drawn - true, axis=-1)).max() < 1


@pytest.mark.parametrize("heading", [0, 90, 220])
def test_the_true_joints_project_onto_the_drawn_body(humans, heading):
    background, root = np.full((720, 1280, 3), (255, 0, 255), np.uint8), np.array([0.3, 4.0, 0.0])
    for seed, human in enumerate(humans):
        renderer = Renderer(human, np.random.default_rng(seed))
        for transforms, joints in zip(*posed(human, heading)[1:], strict=True):
            body = (renderer.draw(background, CAMERA, transforms, root) != background).any(axis=-1)
            x, y = CAMERA.project(joints[BODY.indices((*LIMB_JOINTS, "pelvis", "head"))] + root).astype(int).T
            assert body[y, x].all() and body.mean() < 0.1


def test_blazepose_finds_the_rendered_joints_and_the_shipped_model_predicts_its_offsets(humans):
    model, rng = BlazePoseLandmarker(*fetch([BLAZEPOSE_FULL])), np.random.default_rng(0)
    poses = np.concatenate([walking_poses(np.array([0.1, 0.4]), heading) for heading in range(6)]) @ CAMERA.rotation.T
    samples = [sample for human in humans for sample in measure_offsets(human, poses, model, rng)]
    joints, offsets = map(np.array, zip(*samples, strict=True))
    residuals = offsets - keypoint_offsets(joints)[:, OFFSET_JOINTS]
    raw, unexplained = (np.median(np.linalg.norm(errors, axis=-1)) for errors in (offsets, residuals))
    print(f"median keypoint error: {1000 * raw:.0f} mm, and {1000 * unexplained:.0f} mm less the offsets")
    assert raw < 0.05 and unexplained < 0.85 * raw
