"""Foot contact detection."""

import numpy as np
from scipy.spatial.transform import Rotation
from support.bodies import motion_from_local_rotations

from kinetrace.body.ik import foot_contacts
from kinetrace.core.skeleton import BODY


def test_the_apex_of_a_jump_is_not_a_foot_contact():
    times = np.arange(60) / 30
    height = np.maximum(0, 0.4 - 9.81 / 2 * (times - 1) ** 2)
    positions = motion_from_local_rotations({"pelvis": Rotation.identity()}).positions + height[:, None, None] * [
        0,
        0,
        1,
    ]
    contacts = foot_contacts.detect_foot_contacts(positions, times, np.ones((60, len(BODY)), bool)).per_foot
    assert not contacts[height > 0].any() and contacts[:18].all() and contacts[42:].all()


def test_foot_velocity_stays_accurate_after_hours():
    times = np.arange(4 * 3600 * 30) / 30
    speeds = foot_contacts.estimate_velocities(np.ones((1, 1, 3)) * (0.5 * times % 7)[:, None, None], times, 0.07)
    assert np.percentile(abs(speeds - 0.5), 95) < 1e-3
