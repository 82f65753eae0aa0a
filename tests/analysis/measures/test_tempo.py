"""Gait in slow motion, whole or as a ramp."""

import re

import numpy as np
import pytest
from support.movements import frame_times, gait_motion, measure_motion, unfitted_motion

from kinetrace.analysis.measures.tempo import describe_slowed_gait

WALK, RUN = {}, {"step_s": 0.35, "lengths": (1.1, 1.1), "stance": 0.35}
# These legs swing a third faster than real ones, so the factors are low. The suite `slow-motion` uses real gait.


def stated_factor(note):
    return float(re.search(r"about ([\d.]+) times", note)[1])


@pytest.mark.parametrize("belt", [False, True])
@pytest.mark.parametrize("gait", [WALK, RUN])
@pytest.mark.parametrize("factor", [4, 8])
def test_slow_motion_has_the_same_steps_and_a_note_with_its_factor(factor, gait, belt):
    times = frame_times(3 * factor)
    true = measure_motion(gait_motion(frame_times(3, 120), belt=belt, **gait)).gait
    slowed = unfitted_motion(gait_motion(times / factor, belt=belt, **gait).positions, times)
    found = measure_motion(slowed)
    strikes = [step.strike_s / factor for step in found.gait.steps]
    np.testing.assert_allclose(strikes, [step.strike_s for step in true.steps], atol=0.03)
    assert found.gait.step_length_m == pytest.approx(true.step_length_m, rel=0.05)
    assert found.gait.cadence_per_min == pytest.approx(true.cadence_per_min / factor, rel=0.02)
    assert not found.repetitions and not found.jumps
    note = describe_slowed_gait(slowed)
    assert stated_factor(note) == pytest.approx(factor, rel=0.4) and "from about" not in note


@pytest.mark.parametrize("ramp_s", [0.1, 2])
@pytest.mark.parametrize("gait", [WALK, RUN])
def test_a_speed_ramp_keeps_every_step_and_its_note_says_where_it_is(gait, ramp_s):
    times = frame_times(20)
    real = np.cumsum(np.interp(times, [2, 2 + ramp_s, 17.8 - ramp_s, 17.8], [1, 1 / 8, 1 / 8, 1])) / 30
    ramped = unfitted_motion(gait_motion(real, **gait).positions, times)
    strikes = np.interp([step.strike_s for step in measure_motion(ramped).gait.steps], times, real)
    true = measure_motion(gait_motion(np.arange(real[0], real[-1], 1 / 60), **gait)).gait.steps
    np.testing.assert_allclose(strikes, [step.strike_s for step in true], atol=0.06)
    note = describe_slowed_gait(ramped)
    first, last = map(float, re.search(r"from about ([\d.]+) to ([\d.]+) s", note).groups())
    assert 2 < first < 7 and 13 < last < 18 and stated_factor(note) == pytest.approx(8, rel=0.4)


@pytest.mark.parametrize("options", [WALK, RUN, {"step_s": 1.2, "lengths": (0.4, 0.4), "stance": 0.72}])
def test_ordinary_and_slow_gait_gets_no_note(options):
    assert describe_slowed_gait(gait_motion(frame_times(8), **options)) is None
