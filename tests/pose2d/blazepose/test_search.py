"""The search for people in one frame."""

from dataclasses import replace

import numpy as np
import pytest

from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.search import TileSearcher
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.roi import Roi


@pytest.mark.parametrize(("found_at", "guessed"), [(Roi(400, 420, 700), False), (Roi(90, 170, 350), True)])
def test_the_image_centre_is_tried_as_an_roi_unless_a_detection_covers_it(walker, found_at, guessed):
    """Otherwise a bystander with a visible face would hide a subject without one."""
    pose, tried = replace(walker[1], peaks=np.ones(len(BLAZEPOSE)), roi=found_at), []

    class RecordingSearcher(TileSearcher):
        def find(self, frame, tiles, guesses=(), known=(), min_detection_score=None):
            tried.extend(guesses)
            return [pose] if tiles else []

    RecordingSearcher(None, None, None, PoseConfig()).find_everyone(
        Frame.from_rgb(np.zeros((800, 800, 3), np.uint8)), 0.5, dense=False
    )
    assert {guess[:2] for guess in tried} == ({(400, 400)} if guessed else set())
