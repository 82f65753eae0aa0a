"""Optical flow between two estimates, on a texture whose motion is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from kinetrace.core.keypoints import CONFIDENCE_THRESHOLD
from kinetrace.core.skeleton import BLAZEPOSE, both_sides
from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import FlowConfig
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking import flow

CONFIG, SIDE = FlowConfig(), 256
POINTS = np.random.default_rng(0).uniform(110, 290, (len(BLAZEPOSE), 2))
LEGS = BLAZEPOSE.indices(both_sides("knee", "ankle", "heel", "toe"))
WRIST = BLAZEPOSE.index("left_wrist")
# Out and back, which a straight line between the ends would miss by 9 pixels.
ARC = np.array([(0, 0), (2, 5), (4, 8), (6, 9), (8, 8), (10, 5), (12, 0)], float)


def film(shifts, seed=1):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(400, 400)), (0, 0), 5)
    texture = np.repeat((128 + 50 * noise / noise.std()).clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)
    images = (cv2.warpAffine(texture, np.array([[1, 0, x], [0, 1, y]], float), (400, 400)) for x, y in shifts)
    return [Frame.from_rgb(image, index, index / 30) for index, image in enumerate(images)]


def pose_at(points, peak=0.9):
    ones, roi = np.ones(len(points)), Roi(*points.mean(axis=0).tolist(), SIDE)
    return Pose(points.astype(np.float32), ones, peak * ones, 1.0, roi, np.zeros((7, 3), np.uint8))


@pytest.mark.parametrize("direction", [1, -1])
def test_flow_follows_a_curved_path_forwards_and_backwards(direction):
    frames, shifts = film(ARC)[::direction], ARC[::direction]
    poses = flow.propagate_poses(frames, pose_at(POINTS + shifts[0]), pose_at(POINTS + shifts[-1]), CONFIG)
    np.testing.assert_allclose([pose.points for pose in poses], POINTS + shifts[1:-1, None], atol=1)
    assert all((pose.visibility == 1).all() and not pose.interpolated for pose in poses)


def test_flow_fails_if_it_does_not_arrive_or_the_person_is_covered():
    frames = film(ARC)
    assert flow.propagate_poses(frames, pose_at(POINTS), pose_at(POINTS + ARC[-1] + 12), CONFIG) is None
    frames[3] = Frame.from_rgb(np.zeros((400, 400, 3), np.uint8), 3, 0.1)
    assert flow.propagate_poses(frames, pose_at(POINTS), pose_at(POINTS + ARC[-1]), CONFIG) is None


def test_each_pose_has_the_sides_of_the_nearer_estimate():
    swapped = POINTS.copy()
    swapped[LEGS] = POINTS[BLAZEPOSE.mirror][LEGS]
    poses = flow.propagate_poses(film(ARC[:6]), pose_at(POINTS), pose_at(swapped + ARC[5]), CONFIG)
    expected = np.array([POINTS, POINTS, swapped, swapped]) + ARC[1:5, None]
    np.testing.assert_allclose([pose.points for pose in poses], expected, atol=1)


def test_a_keypoint_that_does_not_arrive_is_marked_as_not_seen():
    last = POINTS + ARC[2]
    last[WRIST] += (24, 0)
    (pose,) = flow.propagate_poses(film(ARC[:3]), pose_at(POINTS), pose_at(last), CONFIG)
    assert np.flatnonzero(pose.visibility < CONFIDENCE_THRESHOLD).tolist() == [WRIST]
    np.testing.assert_allclose(pose.points[WRIST], (POINTS[WRIST] + last[WRIST]) / 2, atol=0.1)


def test_a_quick_limb_of_someone_who_is_clearly_seen_needs_the_network():
    last, frames = POINTS + ARC[2], film(ARC[:3])
    last[WRIST] += (64, 0)
    assert flow.propagate_poses(frames, pose_at(POINTS), pose_at(last), CONFIG) is None
    assert flow.propagate_poses(frames, pose_at(POINTS, 0.55), pose_at(last, 0.55), CONFIG)


@pytest.mark.parametrize("direction", [1, -1])
def test_averaging_removes_the_bias_of_alternate_flips_and_keeps_the_movement(direction):
    # The true movement alternates as quickly as the bias does, so no filter could tell them apart.
    shifts = np.column_stack([4 * np.cos(np.pi * np.arange(19) / 3), np.zeros(19)])
    frames = film(shifts)
    poses = {index: pose_at(POINTS + shifts[index] + (-1) ** index) for index in range(0, 19, 3)}
    for start in range(0, 18, 3):
        span = frames[start : start + 4][::direction]
        between = flow.propagate_poses(span, poses[span[0].index], poses[span[-1].index], CONFIG)
        poses |= {frame.index: pose for frame, pose in zip(span[1:-1], between, strict=True)}
    errors = flow.average_along_flow([poses[index] for index in range(19)]) - (POINTS + shifts[:, None])
    assert np.abs(errors[3:-3]).mean() < 0.3


def test_a_bystander_is_tracked_by_flow_only_while_they_hardly_move():
    step = np.array([3, -2])
    frames = film([(0, 0), step, (12, 0)])
    tracked = flow.track_pose(frames[0], frames[1], pose_at(POINTS), CONFIG)
    np.testing.assert_allclose(tracked.points, POINTS + step, atol=0.6)
    assert tracked.interpolated and tracked.roi.distance(pose_at(POINTS + step).roi) < 0.3
    assert flow.track_pose(frames[0], frames[2], pose_at(POINTS), CONFIG) is None
    assert flow.track_pose(frames[0], replace(film([(0, 0)], seed=2)[0], time=1), pose_at(POINTS), CONFIG) is None


def test_flow_does_not_bridge_a_sudden_change_or_a_black_frame_of_someone_who_is_hard_to_see():
    frames, first, last = film(ARC[:3]), pose_at(POINTS, 0.55), pose_at(POINTS + ARC[2], 0.55)
    assert flow.propagate_poses(frames, first, last, CONFIG)
    for middle in replace(frames[1], changes_suddenly=True), Frame.from_rgb(0 * frames[1].planes[0], 1, 1 / 30):
        assert flow.propagate_poses([frames[0], middle, frames[2]], first, last, CONFIG) is None
