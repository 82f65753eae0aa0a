"""Offline re-identification, on synthetic tracklets."""

import numpy as np
import pytest

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.pose2d import appearance
from kinetrace.pose2d.config import LinkingConfig
from kinetrace.pose2d.tracking.linking import link_tracklets
from kinetrace.pose2d.tracking.tracklet import Tracklet

RED, BLUE = (200, 40, 40), (40, 60, 190)


def make_tracklet(frames, x, colour, score=0.8):
    """At 30 frames/s, with hips at x(frame), in an ROI of 300 pixels, and wearing colour(frame) or one colour."""
    frames, count = np.array(frames), len(frames)
    rois = np.column_stack([[x(frame) for frame in frames], np.full(count, 200), np.full(count, 300)])
    points, visibility = np.repeat(rois[:, None, :2], 33, axis=1).astype(float), np.ones((count, 33))
    colours = np.uint8([[colour(frame) if callable(colour) else colour] * 7 for frame in frames])
    return Tracklet(
        Keypoints(BLAZEPOSE, frames, frames / 30, points, visibility, np.full(count, score)),
        rois,
        appearance.compute_descriptors(colours, visibility),
    )


def link_and_summarise(*tracklets):
    """Links the tracklets, and returns the x at which each person starts and ends."""
    people = link_tracklets(list(tracklets), 10, LinkingConfig())
    return sorted(tuple(person.keypoints.points[[0, -1], 0, 0].round()) for person in people)


def rightwards(frame):
    return 10 * frame


def leftwards(frame):
    return 600 - 10 * frame


def test_a_doubtful_pose_after_someone_has_mostly_left_the_image_is_dropped():
    tracklet = make_tracklet(range(40), rightwards, RED)
    tracklet.keypoints.scores[[0, 1, 2, -3, -2, -1]] = 0.5
    assert link_and_summarise(tracklet) == [(0, 390)]
    tracklet.keypoints.points[[1, -2], 10:] = np.nan
    assert link_and_summarise(tracklet) == [(10, 380)]


def test_people_dressed_alike_are_told_apart_by_their_velocity():
    pieces = [
        make_tracklet(frames, path, RED) for path in (rightwards, leftwards) for frames in (range(28), range(33, 61))
    ]
    assert link_and_summarise(*pieces) == [(0, 600), (600, 0)]


def test_people_who_meet_and_turn_back_are_told_apart_by_appearance():
    before = make_tracklet(range(28), rightwards, RED), make_tracklet(range(28), leftwards, BLUE)
    after = make_tracklet(range(33, 61), leftwards, RED), make_tracklet(range(33, 61), rightwards, BLUE)
    assert link_and_summarise(*before, *after) == [(0, 0), (600, 600)]


def test_an_id_switch_in_a_crossing_is_undone():
    first = make_tracklet(range(61), lambda f: min(rightwards(f), leftwards(f)), lambda f: RED if f < 30 else BLUE)
    second = make_tracklet(range(61), lambda f: max(rightwards(f), leftwards(f)), lambda f: BLUE if f < 30 else RED)
    assert link_and_summarise(first, second) == [(0, 600), (600, 0)]


@pytest.mark.parametrize(
    ("colour", "absence_s", "people"),
    [(RED, 2, 1), (BLUE, 2, 2), (RED, 15, 1), (RED, 600, 1), ((185, 45, 45), 2, 1), ((185, 45, 45), 15, 2)],
)
def test_reidentification_after_an_absence_depends_on_appearance_and_time(colour, absence_s, people):
    back = 30 + 30 * absence_s
    assert (
        len(
            link_and_summarise(
                make_tracklet(range(30), rightwards, RED), make_tracklet(range(back, back + 30), lambda _: 280, colour)
            )
        )
        == people
    )


def test_low_scoring_and_brief_tracklets_are_dropped():
    assert (
        link_and_summarise(
            make_tracklet(range(90), rightwards, RED, score=0.48), make_tracklet(range(200, 203), leftwards, BLUE)
        )
        == []
    )


def test_where_people_take_turns_someone_dressed_nearly_alike_is_not_taken_for_an_earlier_one():
    first, other = make_tracklet(range(30), rightwards, RED), make_tracklet(range(300, 330), rightwards, BLUE)
    nearly_alike, same = (make_tracklet(range(600, 630), rightwards, colour) for colour in ((193, 42, 42), RED))
    assert len(link_and_summarise(first, nearly_alike)) == 1
    assert len(link_and_summarise(first, other, nearly_alike)) == 3
    assert len(link_and_summarise(first, other, same)) == 2


@pytest.mark.parametrize(("rate", "people"), [(30, 2), (5, 1)])
def test_a_lone_person_whose_appearance_changes_may_move_further_between_frames_at_a_low_frame_rate(rate, people):
    tracklet = make_tracklet(range(40), lambda frame: 30 * frame, lambda frame: RED if frame < 20 else BLUE)
    tracklet.keypoints.times[:] = np.arange(40) / rate
    assert len(link_and_summarise(tracklet)) == people
