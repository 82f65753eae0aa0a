"""The search for people in one frame."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from kinetrace.core.options import NetworkOptions
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.search import TileSearcher
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.loader import load_backend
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


@pytest.mark.parametrize(("people", "rotated"), [(1, False), (2, True)])
def test_rotated_tiles_are_skipped_only_for_a_lone_person_in_the_centre(walker, people, rotated):
    pose, tried = replace(walker[1], peaks=np.ones(len(BLAZEPOSE)), roi=Roi(400, 420, 700)), []
    neighbour = replace(pose, points=pose.points + 500, roi=Roi(700, 500, 400))

    class RecordingSearcher(TileSearcher):
        def find(self, frame, tiles, guesses=(), known=(), min_detection_score=None):
            tried.extend(tiles)
            return [] if known else [pose, neighbour][:people]

    frame = Frame.from_rgb(np.zeros((800, 800, 3), np.uint8))
    RecordingSearcher(None, None, None, PoseConfig()).find_everyone(frame, 0.5, dense=False)
    assert any(tile.angle for tile in tried) == rotated


def test_a_confident_first_estimate_is_final_only_in_a_photo(blazepose, walker):
    (frame, *_), pose = walker
    confident, rois = replace(pose, peaks=np.ones(len(BLAZEPOSE))), []
    model = SimpleNamespace(estimate=lambda _, roi, flipped: rois.append(roi) or confident)
    for search, inferences in ((blazepose.config.search, 2), (blazepose.config.photo_search, 1)):
        rois.clear()
        assert TileSearcher(None, model, None, PoseConfig(search=search)).converge(frame, pose.roi)
        assert len(rois) == inferences


def test_the_fast_preset_finds_the_same_pose_in_a_photo_in_one_pass(blazepose, walker):
    frame, fast = walker[0][0], load_backend(NetworkOptions("fast"))
    (expected, *_), (found, *_) = blazepose.estimate_keypoints(frame), fast.estimate_keypoints(frame)
    assert np.nanmedian(np.linalg.norm(found.points - expected.points, axis=-1)) < 0.03 * expected.box_heights[0]
