"""Repetition counts and running scores during a live session."""

import json
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest
from support.dances import dance, make_person, mirror_positions, squats
from support.movements import exercise_motion, pulses

from kinetrace.analysis.scoring.comparison import Criteria
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.analysis.scoring.target_angles import TargetAngle, TargetAngleSet
from kinetrace.formats.scoring import targets_toml
from kinetrace.realtime.scoring import LiveScorer, Tally
from kinetrace.realtime.scoring_process import ScoringProcess


def tallies(scorer, motion, every):
    for end in range(every, len(motion.times) + 1, every):
        yield scorer.update([motion.take(slice(end - every, end))], float(motion.times[end - 1]))


def test_each_repetition_is_counted_once_while_old_motion_is_discarded():
    times = np.arange(1500) / 15
    starts = [*np.arange(1, 40, 3.0), *np.arange(70, 95, 2.5)]
    scorer = LiveScorer(None, Criteria("dance", False))
    counts = [
        tally.count
        for tally in tallies(scorer, exercise_motion(times, squat=pulses(times, [(s, 2) for s in starts])), 75)
    ]
    done = [sum(start + 2 < now for start in starts) for now in times[74::75]]
    assert counts[-1] == len(starts) and np.abs(np.subtract(counts, done)[1:]).max() <= 1
    assert len(scorer._motion.times) <= 45 * 15 + 1


def test_the_running_score_falls_when_the_attempt_departs_from_the_routine():
    times = np.arange(360) / 30
    reference = make_person(dance(3, np.arange(900) / 30)).motion
    attempt = make_person(np.concatenate([dance(3, times[:180] + 9), dance(4, times[180:])])).motion
    following, diverged = (
        tally.score
        for tally in tallies(LiveScorer(Routine.from_motion(reference), Criteria("dance", False)), attempt, 180)
    )
    assert following.matches and following.now > 97 and following.parts["left_leg"] > 97 and diverged.now < 70
    json.dumps([asdict(following), asdict(diverged)], allow_nan=False)
    (upright,) = tallies(
        LiveScorer(targets_toml.read(targets_toml.BUILT_IN["upright"]), Criteria("gymnastics", False)),
        exercise_motion(times),
        360,
    )
    assert upright.score.full_marks == 10 and upright.score.now > 9.5


@pytest.mark.parametrize("mirror", [False, True])
def test_mirroring_is_locked_so_that_switching_sides_lowers_the_score(mirror):
    times = np.arange(180) / 30
    both, first, second = squats([1, 1])[:150], dance(0, times), dance(2, times)
    reference = make_person(np.concatenate([both, first, second])).motion
    attempt = np.concatenate([both, first, mirror_positions(second)])
    attempt = make_person(mirror_positions(attempt) if mirror else attempt).motion
    scores = [
        tally.score
        for tally in tallies(LiveScorer(Routine.from_motion(reference), Criteria("dance", None)), attempt, 30)
    ]
    assert scores[10].now > 97 and scores[-1].now < 85
    assert not scores[4].mirrored and {score.mirrored for score in scores[10:]} == {mirror}


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_target_on_a_joint_angle_is_scored_on_the_fitted_skeleton(degrees):
    knee = TargetAngle("knee", degrees, ("left_knee",), angle="left_knee_flexion")
    scorer = LiveScorer(TargetAngleSet("knee", (knee,)), Criteria("dance", False))
    (standing,) = tallies(scorer, exercise_motion(np.arange(90) / 30), 90)
    assert standing.score.deviation_deg == pytest.approx(degrees, abs=5)


def test_the_scoring_process_counts_repetitions_and_reports_if_its_worker_dies():
    times = np.arange(120) / 15
    motion = exercise_motion(times, squat=pulses(times, [(1, 2), (4, 2)]))
    with closing(ScoringProcess(LiveScorer(None, Criteria("dance", False)), blocking=True)) as process:
        process.add(motion, float(times[-1]))
        assert process.tally.count == 2 and not process.failed
        process._worker.kill()
        process.add(None, float(times[-1]) + 1)
        assert process.failed and process.tally == Tally()
