"""The default lifter's shortcut for photos."""

import numpy as np

from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.features import INPUT_SKELETON, TrackContext
from kinetrace.lift.lifter import DEFAULT_WEIGHTS, Lifter
from kinetrace.lift.static_pose import DefaultLifterBackend


def test_a_photo_gets_the_pose_that_the_whole_network_gives():
    rng, shape = np.random.default_rng(0), (1, len(INPUT_SKELETON))
    points, confidence = 100 * rng.normal(size=(*shape, 2)) @ [1, 1j], rng.uniform(-0.2, 1, shape)
    arguments = points, confidence, np.zeros(1), True, TrackContext(True, 800.0)
    shortcut, whole = Lifter().network, OnnxLifterBackend(DEFAULT_WEIGHTS)
    assert isinstance(shortcut, DefaultLifterBackend)
    np.testing.assert_allclose(shortcut.predict_track(*arguments), whole.predict_track(*arguments), atol=1e-5)
