"""Motion prediction with the shipped network."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import walking_poses

from kinetrace import InputError, Motion, State, predict_motion
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.skeleton import BODY


def walk_until(end, rate=30, heading=0.0):
    times = end - np.arange(rate)[::-1] / rate
    joints = dict(zip(BODY.joints, walking_poses(times, heading).swapaxes(0, 1), strict=True))
    return Motion.from_joints(joints, np.arange(rate), times)


def distance(first, second):
    return np.linalg.norm((first - first[0]) - (second - second[0]), axis=-1).mean()


@pytest.mark.parametrize("rate", [15, 30, 60])
def test_a_prediction_is_much_nearer_to_the_later_pose_than_the_last_pose_is(rate):
    held, predicted = [], []
    for end in np.linspace(2, 3, 7):
        motion, later = walk_until(end, rate), walking_poses(np.array([end + 0.1]), 0.0)[0]
        held.append(distance(motion.positions[-1], later))
        predicted.append(distance(predict_motion(motion, 0.1).positions[0], later))
    assert np.mean(predicted) < 0.5 * np.mean(held)


def test_a_prediction_turns_with_the_person():
    for heading in np.random.default_rng(0).uniform(-np.pi, np.pi, 3):
        motion, turn = walk_until(2.0), rotation_from_vector(np.array([0, 0, heading]))
        turned = predict_motion(replace(motion, positions=motion.positions @ turn.T), 0.3)
        np.testing.assert_allclose(turned.positions, predict_motion(motion, 0.3).positions @ turn.T, atol=1e-4)


def test_predicted_joints_are_marked_and_unseen_ones_stay_unseen():
    motion, wrist = walk_until(2.0), BODY.index("left_wrist")
    positions, states = motion.positions.copy(), motion.states.copy()
    positions[:, wrist], states[:, wrist] = np.nan, State.UNSEEN
    predicted = predict_motion(replace(motion, positions=positions, states=states), 0.2)
    assert predicted.times.tolist() == pytest.approx([2.2])
    assert np.flatnonzero(np.isnan(predicted.positions[0, :, 0])).tolist() == [wrist]
    assert set(np.delete(predicted.states[0], wrist)) == {State.FILLED}


def test_no_time_ahead_gives_the_last_pose_and_too_much_is_refused():
    motion = walk_until(2.0)
    np.testing.assert_allclose(predict_motion(motion, 0).positions[0], motion.positions[-1], atol=1e-9)
    with pytest.raises(InputError, match="`seconds`"):
        predict_motion(motion, 0.6)
