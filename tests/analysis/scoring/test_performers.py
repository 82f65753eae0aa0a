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
from kinetrace.core.capture import CaptureData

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
