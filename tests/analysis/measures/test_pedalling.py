"""Pedalling, which has revolutions and no steps."""

import numpy as np
import pytest
from support.movements import (
    drop_joints,
    frame_times,
    gait_motion,
    measure_motion,
    standing_positions,
    transform_motion,
    unfitted_motion,
)

from kinetrace.analysis.measures.intervals import split_into_intervals
from kinetrace.analysis.measures.pedalling import find_pedalling
from kinetrace.core.skeleton import BODY


def seated_motion(times, turns, crank=(0.17, 0.17), lag=np.pi):
    """The ankles run round an ellipse with these forward and upward radii, in front of and below the hips."""
    positions = standing_positions(times)
    hip, knee, ankle = BODY.indices(("left_hip", "left_knee", "left_ankle"))
    thigh, shank = np.linalg.norm(np.diff(positions[0, [hip, knee, ankle]], axis=0), axis=1)
    for side, phase in (("left", 2 * np.pi * turns), ("right", 2 * np.pi * turns + lag)):
        hip, knee, *foot = BODY.indices(f"{side}_{part}" for part in ("hip", "knee", "ankle", "heel", "toe"))
        reach = 0.3 - crank[0] * np.sin(phase) + 1j * (-0.52 - crank[1] * np.cos(phase))
        bend = np.arccos((thigh**2 + abs(reach) ** 2 - shank**2) / (2 * thigh * abs(reach)))
        for joints, offset in (([knee], thigh * np.exp(1j * (np.angle(reach) + bend))), (foot, reach)):
            target = positions[:, hip] + np.column_stack([offset.real, 0 * times, offset.imag])
            positions[:, joints] += (target - positions[:, joints[0]])[:, None]
    return unfitted_motion(positions, times)


@pytest.mark.parametrize(("rate", "heading", "noise"), [(15, 0, 0.01), (30, 2, 0.01), (120, 4, 0)])
def test_each_revolution_is_one_repetition_and_there_is_no_gait(rate, heading, noise):
    times = frame_times(8, rate)
    found = measure_motion(transform_motion(seated_motion(times, times / 0.8), heading, noise=noise))
    assert found.gait is None and not found.jumps and len(found.repetitions) == 10
    np.testing.assert_allclose([repetition.duration_s for repetition in found.repetitions[1:-1]], 0.8, atol=0.1)


def test_revolutions_need_only_the_near_leg():
    times = frame_times(8)
    far_leg = [f"right_{part}" for part in ("knee", "ankle", "heel", "toe")]
    assert len(measure_motion(drop_joints(seated_motion(times, times / 0.8), far_leg)).repetitions) == 10


@pytest.mark.parametrize(
    "make",
    [
        lambda times: seated_motion(times, times, crank=(0, 0.17)),  # seated marching
        lambda times: seated_motion(times, times, lag=0),  # both legs together
        lambda times: gait_motion(times, belt=True),
        lambda times: gait_motion(times, 0.35, (1.1, 1.1), 0.35, belt=True),
    ],
)
def test_other_movements_of_the_legs_are_not_pedalling(make):
    assert find_pedalling(split_into_intervals(make(frame_times(8)))[0]) == []
