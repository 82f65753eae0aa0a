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


def test_a_released_foot_keeps_its_shape_and_is_let_go_gradually():
    times = np.arange(120) / 120
    standing = motion_from_local_rotations({"pelvis": Rotation.identity()}).positions
    positions = standing + 0.15 * times[:, None, None] * [1, 0, 0]
    planted = np.zeros((120, 4), bool)
    toe, heel = BODY.indices(("left_toe", "left_heel"))
    planted[30:70, foot_contacts.CONTACT_POINTS.index(toe)] = True
    corrected, holds = foot_contacts.remove_foot_sliding(positions, times, foot_contacts.FootContacts(planted, None))
    assert np.ptp(corrected[30:70, toe], axis=0).max() < 1e-9
    assert np.ptp(corrected[:, toe] - corrected[:, heel], axis=0).max() < 1e-9
    assert (holds[planted] == 1).all() and np.abs(np.diff(holds, axis=0)).max() < 0.15
