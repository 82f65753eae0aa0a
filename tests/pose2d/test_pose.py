"""The pieces of the 2D stage that need no network."""

import math

import cv2
import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.pose2d import appearance
from kinetrace.pose2d.blazepose.networks import refine_on_heatmaps
from kinetrace.pose2d.blazepose.search import tile_image
from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.jitter import remove_jitter
from kinetrace.pose2d.tracking.linking import link_tracklets
from kinetrace.pose2d.tracking.tracklet import Tracklet

RED, BLUE = (200, 40, 40), (40, 60, 190)


@pytest.mark.parametrize("seed", range(5))
def test_a_crop_has_the_hips_in_its_middle_and_the_head_above(seed):
    hips, crown = np.random.default_rng(seed).uniform(0, 500, (2, 2))
    region = Roi.from_alignment_points(hips, crown)
    for mirrored in (False, True):
        matrix = region.to_image(100, mirrored)
        np.testing.assert_allclose(matrix @ [[50, 50], [50, 10], [1, 1]], np.column_stack([hips, crown]))
        assert (np.linalg.det(matrix[:, :2]) < 0) == mirrored
    assert region.mismatch(region.snap()) < 0.6
    assert region.snap().snap() == pytest.approx(region.snap())


def test_lab_is_opencvs():
    colours = np.random.default_rng(0).integers(0, 256, (200, 7, 3), np.uint8)
    theirs = cv2.cvtColor(colours / np.float32(255), cv2.COLOR_RGB2Lab)
    np.testing.assert_allclose(appearance.srgb_to_lab(colours), theirs, atol=0.6)  # its tables are that coarse


def test_regions_turn_the_short_way_round():
    halfway = Roi(0, 0, 100, 3.0).interpolate(Roi(10, 0, 400, -3.0), 0.5)
    assert halfway == pytest.approx((5, 0, 200, math.pi))


@pytest.mark.parametrize("size", [(1920, 1080), (500, 2000), (640, 480)])
def test_tiles_cover_the_picture(size):
    tiles = np.array(tile_image(size, 1 / 3.5))
    points = np.random.default_rng(0).random((500, 2)) * size
    assert (np.abs(points[:, None] - tiles[:, :2]).max(axis=2) <= 0.56 * tiles[:, 2]).any(axis=1).all()


def test_keypoints_move_to_a_nearby_peak_and_stay_if_there_is_none():
    rng = np.random.default_rng(0)
    truth = rng.uniform(30, 226, (35, 2))
    y, x = np.indices((64, 64))[..., None] * 4
    heat = np.clip(0.9 * np.exp(-((x - truth[:, 0]) ** 2 + (y - truth[:, 1]) ** 2) / 72), 1e-6, 1)
    heat[..., 0] = 1e-6
    start = truth + rng.uniform(-14, 14, (35, 2))
    points, peaks = refine_on_heatmaps(start, np.log(heat / (1 - heat)))
    np.testing.assert_allclose(points[1:], truth[1:], atol=0.2)
    np.testing.assert_array_equal(points[0], start[0])
    assert peaks[0] < 0.01 and peaks[1:].min() > 0.8


def test_fusion_follows_the_majority_joint_by_joint():
    truth = np.random.default_rng(0).uniform(0, 200, (33, 2))
    guesses = np.stack([truth + 1, truth - 1, truth])
    guesses[2, 15] += 80
    poses = [
        Pose(points, np.ones(33), np.full(33, 0.8), 1.0, Roi(100, 100, 250), np.zeros((7, 3))) for points in guesses
    ]
    np.testing.assert_allclose(fuse_poses(poses).points, truth, atol=0.3)


def test_steadying_removes_flicker_but_not_motion_or_jumps():
    times = np.arange(60) / 30
    true = project_keypoints(walking_poses(times), times)
    points = true.points + 1.5 * (-1) ** np.arange(60)[:, None, None]
    points[30, 0] += 150
    flickering = Keypoints(true.skeleton, true.frames, times, points, true.confidence, true.scores)
    result = remove_jitter(flickering).points
    assert np.abs(result - true.points)[2:-2, 1:].max() < 0.5
    np.testing.assert_array_equal(result[30, 0], points[30, 0])


def tracklet(frames, x, colour, score=0.8):
    """At 30 frames/s, with hips at x(frame), in a crop of 300 pixels, and wearing colour(frame) or one colour."""
    frames, count = np.array(frames), len(frames)
    places = np.column_stack([[x(frame) for frame in frames], np.full(count, 200), np.full(count, 300)])
    points, seen = np.repeat(places[:, None, :2], 33, axis=1).astype(float), np.ones((count, 33))
    colours = np.uint8([[colour(frame) if callable(colour) else colour] * 7 for frame in frames])
    return Tracklet(
        Keypoints(BLAZEPOSE, frames, frames / 30, points, seen, np.full(count, score)),
        places,
        appearance.compute_descriptors(colours, seen),
    )


def journeys(*tracklets):
    """Where each person starts and ends."""
    return sorted(tuple(person.points[[0, -1], 0, 0].round()) for person in link_tracklets(list(tracklets), 10))


def rightwards(frame):
    return 10 * frame


def leftwards(frame):
    return 600 - 10 * frame


def test_people_dressed_alike_are_told_apart_by_their_heading():
    parts = [tracklet(frames, path, RED) for path in (rightwards, leftwards) for frames in (range(28), range(33, 61))]
    assert journeys(*parts) == [(0, 600), (600, 0)]


def test_people_who_meet_and_turn_back_are_told_apart_by_their_clothes():
    before = tracklet(range(28), rightwards, RED), tracklet(range(28), leftwards, BLUE)
    after = tracklet(range(33, 61), leftwards, RED), tracklet(range(33, 61), rightwards, BLUE)
    assert journeys(*before, *after) == [(0, 0), (600, 600)]


def test_crops_that_swap_bodies_in_a_crossing_are_swapped_back():
    first = tracklet(range(61), lambda f: min(rightwards(f), leftwards(f)), lambda f: RED if f < 30 else BLUE)
    second = tracklet(range(61), lambda f: max(rightwards(f), leftwards(f)), lambda f: BLUE if f < 30 else RED)
    assert journeys(first, second) == [(0, 600), (600, 0)]


@pytest.mark.parametrize(("colour", "absence_s", "people"), [(RED, 2, 1), (BLUE, 2, 2), (RED, 12, 2)])
def test_who_comes_back_after_an_absence(colour, absence_s, people):
    back = 30 + 30 * absence_s
    assert (
        len(journeys(tracklet(range(30), rightwards, RED), tracklet(range(back, back + 30), lambda _: 280, colour)))
        == people
    )


def test_faint_or_fleeting_tracks_are_nobody():
    assert journeys(tracklet(range(90), rightwards, RED, score=0.48), tracklet(range(200, 203), leftwards, BLUE)) == []
