"""Who is person 1."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses
from support.movements import exercise_motion, frame_times

from kinetrace.body.people import select_tracks
from kinetrace.core.capture import Recording
from kinetrace.pose2d.config import SubjectConfig
from kinetrace.pose2d.prominence import RunningProminence, describe_subject, is_moving, measure_prominence
from kinetrace.pose2d.tracking.subjects import choose_bystanders

TIMES = frame_times(6)
STANDING = project_keypoints(exercise_motion(TIMES).positions, TIMES, place=(-1, 3, -1))


def first_of(*tracks):
    return select_tracks(Recording(np.arange(len(TIMES)), TIMES, tracks), "all")[1]


def test_an_athlete_comes_before_a_bystander_twice_their_size_even_with_a_shaking_camera():
    curls = exercise_motion(TIMES, left_curl=(pulse := np.sin(2 * TIMES) ** 2), right_curl=pulse)
    athlete = project_keypoints(curls.positions, TIMES, place=(2, 6, -1))
    shaken = [replace(t, points=t.points + 50 * np.sin(4 * TIMES)[:, None, None]) for t in (STANDING, athlete)]
    assert first_of(STANDING, athlete) is athlete and first_of(*shaken) is shaken[1]
    assert describe_subject(athlete, (1280, 720)) == "on the right of the picture at 0.0 s"


def test_someone_who_holds_a_pose_comes_before_a_distant_passer_by():
    passer_by = project_keypoints(walking_poses(TIMES), TIMES, place=(2, 9, 0)).take(slice(60))
    assert first_of(passer_by, STANDING) is STANDING


def test_keypoints_that_drift_on_furniture_are_not_movement_and_a_walk_is():
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, STANDING.points.shape[1:])
    drift = 0.025 * np.median(STANDING.extents) * np.sin(4 * TIMES[:, None, None] + phases)
    assert not is_moving(replace(STANDING, points=STANDING.points + drift))
    assert is_moving(project_keypoints(walking_poses(TIMES), TIMES))


def running_prominence(track):
    prominence = RunningProminence()
    for start in range(0, len(track.frames), 24):
        prominence.add(track.take(slice(start, start + 24)))
    return prominence


def test_the_running_prominence_agrees_with_that_of_the_whole_track():
    for track in (STANDING, project_keypoints(walking_poses(TIMES), TIMES)):
        assert running_prominence(track).mean() * len(TIMES) == pytest.approx(measure_prominence(track), rel=0.05)


def test_only_someone_who_is_outranked_by_enough_others_is_a_bystander():
    walker = project_keypoints(walking_poses(TIMES), TIMES)
    newcomer = replace(walker, points=2 * walker.points).take(slice(24))
    distant = replace(STANDING, points=STANDING.points / 3)
    tracks = [*map(running_prominence, (walker, newcomer, distant)), RunningProminence()]
    assert choose_bystanders(tracks, 30, SubjectConfig(count=1)) == [False, False, True, False]
    assert not any(choose_bystanders(tracks, 30, SubjectConfig(count=3)))
    assert not any(choose_bystanders(tracks, 30, SubjectConfig()))
