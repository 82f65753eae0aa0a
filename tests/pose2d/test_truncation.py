"""Legs that a model folds into an image which ends at the hips."""

from dataclasses import replace

import numpy as np
from support.bodies import project_keypoints, walking_poses
from support.movements import frame_times

from kinetrace.core.skeleton import both_sides
from kinetrace.pose2d.truncation import count_whole_poses, drop_truncated_legs

TIMES = frame_times(2)
WALKER = project_keypoints(walking_poses(TIMES), TIMES)
HIPS, KNEES, ANKLES = (WALKER.skeleton.indices(both_sides(joint)) for joint in ("hip", "knee", "ankle"))


def cut_at_the_hips():
    return np.array([(0, 0), (1280, WALKER.points[:, HIPS, 1].max() + 30)])


def with_legs(knee_offset, ankle_offset, knee_confidence, ankle_confidence):
    points, confidence = WALKER.points.copy(), WALKER.confidence.copy()
    points[:, KNEES], points[:, ANKLES] = points[:, HIPS] + knee_offset, points[:, HIPS] + ankle_offset
    confidence[:, KNEES], confidence[:, ANKLES] = knee_confidence, ankle_confidence
    return replace(WALKER, points=points, confidence=confidence)


def test_short_legs_at_the_edge_are_dropped_however_confident_the_knees():
    result = drop_truncated_legs(with_legs((5, 25), (40, 20), 0.9, 0.3), cut_at_the_hips)
    assert np.isnan(result.points[:, KNEES + ANKLES]).all() and not result.confidence[:, KNEES + ANKLES].any()
    assert np.array_equal(result.points[:, HIPS], WALKER.points[:, HIPS])


def test_someone_who_sits_at_the_edge_keeps_what_is_seen_of_their_legs():
    on_the_floor = with_legs((110, 0), (220, 0), 0.8, 0.8)
    assert np.array_equal(drop_truncated_legs(on_the_floor, cut_at_the_hips).points, on_the_floor.points)
    on_a_chair = drop_truncated_legs(with_legs((110, 0), (110, 25), 0.95, 0.3), cut_at_the_hips)
    assert on_a_chair.confidence[:, KNEES].all() and not on_a_chair.confidence[:, ANKLES].any()


def test_hidden_legs_in_the_middle_of_the_image_are_left_alone():
    hidden = with_legs((0, 110), (0, 220), 0.3, 0.3)
    assert drop_truncated_legs(hidden, lambda: np.array([(0, 0), (1280, 720)])) is hidden


def test_a_doubtful_trunk_at_the_top_edge_is_invented_and_a_clear_one_is_of_someone_who_bends_over():
    points, shoulders = WALKER.points.copy(), WALKER.skeleton.indices(both_sides("shoulder"))
    points[..., 1] = np.maximum(points[..., 1] - points[:, HIPS, 1].min() + 40, 5)
    doubtful = WALKER.confidence.copy()
    doubtful[:, shoulders] = 0.3
    assert count_whole_poses(replace(WALKER, points=points, confidence=doubtful)) == 0
    assert count_whole_poses(replace(WALKER, points=points)) == len(TIMES)
    assert count_whole_poses(replace(WALKER, confidence=doubtful)) == len(TIMES)
