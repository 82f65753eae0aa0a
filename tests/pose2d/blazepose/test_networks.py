"""BlazePose's heatmap refinement and narrow crops."""

from dataclasses import replace

import numpy as np
import pytest

from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS
from kinetrace.pose2d.blazepose import networks as blazepose_networks
from kinetrace.pose2d.blazepose.networks import refine_on_heatmaps

LIMBS = BLAZEPOSE.indices(LIMB_JOINTS)


def test_keypoints_move_to_a_nearby_peak_and_stay_if_there_is_none():
    rng = np.random.default_rng(0)
    truth = rng.uniform(30, 226, (35, 2))
    y, x = np.indices((64, 64))[..., None] * 4
    heat = np.clip(0.9 * np.exp(-((x - truth[:, 0]) ** 2 + (y - truth[:, 1]) ** 2) / 72), 1e-6, 1)
    heat[..., 0] = 1e-6
    start = truth + rng.uniform(-14, 14, (35, 2))
    points, peaks = refine_on_heatmaps(start, np.log(heat / (1 - heat)))
    np.testing.assert_allclose(points[1:], truth[1:], atol=0.2)
    np.testing.assert_array_equal(points[0], start[0])
    assert peaks[0] < 0.01 and peaks[1:].min() > 0.8


@pytest.mark.parametrize("flipped", [False, True])
def test_a_narrow_crop_gives_nearly_the_same_keypoints_as_the_full_crop(blazepose, walker, flipped):
    frames, pose = walker
    confident = replace(pose, peaks=np.ones(len(BLAZEPOSE)))
    full, narrow = (blazepose.pose_model.estimate(frames[0], pose.roi, flipped, like) for like in ([], [confident]))
    crop_pixels = np.linalg.norm(full.points - narrow.points, axis=1) * 256 / pose.roi.side
    assert 0 < np.median(crop_pixels[LIMBS]) < 1
    assert full.roi.mismatch(narrow.roi) < 0.3


def test_the_full_crop_is_used_when_keypoints_leave_the_narrow_crop(blazepose, walker, monkeypatch):
    frames, pose = walker
    monkeypatch.setattr(blazepose_networks, "_NARROW_BORDER_PX", 90)  # This leaves the middle 12 pixels.
    confident = replace(pose, peaks=np.ones(len(BLAZEPOSE)))
    full, tried = (blazepose.pose_model.estimate(frames[0], pose.roi, like=like) for like in ([], [confident]))
    np.testing.assert_array_equal(tried.points, full.points)
