"""Trimming standing and walking from the ends of a reference."""

import numpy as np
import pytest
from support.dances import (
    bend_left_elbow,
    dance,
    make_person,
    squats,
    standing,
    walking_in,
)
from support.fitted_motions import motion_from_angles

import kinetrace
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.core.skeleton import both_sides

TIMES = np.arange(240) / 30

ROUTINE = dance(0, TIMES)


def sequence(*parts):
    return make_person(np.concatenate(parts))


LEAD_INS = {
    "standing": [standing(5, elbows=90, heading=60)],
    "walking": [walking_in(4), standing(2)],
    "pressing the button": [dance(4, TIMES[:25]), walking_in(3), standing(2, elbows=60)],
}


GESTURE = dance(4, TIMES[:36])


def tai_chi(seconds):
    """A standing person who slowly raises both forearms through 110 degrees."""
    times = np.arange(30 * seconds) / 30
    return motion_from_angles(times, dict.fromkeys(both_sides("elbow"), ("Y", -110 * times / seconds))).positions


@pytest.mark.parametrize("lead_in", LEAD_INS)
@pytest.mark.parametrize("before", [[], [standing(6)], [walking_in(3, heading=3), standing(1, heading=-70)]])
def test_a_references_lead_in_and_ending_are_not_scored(lead_in, before):
    reference = sequence(*LEAD_INS[lead_in], ROUTINE, standing(3, elbows=100))
    result = kinetrace.score(sequence(*before, ROUTINE, standing(2 * len(before))), reference)
    assert result.score > 99 and result.covered > 0.95 and result.timing.score > 95
    start = sum(map(len, LEAD_INS[lead_in])) / 30
    assert result.frames.reference_times[[0, -1]] == pytest.approx([start, start + 8], abs=0.5)
    assert "the rest of it is standing or walking" in result.notes[-1]


def test_standing_still_together_does_not_improve_the_score():
    bent = bend_left_elbow(ROUTINE, np.full(240, 32.0))
    result = kinetrace.score(sequence(standing(12), bent), sequence(standing(12), ROUTINE))
    assert result.deviation_deg == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(
    "parts",
    [
        [walking_in(6)],
        [standing(4)],
        [squats([0.3] * 3), squats([1] * 2)],
        [np.repeat(squats([1])[[45]], 90, axis=0), ROUTINE],
    ],
    ids=["a walk", "standing", "small repetitions", "an opening pose"],
)
def test_movement_that_is_not_a_lead_in_is_not_trimmed(parts):
    result = kinetrace.score(sequence(*parts), sequence(*parts))
    assert np.ptp(result.frames.reference_times) > 0.9 * (sum(map(len, parts)) / 30) or len(parts) == 1
    assert not any("standing or walking" in note for note in result.notes)


@pytest.mark.parametrize(
    "parts",
    [
        [walking_in(8), GESTURE, walking_in(8)],
        [walking_in(10), squats([1])],
        [standing(8), GESTURE, standing(8)],
        [squats([1])[30:60], standing(10)],
        [standing(15), squats([1])[25:65], standing(15)],
        [tai_chi(10), dance(0, TIMES / 6), tai_chi(12)[::-1]],
    ],
    ids=["walk and gesture", "walk and bend", "standing and gesture", "button and standing", "wobble", "tai chi"],
)
def test_a_brief_gesture_does_not_cause_the_routine_to_be_trimmed(parts):
    routine = Routine.from_motion(sequence(*parts).motion)
    assert routine.bones.duration > 0.9 * routine.untrimmed_bones.duration


def test_the_wait_before_and_after_a_single_squat_is_trimmed():
    routine = Routine.from_motion(sequence(standing(5), squats([1]), standing(4)).motion)
    assert routine.bones.times[[0, -1]] == pytest.approx([5.7, 7.3], abs=0.5)


def test_against_a_walk_with_a_gesture_walking_scores_higher_than_gesturing():
    reference = sequence(walking_in(8), GESTURE, walking_in(8))
    walks, waves = (
        kinetrace.score(attempt, reference, rubric="dance")
        for attempt in (sequence(walking_in(17)), sequence(standing(8), GESTURE, standing(8)))
    )
    assert walks.matches and walks.score > 90 and waves.score < walks.score - 5
