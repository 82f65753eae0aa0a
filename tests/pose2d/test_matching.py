"""Pose similarity, pose NMS and the two matchers."""

from dataclasses import replace

import numpy as np
import pytest

from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.pose2d.config import DuplicateConfig
from kinetrace.pose2d.matching import match_optimal, match_unambiguous, merge_duplicates, pose_nms, pose_similarity
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi

POINTS = np.random.default_rng(0).uniform(0, 200, (33, 2))


def make_pose(x=0.0, peak=0.8):
    return Pose(
        POINTS + np.array([x, 0]), np.ones(33), np.full(33, peak), 1.0, Roi(100 + x, 100, 250), np.zeros((7, 3))
    )


def test_similarity_ignores_a_left_right_swap_and_falls_with_distance():
    pose = make_pose()
    swapped = replace(pose, points=pose.points[BLAZEPOSE.mirror])
    assert pose_similarity(pose, swapped) == pytest.approx(pose_similarity(pose, pose)) == pytest.approx(13 / 13.5)
    assert pose_similarity(pose, make_pose(5)) > 0.7 > 0.1 > pose_similarity(pose, make_pose(40))


def test_pose_nms_keeps_the_best_pose_of_each_body_in_order_of_score():
    assert pose_nms([make_pose(0, 0.6), make_pose(400, 0.7), make_pose(2, 0.9)], 0.7) == [2, 1]


def test_duplicates_are_fused_and_known_people_are_left_out():
    poses = [make_pose(-1), make_pose(1), make_pose(401)]
    (merged,) = merge_duplicates(poses, DuplicateConfig(), known=[make_pose(400)])
    np.testing.assert_allclose(merged.points, POINTS, atol=0.1)


def test_an_inverted_skeleton_on_the_same_body_is_dropped_as_a_ghost():
    pose = make_pose()
    ghost = replace(make_pose(peak=0.5), points=np.roll(POINTS, 5, axis=0), roi=pose.roi.adjust(rotation=np.pi))
    assert merge_duplicates([ghost, pose], DuplicateConfig()) == [pose]
    assert len(merge_duplicates([ghost, pose], DuplicateConfig(suppress_ghosts=False))) == 2


def test_a_match_with_a_rival_in_its_row_or_column_is_left_out():
    costs = np.array([[1, 9, 9, 9], [9, 1, 1.5, 9], [9, 9, 9, 1], [9, 9, 9, 1.5]])
    assert match_unambiguous(costs, 2, rival_ratio=2) == [(0, 0)]
    assert match_unambiguous(costs, 2, rival_ratio=1.2) == [(0, 0), (1, 1), (2, 3)]
    assert match_unambiguous(costs, 1, rival_ratio=1.2) == match_unambiguous(np.zeros((0, 3)), 1, 2) == []


def test_a_row_without_a_good_match_does_not_displace_another():
    """Without the gate, the cheapest full assignment would be the anti-diagonal."""
    assert match_optimal(np.array([[1.0, 7], [7, 100]]), 8) == [(0, 0)]
