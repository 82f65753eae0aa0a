"""The appearance descriptor."""

import cv2
import numpy as np

from kinetrace.pose2d import appearance


def test_the_lab_conversion_matches_opencv():
    colours = np.random.default_rng(0).integers(0, 256, (200, 7, 3), np.uint8)
    expected = cv2.cvtColor(colours / np.float32(255), cv2.COLOR_RGB2Lab)
    np.testing.assert_allclose(appearance.srgb_to_lab(colours), expected, atol=0.6)  # its tables are that coarse
