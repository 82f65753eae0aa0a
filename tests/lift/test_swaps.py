"""The correction of left/right swaps in 2D tracks."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses

from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.skeleton import LIMB_JOINTS, both_sides
from kinetrace.lift.swaps import _is_collapsed, correct_swaps

TIMES = np.arange(120) / 30


def add_noise(keypoints, seed):
    return replace(
        keypoints, points=keypoints.points + np.random.default_rng(seed).normal(0, 1.5, keypoints.points.shape)
    )


@pytest.mark.parametrize("length", [1, 2, 5, 10])
@pytest.mark.parametrize("start", [33, 38, 50])
def test_swapped_legs_in_a_side_view_are_corrected_and_recorded(start, length):
    true = add_noise(project_keypoints(walking_poses(1.4 * TIMES, heading=0), TIMES), start)
    legs, points = true.skeleton.indices(both_sides("knee", "ankle")), true.points.copy()
    points[start : start + length, legs] = points[start : start + length][:, np.array(true.skeleton.mirror)[legs]]
    result, (repair,) = correct_swaps(replace(true, points=points))
    np.testing.assert_array_equal(result.points, true.points)
    assert (repair.first_frame, repair.last_frame) == (start, start + length - 1) and "left_knee" in repair.joints


@pytest.mark.parametrize("turns_per_second", [0.5, 2, 3])
def test_a_pirouette_is_not_mistaken_for_a_swap(turns_per_second):
    spin = rotation_from_vector(np.outer(2 * np.pi * turns_per_second * TIMES, [0, 0, 1]))
    keypoints = add_noise(
        project_keypoints(walking_poses(np.array([0.1]))[0] @ spin.swapaxes(1, 2), TIMES, LIMB_JOINTS), 0
    )
    assert correct_swaps(keypoints)[1] == ()


def test_a_front_back_flip_of_one_second_is_corrected_as_one_swap():
    times = np.arange(180) / 60
    truth = project_keypoints(walking_poses(times, heading=-1.4), times)
    points = truth.points.copy()
    points[60:120] = points[60:120, truth.skeleton.mirror]
    points[120] = (points[120] + points[120, truth.skeleton.mirror]) / 2
    corrected, repairs = correct_swaps(replace(truth, points=points))
    assert np.array_equal(np.delete(corrected.points, 120, 0), np.delete(truth.points, 120, 0))
    assert len(repairs) == 1 and len(repairs[0].joints) == 12


LEGS = both_sides("knee", "ankle")


def exchange(keypoints, rows, joints):
    points, columns = keypoints.points.copy(), keypoints.skeleton.indices(joints)
    points[rows, columns] = keypoints.points[rows][:, np.take(keypoints.skeleton.mirror, columns)]
    return replace(keypoints, points=points)


@pytest.mark.parametrize("frames", [14, 90])
def test_a_long_swap_is_corrected_although_it_starts_and_ends_with_both_feet_on_one_leg(frames):
    times = np.arange(200) / 30
    true = add_noise(project_keypoints(walking_poses(np.full(200, 0.2), heading=0), times, LIMB_JOINTS), 0)
    broken = exchange(true, slice(50, 50 + frames), LEGS)
    left, right = (true.skeleton.indices(LEGS[side::2]) for side in (0, 1))
    edges = [48, 49, 50 + frames]
    broken.points[np.ix_(edges, left)] = broken.points[np.ix_(edges, right)]
    corrected, _ = correct_swaps(broken)
    np.testing.assert_array_equal(np.delete(corrected.points, edges, 0), np.delete(true.points, edges, 0))


def test_a_real_crossing_shortly_after_a_collapse_is_still_evidence():
    separations = np.column_stack([0.25 * np.cos(2 * np.pi * TIMES / 0.85), np.zeros(len(TIMES))])[:, None]
    separations[28] = 0  # the limbs really cross at frame 32
    assert _is_collapsed(separations, TIMES)[[28, 32]].tolist() == [True, False]


def test_hips_and_legs_that_change_sides_gradually_follow_a_swap_of_the_shoulders():
    true = add_noise(project_keypoints(walking_poses(np.zeros(60), heading=-np.pi / 2), TIMES[:60], LIMB_JOINTS), 0)
    shoulders, lower_body = both_sides("shoulder"), both_sides("hip", "knee", "ankle")
    share = np.interp(np.arange(60), [17, 22, 31, 36], [0, 1, 1, 0])[:, None, None]
    points = (1 - share) * true.points + share * exchange(true, slice(None), lower_body).points
    corrected, _ = correct_swaps(exchange(replace(true, points=points), slice(20, 34), shoulders))
    np.testing.assert_allclose(corrected.points[22:32], true.points[22:32], atol=1e-3)


@pytest.mark.parametrize("turns_back", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_turn_from_the_camera_is_kept_although_the_model_jumps_past_the_side_view(seed, turns_back):
    yaw = np.interp(TIMES, [0.3, 1.3, 2.5, 3.5], [0, 170, 170, 0 if turns_back else 170])
    yaw = np.where(yaw < 90, np.minimum(yaw, 65), np.maximum(yaw, 115))
    turn = rotation_from_vector(np.outer(np.radians(yaw), [0, 0, 1]))
    poses = walking_poses(np.array([0.02]), heading=-np.pi / 2)[0] @ turn.swapaxes(1, 2)
    assert correct_swaps(add_noise(project_keypoints(poses, TIMES, LIMB_JOINTS), seed))[1] == ()


@pytest.mark.parametrize("doubtful", [slice(0, 30), slice(30, 60)])
def test_of_two_halves_that_disagree_the_less_confident_is_corrected(doubtful):
    true = add_noise(project_keypoints(walking_poses(np.full(60, 0.2), heading=0), TIMES[:60], LIMB_JOINTS), 0)
    confidence = true.confidence.copy()
    confidence[doubtful] = 0.75
    corrected, _ = correct_swaps(replace(exchange(true, doubtful, LEGS), confidence=confidence))
    np.testing.assert_array_equal(corrected.points, true.points)


@pytest.mark.parametrize("crossed", [slice(0, 32), slice(28, 60)])
def test_legs_are_put_on_their_own_side_of_a_trunk_that_faces_the_camera(crossed):
    poses = walking_poses(np.zeros(60), heading=-np.pi / 2)
    true = add_noise(project_keypoints(poses, TIMES[:60], LIMB_JOINTS), 0)
    np.testing.assert_array_equal(correct_swaps(exchange(true, crossed, LEGS))[0].points, true.points)


@pytest.mark.parametrize("seed", range(5))
def test_a_mirror_image_gets_the_same_repairs_and_only_labels_change(seed):
    rng = np.random.default_rng(seed)
    track = add_noise(project_keypoints(walking_poses(TIMES, heading=rng.uniform(0, 6)), TIMES, LIMB_JOINTS), seed)
    track = exchange(track, slice(start := rng.integers(100), start + rng.integers(1, 20)), LEGS)
    track.points[rng.random(track.confidence.shape) < 0.1] = np.nan
    mirror = list(track.skeleton.mirror)
    corrected, repairs = correct_swaps(track)
    assert correct_swaps(replace(track, points=track.points[:, mirror] * [-1, 1]))[1] == repairs
    np.testing.assert_array_equal(np.sort(corrected.points, axis=1), np.sort(track.points, axis=1))


def test_a_clearly_seen_near_arm_keeps_its_label_while_the_guess_at_the_far_one_jumps_across_it():
    true = add_noise(project_keypoints(walking_poses(np.full(120, 0.35), heading=0), TIMES, LIMB_JOINTS), 0)
    far, near = (true.skeleton.indices([f"{side}_elbow", f"{side}_wrist"]) for side in ("left", "right"))
    points, confidence = true.points.copy(), true.confidence.copy()
    points[:, far] = points[:, near] + (0.07 * np.median(true.extents), 0)
    points[30:75, far] = 2 * points[30:75, near] - points[30:75, far]
    confidence[:, far], confidence[:, near] = 0.05, 0.98
    assert correct_swaps(replace(true, points=points, confidence=confidence))[1] == ()
