"""The descriptions of the worst moments, and when none is given, under the published rubrics."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support.bodies import project_keypoints
from support.dances import bend_left_elbow, dance, make_person, mirror_positions, rotate_heading

import kinetrace
from kinetrace.analysis.scoring.feedback import format_time
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY

score = partial(kinetrace.score, rubric="dance")

TIMES = np.arange(240) / 30
LONG_TIMES = np.arange(300) / 30

ROUTINE = dance(0, TIMES)


@pytest.mark.parametrize("mirror", [False, True])
def test_no_feedback_is_based_on_a_hidden_limb(mirror):
    faulty = make_person(bend_left_elbow(ROUTINE, 60 * np.exp(-(((TIMES - 4) / 0.2) ** 2))))
    states = faulty.motion.states.copy()
    states[105:135, BODY.index("left_wrist")] = State.FILLED
    hidden = replace(faulty, motion=replace(faulty.motion, states=states))
    other = make_person(mirror_positions(ROUTINE) if mirror else ROUTINE)
    assert score(faulty, other).moments
    for result in (score(hidden, other), score(other, hidden)):
        assert not result.moments and result.inferred == pytest.approx(36 / 240 / 16, rel=0.1)


def test_skipped_frames_do_not_suppress_feedback_on_the_others():
    faulty = make_person(bend_left_elbow(ROUTINE, 60 * np.exp(-(((TIMES - 4) / 0.2) ** 2))))
    faulty.motion.states[1::2] = State.FILLED
    assert "left elbow" in score(faulty, make_person(ROUTINE)).moments[0].note


def test_a_deviation_within_monocular_error_is_not_a_worst_moment():
    slight = make_person(bend_left_elbow(ROUTINE, 12 * np.exp(-(((TIMES - 4) / 0.4) ** 2))))
    assert score(slight, make_person(ROUTINE)).moments
    assert not score(replace(slight, views=(project_keypoints(ROUTINE, TIMES),)), make_person(ROUTINE)).moments


@pytest.mark.parametrize(("degrees", "expected"), [(20, "20° more bent"), (-20, "20° straighter")])
def test_the_worst_moment_is_described(degrees, expected):
    reference = dance(2, LONG_TIMES)
    attempt = bend_left_elbow(reference, degrees * np.exp(-(((LONG_TIMES - 6.5) / 0.4) ** 2)))
    (moment,) = score(make_person(attempt), make_person(reference)).moments
    assert (moment.note, moment.joints) == (f"0:06, left elbow {expected}", ("left_elbow",))
    assert moment.start_s < 6.5 < moment.end_s and moment.reference_time_s == pytest.approx(6.5, abs=0.05)


def test_a_wrong_heading_is_described_as_a_turn():
    reference = dance(2, LONG_TIMES)
    attempt = np.stack(
        [
            rotate_heading(pose, 40 * np.exp(-(((t - 3.5) / 0.4) ** 2)))
            for pose, t in zip(reference, LONG_TIMES, strict=True)
        ]
    )
    note = score(make_person(attempt), make_person(reference)).moments[0].note
    assert note.startswith("0:03, body turned") and note.endswith("further left")


def test_times_are_formatted_as_in_a_video_player():
    assert [format_time(seconds) for seconds in (0, 12.9, 61, 3725)] == ["0:00", "0:12", "1:01", "1:02:05"]
