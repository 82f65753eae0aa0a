"""The ROI tracker's decisions about prominence, with a scripted search and pose model."""

from types import SimpleNamespace

import numpy as np
import pytest

from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.media.arrays import ArraySequence
from kinetrace.media.chunks import ChunkedVideo
from kinetrace.pose2d.backend import inference_pool
from kinetrace.pose2d.config import PoseConfig, SubjectConfig
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.prominence import RunningProminence
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.roi_tracker import RoiTracker
from kinetrace.pose2d.tracking.subjects import prominence_to_beat

BODY_PX = np.random.default_rng(0).uniform(-1, 1, (len(BLAZEPOSE), 2)) * (15, 45)


def pose_at(x, present=True):
    ones, colours = np.ones(len(BLAZEPOSE)), np.zeros((7, 3), np.uint8)
    return Pose(np.float32(np.add(BODY_PX, (x, 90))), ones, 0.9 * ones, float(present), Roi(x, 90, 120), colours)


def test_someone_who_stood_beside_a_lost_person_does_not_continue_their_prominence():
    def estimate(frame, roi, *_):
        return pose_at(100, frame.index < 60) if roi.x < 140 else pose_at(180)

    search = SimpleNamespace(
        find_everyone=lambda *_: [pose_at(100)],
        find=lambda frame, tiles, guesses, known: [pose_at(180)] if frame.index >= 80 and not known else [],
    )
    video = ChunkedVideo(ArraySequence([np.zeros((180, 320, 3), np.uint8)] * 140, 30))
    chunk, model = video.open_chunk(video.ranges[0]), SimpleNamespace(estimate=estimate)
    config = PoseConfig().override(subjects={"count": 1}, follower={"use_flow": False})
    with inference_pool() as pool:
        tracker, frames = RoiTracker(chunk, search, model, model, pool, config), chunk.frames()
        tracker.detect_people(next(frames))
        list(tracker.track(frames))
        spans = [tracklet.keypoints.frames[[0, -1]].tolist() for tracklet in tracker.finish(no_progress)]
    assert spans == [[0, 59], [0, 139]]


@pytest.mark.parametrize(("athlete_in_view", "expected"), [(True, 250), (False, 0)])
def test_a_large_newcomer_does_not_end_the_search_for_the_subject(athlete_in_view, expected):
    athlete, coach = RunningProminence(), RunningProminence()
    athlete.frames, athlete.mean, coach.frames, coach.mean = 1500, lambda: 250, 60, lambda: 900
    in_view = [coach, athlete][: 1 + athlete_in_view]
    assert prominence_to_beat([athlete, coach], in_view, 1500, SubjectConfig(count=1)) == expected
