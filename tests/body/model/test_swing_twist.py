"""The swing-twist decomposition."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinetrace.body.model.swing_twist import decompose_swing_twist


@pytest.mark.parametrize("axis", [0, 2])
def test_swing_and_twist_compose_to_the_whole_rotation(axis):
    start, end = Rotation.random(50, rng=axis), Rotation.random(50, rng=7)
    swings, twists = decompose_swing_twist(start.as_matrix(), end.as_matrix(), axis)
    composed = Rotation.from_rotvec(swings) * start * Rotation.from_rotvec(np.outer(twists, np.eye(3)[axis]))
    assert (composed.inv() * end).magnitude().max() < 1e-8
