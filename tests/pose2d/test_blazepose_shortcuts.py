"""BlazePose's shortcuts (narrow crops, optical flow and guessed ROIs), against full inference."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS
from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose import networks as blazepose_networks
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.search import TileSearcher
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking import flow
from kinetrace.pose2d.tracking.follower import RoiFollower

LIMBS = BLAZEPOSE.indices(LIMB_JOINTS)


@pytest.fixture(scope="module")
def networks(sample):
    return BlazePoseBackend.load("balanced", no_progress)


@pytest.fixture(scope="module")
def walker(walking, networks):
    """Frames of a walking person, and the pose in the first."""
    frames = [Frame.from_rgb(image, index, index / 30) for index, image in enumerate(walking)]
    (proposal, *_) = networks.detector.detect(frames[0], Roi(240, 120, 240), 0.3)
    pose = networks.pose_model.estimate(frames[0], proposal.region)
    return frames, networks.pose_model.estimate(frames[0], pose.roi)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_narrow_crop_gives_nearly_the_same_keypoints_as_the_full_crop(networks, walker, mirrored):
    frames, pose = walker
    confident = replace(pose, peaks=np.ones(len(BLAZEPOSE)))
    full, narrow = (networks.pose_model.estimate(frames[0], pose.roi, mirrored, like) for like in ([], [confident]))
    crop_pixels = np.linalg.norm(full.points - narrow.points, axis=1) * 256 / pose.roi.side
    assert 0 < np.median(crop_pixels[LIMBS]) < 1
    assert full.roi.mismatch(narrow.roi) < 0.3


def test_the_full_crop_is_used_when_keypoints_leave_the_narrow_crop(networks, walker, monkeypatch):
    frames, pose = walker
    monkeypatch.setattr(blazepose_networks, "_NARROW_BORDER_PX", 90)  # This leaves the middle 12 pixels.
    confident = replace(pose, peaks=np.ones(len(BLAZEPOSE)))
    full, tried = (networks.pose_model.estimate(frames[0], pose.roi, like=like) for like in ([], [confident]))
    np.testing.assert_array_equal(tried.points, full.points)


def test_inference_replaces_failed_optical_flow_and_agrees_with_it(networks, walker, monkeypatch):
    frames, pose = walker

    def track():
        with ThreadPoolExecutor(1) as pool:
            poses = RoiFollower(networks, pool, 30, frames[0], pose, 0).follow(frames[1:16]).collect()
        assert sorted(poses) == list(range(1, 16))
        return np.array([poses[index].points[LIMBS] for index in sorted(poses)])

    with_flow = track()
    monkeypatch.setattr(flow, "propagate_poses", lambda *_: None)
    distances = np.linalg.norm(track() - with_flow, axis=-1) / pose.roi.side
    assert 0 < distances.mean() < 0.01


@pytest.mark.parametrize(("found_at", "guessed"), [(Roi(400, 420, 700), False), (Roi(90, 170, 350), True)])
def test_the_image_centre_is_tried_as_an_roi_unless_a_detection_covers_it(walker, found_at, guessed):
    """Otherwise a bystander with a visible face would hide a subject without one."""
    pose, tried = replace(walker[1], peaks=np.ones(len(BLAZEPOSE)), roi=found_at), []

    class RecordingSearcher(TileSearcher):
        def find(self, frame, tiles, guesses=(), known=(), least_detection=0.5):
            tried.extend(guesses)
            return [pose] if tiles else []

    RecordingSearcher(None, None, None).find_everyone(Frame.from_rgb(np.zeros((800, 800, 3), np.uint8)), crowds=False)
    assert {guess[:2] for guess in tried} == ({(400, 400)} if guessed else set())
