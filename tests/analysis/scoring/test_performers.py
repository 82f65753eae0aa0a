"""Selecting the people to compare when a capture has several."""

from dataclasses import replace

import numpy as np
import pytest
from support.dances import (
    bend_left_elbow,
    dance,
    make_person,
    mirror_positions,
    rotate_heading,
    standing,
    walking_in,
)
from support.fitted_motions import motion_from_angles

import kinetrace
from kinetrace.analysis.scoring.routine import Routine
from kinetrace.core.capture import CaptureData, View
from kinetrace.core.skeleton import BODY

TIMES = np.arange(240) / 30

ROUTINE = dance(0, TIMES)


def crowd(*people):
    return CaptureData(
        (), tuple(replace(make_person(positions), id=id_) for id_, positions in enumerate(people, start=1))
    )


def test_the_person_who_performs_the_routine_is_selected():
    poor = bend_left_elbow(mirror_positions(ROUTINE), np.full(240, 48.0))
    people = crowd(standing(8), dance(7, TIMES), poor, ROUTINE)
    result = kinetrace.score(people, make_person(ROUTINE), rubric="dance")
    assert result.attempt.person.id == 3 and result.score == pytest.approx(97, abs=0.2)
    assert "4 people. Person 3 was selected" in result.notes[0] and result.as_dict()["person"] == 3
    assert not kinetrace.score(people, make_person(ROUTINE), person=1).matches
    assert kinetrace.recognise(people, {"it": make_person(ROUTINE), "other": make_person(dance(3, TIMES))}).name == "it"


def test_two_spotters_are_not_scored_against_each_other():
    result = kinetrace.score(
        crowd(standing(8), ROUTINE), crowd(standing(8), walking_in(8), rotate_heading(ROUTINE, 40))
    )
    assert (result.attempt.person.id, result.reference.person.id) == (2, 3) and result.score > 99.9


def test_a_held_target_is_not_scored_on_the_spotter(tmp_path):
    splits = motion_from_angles(TIMES, {"left_hip": ("Y", -80), "right_hip": ("Y", 80)}).positions
    (tmp_path / "open.toml").write_text(
        'hold_s = 1\n[[target]]\njoint = ["left_knee", "pelvis", "right_knee"]\ndegrees = 180'
    )
    assert kinetrace.score(crowd(standing(8), splits), tmp_path / "open.toml").attempt.person.id == 2


def test_a_references_routine_is_built_once(monkeypatch):
    built, from_motion = [], Routine.from_motion
    monkeypatch.setattr(
        Routine, "from_motion", lambda motion, **rest: built.append(motion) or from_motion(motion, **rest)
    )
    reference = make_person(ROUTINE)
    kinetrace.score(crowd(standing(8), ROUTINE), reference)
    assert len(built) == 1
    kinetrace.score(crowd(standing(8), ROUTINE), {"right": reference, "wrong": make_person(dance(3, TIMES))})
    assert len(built) == 3


def filmed(*people, frame_count):
    """A capture of one video, whose people are there from its first frame."""
    captured = []
    for person in crowd(*people).people:
        frames, points = person.motion.frames, 100 * person.motion.positions[..., 1:]
        view = kinetrace.Keypoints(BODY, frames, frames / 30, points, np.ones(points.shape[:2]), np.ones(len(frames)))
        captured.append(replace(person, views=(view,)))
    view = View("pupil.mp4", "video", "", np.arange(frame_count), TIMES[:frame_count], None)
    return CaptureData((view,), tuple(captured))


def test_where_noise_hides_the_movement_the_person_with_the_same_poses_is_selected():
    rng = np.random.default_rng(0)
    pose, other = (np.repeat(dance(seed, TIMES)[[100]], 30, axis=0) for seed in (0, 7))

    def noisy(positions):
        return positions + rng.normal(0, 0.03, positions.shape)

    people, reference = filmed(noisy(other), noisy(pose), frame_count=30), filmed(noisy(pose), frame_count=30)
    assert kinetrace.score(people, reference).attempt.person.id == 2
    assert kinetrace.score(people, reference, rubric="dance").attempt.person.id == 1


def test_a_note_tells_losing_sight_of_the_pupil_from_the_video_ending():
    lost, ended = (kinetrace.score(filmed(ROUTINE[:120], frame_count=n), make_person(ROUTINE)) for n in (240, 120))
    assert "tracked only from 0:00 to 0:03" in lost.notes[-1] and "tracked only" not in " ".join(ended.notes)
