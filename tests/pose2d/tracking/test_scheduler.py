"""Where the detector is sent after the first frame."""

import cv2
import numpy as np
import pytest

from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.scheduler import DetectionScheduler

SIZE = (480, 270)


def make_block(number):
    """Returns 0.4 s in which a large region flickers on the left, like a tree in the wind, and a small one right."""
    frames = []
    for index in range(12 * number, 12 * number + 12):
        image = np.zeros((*SIZE[::-1], 3), np.uint8)
        image[60:200, 40:120] = image[100:150, 400:420] = 20 * (index % 12)
        frames.append(Frame.from_rgb(image, index, index / 30))
    return frames


@pytest.mark.parametrize(("memory_s", "examined"), [(4.0, True), (0, False)])
def test_remembering_attempts_stops_a_large_moving_region_from_hiding_a_small_one(memory_s, examined):
    scheduler = DetectionScheduler(SIZE, PoseConfig().override(scheduler={"attempt_memory_s": memory_s}))
    guesses = [roi for number in range(10) for roi in scheduler.plan(make_block(number), [])[1]]
    assert any(roi.x < 200 for roi in guesses)
    assert any(roi.x > 380 for roi in guesses) == examined


def test_the_place_of_a_lost_track_is_searched_upright_three_times():
    scheduler, still = DetectionScheduler(SIZE, PoseConfig()), make_block(0)[:1]
    scheduler.report_lost(Roi(300, 100, 80, 1.0))
    assert [scheduler.plan(still, [])[1] for _ in range(4)] == [[Roi(300, 100, 80)]] * 3 + [[]]


@pytest.mark.parametrize("camera_moves", [True, False])
def test_a_panning_camera_s_motion_is_removed_before_looking_for_what_moves(camera_moves):
    scene = cv2.resize(np.random.default_rng(0).integers(0, 256, (40, 90, 1), np.uint8).repeat(3, 2), (600, 270))
    frames = []
    for index in range(12):
        image = scene[:, 3 * index : 3 * index + SIZE[0]].copy()
        image[100:170, 380:410] = 20 * index
        frames.append(Frame.from_rgb(image, index, index / 30))
    scheduler = DetectionScheduler(SIZE, PoseConfig())
    guesses = [roi for _ in range(5) for roi in scheduler.plan(frames, [], camera_moves)[1]]
    assert {abs(roi.x - 395) < 25 for roi in guesses if roi.side > 50} == ({True} if camera_moves else set())


@pytest.mark.parametrize(("lost_x", "examined"), [(200, True), (-20, False)])
def test_someone_who_is_lost_within_the_picture_is_sought_where_something_moves(lost_x, examined):
    scheduler = DetectionScheduler(SIZE, PoseConfig().override(scheduler={"motion_tiles_per_frame": 0}))
    scheduler.report_lost(Roi(lost_x, 100, 80))
    guesses = [roi for number in range(5) for roi in scheduler.plan(make_block(number), [])[1] if roi.x != lost_x]
    assert [round(roi.x, -1) for roi in guesses] == ([80, 410] if examined else [])


@pytest.mark.parametrize(("min_prominence", "small", "sweeps"), [(0, True, True), (250, False, False)])
def test_nobody_is_looked_for_who_could_not_outrank_the_subject(min_prominence, small, sweeps):
    scheduler = DetectionScheduler(SIZE, PoseConfig())
    plans = [scheduler.plan(make_block(number), [], min_prominence=min_prominence) for number in range(10)]
    tiles, guesses = ([roi for plan in plans for roi in plan[part]] for part in (0, 1))
    assert any(roi.x < 200 for roi in guesses)
    assert any(roi.x > 300 for roi in guesses) == small and (len(tiles) > len(guesses)) == sweeps
